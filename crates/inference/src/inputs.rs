//! Rows, arrays and pictures, and the range in which a model takes them.

use std::borrow::Cow;
use std::collections::HashMap;

use messages::{Message, Remedy, Setting, counted, list, quote};
use serde::{Deserialize, Serialize};

use crate::affine::{Frame, Interval};
use crate::network::MAX_VALUES;
use crate::{Error, Result};

/// What a model is calibrated on, or asked about. A missing value is NaN.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// The shape of one input.
    pub(crate) shape: Vec<usize>,
    values: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Table(Vec<String>),
    Array,
    Pictures,
}

impl Inputs {
    /// The rows of a table, from its named columns. `name` is what errors call it.
    ///
    /// # Errors
    /// If there is no value, or a column is shorter than the first.
    pub fn table(name: &str, columns: &[(&str, &[f64])]) -> Result<Self> {
        let rows = columns.first().map_or(0, |(_, values)| values.len());
        let values = (0..rows).flat_map(|row| columns.iter().filter_map(move |(_, values)| values.get(row)));
        let kind = Kind::Table(columns.iter().map(|&(name, _)| name.to_owned()).collect());
        Ok(Self { kind, ..Self::array(name, &[rows, columns.len()], values.copied().collect())? })
    }

    /// An array in row-major order, with one input along its first axis.
    ///
    /// # Errors
    /// If there is no value, or not as many as the shape has.
    pub fn array(name: &str, shape: &[usize], values: Vec<f64>) -> Result<Self> {
        let size = shape.iter().try_fold(1, |size: usize, &len| size.checked_mul(len));
        if shape.is_empty() || values.is_empty() || size != Some(values.len()) {
            let text = format!(
                "{name}: has {} for the shape {shape:?}; give one input or more",
                counted(values.len(), "number")
            );
            return Err(Error::Inputs(text.into()));
        }
        Ok(Self { name: name.into(), kind: Kind::Array, shape: shape[1..].to_vec(), values })
    }

    /// Pictures by row, column and channel, with black at 0 and white at 1.
    ///
    /// # Errors
    /// As [`Inputs::array`].
    pub fn pictures(name: &str, shape: [usize; 4], values: Vec<f64>) -> Result<Self> {
        Ok(Self { kind: Kind::Pictures, ..Self::array(name, &shape, values)? })
    }

    /// How many inputs there are.
    pub fn count(&self) -> usize {
        self.rows().len()
    }

    pub(crate) fn rows(&self) -> std::slice::Chunks<'_, f64> {
        self.values.chunks(self.shape.iter().product())
    }

    pub(crate) fn refusal(&self, reason: String, remedies: &[Remedy]) -> Error {
        Error::Inputs(Message::new(format!("{}: {reason}", self.name), remedies))
    }

    /// The same inputs as a model of this `shape` takes them.
    pub(crate) fn arranged(
        &self,
        shape: &[usize],
        features: Option<&[String]>,
        pixels: Option<&Pixels>,
    ) -> Result<Cow<'_, Self>> {
        let size: usize = shape.iter().product();
        let own: usize = self.shape.iter().product();
        let long = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&len| len != 1));
        let is_flat = |shape: &[usize]| long(shape).len() <= 1;
        let fits =
            long(shape) == long(&self.shape) || (size == own && (is_flat(shape) || is_flat(&self.shape)));
        let mapped = |value: &dyn Fn(&[f64], usize) -> f64| {
            let values = self.rows().flat_map(|row| (0..size).map(move |index| value(row, index))).collect();
            Cow::Owned(Self { name: self.name.clone(), kind: Kind::Array, shape: shape.to_vec(), values })
        };
        match (&self.kind, features, &self.shape[..]) {
            (Kind::Table(names), Some(features), _) => {
                let places: HashMap<_, _> = names.iter().zip(0..).collect();
                let absent: Vec<_> = features
                    .iter()
                    .filter(|name| !places.contains_key(name))
                    .map(|name| quote(name))
                    .collect();
                if !absent.is_empty() {
                    return Err(self.refusal(
                        format!("has no numbers in {}, which the model needs; add that", list(&absent)),
                        &[],
                    ));
                }
                let columns: Vec<usize> = features.iter().map(|name| places[name]).collect();
                Ok(mapped(&|row, index| row[columns[index]]))
            }
            (Kind::Table(_), ..) if size != own => {
                let reason = format!(
                    "has {}, and the model takes {size}; give exactly its features",
                    counted(own, "numeric column")
                );
                Err(self.refusal(reason, &[Remedy::Set(Setting::Ignore)]))
            }
            (Kind::Pictures, _, &[height, width, channels]) => {
                let pixels = pixels.ok_or_else(|| {
                    let reason = "the model does not say how its pixels were scaled; give an array, or compile it with their mean and deviation";
                    self.refusal(reason.into(), &[Remedy::Set(Setting::Mean)])
                })?;
                let are_planes = long(shape) == long(&[channels, height, width]);
                let is_plain = long(shape) == long(&self.shape) || (channels == 1 && fits);
                if !(are_planes || is_plain) || !pixels.suit(channels) {
                    let reason = format!(
                        "is {width} x {height} with {}, and the model takes the shape {shape:?}; resize or convert it",
                        counted(channels, "channel")
                    );
                    return Err(self.refusal(reason, &[]));
                }
                let plane = height * width;
                Ok(mapped(&|row, index| {
                    let sample = if are_planes { index % plane * channels + index / plane } else { index };
                    pixels.scaled(row[sample], sample % channels)
                }))
            }
            _ if fits => Ok(Cow::Borrowed(self)),
            _ => {
                let reason = format!(
                    "each input has the shape {:?}, and the model takes {shape:?}; put one input along the first axis",
                    self.shape
                );
                Err(self.refusal(reason, &[]))
            }
        }
    }
}

/// How a model's training scaled pixels that run from 0 to 1: one number for all channels, or one for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pixels {
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
}

impl Pixels {
    fn suit(&self, channels: usize) -> bool {
        [&self.mean, &self.std].iter().all(|list| [1, channels].contains(&list.len()))
    }

    pub fn scaled(&self, sample: f64, channel: usize) -> f64 {
        (sample - self.mean[channel % self.mean.len()]) / self.std[channel % self.std.len()]
    }
}

/// The inputs that a compiled model takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    pub shape: Vec<usize>,
    pub features: Option<Vec<String>>,
    /// One for each value, or one for all.
    pub ranges: Vec<Interval>,
    pub pixels: Option<Pixels>,
}

/// Why an input has no outputs.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// This value is missing.
    #[error("{0} is missing")]
    Missing(String),

    /// This value is outside the range that the model was compiled for.
    #[error("{0} is outside {1} to {2}, the range that the model was compiled for")]
    OutOfRange(String, f64, f64),

    /// It took a layer of the model out of its interval.
    #[error("it is too unlike the inputs that the model was calibrated on")]
    Unlike,

    /// So many inputs were of that kind that the search for them was given up.
    #[error(
        "too many inputs beside it are unlike those that the model was calibrated on; predict it in a smaller table"
    )]
    Crowded,

    /// The token's quota ended before its turn.
    #[error("the token's quota ran out before it; ask the server's operator for more")]
    Quota,
}

impl Domain {
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |size, &len| size.saturating_mul(len))
    }

    pub fn is_sound(&self) -> bool {
        (1..=MAX_VALUES).contains(&self.len())
            && [1, self.len()].contains(&self.ranges.len())
            && self.ranges.iter().all(|&range| Frame::of(range).radius.is_normal())
            && self.features.as_ref().is_none_or(|features| features.len() == self.len())
    }

    pub fn range(&self, index: usize) -> Interval {
        self.ranges[index % self.ranges.len()]
    }

    pub fn arrange<'a>(&self, inputs: &'a Inputs) -> Result<Cow<'a, Inputs>> {
        inputs.arranged(&self.shape, self.features.as_deref(), self.pixels.as_ref())
    }

    /// An input with each value taken to -1..1.
    pub fn normalise(&self, input: &[f64]) -> Result<Vec<f64>, Refusal> {
        let place = |(index, &value): (usize, &f64)| {
            let range @ [low, high] = self.range(index);
            let name = || {
                self.features.as_ref().map_or(format!("value {}", index + 1), |names| quote(&names[index]))
            };
            match value {
                _ if value.is_nan() => Err(Refusal::Missing(name())),
                _ if value < low || value > high => Err(Refusal::OutOfRange(name(), low, high)),
                _ => Ok(Frame::of(range).place(value).clamp(-1.0, 1.0)),
            }
        };
        input.iter().enumerate().map(place).collect()
    }
}
