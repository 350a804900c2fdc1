//! Reads the stored values of a DICOM file.

use std::io::Cursor;

use dicom_core::{PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_encoding::{TransferSyntax, TransferSyntaxIndex};
use dicom_object::mem::InMemElement;
use dicom_object::{FileMetaTable, InMemDicomObject};
use dicom_parser::StatefulDecode;
use dicom_parser::dataset::LazyDataToken;
use dicom_parser::dataset::lazy_read::LazyDataSetReader;
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

use super::kind::PREAMBLE;
use super::{damaged, jpeg, rle, unsupported};
use crate::{Error, Format, Raster, Result};

/// The parser recurses into sequences, and a stack overflow cannot be caught.
const MAX_NESTING: usize = 32;

/// Retired from the standard, but still in archives.
const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

enum Encoding {
    Plain { big_endian: bool },
    Rle,
    Jpeg,
}

/// The pixels, and every tag but them.
pub(super) fn decode(bytes: &[u8]) -> Result<(Raster, InMemDicomObject)> {
    let (mut object, encoding) = parse(&bytes[PREAMBLE..])?;
    if object.get(tags::FLOAT_PIXEL_DATA).or(object.get(tags::DOUBLE_FLOAT_PIXEL_DATA)).is_some() {
        return Err(unsupported("floating-point DICOM"));
    }
    let data = object.take(tags::PIXEL_DATA).ok_or_else(|| {
        Error::Argument("has no pixel data: it is cut short, or is DICOM but not an image".into())
    })?;
    let module = PixelModule::of(&object)?;
    let PixelModule { format, depth, .. } = module;
    let (pixels, channels) = (format.width * format.height, format.channels());
    let frame =
        || data.fragments().map(<[_]>::concat).ok_or_else(|| damaged("the pixels are not compressed"));
    let (mut planar, mut ybr) = (false, module.ybr);
    let words = match encoding {
        Encoding::Plain { .. } if module.subsampled => return Err(unsupported("uncompressed YBR_FULL_422")),
        Encoding::Plain { big_endian } => {
            planar = number(&object, tags::PLANAR_CONFIGURATION) == Some(1);
            plain(&data, pixels * channels, depth, big_endian)?
        }
        Encoding::Rle => {
            planar = true;
            rle::decode(&frame()?, pixels, channels, depth).ok_or_else(|| damaged("bad RLE segments"))?
        }
        Encoding::Jpeg => {
            let frame = frame()?;
            let survey = jpeg::survey(&frame)?;
            if !survey.lossless {
                // The standard wants this remembered in all that is derived from the image.
                object.put_str(tags::LOSSY_IMAGE_COMPRESSION, VR::CS, "01");
                ybr = false;
            }
            jpeg::decode_frame(&frame, &survey, format, format.colour && !module.ybr)?
        }
    };
    let mut samples: Vec<i32> = if planar && format.colour {
        (0..pixels * 3).map(|at| module.value(words[at % 3 * pixels + at / 3])).collect()
    } else {
        words.into_iter().map(|word| module.value(word)).collect()
    };
    if ybr {
        samples.as_chunks_mut().0.iter_mut().for_each(|pixel| *pixel = ybr_to_rgb(*pixel));
    }
    Ok((Raster::new(format, samples)?, object))
}

fn parse(mut bytes: &[u8]) -> Result<(InMemDicomObject, Encoding)> {
    let meta = FileMetaTable::from_reader(&mut bytes).map_err(damaged)?;
    let uid = meta.transfer_syntax();
    let syntax = TransferSyntaxRegistry
        .get(uid)
        .ok_or_else(|| unsupported(format_args!("the DICOM transfer syntax {uid:?}")))?;
    let encoding = match uid {
        uids::IMPLICIT_VR_LITTLE_ENDIAN | uids::EXPLICIT_VR_LITTLE_ENDIAN | BIG_ENDIAN => {
            Encoding::Plain { big_endian: uid == BIG_ENDIAN }
        }
        uids::RLE_LOSSLESS => Encoding::Rle,
        uids::JPEG_BASELINE8_BIT
        | uids::JPEG_EXTENDED12_BIT
        | uids::JPEG_LOSSLESS
        | uids::JPEG_LOSSLESS_SV1 => Encoding::Jpeg,
        _ => return Err(unsupported(format_args!("the DICOM encoding \"{}\"", syntax.name()))),
    };
    require_whole(bytes, syntax)?;
    Ok((InMemDicomObject::read_dataset_with_ts(bytes, syntax).map_err(damaged)?, encoding))
}

/// Skims the elements first, because the parser allocates whatever length one of them claims.
fn require_whole(bytes: &[u8], syntax: &TransferSyntax) -> Result<()> {
    let mut reader = LazyDataSetReader::new_with_ts(Cursor::new(bytes), syntax).map_err(damaged)?;
    let mut nesting = 0_usize;
    while let Some(token) = reader.advance() {
        let token = token.map_err(damaged)?;
        let (start, length) = match &token {
            LazyDataToken::LazyValue { header, decoder } => (decoder.position(), header.len.0),
            LazyDataToken::LazyItemValue { len, decoder } => (decoder.position(), *len),
            LazyDataToken::SequenceStart { .. } | LazyDataToken::PixelSequenceStart => {
                nesting += 1;
                (0, 0)
            }
            LazyDataToken::SequenceEnd => {
                nesting = nesting.saturating_sub(1);
                (0, 0)
            }
            _ => (0, 0),
        };
        if start + u64::from(length) > bytes.len() as u64 {
            return Err(damaged("an element runs past the end of the file"));
        }
        if nesting > MAX_NESTING {
            return Err(damaged(format_args!("sequences nest more than {MAX_NESTING} deep")));
        }
        token.skip().map_err(damaged)?;
    }
    Ok(())
}

/// What the tags say about the pixels.
struct PixelModule {
    format: Format,
    /// The bytes that a sample takes.
    depth: usize,
    ybr: bool,
    subsampled: bool,
}

impl PixelModule {
    fn of(object: &InMemDicomObject) -> Result<Self> {
        let needed = |tag| number(object, tag).ok_or_else(|| damaged(format_args!("tag {tag} is missing")));
        if let Some(frames @ 2..) = number(object, tags::NUMBER_OF_FRAMES) {
            return Err(unsupported(format_args!("multi-frame DICOM ({frames} frames)")));
        }
        let allocated = needed(tags::BITS_ALLOCATED)?;
        let stored = number(object, tags::BITS_STORED).unwrap_or(allocated);
        if !matches!(allocated, 8 | 16) || !(1..=allocated).contains(&stored) {
            return Err(unsupported(format_args!("DICOM with {stored} bits stored in {allocated}")));
        }
        if number(object, tags::HIGH_BIT).is_some_and(|high| high != stored - 1) {
            return Err(unsupported("DICOM whose HighBit is not BitsStored - 1"));
        }
        let min = if number(object, tags::PIXEL_REPRESENTATION) == Some(1) { -1 << (stored - 1) } else { 0 };
        let range = min..=min + (1 << stored) - 1;
        let mut format = Format::grey(needed(tags::COLUMNS)?, needed(tags::ROWS)?, range);
        let photometric = text(object, tags::PHOTOMETRIC_INTERPRETATION).unwrap_or_default();
        match (photometric.as_str(), number(object, tags::SAMPLES_PER_PIXEL).unwrap_or(1)) {
            ("MONOCHROME1", 1) => format.white_is_low = true,
            ("MONOCHROME2", 1) => {}
            ("RGB", 3) => format.colour = true,
            ("YBR_FULL" | "YBR_FULL_422", 3) if format.max == 255 => format.colour = true,
            (name, samples) => {
                return Err(unsupported(format_args!("DICOM in {name:?} with {samples} x {stored} bits")));
            }
        }
        let (ybr, subsampled) = (photometric.starts_with("YBR"), photometric.ends_with("422"));
        Ok(Self { format: format.validate()?, depth: allocated / 8, ybr, subsampled })
    }

    /// Drops the bits above those stored, which may hold anything, and extends the sign.
    fn value(&self, word: u16) -> i32 {
        let Format { min, max, .. } = self.format;
        ((i32::from(word) - min) & (max - min)) + min
    }
}

fn plain(data: &InMemElement, count: usize, depth: usize, big_endian: bool) -> Result<Vec<u16>> {
    let mut words: Vec<u16> = match (data.value().primitive(), depth) {
        (Some(PrimitiveValue::U8(bytes)), 1) => bytes.iter().map(|&byte| byte.into()).collect(),
        (Some(PrimitiveValue::U8(bytes)), _) => {
            let word = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            bytes.as_chunks().0.iter().map(|&pair| word(pair)).collect()
        }
        (Some(PrimitiveValue::U16(words)), 1) => words.iter().flat_map(|x| [x & 0xFF, x >> 8]).collect(),
        (Some(PrimitiveValue::U16(words)), _) => words.to_vec(),
        _ => Vec::new(),
    };
    // Some padding is common, but room for a second frame means that the tags are wrong.
    if words.len() < count || words.len() >= (2 * count).max(3) {
        return Err(damaged(format_args!("it has {} samples where the tags give {count}", words.len())));
    }
    words.truncate(count);
    Ok(words)
}

/// The inverse of the equations in PS3.3, C.7.6.3.1.2.
fn ybr_to_rgb([y, b, r]: [i32; 3]) -> [i32; 3] {
    let [y, b, r] = [y, b - 128, r - 128].map(f64::from);
    [y + 1.402 * r, y - 0.344_136 * b - 0.714_136 * r, y + 1.772 * b]
        .map(|x| (x.round() as i32).clamp(0, 255))
}

pub(super) fn number(object: &InMemDicomObject, tag: Tag) -> Option<usize> {
    object.get(tag)?.to_int::<u32>().ok().map(|x| x as usize)
}

pub(super) fn text(object: &InMemDicomObject, tag: Tag) -> Option<String> {
    let text = object.get(tag)?.to_str().ok()?;
    Some(text.trim_matches([' ', '\0']).to_owned()).filter(|text| !text.is_empty())
}
