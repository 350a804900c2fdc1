//! What a JPEG stream's markers say, and the JPEG frames of DICOM.

use jpeg_decoder::{ColorTransform, Decoder};

use super::{damaged, unsupported};
use crate::{Format, Result};

#[derive(Default)]
pub(super) struct Survey {
    pub(super) lossless: bool,
    /// Width, height and channels.
    shape: [usize; 3],
    precision: u8,
    /// Whether a JFIF or Adobe segment names the colour space.
    names_colours: bool,
    restarts: bool,
}

/// Walks the markers to the last one, since decoders fill a cut image with grey and report nothing.
pub(super) fn survey(mut bytes: &[u8]) -> Result<Survey> {
    let cut = || damaged("the JPEG data ends early");
    let mut found = Survey::default();
    loop {
        // Stuffed zeros, fill bytes, restarts and the start of the image have no segment.
        let is_marker = |pair: &[u8]| pair[0] == 0xFF && !matches!(pair[1], 0 | 1 | 0xD0..=0xD8 | 0xFF);
        let at = bytes.windows(2).position(is_marker).ok_or_else(cut)?;
        let (marker, rest) = (bytes[at + 1], &bytes[at + 2..]);
        if marker == 0xD9 {
            return Ok(found);
        }
        let length = usize::from(u16::from_be_bytes(*rest.first_chunk().ok_or_else(cut)?));
        match (marker, rest.get(2..length).ok_or_else(cut)?) {
            (0xC0..=0xC3, &[precision, h1, h0, w1, w0, channels, ..]) => {
                (found.lossless, found.precision) = (marker == 0xC3, precision);
                found.shape = [[w1, w0], [h1, h0], [0, channels]].map(|x| u16::from_be_bytes(x).into());
                if precision != 8 && !found.lossless {
                    return Err(unsupported(format_args!("lossy JPEG of {precision} bits")));
                }
            }
            (0xC5..=0xC7, _) => return Err(unsupported("hierarchical JPEG")),
            (0xC9..=0xCF, _) => return Err(unsupported("JPEG with arithmetic coding")),
            (0xF7, _) => return Err(unsupported("JPEG-LS")),
            (0xDD, interval) => found.restarts |= interval != [0, 0],
            (0xE0 | 0xEE, _) => found.names_colours = true,
            _ => {}
        }
        bytes = &rest[length..];
    }
}

/// A DICOM frame's samples. A lossy frame comes back as RGB, and a lossless one as it was stored.
pub(super) fn decode_frame(bytes: &[u8], survey: &Survey, format: Format, rgb: bool) -> Result<Vec<u16>> {
    if survey.shape != [format.width, format.height, format.channels()] {
        return Err(damaged("the JPEG frame is not of the size that the tags give"));
    }
    // The decoder does not reset its prediction at a restart, and would give wrong samples.
    if survey.lossless && survey.restarts {
        return Err(unsupported("lossless JPEG with restart markers"));
    }
    let mut decoder = Decoder::new(bytes);
    if rgb && !survey.names_colours {
        decoder.set_color_transform(ColorTransform::RGB);
    }
    let data = decoder.decode().map_err(damaged)?;
    Ok(match survey.precision {
        8 => data.into_iter().map(u16::from).collect(),
        _ => data.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
    })
}
