//! Matrices that are not secret, held by their diagonals (Halevi and Shoup).

mod entries;
mod steps;
mod usage;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub use entries::Entries;
pub(crate) use steps::{BABIES_ALONE, Balance, FEW_KEYS, Steps};
pub use usage::{Usage, map_rotations, repeating_map};

use crate::backend::{Handle, Message, Slots, subring};
use crate::memory::require_memory;
use crate::security::LOG_RINGS;
use crate::{Complex64, Context, Result};

/// Encoded diagonals that would take more than this are held as coefficients, and go through the NTT at each use.
const KEPT_BYTES: usize = 3 << 29;

/// A matrix to multiply encrypted vectors by, with [`Evaluator::transform`](crate::Evaluator::transform).
///
/// Its cost grows with the number of diagonals that are not all zero. It keeps its last encoding, so a second
/// use at the same level is quicker.
///
/// ```
/// use ckks_core::{Context, Engine, Evaluator, LinearMap, Parameters, SecretKey, Values};
///
/// let map = LinearMap::from_matrix(4, &[[1.0, 2.0, 0.0], [0.0, -1.0, 1.0]])?;
/// let secret = SecretKey::generate(&Context::new(Parameters::fitting(1, 40, 100.0)?, Engine::Native)?)?;
/// let x = secret.encrypt(&Values::new(&[1.0, 2.0, 3.0], 10.0).with_slots(4))?;
/// let y = Evaluator::new(secret.evaluation_keys(&map.keys())?).transform(&x, &map)?;
/// assert_eq!(secret.decrypt(&y)?.iter().map(|y| y.round()).collect::<Vec<_>>(), [5.0, 1.0]);
/// # Ok::<(), ckks_core::Error>(())
/// ```
pub struct LinearMap {
    pub(crate) slots: usize,
    pub(crate) rows: usize,
    diagonals: Diagonals,
    pub(crate) steps: Steps,
    pub(crate) norms: Norms,
    /// If set, the input first gains its rotation by this step as its imaginary part.
    pub(crate) paired: Option<usize>,
    /// Whether a second use is worth keeping its diagonals in NTT form for.
    is_reused: bool,
    latest: Mutex<Option<Arc<Encoded>>>,
}

/// By offset: one period of the entries at row `i` and column `i + offset`. Never empty.
type Diagonals = BTreeMap<usize, Vec<Complex64>>;

/// The largest, over the rows, of three measures of a row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Norms {
    pub entry: f64,
    pub sum: f64,
    pub length: f64,
}

pub(crate) struct Encoded {
    context: Context,
    primes: usize,
    scale: f64,
    /// In the order of the giant steps, and of each one's baby steps.
    pub diagonals: Vec<Handle>,
}

impl LinearMap {
    /// A dense matrix by its rows, for vectors of `slots` slots: a power of two, at least its longer side.
    pub fn from_matrix(slots: usize, rows: &[impl AsRef<[f64]>]) -> Result<Self> {
        let width = rows.first().map_or(0, |row| row.as_ref().len());
        for (i, row) in rows.iter().enumerate() {
            ensure!(
                row.as_ref().len() == width,
                "row {i} is not as long as row 0; give each {width} entries"
            );
        }
        let entries = (0..rows.len()).flat_map(|i| (0..width).map(move |j| (i, j, rows[i].as_ref()[j])));
        Self::from_entries(slots, entries)
    }

    /// A sparse matrix by `(row, column, value)`. Repeated places add up. The result's values end at the
    /// last row that is named.
    pub fn from_entries<T: Into<Complex64>>(
        slots: usize,
        entries: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        Self::repeating(slots, slots, FEW_KEYS, entries)
    }

    /// By `(offset, diagonal)`: slot `i` of the result gains `diagonal[i]` times slot `i + offset`.
    pub fn from_diagonals<T: Into<Complex64>>(
        slots: usize,
        diagonals: impl IntoIterator<Item = (i64, Vec<T>)>,
    ) -> Result<Self> {
        require_slots(slots)?;
        let entries = diagonals.into_iter().flat_map(|(offset, diagonal)| {
            let offset = offset.rem_euclid(slots as i64) as usize;
            diagonal.into_iter().enumerate().map(move |(i, value)| (i, (i + offset) % slots, value))
        });
        Self::from_entries(slots, entries)
    }

    /// A matrix that repeats its first `period` rows, each time shifted right by as many columns.
    pub(crate) fn repeating<T: Into<Complex64>>(
        slots: usize,
        period: usize,
        balance: Balance,
        entries: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        let mut gathered = Entries::new(slots, period)?;
        entries.into_iter().try_for_each(|(row, column, value)| gathered.add(row, column, value.into()))?;
        let (diagonals, rows) = gathered.finish();
        let steps = Steps::new(&diagonals.keys().copied().collect(), slots, balance);
        Ok(Self::assemble(slots, rows, diagonals, steps))
    }

    fn assemble(slots: usize, rows: usize, diagonals: Diagonals, steps: Steps) -> Self {
        let norms = Norms::of(&diagonals);
        Self { slots, rows, diagonals, steps, norms, paired: None, is_reused: true, latest: Mutex::new(None) }
    }

    /// How many of its diagonals are not all zero.
    pub fn diagonals(&self) -> usize {
        self.diagonals.len()
    }

    /// Encodes each diagonal, rotated back by its giant step, which Horner's rule then undoes.
    pub(crate) fn encoded(&self, context: &Context, primes: usize, scale: f64) -> Result<Arc<Encoded>> {
        // The lock is not held while encoding: that may run other rayon tasks, which may come here too.
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |old: &Arc<Encoded>| {
            (old.primes, old.scale) == (primes, scale) && old.context.require_same(context).is_ok()
        };
        if let Some(old) = latest().clone().filter(fits) {
            return Ok(old);
        }
        let parameters = context.parameters();
        let period = self.diagonals.values().next().map_or(self.slots, Vec::len);
        let words = self.diagonals() * subring(period, parameters.ring());
        let rows = parameters.basis(primes, false).len();
        let keep = self.is_reused && words * rows * 8 <= KEPT_BYTES;
        if !keep {
            // For each diagonal its coefficients and a row on each thread, and a ciphertext for each giant step.
            let copies = 1 + rayon::current_num_threads().min(rows);
            require_memory((copies * words + 2 * self.steps.giants.len() * rows * parameters.ring()) * 8)?;
        }
        let encode = |(giant, baby): (usize, usize)| {
            let mut values = self.diagonals[&((giant + self.steps.babies[baby]) % self.slots)].clone();
            let slots = values.len();
            values.rotate_right(giant % slots);
            let values = &Slots::Complex(values.into());
            let message = Message { values, slots, bound: self.norms.entry, scale, primes };
            context.backend().encode_diagonal(&message, keep)
        };
        let steps =
            self.steps.giants.iter().flat_map(|giant| giant.babies.iter().map(|&baby| (giant.step, baby)));
        let diagonals = fan_out::try_map(steps, encode)?;
        let encoded = Arc::new(Encoded { context: context.clone(), primes, scale, diagonals });
        *latest() = Some(encoded.clone());
        Ok(encoded)
    }
}

impl Norms {
    fn of(diagonals: &Diagonals) -> Self {
        let mut rows = vec![Self::default(); diagonals.values().next().map_or(0, Vec::len)];
        for diagonal in diagonals.values() {
            for (row, square) in rows.iter_mut().zip(diagonal.iter().map(Complex64::norm_sqr)) {
                let size = square.sqrt();
                *row = Self { entry: row.entry.max(size), sum: row.sum + size, length: row.length + square };
            }
        }
        rows.into_iter().fold(Self::default(), |most, row| Self {
            entry: most.entry.max(row.entry),
            sum: most.sum.max(row.sum),
            length: most.length.max(row.length.sqrt()),
        })
    }
}

fn require_slots(slots: usize) -> Result<()> {
    let fits = slots.is_power_of_two() && slots.ilog2() < *LOG_RINGS.end();
    ensure!(fits, "{slots} slots cannot be had; use a power of two up to 65536");
    Ok(())
}

impl fmt::Debug for LinearMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LinearMap({} diagonals of {} slots)", self.diagonals(), self.slots)
    }
}
