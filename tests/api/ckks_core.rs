//! What release 0.1 documents of `ckks-core`.

use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io::{Read, Write};
use std::ops::RangeInclusive;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::str::FromStr;

use ckks_core::cost::{Coverage, Memory, Prediction, Source};
use ckks_core::danger::{assume_error, decrypt_unrounded, insecure_parameters};
use ckks_core::formula::{Circuit, Formula, FormulaPlan, Goal, Limit, Measured};
use ckks_core::wire::{Fault, KeyFolder, Reader, Stored, Writer};
use ckks_core::{
    Accumulator, Approximate, Approximation, Backend, Chebyshev, Ciphertext, Complex64, Context, DryRun,
    EncryptedVector, Engine, Error, EvaluationKeys, Evaluator, Flooding, Function, KeyId, KeySet, LinearMap,
    MatrixAlgorithm, MatrixProduct, Outcome, ParameterSpec, Parameters, Plaintext, Plan, Planner, PublicKey,
    Result, Scaling, SecretKey, Security, Totals, Values,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

items! {
    insecure_parameters: fn(&ParameterSpec) -> Result<Parameters>;
    decrypt_unrounded: fn(&SecretKey, &Ciphertext) -> Result<Vec<Complex64>>;
    assume_error: fn(Ciphertext, f64) -> Result<Ciphertext>;
    std::convert::identity [T, E]: fn(Result<T, E>) -> std::result::Result<T, E>;
    std::convert::identity [T]: fn(Result<T>) -> Result<T, Error>;
    std::convert::identity: fn(Complex64) -> num_complex::Complex<f64>;
}

fields! { Memory {
    keys: usize,
    tables: usize,
    values: usize,
    ..
}}
traits! { Memory:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
}
methods! { impl Memory {
    total: fn(&Self) -> usize;
}}

variants! { Source {
    Stored(String),
    Glance(String),
    ..
}}
traits! { Source:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Serialize + Display
}

fields! { Prediction {
    seconds: f64,
    joules: Option<f64>,
    coverage: Coverage,
    ..
}}
traits! { Prediction:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
}

variants! { Coverage {
    Measured,
    Interpolated,
    Extrapolated,
    ..
}}
traits! { Coverage:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
    + Display
}

traits! { Circuit:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
    + DeserializeOwned
}
methods! { impl Circuit {
    run: fn(&Self, &Evaluator, &[Vec<Ciphertext>]) -> Result<Vec<Ciphertext>>;
}}

fields! { FormulaPlan {
    plan: Plan,
    slots: usize,
    error_bound: f64,
    promised_bits: f64,
    holds_from: f64,
    predicted_bits: f64,
    limits: Vec<Limit>,
    ..
}}
traits! { FormulaPlan: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug }
methods! { impl FormulaPlan {
    circuit: fn(&Self) -> &Circuit;
    encrypt: fn(&Self, &SecretKey, &[&[f64]]) -> Result<Vec<Vec<Ciphertext>>>;
    decrypt: fn(&Self, &SecretKey, &[Ciphertext]) -> Result<(Vec<f64>, f64)>;
    verify: fn(&Self, Engine) -> Result<Measured>;
}}

fields! { Goal {
    ranges: Vec<RangeInclusive<f64>>,
    rows: usize,
    bits: f64,
    headroom_bits: f64,
    gap_bits: u32,
    batch: Option<usize>,
    flooding: Option<Flooding>,
    planner: Planner,
    ..
}}
traits! { Goal: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq }
methods! { impl Goal {
    new: fn(Vec<RangeInclusive<f64>>, usize) -> Self;
}}

fields! { Limit {
    term: String,
    holds_from: f64,
    ..
}}
traits! { Limit: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq }

fields! { Measured {
    bits: f64,
    error: f64,
    largest: f64,
    seconds: f64,
    ..
}}
traits! { Measured: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq }

traits! { Formula: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq }
methods! { impl Formula {
    plan: fn(&Self, &Goal) -> Result<FormulaPlan>;
    parse: fn(&str) -> Result<Self>;
    columns: fn(&Self) -> &[String];
}}

traits! { impl [N: Send] for KeyFolder<N>: Send }
traits! { impl [N: Sync] for KeyFolder<N>: Sync }
traits! { impl [N: Unpin] for KeyFolder<N>: Unpin }
traits! { impl [N: Clone] for KeyFolder<N>: Clone }
traits! { impl [N: Debug] for KeyFolder<N>: Debug }
methods! { impl [N: Serialize] for KeyFolder<N> {
    create [A: AsRef<Path>]: fn(A, &str, N, &SecretKey, &KeySet) -> Result<Self>;
}}
methods! { impl [N: DeserializeOwned] for KeyFolder<N> {
    open [A: AsRef<Path>]: fn(A, &str, Engine) -> Result<Self>;
}}
methods! { impl [N] for KeyFolder<N> {
    note: fn(&Self) -> &N;
    keys: fn(&Self) -> &EvaluationKeys;
    context: fn(&Self) -> &Context;
    id: fn(&Self) -> KeyId;
    secret: fn(&Self) -> Result<SecretKey>;
}}

traits! { impl [R: Send] for Reader<R>: Send }
traits! { impl [R: Sync] for Reader<R>: Sync }
traits! { impl [R: Unpin] for Reader<R>: Unpin }
methods! { impl Reader<File> {
    open [A: AsRef<Path>]: fn(A, Engine) -> Result<Self>;
}}
methods! { impl [R: Read] for Reader<R> {
    new: fn(R, &str, Engine) -> Result<Self>;
    in_context: fn(R, &str, &Context) -> Result<Self>;
    limit_keys: fn(&mut Self, usize);
    context: fn(&Self) -> &Context;
    key_id: fn(&Self) -> KeyId;
    read::<T> [T: Stored]: fn(&mut Self) -> Result<T>;
    read_note::<T> [T: DeserializeOwned]: fn(&mut Self) -> Result<T>;
    finish: fn(Self) -> Result<()>;
}}

traits! { impl [W: Send] for Writer<W>: Send }
traits! { impl [W: Sync] for Writer<W>: Sync }
traits! { impl [W: Unpin] for Writer<W>: Unpin }
methods! { impl [W: Write] for Writer<W> {
    new: fn(W, &str, &Context, KeyId) -> Result<Self>;
    write [A: Stored]: fn(&mut Self, &A) -> Result<()>;
    write_note [A: Serialize]: fn(&mut Self, &A) -> Result<()>;
    finish: fn(Self) -> Result<W>;
}}

variants! { Fault {
    Io(std::io::Error),
    Damaged(String),
    Foreign,
    Version(u16),
    Unexpected { expected: &'static str, found: &'static str, .. },
    SecretKey,
    Refused(Box<Error>),
    ..
}}
traits! { Fault:
    Send + Sync + Unpin + Debug + std::error::Error + Display + From<std::io::Error> + From<Error>
}

methods! { impl [S: Stored] for S {
    to_bytes: fn(&Self) -> Result<Vec<u8>>;
    from_bytes: fn(&[u8], &Context) -> Result<Self>;
    save [A: AsRef<Path>]: fn(&Self, A) -> Result<()>;
    load [A: AsRef<Path>]: fn(A, Engine) -> Result<Self>;
}}

traits! { impl [S: Backend] for S: Send + Sync }
traits! { dyn Backend: Backend }
methods! { impl [S: Backend] for S {
    name: fn(&Self) -> &'static str;
    kernel: fn(&Self) -> &'static str;
}}

traits! { Chebyshev:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
    + DeserializeOwned
}
methods! { impl Chebyshev {
    new: fn(Vec<f64>, RangeInclusive<f64>) -> Result<Self>;
    interpolate [A: Fn(f64) -> f64]: fn(A, RangeInclusive<f64>, usize) -> Result<Self>;
    approximate [A: Fn(f64) -> f64]: fn(A, RangeInclusive<f64>, f64) -> Result<Self>;
    coefficients: fn(&Self) -> &[f64];
    interval: fn(&Self) -> RangeInclusive<f64>;
    degree: fn(&Self) -> usize;
    error: fn(&Self) -> f64;
    at: fn(&Self, f64) -> f64;
}}

traits! { Ciphertext: Send + Sync + Unpin + Clone + Debug + Stored }
traits! { Outcome: From<Ciphertext> }
methods! { impl Ciphertext {
    context: fn(&Self) -> &Context;
    key_id: fn(&Self) -> KeyId;
    len: fn(&Self) -> usize;
    is_empty: fn(&Self) -> bool;
    slots: fn(&Self) -> usize;
    level: fn(&Self) -> usize;
    bound: fn(&Self) -> f64;
    noise: fn(&Self) -> f64;
    error_bound: fn(&Self) -> f64;
    assume_bound: fn(Self, f64) -> Result<Self>;
}}

traits! { Context: Send + Sync + Unpin + Clone + Debug }
methods! { impl Context {
    new: fn(Parameters, Engine) -> Result<Self>;
    parameters: fn(&Self) -> &Parameters;
    backend: fn(&Self) -> &dyn Backend;
}}

variants! { Engine {
    Native,
    Seal,
    ..
}}
traits! { Engine:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq
    + FromStr<Err = Error>
}
methods! { impl Engine {
    available: fn() -> Vec<Self>;
    name: fn(Self) -> &'static str;
}}

traits! { DryRun: Send + Sync + Unpin + Debug }
methods! { impl DryRun {
    new: fn(Parameters) -> Result<Self>;
    context: fn(&Self) -> &Context;
    key: fn(&Self) -> &SecretKey;
    evaluator: fn(&Self) -> &Evaluator;
    keys_used: fn(&Self) -> KeySet;
    bootstraps: fn(&Self) -> u64;
    memory: fn(&Self) -> Memory;
    predict: fn(&Self, Engine) -> Result<(Prediction, Source)>;
}}

variants! { Error {
    Parameters(String),
    Insecure { ring: usize, log_qp: u32, security: u32, bound: u32, ring_needed: Option<usize>, .. },
    NotFinite { position: usize, value: f64, .. },
    PastBound { position: usize, value: f64, bound: f64, .. },
    Range { bound: f64, capacity: f64, level: usize, .. },
    Depth { needed: usize, available: usize, .. },
    Imprecise { error: f64, tolerance: f64, .. },
    TooDeep { depth: Option<usize>, scale_bits: u32, can_have: usize, .. },
    NeedsBootstrapping { bootstraps: u64, .. },
    Unattainable { bits: f64, can_have: u32, cause: String, .. },
    NearZero { term: String, row: Option<usize>, holds_from: f64, .. },
    Argument(String),
    MissingKey { purpose: String, remedy: String, .. },
    WrongKey { made_under: KeyId, given: KeyId, .. },
    WrongContext,
    Implausible { position: usize, bound: f64, .. },
    Drowned { noise: f64, bound: f64, .. },
    Memory { needed: u64, available: u64, .. },
    Backend { backend: &'static str, reason: String, .. },
    Randomness(String),
    Wire { name: String, fault: Fault, .. },
    ..
}}
traits! { Error: Send + Sync + Unpin + Debug + std::error::Error + Display }

traits! { Accumulator: Send + Sync + Unpin + Debug }
methods! { impl Accumulator {
    add: fn(&mut Self, &Ciphertext) -> Result<()>;
    add_product: fn(&mut Self, &Ciphertext, &Ciphertext) -> Result<()>;
    add_plain_product: fn(&mut Self, &Ciphertext, &Plaintext) -> Result<()>;
    finish: fn(Self) -> Result<Ciphertext>;
}}

traits! { Evaluator: Send + Sync + Unpin + Clone + Debug }
methods! { impl Evaluator {
    accumulator: fn(&Self) -> Accumulator;
    rescale: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    lower: fn(&Self, &Ciphertext, usize) -> Result<Ciphertext>;
    compact: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    bootstrap: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    bootstrap_real: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    bootstrapping_when_needed: fn(&Self) -> Self;
    transform: fn(&Self, &Ciphertext, &LinearMap) -> Result<Ciphertext>;
    polynomial: fn(&Self, &Ciphertext, &Chebyshev) -> Result<Ciphertext>;
    function: fn(&Self, &Ciphertext, &Approximation) -> Result<Ciphertext>;
    rotate: fn(&Self, &Ciphertext, i64) -> Result<Ciphertext>;
    rotate_many: fn(&Self, &Ciphertext, &[i64]) -> Result<Vec<Ciphertext>>;
    conjugate: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    sum_slots: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    totals: fn(&Self, &[Ciphertext]) -> Result<Totals>;
    new [A: Into<EvaluationKeys>]: fn(A) -> Self;
    keyless: fn(&Context, KeyId) -> Self;
    context: fn(&Self) -> &Context;
    add: fn(&Self, &Ciphertext, &Ciphertext) -> Result<Ciphertext>;
    sub: fn(&Self, &Ciphertext, &Ciphertext) -> Result<Ciphertext>;
    negate: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    add_plain: fn(&Self, &Ciphertext, &Plaintext) -> Result<Ciphertext>;
    sub_plain: fn(&Self, &Ciphertext, &Plaintext) -> Result<Ciphertext>;
    add_scalar: fn(&Self, &Ciphertext, f64) -> Result<Ciphertext>;
    mul: fn(&Self, &Ciphertext, &Ciphertext) -> Result<Ciphertext>;
    square: fn(&Self, &Ciphertext) -> Result<Ciphertext>;
    mul_plain: fn(&Self, &Ciphertext, &Plaintext) -> Result<Ciphertext>;
    mul_scalar: fn(&Self, &Ciphertext, f64) -> Result<Ciphertext>;
    weighted_sum: fn(&Self, &[(&Ciphertext, f64)]) -> Result<Ciphertext>;
    mul_matrices: fn(&Self, &Ciphertext, &Ciphertext, &MatrixProduct) -> Result<Ciphertext>;
}}

traits! { Totals: Send + Sync + Unpin + Clone + Debug + Stored }

traits! { Flooding: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq }
methods! { impl Flooding {
    new: fn(u32, u64) -> Result<Self>;
    deviation: fn(Self, &Ciphertext) -> f64;
    outcome: fn(Self, &Ciphertext) -> Outcome;
}}

traits! { Approximation: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq }
methods! { impl Approximation {
    holds_from: fn(&Self) -> f64;
    degrees: fn(&Self) -> Vec<usize>;
    at: fn(&Self, f64) -> f64;
}}

variants! { Function {
    Sigmoid,
    Tanh,
    Exp,
    Log,
    Inverse,
    Sqrt,
    Power(f64),
    Abs,
    Relu,
    Sign,
    ..
}}
traits! { Function: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq }
methods! { impl Function {
    at: fn(Self, f64) -> f64;
    approximate: fn(Self, RangeInclusive<f64>, f64, f64) -> Result<Approximation>;
}}

traits! { EvaluationKeys: Send + Sync + Unpin + Clone + Debug + From<PublicKey> + Stored }
methods! { impl EvaluationKeys {
    public_key: fn(&Self) -> &PublicKey;
    cover: fn(&Self, &KeySet) -> bool;
}}

traits! { KeyId:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + PartialEq + Eq + Hash + Display + Debug
}

traits! { KeySet:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq
}
methods! { impl KeySet {
    new: fn() -> Self;
    products: fn(Self) -> Self;
    rotations [A: IntoIterator<Item = i64>]: fn(Self, A) -> Self;
    conjugation: fn(Self) -> Self;
    slot_sums: fn(Self) -> Self;
    totals: fn(Self) -> Self;
    bootstrapping: fn(Self, usize) -> Self;
    memory_bytes: fn(&Self, &Parameters) -> usize;
    union: fn(Self, Self) -> Self;
}}

traits! { PublicKey: Send + Sync + Unpin + Clone + Debug + Stored }
methods! { impl PublicKey {
    context: fn(&Self) -> &Context;
    id: fn(&Self) -> KeyId;
    encrypt: fn(&Self, &Values<'_>) -> Result<Ciphertext>;
    encrypt_vector: fn(&Self, &[f64], f64) -> Result<EncryptedVector>;
}}

traits! { SecretKey: Send + Sync + Unpin + Debug }
methods! { impl SecretKey {
    decrypt_flooded: fn(&Self, &Ciphertext, Flooding) -> Result<Vec<f64>>;
    generate: fn(&Context) -> Result<Self>;
    context: fn(&Self) -> &Context;
    id: fn(&Self) -> KeyId;
    public_key: fn(&Self) -> Result<PublicKey>;
    evaluation_keys: fn(&Self, &KeySet) -> Result<EvaluationKeys>;
    encrypt: fn(&Self, &Values<'_>) -> Result<Ciphertext>;
    decrypt: fn(&Self, &Ciphertext) -> Result<Vec<f64>>;
    decrypt_complex: fn(&Self, &Ciphertext) -> Result<Vec<Complex64>>;
    decrypt_totals: fn(&Self, &Totals) -> Result<Vec<Approximate>>;
    encrypt_vector: fn(&Self, &[f64], f64) -> Result<EncryptedVector>;
    decrypt_vector: fn(&Self, &EncryptedVector) -> Result<Vec<f64>>;
    save [A: AsRef<Path>]: fn(&Self, A) -> Result<()>;
    load [A: AsRef<Path>]: fn(A, Engine) -> Result<Self>;
}}

traits! { LinearMap: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug }
methods! { impl LinearMap {
    from_matrix [A: AsRef<[f64]>]: fn(usize, &[A]) -> Result<Self>;
    from_entries::<T> [T: Into<Complex64>, A: IntoIterator<Item = (usize, usize, T)>]: fn(usize, A)
        -> Result<Self>;
    from_diagonals::<T> [T: Into<Complex64>, A: IntoIterator<Item = (i64, Vec<T>)>]: fn(usize, A)
        -> Result<Self>;
    keys: fn(&Self) -> KeySet;
    diagonals: fn(&Self) -> usize;
}}

variants! { MatrixAlgorithm {
    Skew,
    Replicate,
    ..
}}
traits! { MatrixAlgorithm:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq
}
methods! { impl MatrixAlgorithm {
    depth: fn(Self) -> usize;
}}

traits! { MatrixProduct: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug }
methods! { impl MatrixProduct {
    new: fn(usize, MatrixAlgorithm) -> Result<Self>;
    side: fn(&Self) -> usize;
    slots: fn(&Self) -> usize;
    pack [A: AsRef<[f64]>]: fn(&Self, &[A]) -> Result<Vec<f64>>;
    keys: fn(&Self) -> KeySet;
}}

fields! { Approximate {
    value: f64,
    noise: f64,
    ..
}}
traits! { Approximate: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq }
methods! { impl Approximate {
    rounded: fn(Self) -> f64;
}}

fields! { ParameterSpec {
    ring: usize,
    scale_bits: u32,
    base: Vec<u32>,
    levels: Vec<u32>,
    special: Vec<u32>,
    digit_primes: usize,
    security: Security,
    scaling: Scaling,
    ..
}}
traits! { ParameterSpec: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq }
methods! { impl ParameterSpec {
    bootstrappable: fn(usize, usize, u32) -> Self;
    new: fn(usize, &[u32], u32) -> Self;
    build: fn(&Self) -> Result<Parameters>;
}}

traits! { Parameters: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq }
methods! { impl Parameters {
    bootstrappable: fn(usize, u32) -> Result<Self>;
    fitting: fn(usize, u32, f64) -> Result<Self>;
    ring: fn(&Self) -> usize;
    slots: fn(&Self) -> usize;
    depth: fn(&Self) -> usize;
    scaling: fn(&Self) -> Scaling;
    can_bootstrap: fn(&Self) -> bool;
    log_qp: fn(&Self) -> u32;
    security: fn(&Self) -> Option<Security>;
    primes: fn(&Self) -> &[u64];
    capacity: fn(&Self) -> f64;
}}

traits! { Plaintext: Send + Sync + Unpin + Debug }
methods! { impl Plaintext {
    encode: fn(&Context, &Values<'_>) -> Result<Self>;
    new: fn(&Context, &[f64]) -> Result<Self>;
}}

traits! { impl ['a] for Values<'a>: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl ['a] for Values<'a> {
    new: fn(&'a [f64], f64) -> Self;
    complex: fn(&'a [Complex64], f64) -> Self;
    with_slots: fn(Self, usize) -> Self;
    at_level: fn(Self, usize) -> Self;
}}

fields! { Outcome {
    level: usize,
    bound: f64,
    error: f64,
    noise: f64,
    ..
}}
traits! { Outcome: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq }
methods! { impl Outcome {
    totalled: fn(Self, &Totals) -> Self;
}}

fields! { Plan {
    parameters: Parameters,
    spec: ParameterSpec,
    keys: KeySet,
    outcome: Outcome,
    ..
}}
traits! { Plan: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl Plan {
    bootstraps: fn(&Self) -> u64;
    evaluator: fn(&Self, EvaluationKeys) -> Evaluator;
    ciphertext_bytes: fn(&Self) -> usize;
    key_bytes: fn(&Self) -> usize;
    predict: fn(&Self, Engine) -> Result<(Prediction, Source)>;
    explanation: fn(&Self) -> String;
}}

fields! { Planner {
    security: Security,
    seal_profile: bool,
    scale_bits: Option<u32>,
    first_bits: Option<u32>,
    scaling: Scaling,
    least_ring: Option<usize>,
    bootstrap: bool,
    ..
}}
traits! { Planner: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq }
methods! { impl Planner {
    plan::<T> [T: Into<Outcome>, A: Fn(&DryRun) -> Result<T>]: fn(&Self, f64, A) -> Result<Plan>;
}}

variants! { Scaling {
    FixedManual,
    FixedAuto,
    Flexible,
    FlexibleExt,
    ..
}}
traits! { Scaling:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq
    + Display + FromStr<Err = Error>
}

variants! { Security {
    Bits128,
    Bits192,
    Bits256,
    ..
}}
traits! { Security:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq
    + PartialOrd + Ord
}
methods! { impl Security {
    bits: fn(Self) -> u32;
    max_log_qp: fn(Self, usize) -> u32;
}}

traits! { EncryptedVector: Send + Sync + Unpin + Clone + Debug + Stored }
methods! { impl EncryptedVector {
    len: fn(&Self) -> usize;
    is_empty: fn(&Self) -> bool;
    chunks: fn(&Self) -> &[Ciphertext];
    map [A: Fn(&Ciphertext) -> Result<Ciphertext> + Sync]: fn(&Self, A) -> Result<Self>;
    zip_with [A: Fn(&Ciphertext, &Ciphertext) -> Result<Ciphertext> + Sync]: fn(&Self, &Self, A)
        -> Result<Self>;
    sum: fn(&Self, &Evaluator) -> Result<Ciphertext>;
}}
