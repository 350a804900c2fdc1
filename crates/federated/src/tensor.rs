//! One array of numbers, held as safetensors holds it: little-endian, last index fastest.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::capacity::Kind;
use encryptors::{Result, bad_input};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are the usual ones")]
pub enum Dtype {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

impl Dtype {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => Kind::Float,
            _ => Kind::Integer,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    #[inline(always)]
    fn decode(self, element: &[u8]) -> f64 {
        let bits = match *element {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        match self {
            Self::Bool => f64::from(bits != 0),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => bits as f64,
            Self::I8 => f64::from(bits as i8),
            Self::I16 => f64::from(bits as i16),
            Self::I32 => f64::from(bits as i32),
            Self::I64 => bits as i64 as f64,
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f64::from(f32::from_bits(bits as u32)),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// The element is in the low bytes.
    fn encode(self, value: f64) -> u64 {
        match self {
            Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64 => value as u64,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => value as i64 as u64,
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::BF16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }
}

/// A dtype, a shape and the elements. A scalar has the shape `[]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: Vec<u8>,
}

impl Tensor {
    /// Floats are rounded to `dtype`; integers must be whole, and fit it.
    pub fn new(dtype: Dtype, shape: &[usize], values: &[f64]) -> Result<Self> {
        if elements(shape) != Some(values.len()) {
            let reason = format!("{} values do not fill the shape {shape:?}; correct either", values.len());
            return Err(bad_input("the tensor", reason));
        }
        let mut bytes = Vec::with_capacity(values.len() * dtype.bytes());
        for (position, &value) in values.iter().enumerate() {
            let element = &dtype.encode(value).to_le_bytes()[..dtype.bytes()];
            if dtype.kind() == Kind::Integer && dtype.decode(element) != value {
                let reason = format!("{value} at position {position} is no {dtype:?}; use another dtype");
                return Err(bad_input("the tensor", reason));
            }
            bytes.extend_from_slice(element);
        }
        Ok(Self { dtype, shape: shape.to_vec(), bytes })
    }

    /// From elements that are little-endian, last index fastest.
    ///
    /// # Errors
    /// If they do not fill the shape.
    pub fn from_bytes(dtype: Dtype, shape: &[usize], bytes: Vec<u8>) -> Result<Self> {
        if elements(shape).and_then(|count| count.checked_mul(dtype.bytes())) != Some(bytes.len()) {
            let reason = format!("{} bytes are no {dtype:?} {shape:?}; correct either", bytes.len());
            return Err(bad_input("the tensor", reason));
        }
        Ok(Self { dtype, shape: shape.to_vec(), bytes })
    }

    /// Its elements, as [`Tensor::from_bytes`] takes them.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Its size along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its elements, last index fastest.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        self.bytes.chunks_exact(self.dtype.bytes()).map(|element| self.dtype.decode(element))
    }
}

/// `None` if there are too many to count.
pub(crate) fn elements(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))
}
