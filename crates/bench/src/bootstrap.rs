//! `bench bootstrap`: the time and precision of one bootstrap.

use std::time::Instant;

use anyhow::{Result, ensure};
use ckks_core::{Context, Engine, Evaluator, KeySet, ParameterSpec, SecretKey, Values, danger};
use serde::Serialize;

use crate::report::{Report, table};

/// These follow a first run, which builds the tables.
const TIMED_RUNS: usize = 2;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Profile {
    /// 24 bits, and levels at a scale of 2^40
    Precise,
    /// 16 bits, and levels at a scale of 2^32
    Fast,
}

#[derive(clap::Args)]
pub struct Options {
    /// The balance of precision against time
    #[arg(long, value_enum, default_value = "precise")]
    profile: Profile,
    /// The ring degree. Below 65536 the parameters are not secure, and the report says so
    #[arg(long, value_name = "N", default_value_t = 1 << 16)]
    ring: usize,
    /// The slots, a power of two [default: all]
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    /// The products between two bootstraps [default: 9, or 14 with the fast profile]
    #[arg(long, value_name = "N")]
    levels: Option<usize>,
    /// Keep only the real parts
    #[arg(long)]
    real: bool,
}

#[derive(Serialize)]
pub struct Bootstrap {
    seconds: f64,
    bits_mean: f64,
    bits_worst: f64,
    levels_left: usize,
    slots: usize,
    ring: usize,
    log_qp: u32,
    /// 0 if outside the table.
    security: u32,
    key_seconds: f64,
    /// With the building of the tables.
    first_seconds: f64,
    key_and_table_bytes: usize,
}

pub fn measure(options: &Options, engine: Engine) -> Result<Bootstrap> {
    let spec = match options.profile {
        Profile::Precise => ParameterSpec::bootstrappable(options.ring, options.levels.unwrap_or(9), 40),
        Profile::Fast => ParameterSpec::bootstrappable_fast(options.ring, options.levels.unwrap_or(14), 32),
    };
    let parameters = if options.ring < 1 << 16 { danger::insecure_parameters(&spec)? } else { spec.build()? };
    let slots = options.slots.unwrap_or(parameters.slots());
    let secret = SecretKey::generate(&Context::new(parameters.clone(), engine)?)?;
    // Multiples of the golden ratio fill the interval evenly.
    let spread = |i: usize| (i as f64 * 0.618_033_988_749_895).fract() * 2.0 - 1.0;
    let values: Vec<f64> = (1..=slots.min(parameters.slots())).map(spread).collect();
    let input = secret.encrypt(&Values::new(&values, 1.0).with_slots(slots).at_level(0))?;

    let keys = KeySet::new().bootstrapping(slots);
    let key_and_table_bytes = keys.memory_bytes(&parameters);
    eprintln!("making keys; with the tables they take {:.1} GB", key_and_table_bytes as f64 / 1e9);
    let start = Instant::now();
    let evaluator = Evaluator::new(secret.evaluation_keys(&keys)?);
    let key_seconds = start.elapsed().as_secs_f64();

    let (mut times, mut output) = (Vec::new(), input.clone());
    for run in 0..=TIMED_RUNS {
        eprintln!("bootstrap {} of {}", run + 1, TIMED_RUNS + 1);
        let start = Instant::now();
        output = if options.real { evaluator.bootstrap_real(&input) } else { evaluator.bootstrap(&input) }?;
        times.push(start.elapsed().as_secs_f64());
    }

    // Other libraries give their precision before any rounding.
    let unrounded = danger::decrypt_unrounded(&secret, &output)?;
    let errors = Vec::from_iter(unrounded.iter().zip(&values).map(|(got, want)| (got.re - want).abs()));
    let worst = errors.iter().copied().fold(0.0, f64::max);
    ensure!(worst <= output.error_bound(), "a value is off by {worst:e}, past the stated bound");
    // The levels count only if they can be used.
    let ones = secret.encrypt(&Values::new(&[1.0], 1.0).with_slots(1))?;
    let deepest =
        (0..output.level()).try_fold(output.clone(), |product, _| evaluator.mul(&product, &ones))?;
    let is_right = |(got, want): (&f64, &f64)| (got - want).abs() <= deepest.error_bound();
    ensure!(
        secret.decrypt(&deepest)?.iter().zip(&values).all(is_right),
        "a product after bootstrapping is wrong"
    );

    Ok(Bootstrap {
        seconds: times[1..].iter().copied().fold(f64::INFINITY, f64::min),
        bits_mean: -(errors.iter().sum::<f64>() / slots as f64).log2(),
        bits_worst: -worst.log2(),
        levels_left: output.level(),
        slots,
        ring: parameters.ring(),
        log_qp: parameters.log_qp(),
        security: parameters.security().map_or(0, |security| security.bits()),
        key_seconds,
        first_seconds: times[0],
        key_and_table_bytes,
    })
}

impl Report for Bootstrap {
    fn text(&self) -> String {
        let security =
            if self.security == 0 { "NOT SECURE".into() } else { format!("{} bits", self.security) };
        let rows = [
            ("security", security),
            ("modulus", format!("{} bits", self.log_qp)),
            ("a bootstrap", format!("{:.2} s", self.seconds)),
            ("the first, with its tables", format!("{:.2} s", self.first_seconds)),
            ("making the keys", format!("{:.2} s", self.key_seconds)),
            ("keys and tables", format!("{:.2} GB", self.key_and_table_bytes as f64 / 1e9)),
            ("mean precision", format!("{:.1} bits", self.bits_mean)),
            ("worst precision", format!("{:.1} bits", self.bits_worst)),
            ("levels left", self.levels_left.to_string()),
        ];
        let title = format!("{} slots on a ring of {}", self.slots, self.ring);
        table(&[&title, ""], rows.map(|(name, value)| vec![name.into(), value]))
    }
}
