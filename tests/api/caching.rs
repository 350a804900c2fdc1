//! What release 0.1 documents of `caching`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::fs::File;
use std::io::{Read, Write};
use std::ops::RangeInclusive;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use caching::danger::{Full, Nemesis, Radix, RadixFloat, Scan, allow_leaky};
use caching::fed::{Capacity, Dtype, PURPOSE, Site, Sum, Summary, Tensor, Update, Weights};
use caching::{Choice, Encryptor, Error, Fresh, Key, Pool, Result, Scheme};
use ckks_core::wire::KeyFolder;
use ckks_core::{Ciphertext, Context, Engine, KeyId, Parameters, PublicKey, SecretKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

items! {
    allow_leaky: fn(Scheme) -> Choice;
    PURPOSE: &str;
    Fresh: fn(Key) -> Fresh;
    std::convert::identity [T, E]: fn(Result<T, E>) -> std::result::Result<T, E>;
    std::convert::identity [T]: fn(Result<T>) -> Result<T, Error>;
}

traits! { Full: Send + Sync + Unpin + Debug + Encryptor }
methods! { impl Full {
    new: fn(&Key, RangeInclusive<i64>, usize) -> Result<Self>;
}}

traits! { Nemesis: Send + Sync + Unpin + Debug + Encryptor }
methods! { impl Nemesis {
    precompute: fn(Key, &[f64]) -> Result<Self>;
    with_sigma: fn(Self, f64) -> Result<Self>;
    reconstruct: fn(&Self, &[f64], f64) -> Result<Ciphertext>;
    randomise: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
}}

traits! { Radix: Send + Sync + Unpin + Debug + Encryptor }
methods! { impl Radix {
    new: fn(&Key, u32, u64) -> Result<Self>;
    randomised: fn(Self, bool) -> Self;
}}

traits! { RadixFloat: Send + Sync + Unpin + Debug + Encryptor }
methods! { impl RadixFloat {
    new: fn(&Key, u32, u64, u32) -> Result<Self>;
    randomised: fn(Self, bool) -> Self;
}}

traits! { Scan: Send + Sync + Unpin + Debug + Encryptor }
methods! { impl Scan {
    new: fn(&Key, &[f64], RangeInclusive<i64>, usize) -> Result<Self>;
}}

fields! { Capacity {
    weight_range: f64,
    integer_range: u64,
    samples: u64,
    spare_level: bool,
    ..
}}
traits! { Capacity:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Serialize
    + DeserializeOwned + Default
}
methods! { impl Capacity {
    parameters: fn(&Self) -> Result<Parameters>;
}}

fields! { Summary {
    updates: usize,
    samples: u64,
    tensors: usize,
    values: usize,
    ..
}}
traits! { Summary:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
}

traits! { Site: Send + Sync + Unpin + Clone + Debug }
methods! { impl Site {
    new: fn(PublicKey, Capacity) -> Result<Self>;
    with_encryptor: fn(Self, Choice) -> Self;
    encrypt [A: Write]: fn(&Self, &Weights, u64, A, &str) -> Result<Summary>;
}}

traits! { Sum: Send + Sync + Unpin + Debug }
methods! { impl Sum {
    of::<R> [R: Read, A: IntoIterator<Item = Result<Update<R>>>]: fn(A) -> Result<Self>;
    context: fn(&Self) -> &Context;
    write [A: Write]: fn(&Self, A, &str) -> Result<Summary>;
}}

variants! { Dtype {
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
    ..
}}
traits! { Dtype:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned
}

traits! { Tensor: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq }
methods! { impl Tensor {
    new: fn(Dtype, &[usize], &[f64]) -> Result<Self>;
    dtype: fn(&Self) -> Dtype;
    shape: fn(&Self) -> &[usize];
}}
const _: fn(&Tensor) -> Box<dyn ExactSizeIterator<Item = f64> + Send + Sync + Unpin + '_> =
    |tensor| Box::new(tensor.values());

traits! { impl [R: Send] for Update<R>: Send }
traits! { impl [R: Sync] for Update<R>: Sync }
traits! { impl [R: Unpin] for Update<R>: Unpin }
traits! { impl [R] for Update<R>: Debug }
methods! { impl Update<File> {
    open [A: AsRef<Path>]: fn(A, Engine) -> Result<Self>;
}}
methods! { impl [R: Read] for Update<R> {
    new: fn(R, &str, Engine) -> Result<Self>;
    context: fn(&Self) -> &Context;
    key_id: fn(&Self) -> KeyId;
    summary: fn(&Self) -> Summary;
    decrypt: fn(Self, &SecretKey) -> Result<Weights>;
}}

fields! { Weights {
    name: String,
    tensors: BTreeMap<String, Tensor>,
    format: Option<String>,
    ..
}}
traits! { Weights: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl Weights {
    new: fn(&str) -> Self;
    read [A: AsRef<Path>]: fn(A) -> Result<Self>;
    parse: fn(&str, &[u8]) -> Result<Self>;
    to_bytes: fn(&Self) -> Result<Vec<u8>>;
    save [A: AsRef<Path>]: fn(&Self, A) -> Result<()>;
}}

traits! { impl [S: Encryptor] for S: Send + Sync }
traits! { dyn Encryptor: Encryptor }
methods! { impl [S: Encryptor] for S {
    encrypt_value: fn(&Self, f64, f64) -> Result<Ciphertext>;
    encrypt_batch: fn(&Self, &[f64], f64) -> Result<Ciphertext>;
    encrypt_values: fn(&Self, &[f64], f64) -> Result<Vec<Ciphertext>>;
    encrypt_batches: fn(&Self, &[&[f64]], f64) -> Result<Vec<Ciphertext>>;
}}

traits! { Fresh: Send + Sync + Unpin + Clone + Debug + Encryptor }

variants! { Key {
    Public(PublicKey),
    Secret(Arc<SecretKey>),
    ..
}}
traits! { Key: Send + Sync + Unpin + Clone + Debug + From<PublicKey> + From<Arc<SecretKey>> }
methods! { impl Key {
    from_folder::<N> [N]: fn(&KeyFolder<N>) -> Result<Self>;
    context: fn(&Self) -> &Context;
    id: fn(&Self) -> KeyId;
}}

variants! { Error {
    Ckks(ckks_core::Error),
    UnknownEncryptor(String),
    Leaky(Scheme),
    Unfit { scheme: Scheme, reason: String, .. },
    Input { place: String, reason: String, .. },
    ..
}}
traits! { Error: Send + Sync + Unpin + Debug + std::error::Error + Display + From<ckks_core::Error> }

traits! { Pool: Send + Sync + Unpin + Debug + Encryptor }
methods! { impl Pool {
    new: fn(Key, usize) -> Self;
    refilling: fn(Self) -> Self;
    fill: fn(&Self) -> Result<()>;
    ready: fn(&Self) -> usize;
}}

traits! { Choice:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq
}
methods! { impl Choice {
    safe: fn(Scheme) -> Result<Self>;
    scheme: fn(Self) -> Scheme;
}}

variants! { Scheme {
    Fresh,
    Pool,
    Radix,
    RadixFloat,
    Scan,
    Full,
    Nemesis,
    ..
}}
traits! { Scheme:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq
    + Display + FromStr<Err = Error>
}
methods! { impl Scheme {
    ALL: &[Self];
    name: fn(Self) -> &'static str;
    leaks: fn(Self) -> bool;
    takes_batches: fn(Self) -> bool;
}}
