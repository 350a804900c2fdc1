//! What release 0.1 documents of `analytics`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::str::FromStr;

use analytics::dataset::{
    Bound, Capacity, Damaged, Dataset, Info, Listing, UploadOptions, Uploaded, create_keys,
};
use analytics::gwas::{Association, Associations, GwasOptions, Study};
use analytics::sample::breast_cancer;
use analytics::{
    Client, Column, ColumnStatistics, Correlation, Error, EvalOptions, Evaluated, Group, Groups, Labels,
    Model, ReadOptions, Result, Run, Scores, Session, Skipped, Statistics, Table, TrainOptions, Trained,
    Training, TrainingStage, Welch, train,
};
use caching::Choice;
use ckks_core::formula::Formula;
use ckks_core::{Engine, Flooding, Planner};
use serde::Serialize;
use serde::de::DeserializeOwned;

items! {
    create_keys [A: AsRef<Path>]: fn(A, Capacity, Engine) -> Result<()>;
    breast_cancer: fn() -> Result<Table>;
    std::convert::identity [T, E]: fn(Result<T, E>) -> std::result::Result<T, E>;
    std::convert::identity [T]: fn(Result<T>) -> Result<T, Error>;
    train: fn(&Table, &TrainOptions) -> Result<Trained>;
}

fields! { Damaged {
    name: String,
    error: String,
    ..
}}
traits! { Damaged:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned
}

fields! { Info {
    name: String,
    id: String,
    key: String,
    columns: usize,
    rows: usize,
    max_rows: usize,
    uploads: usize,
    allows_score: bool,
    ..
}}
traits! { Info:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned
}

fields! { Listing {
    datasets: Vec<Info>,
    damaged: Vec<Damaged>,
    ..
}}
traits! { Listing:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned
}

fields! { Bound {
    column: String,
    low: f64,
    high: f64,
    ..
}}
traits! { Bound:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + FromStr<Err = Error>
}
methods! { impl Bound {
    new [A: Into<String>]: fn(A, RangeInclusive<f64>) -> Self;
}}

fields! { UploadOptions {
    columns: Vec<String>,
    bounds: Vec<Bound>,
    allow_score: bool,
    ..
}}
traits! { UploadOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default }

fields! { Uploaded {
    dataset: String,
    columns: Vec<String>,
    added: usize,
    rows: usize,
    run: Run,
    ..
}}
traits! { Uploaded: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

fields! { Capacity {
    rows: usize,
    ..
}}
traits! { Capacity:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize
    + DeserializeOwned + Default
}

traits! { Dataset: Send + Sync + Unpin + Debug }
methods! { impl Dataset {
    open [A: AsRef<Path>]: fn(&str, A, Engine) -> Result<Self>;
}}

fields! { GwasOptions {
    label: String,
    positive: Option<String>,
    ignore: Vec<String>,
    include: Vec<String>,
    ..
}}
traits! { GwasOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl GwasOptions {
    new [A: Into<String>]: fn(A) -> Self;
}}

traits! { Study: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug }
methods! { impl Study {
    new: fn(&Table, &GwasOptions) -> Result<Self>;
    positive: fn(&Self) -> &str;
    warnings: fn(&Self) -> &[String];
    rows_dropped: fn(&Self) -> usize;
    skipped: fn(&Self) -> &[Skipped];
    cases: fn(&Self) -> usize;
    controls: fn(&Self) -> usize;
    in_plaintext: fn(&Self) -> Vec<Association>;
}}

fields! { Association {
    name: String,
    chi2: Option<f64>,
    p: Option<f64>,
    alleles: Vec<String>,
    cases: [u64; 2],
    controls: [u64; 2],
    note: Option<String>,
    ..
}}
traits! { Association:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
}

fields! { Associations {
    snps: Vec<Association>,
    run: Run,
    ..
}}
traits! { Associations: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

traits! { Client: Send + Sync + Unpin + Clone + Debug }
methods! { impl Client {
    new: fn(&str, Option<&str>) -> Result<Self>;
    with_authority: fn(&str, Option<&str>, &Path) -> Result<Self>;
    datasets: fn(&Self) -> Result<Listing>;
    dataset: fn(&Self, &str) -> Result<Info>;
    delete_dataset: fn(&Self, &str) -> Result<()>;
    models: fn(&Self) -> Result<Vec<String>>;
    model: fn(&Self, &str) -> Result<Model>;
    put_model: fn(&Self, &str, &Model) -> Result<()>;
    delete_model: fn(&Self, &str) -> Result<()>;
}}

fields! { Correlation {
    matrix: Vec<Vec<Option<f64>>>,
    run: Run,
    ..
}}
traits! { Correlation: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

variants! { Error {
    Io { file: String, cause: std::io::Error, .. },
    Table { table: String, line: Option<usize>, reason: String, .. },
    UnknownColumn { table: String, column: String, hint: String, .. },
    NotNumeric { table: String, column: String, reason: String, .. },
    Column { column: String, reason: String, .. },
    Model { name: String, reason: String, .. },
    Train { table: String, reason: String, .. },
    Ckks(ckks_core::Error),
    Encryptor(caching::Error),
    Argument(String),
    Conflict(String),
    Unreachable { url: String, cause: String, .. },
    Refused { url: String, status: u16, message: String, .. },
    ..
}}
traits! { Error:
    Send + Sync + Unpin + Debug + std::error::Error + Display + From<ckks_core::Error> + From<caching::Error>
}

fields! { EvalOptions {
    bits: f64,
    headroom_bits: Option<f64>,
    gap_bits: u32,
    batch: Option<usize>,
    flooding: Option<Flooding>,
    planner: Planner,
    ..
}}
traits! { EvalOptions:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Default
}

fields! { Evaluated {
    values: Vec<Option<f64>>,
    by_row: bool,
    error_bound: f64,
    rows_dropped: usize,
    run: Run,
    ..
}}
traits! { Evaluated: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

fields! { Group {
    value: String,
    rows: usize,
    columns: Vec<ColumnStatistics>,
    ..
}}
traits! { Group: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

fields! { Groups {
    groups: Vec<Group>,
    ungrouped: usize,
    welch: Option<Vec<Welch>>,
    run: Run,
    ..
}}
traits! { Groups: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

traits! { Model: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize }
methods! { impl Model {
    new: fn(Vec<String>, Vec<f64>, f64) -> Result<Self>;
    standardised: fn(Self, Vec<f64>, Vec<f64>) -> Result<Self>;
    read [A: AsRef<Path>]: fn(A) -> Result<Self>;
    from_json: fn(&str, &[u8]) -> Result<Self>;
    to_json: fn(&Self) -> String;
    features: fn(&Self) -> &[String];
    weights: fn(&Self) -> &[f64];
    intercept: fn(&Self) -> f64;
    mean: fn(&Self) -> &[f64];
    scale: fn(&Self) -> &[f64];
    probabilities: fn(&Self, &Table) -> Result<Vec<Option<f64>>>;
}}

traits! { impl ['a] for Training<'a>: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug }
methods! { impl ['a] for Training<'a> {
    new: fn(&'a Table, &TrainOptions, usize) -> Result<Self>;
    warnings: fn(&Self) -> Vec<String>;
    in_plaintext: fn(&Self) -> Result<Trained>;
}}

variants! { TrainingStage {
    Keys { bytes: usize, .. },
    Sending,
    Step(usize),
    ..
}}
traits! { TrainingStage:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq
}

fields! { Run {
    backend: &'static str,
    kernel: &'static str,
    ring: usize,
    log_qp: u32,
    security: u32,
    bytes_up: u64,
    bytes_down: u64,
    seconds: BTreeMap<&'static str, f64>,
    ..
}}
traits! { Run: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }
methods! { impl Run {
    total_seconds: fn(&Self) -> f64;
}}

fields! { Scores {
    probabilities: Vec<Option<f64>>,
    run: Run,
    ..
}}
traits! { Scores: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

traits! { Session: Send + Sync + Unpin + Debug }
methods! { impl Session {
    correlation: fn(&Self, &[Column<'_>]) -> Result<Correlation>;
    stored_statistics: fn(&Self, &Dataset) -> Result<Statistics>;
    stored_score: fn(&Self, &Dataset, &Model) -> Result<Scores>;
    upload: fn(&Self, &Dataset, &Table, &UploadOptions) -> Result<Uploaded>;
    append: fn(&Self, &Dataset, &Table, &str) -> Result<Uploaded>;
    eval: fn(&Self, &Formula, &Table, &EvalOptions) -> Result<Evaluated>;
    groups: fn(&Self, &[Column<'_>], &Labels) -> Result<Groups>;
    gwas: fn(&Self, &Study) -> Result<Associations>;
    train [A: Fn(TrainingStage) + Sync]: fn(&Self, &Training<'_>, A) -> Result<Trained>;
    score: fn(&Self, &Table, &Model) -> Result<Scores>;
    score_with_server_sigmoid: fn(&Self, &Table, &Model) -> Result<Scores>;
    new: fn(Client) -> Self;
    client: fn(&Self) -> &Client;
    with_engine: fn(Self, Engine) -> Self;
    with_encryptor: fn(Self, Choice) -> Self;
    with_progress [A: Fn(usize, usize) + Send + Sync + 'static]: fn(Self, A) -> Self;
    statistics: fn(&Self, &[Column<'_>]) -> Result<Statistics>;
}}

fields! { ColumnStatistics {
    name: String,
    count: usize,
    mean: Option<f64>,
    variance: Option<f64>,
    std: Option<f64>,
    ..
}}
traits! { ColumnStatistics:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize
}

fields! { Statistics {
    rows: usize,
    columns: Vec<ColumnStatistics>,
    warnings: Vec<String>,
    run: Run,
    ..
}}
traits! { Statistics: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize }

fields! { Column ['a] {
    name: &'a str,
    values: &'a [f64],
    ..
}}
traits! { impl ['a] for Column<'a>: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug }
methods! { impl ['a] for Column<'a> {
    new: fn(&'a str, &'a [f64]) -> Self;
}}

fields! { Labels {
    values: Vec<String>,
    rows: Vec<Option<usize>>,
    ..
}}
traits! { Labels: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq }
methods! { impl Labels {
    position: fn(&Self, &str) -> Option<usize>;
}}

fields! { ReadOptions {
    delimiter: Option<char>,
    decimal: Option<char>,
    header: Option<bool>,
    skip_rows: Option<usize>,
    encoding: Option<String>,
    sheet: Option<String>,
    ..
}}
traits! { ReadOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default }

fields! { Skipped {
    name: String,
    reason: String,
    ..
}}
traits! { Skipped:
    Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Serialize
}

traits! { Table: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl Table {
    read [A: AsRef<Path>]: fn(A, &ReadOptions) -> Result<Self>;
    parse: fn(&str, &[u8], &ReadOptions) -> Result<Self>;
    from_columns: fn(&str, Vec<(String, Vec<f64>)>) -> Result<Self>;
    name: fn(&Self) -> &str;
    rows: fn(&Self) -> usize;
    warnings: fn(&Self) -> &[String];
    names: fn(&Self) -> Vec<&str>;
    line: fn(&Self, usize) -> usize;
    column: for<'s> fn(&'s Self, &str) -> Result<Column<'s>>;
    numeric: fn(&Self) -> (Vec<Column<'_>>, Vec<Skipped>);
    labels: fn(&Self, &str) -> Result<Labels>;
}}

fields! { TrainOptions {
    label: String,
    positive: Option<String>,
    ignore: Vec<String>,
    ..
}}
traits! { TrainOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }
methods! { impl TrainOptions {
    new [A: Into<String>]: fn(A) -> Self;
}}

fields! { Trained {
    model: Model,
    positive: String,
    rows_used: usize,
    rows_dropped: usize,
    skipped: Vec<Skipped>,
    accuracy: f64,
    run: Option<Run>,
    ..
}}
traits! { Trained: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug }

fields! { Welch {
    name: String,
    t: Option<f64>,
    df: Option<f64>,
    p: Option<f64>,
    ..
}}
traits! { Welch: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize }
