//! What release 0.1 documents of `imaging`.

use std::fmt::{Debug, Display};
use std::fs::File;
use std::io::{Read, Write};
use std::ops::RangeInclusive;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::str::FromStr;

use caching::{Choice, Key, Scheme};
use ckks_core::{Engine, EvaluationKeys, KeyId, KeySet, Parameters, SecretKey};
use imaging::{
    Capacity, Chain, Detection, EncryptedImage, Error, Format, Grid, ImageEncryptor, ImageFile, Layout, Op,
    PURPOSE, Plan, Quality, Raster, Result,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

items! {
    std::convert::identity [T, E]: fn(Result<T, E>) -> std::result::Result<T, E>;
    std::convert::identity [T]: fn(Result<T>) -> Result<T, Error>;
    PURPOSE: &str;
}

traits! { Chain: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq }
methods! { impl Chain {
    new: fn(Vec<Op>) -> Result<Self>;
    reach: fn(&Self) -> [usize; 2];
}}

traits! { impl [R: Send] for EncryptedImage<R>: Send }
traits! { impl [R: Sync] for EncryptedImage<R>: Sync }
traits! { impl [R: Unpin] for EncryptedImage<R>: Unpin }
traits! { impl [R] for EncryptedImage<R>: Debug }
methods! { impl EncryptedImage<File> {
    open [A: AsRef<Path>]: fn(A, Engine) -> Result<Self>;
}}
methods! { impl [R: Read] for EncryptedImage<R> {
    new: fn(R, &str, Engine) -> Result<Self>;
    format: fn(&Self) -> Format;
    layout: fn(&Self) -> Layout;
    key_id: fn(&Self) -> KeyId;
    process [A: Write]: fn(Self, &Chain, &EvaluationKeys, A, &str) -> Result<()>;
    decrypt: fn(Self, &SecretKey) -> Result<Raster>;
}}

traits! { ImageEncryptor: Send + Sync + Unpin + Clone + Debug }
methods! { impl ImageEncryptor {
    new: fn(Key, Capacity) -> Self;
    with_layout: fn(Self, Layout) -> Self;
    with_encryptor: fn(Self, Choice) -> Self;
    encrypt [A: Write]: fn(&Self, &Raster, A, &str) -> Result<()>;
}}

variants! { Error {
    Ckks(ckks_core::Error),
    Encryptor(caching::Error),
    Input { place: String, reason: String, .. },
    TooDeep(String),
    Argument(String),
    ..
}}
traits! { Error:
    Send + Sync + Unpin + Debug + std::error::Error + Display + From<ckks_core::Error> + From<caching::Error>
}

traits! { ImageFile: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl ImageFile {
    read [A: AsRef<Path>]: fn(A) -> Result<Self>;
    parse: fn(&str, &[u8]) -> Result<Self>;
    raster: fn(&Self) -> &Raster;
    is_dicom: fn(&Self) -> bool;
    write [A: AsRef<Path>]: fn(A, &Raster, Option<&Self>) -> Result<()>;
}}

traits! { Grid:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
    + DeserializeOwned
}
methods! { impl Grid {
    new: fn(usize, Vec<f64>) -> Result<Self>;
    size: fn(&Self) -> [usize; 2];
    get: fn(&Self, usize, usize) -> Option<f64>;
}}

variants! { Op {
    Mean(usize),
    Gaussian(f64),
    Sharpen,
    SobelX,
    SobelY,
    Kernel(Grid),
    Brightness(f64),
    Contrast(f64),
    Invert,
    Gray,
    Watermark { x: usize, y: usize, pattern: Grid },
    ..
}}
traits! { Op:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
    + DeserializeOwned
}
methods! { impl Op {
    parse: fn(&str) -> Result<Self>;
}}

fields! { Capacity {
    reach: [usize; 2],
    ..
}}
traits! { Capacity:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned
}

fields! { Plan {
    parameters: Parameters,
    keys: KeySet,
    capacity: Capacity,
    ..
}}
traits! { Plan: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl Plan {
    new: fn(&Chain, Format, Layout, Scheme) -> Result<Self>;
    general: fn() -> Result<Self>;
}}

fields! { Detection {
    found: bool,
    strength: f64,
    fit: f64,
    ..
}}
traits! { Detection:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Serialize
}

fields! { Quality {
    mse: f64,
    psnr: Option<f64>,
    ssim: Option<f64>,
    ..
}}
traits! { Quality:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Serialize
}

fields! { Format {
    width: usize,
    height: usize,
    colour: bool,
    alpha: bool,
    min: i32,
    max: i32,
    white_is_low: bool,
    ..
}}
traits! { Format:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned + Display
}
methods! { impl Format {
    grey: fn(usize, usize, RangeInclusive<i32>) -> Self;
    rgb: fn(usize, usize, RangeInclusive<i32>) -> Self;
    colours: fn(Self) -> usize;
    channels: fn(Self) -> usize;
}}

traits! { Raster: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + PartialEq + Eq + Debug }
methods! { impl Raster {
    difference: fn(&Self, &Self) -> Result<Self>;
    compare: fn(&Self, &Self) -> Result<Quality>;
    detect: fn(&Self, &Self, (usize, usize), &Grid) -> Result<Detection>;
    new: fn(Format, Vec<i32>) -> Result<Self>;
    format: fn(&Self) -> Format;
    samples: fn(&Self) -> &[i32];
}}

variants! { Layout {
    Packed,
    Pixel,
    ..
}}
traits! { Layout:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq
    + Serialize + DeserializeOwned + FromStr<Err = Error>
}
