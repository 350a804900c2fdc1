//! Where each pixel of an encrypted image is. Pairs are `[down, across]`.
//!
//! Each tile carries a margin of its neighbours' pixels, or of repeated edge pixels, so that it can be
//! filtered alone. A filter uses up as much of the margin as it reaches.

use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

use ckks_core::internal::Integers;
use ckks_core::wire::Writer;
use ckks_core::{Ciphertext, Context, KeyId, SecretKey};
use encryptors::{Choice, Encryptor, Key, Scheme, Workload};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::fixed::{FixedPoint, MAX_FRACTION_BITS, Precision};
use crate::op::MAX_REACH;
use crate::{Error, Format, Raster, Result};

/// In the packed layout, the slots are rows of this many blocks. Stored images rely on it.
pub(crate) const BLOCKS_ACROSS: usize = 64;
/// The memory that a tile aims at, and the most that it may take.
const TILE_BYTES: usize = 96 << 20;
const MAX_TILE_BYTES: usize = 640 << 20;
/// A tile of whole numbers aims at less, since its blocks' edges cost little: it then stays in the cache.
const FIXED_TILE_BYTES: usize = 4 << 20;
/// An exact half may come out of a wide number this much too low.
const HALF: f64 = 0.5 + 1e-9;
/// The most that a decrypted sample may be off before it is rounded.
pub(crate) const MAX_ERROR: f64 = 0.05;

/// How pixels are put in ciphertexts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Layout {
    /// A tile is cut into as many blocks as there are slots, and each ciphertext holds the same place of
    /// every block. A neighbour is then in the same slot of another ciphertext, except at a block's edge.
    #[default]
    Packed,
    /// One ciphertext a sample, as in iCHEETAH: thousands of times larger and slower.
    Pixel,
}

impl std::str::FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "packed" => Ok(Self::Packed),
            "pixel" => Ok(Self::Pixel),
            _ => Err(Error::Argument(format!("there is no layout {name:?}; use packed or pixel"))),
        }
    }
}

/// What an encrypted image says in the clear. Its ciphertexts come tile by tile, row by row, frame by frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiling {
    pub(crate) format: Format,
    pub(crate) layout: Layout,
    /// The places in a ciphertext: its slots, or its coefficients if the samples are `fixed`.
    slots: usize,
    /// A tile's size without its margins.
    core: [usize; 2],
    /// The margin that it was encrypted with, and what is left of that.
    first_margin: [usize; 2],
    pub(crate) margin: [usize; 2],
    /// The colour channels hold the samples times this.
    pub(crate) gain: f64,
    /// What is known of the samples if they are whole numbers in coefficients. Otherwise they are in slots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fixed: Option<FixedPoint>,
}

/// One channel of one tile.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    image: [usize; 2],
    /// The image's pixel at the frame's first place; negative in the margin.
    origin: [isize; 2],
    /// A block's size, which is also that of the grid of ciphertexts.
    pub block: [usize; 2],
    /// The size of the grid of blocks, which is also that of the slots.
    pub blocks: [usize; 2],
}

impl Frame {
    pub fn ciphertexts(self) -> usize {
        self.block[0] * self.block[1]
    }

    /// The image's rows or columns that the slots of ciphertext `index` stand for. They may be outside it.
    fn lines(self, index: usize, axis: usize) -> impl Iterator<Item = isize> + Clone {
        let first = self.origin[axis] + [index / self.block[1], index % self.block[1]][axis] as isize;
        (0..self.blocks[axis]).map(move |block| first + (block * self.block[axis]) as isize)
    }

    /// `value(row, column)` for each slot of ciphertext `index`, with the edge pixels repeated.
    pub fn gather(self, index: usize, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let inside = |axis: usize| {
            self.lines(index, axis).map(move |at| at.clamp(0, self.image[axis] as isize - 1) as usize)
        };
        let (columns, mut values): (Vec<_>, _) =
            (inside(1).collect(), Vec::with_capacity(self.blocks[0] * self.blocks[1]));
        inside(0).for_each(|row| values.extend(columns.iter().map(|&column| value(row, column))));
        values
    }
}

impl Tiling {
    /// An image of this format to decrypt tiles into, with every sample at its least.
    pub fn blank_raster(&self) -> Result<Raster> {
        let format = self.format.validate()?;
        Raster::new(format, vec![format.min; format.samples()])
    }

    /// Lays out an image in slots, with a margin for filters that `reach` so far down and across, in all.
    pub fn new(format: Format, layout: Layout, reach: [usize; 2], context: &Context) -> Result<Self> {
        let (format, slots) = (format.validate()?, context.parameters().slots());
        let (pixels_each, least) = if layout == Layout::Packed { (slots, 128) } else { (1, 8) };
        let side = (TILE_BYTES / (context.parameters().ciphertext_memory_bytes() * format.channels())
            * pixels_each)
            .isqrt();
        let core = [0, 1].map(|axis| {
            let length = [format.height, format.width][axis];
            length.div_ceil(length.div_ceil(side.saturating_sub(reach[axis].saturating_mul(2)).max(least)))
        });
        let described =
            Self { format, layout, slots, core, first_margin: reach, margin: reach, gain: 1.0, fixed: None };
        described.validate(context).map(|()| described)
    }

    /// As [`Tiling::new`], but in whole numbers if the keys have a `precision`. The leaky schemes work on slots.
    pub(crate) fn exact_if_possible(
        format: Format,
        (layout, scheme): (Layout, Scheme),
        (reach, precision): ([usize; 2], Option<Precision>),
        context: &Context,
    ) -> Result<Self> {
        let Some(precision) = precision.filter(|_| !scheme.leaks()) else {
            return Self::new(format, layout, reach, context);
        };
        let (format, slots) = (format.validate()?, context.parameters().ring());
        let core = match layout {
            Layout::Packed => fixed_core(format, reach, context),
            Layout::Pixel => Self::new(format, layout, reach, context)?.core,
        };
        let (gain, fixed) = (precision.gain(), Some(FixedPoint::fresh(precision, format)));
        let described = Self { format, layout, slots, core, first_margin: reach, margin: reach, gain, fixed };
        described.validate(context)?;
        described.require_exact(context).map(|()| described)
    }

    /// Whether its samples decrypt to the same values under any noise.
    pub(crate) fn is_exact(&self) -> bool {
        self.fixed.is_some()
    }

    /// Refuses whole numbers that have outgrown their keys.
    pub(crate) fn require_exact(&self, context: &Context) -> Result<()> {
        match self.fixed.is_none_or(|numbers| numbers.fits(context.parameters())) {
            true => Ok(()),
            false => Err(Error::past_keys("its values or its weights outgrow their range")),
        }
    }

    /// Refuses a ciphertext whose samples, which have this `gain`, may be too far off.
    pub(crate) fn require_precise(&self, ciphertext: &Ciphertext, gain: f64) -> Result<()> {
        let (cause, error) = match self.fixed {
            Some(numbers) => ("rounded weights", numbers.error),
            None => ("noise", ciphertext.error_bound() / gain),
        };
        match error <= MAX_ERROR {
            true => Ok(()),
            false => Err(Error::past_keys(&format!("{cause} could move a sample by {error:.2}"))),
        }
    }

    /// Checks a description that was read from somewhere. The other methods rely on it.
    pub fn validate(&self, context: &Context) -> Result<()> {
        let size = [self.format.validate()?.height, self.format.width];
        require!(
            self.first_margin.iter().all(|&m| m <= MAX_REACH),
            "filters may reach {MAX_REACH} pixels in all; use narrower ones"
        );
        let is_sound = |axis: usize| {
            (1..=size[axis]).contains(&self.core[axis]) && self.margin[axis] <= self.first_margin[axis]
        };
        let is_whole = |FixedPoint { precision, bound, growth, error }| {
            precision.weight_bits.max(precision.sample_bits) <= MAX_FRACTION_BITS
                && bound.min(growth - 1.0).min(error) >= 0.0
        };
        let slots = if self.is_exact() { context.parameters().ring() } else { context.parameters().slots() };
        require!(
            is_sound(0)
                && is_sound(1)
                && self.gain >= 1.0
                && self.slots == slots
                && self.fixed.is_none_or(is_whole),
            "the image's description is damaged; encrypt it again"
        );
        let bytes = self.tile_len().saturating_mul(context.parameters().ciphertext_memory_bytes());
        require!(
            bytes <= MAX_TILE_BYTES,
            "a tile would take {} MiB, past the limit of {}; use the packed layout, narrower filters or fewer of them",
            bytes >> 20,
            MAX_TILE_BYTES >> 20
        );
        Ok(())
    }

    /// Starts the stream of such an image, to which its tiles are then written in order.
    pub fn writer<W: Write>(&self, sink: W, name: &str, context: &Context, key: KeyId) -> Result<Writer<W>> {
        let mut writer = Writer::new(sink, name, context, key)?;
        writer.write_note(self)?;
        Ok(writer)
    }

    /// The image's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// How many tiles there are.
    pub fn tiles(&self) -> usize {
        self.format.frames * self.frame_tiles()
    }

    /// How many tiles each of the image's frames has. No tile, with its margin, holds any of another frame.
    fn frame_tiles(&self) -> usize {
        self.format.height.div_ceil(self.core[0]) * self.format.width.div_ceil(self.core[1])
    }

    /// Where the samples begin of the image's frame that holds `tile`.
    fn first_sample(&self, tile: usize) -> usize {
        tile / self.frame_tiles() * self.format.frame_samples()
    }

    /// How many ciphertexts each tile has.
    pub fn tile_len(&self) -> usize {
        (0..self.format.channels()).map(|channel| self.frame(0, channel).ciphertexts()).sum()
    }

    fn corner(&self, tile: usize) -> [usize; 2] {
        let across = self.format.width.div_ceil(self.core[1]);
        [tile % self.frame_tiles() / across * self.core[0], tile % across * self.core[1]]
    }

    pub(crate) fn frame(&self, tile: usize, channel: usize) -> Frame {
        // Alpha is never filtered, so it has no margin.
        let [first_margin, margin] =
            if channel < self.format.colours() { [self.first_margin, self.margin] } else { [[0; 2]; 2] };
        // Packed blocks keep their size as the margin shrinks; the pixel layout drops what is spent.
        let (blocks, held) = match self.layout {
            Layout::Packed => ([self.slots / BLOCKS_ACROSS, BLOCKS_ACROSS], first_margin),
            Layout::Pixel => ([1, 1], margin),
        };
        Frame {
            image: [self.format.height, self.format.width],
            origin: [0, 1].map(|axis| self.corner(tile)[axis] as isize - margin[axis] as isize),
            block: [0, 1].map(|axis| (self.core[axis] + 2 * held[axis]).div_ceil(blocks[axis])),
            blocks,
        }
    }

    /// The frame, channel and index in that frame of each ciphertext of a tile.
    fn places(&self, tile: usize) -> Result<Vec<(Frame, usize, usize)>> {
        require!(tile < self.tiles(), "there is no tile {tile}; the image has {}", self.tiles());
        let frames = (0..self.format.channels()).map(|channel| (self.frame(tile, channel), channel));
        Ok(frames
            .flat_map(|(frame, channel)| (0..frame.ciphertexts()).map(move |index| (frame, channel, index)))
            .collect())
    }

    pub(crate) fn require_tile(&self, tile: usize, ciphertexts: &[Ciphertext]) -> Result<()> {
        let slots = match self.layout {
            _ if self.is_exact() => self.slots / 2,
            Layout::Packed => self.slots,
            Layout::Pixel => 1,
        };
        require!(
            tile < self.tiles()
                && ciphertexts.len() == self.tile_len()
                && ciphertexts.iter().all(|c| (c.len(), c.slots()) == (slots, slots)),
            "tile {tile} does not match the image's description; encrypt it again"
        );
        Ok(())
    }

    /// The chosen encryptor, prepared for `image`, or why it does not fit the layout.
    pub fn encryptor(&self, choice: Choice, key: Key, image: &Raster) -> Result<Box<dyn Encryptor>> {
        if self.layout == Layout::Packed {
            return Ok(choice.encryptor(key, &Workload::Batches(self.tiles() * self.tile_len()))?);
        }
        let values: Vec<f64> = image.samples().iter().map(|&sample| sample.into()).collect();
        let domain = self.format.min.into()..=self.format.max.into();
        Ok(choice.encryptor(key, &Workload::Values { values: &values, domain })?)
    }

    /// Encrypts one tile of `image`.
    pub fn encrypt_tile(
        &self,
        image: &Raster,
        tile: usize,
        encryptor: &dyn Encryptor,
    ) -> Result<Vec<Ciphertext>> {
        let (format, bound) = (self.format, self.format.bound());
        let precision = self.fixed.map(|numbers| numbers.precision);
        require!(
            image.format() == format && self.gain == precision.map_or(1.0, Precision::gain),
            "the image is {}, and the layout is for {format}",
            image.format()
        );
        let places = self.places(tile)?;
        let (samples, channels) = (&image.samples()[self.first_sample(tile)..], format.channels());
        let integers = OnceLock::new();
        let encrypt = |(frame, channel, index): (Frame, usize, usize)| {
            let gain = self.gain_of(channel);
            let values = frame.gather(index, |row, column| {
                f64::from(samples[(row * format.width + column) * channels + channel]) * gain
            });
            Ok(match (precision, self.layout) {
                (Some(precision), _) => {
                    let zero = encryptor.encrypt_batch(&[], 0.0)?;
                    let integers = integers.get_or_init(|| Integers::new(zero.context()));
                    integers.fill(zero, &values, bound * gain, precision.unit_bits)?
                }
                (None, Layout::Packed) => encryptor.encrypt_batch(&values, bound)?,
                (None, Layout::Pixel) => encryptor.encrypt_value(values[0], bound)?,
            })
        };
        fan_out::try_map(places, encrypt)
    }

    /// Alpha is never filtered, so it has no gain.
    fn gain_of(&self, channel: usize) -> f64 {
        if channel < self.format.colours() { self.gain } else { 1.0 }
    }

    /// Decrypts one tile into its place in `image`, rounding and clamping each sample.
    pub fn decrypt_tile(
        &self,
        ciphertexts: &[Ciphertext],
        tile: usize,
        secret: &SecretKey,
        image: &mut Raster,
    ) -> Result<()> {
        let format = self.format;
        self.require_tile(tile, ciphertexts)?;
        require!(image.format() == format, "the image is {}, and the layout is for {format}", image.format());
        let core: [Range<isize>; 2] = [0, 1].map(|axis| {
            let start = self.corner(tile)[axis];
            start as isize..(start + self.core[axis]).min([format.height, format.width][axis]) as isize
        });
        self.require_exact(secret.context())?;
        let integers = Integers::new(secret.context());
        let decrypt = |(ciphertext, &(frame, channel, _)): (&Ciphertext, &(Frame, usize, usize))| {
            let gain = self.gain_of(channel);
            self.require_precise(ciphertext, gain)?;
            let values = match self.fixed {
                Some(FixedPoint { precision, bound, .. }) => {
                    let bound = if channel < format.colours() { bound } else { format.bound() };
                    integers.decrypt(secret, ciphertext, bound, precision.unit_bits)
                }
                None => secret.decrypt_within(ciphertext, ciphertext.error_bound()),
            }?;
            let (least, span, per_gain) =
                (f64::from(format.min), f64::from(format.max - format.min), gain.recip());
            // From zero up, adding a half and cutting off is rounding.
            let sample =
                |value: f64| format.min + ((value * per_gain - least).clamp(0.0, span) + HALF) as i32;
            Ok::<_, Error>(values.into_iter().take(frame.blocks.iter().product()).map(sample).collect())
        };
        let places = self.places(tile)?;
        let decrypted: Vec<Vec<i32>> = fan_out::try_map(ciphertexts.iter().zip(&places), decrypt)?;
        let (channels, lines) = (format.channels(), &mut image.samples[self.first_sample(tile)..]);
        for ((frame, channel, index), samples) in places.into_iter().zip(decrypted) {
            // For each block across that is in the core, its place in a line of the image.
            let columns = frame.lines(index, 1).enumerate().filter(|(_, column)| core[1].contains(column));
            let columns =
                Vec::from_iter(columns.map(|(block, column)| (block, column as usize * channels + channel)));
            let rows = frame.lines(index, 0).zip(samples.chunks(frame.blocks[1]));
            for (row, samples) in rows.filter(|(row, _)| core[0].contains(row)) {
                let line = &mut lines[row as usize * format.width * channels..];
                columns.iter().for_each(|&(block, place)| line[place] = samples[block]);
            }
        }
        Ok(())
    }
}

/// The size of a packed tile of whole numbers, without its margins.
fn fixed_core(format: Format, reach: [usize; 2], context: &Context) -> [usize; 2] {
    let slots = context.parameters().ring();
    let each = context.parameters().ciphertext_memory_bytes() * format.channels();
    let [least, most] = [FIXED_TILE_BYTES, TILE_BYTES].map(|bytes| (bytes / each * slots).isqrt());
    [0, 1].map(|axis| {
        let (length, blocks) = [(format.height, slots / BLOCKS_ACROSS), (format.width, BLOCKS_ACROSS)][axis];
        let margins = reach[axis].min(MAX_REACH) * 2;
        let side = (16 * margins).clamp(least, most).saturating_sub(margins).max(2 * blocks).max(128);
        // Of a few numbers of tiles, take the one that leaves the fewest places empty.
        let fewest = length.div_ceil(side);
        let cores = (fewest..2 * fewest).map(|tiles| length.div_ceil(tiles));
        cores.min_by_key(|&core| length.div_ceil(core) * (core + margins).div_ceil(blocks)).unwrap_or(length)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An image of several tiles is too large for a golden file, so their order is pinned here.
    #[test]
    fn stored_tiles_run_row_by_row() {
        let (format, layout) = (Format::grey(250, 90, 0..=255), Layout::Packed);
        let (core, first_margin, margin) = ([45, 84], [2, 2], [1, 1]);
        let tiling =
            Tiling { format, layout, slots: 2048, core, first_margin, margin, gain: 9.0, fixed: None };
        let origins: Vec<_> = (0..tiling.tiles()).map(|tile| tiling.frame(tile, 0).origin).collect();
        assert_eq!(origins, [[-1, -1], [-1, 83], [-1, 167], [44, -1], [44, 83], [44, 167]]);
        assert_eq!(tiling.frame(4, 0).block, [2, 2]);
    }
}
