//! Timing the primitives of any backend.
//!
//! A primitive that loops on one operand finds all of it in the cache, as it never does in a circuit. So
//! they run in turn: one operand has just been made, the others are older, and rotations take new keys.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::layout::Layout;
use super::sample::Sample;
use crate::backend::{GiantStep, Handle, Message, Purpose, Schedule, Slots};
use crate::keys::rotation_element;
use crate::operation::Operation;
use crate::{Context, Engine, Error, Parameters, Plaintext, Result, SecretKey, Values};

/// The ciphertexts that a probe draws on, which are also the terms of its weighted sum.
pub(super) const OPERANDS: usize = 5;
/// The rotations of the small and the large hoisted probe, and the baby steps of the two smaller maps.
pub(super) const FEW: usize = 2;
pub(super) const MANY: usize = 6;
/// The sums of the largest map.
pub(super) const GIANTS: usize = 4;
const SCALE: f64 = (1u64 << 40) as f64;
const CONSTANT: f64 = (0.7 * SCALE) as u64 as f64;

/// Runs a probe's work and measures it, with a clock or a power meter.
pub(super) type Observer<'a> = dyn FnMut(Operation, &(dyn Fn() -> Result<()> + Sync)) -> Result<()> + 'a;

/// Keys under one set of parameters. The probes overflow their values, since only the times matter.
pub(super) struct Probes {
    context: Context,
    secret: SecretKey,
    public: Handle,
    relinearising: Handle,
    rotating: Vec<(usize, Handle)>,
    numbers: Vec<f64>,
    /// Whether to probe hoisting, maps and raising, which take most of the time.
    hoists: bool,
    /// What making the keys took.
    pub making: Sample,
}

impl Probes {
    pub fn new(parameters: &Parameters, engine: Engine, hoists: bool) -> Result<Self> {
        let layout = Layout::of(parameters);
        let ring = parameters.ring();
        let mut making = Sample { primes: layout.data, layout, probes: BTreeMap::new() };
        // The first key fills the tables that a context builds at first use.
        let context = making.time(Operation::Tables, || {
            let context = Context::new(parameters.clone(), engine)?;
            context.backend().secret_key()?;
            Ok(context)
        })?;
        let backend = context.backend();
        let secret = making.time(Operation::SecretKey, || SecretKey::generate(&context))?;
        let public = making.time(Operation::PublicKey, || backend.public_key(&secret.handle))?;
        let relinearising = backend.switching_key(&secret.handle, Purpose::Relinearise)?;
        let mut rotating = Vec::new();
        for step in 1..=if hoists { MANY + 1 } else { FEW } {
            let element = rotation_element(step as i64, ring);
            let make = || backend.switching_key(&secret.handle, Purpose::Automorphism(element));
            rotating.push((element, making.time(Operation::SwitchingKey, make)?));
        }
        if hoists && engine == Engine::Native {
            let (raising, passing) = (backend.raising()?, backend.raising()?.passing_secrets()?);
            let key = |purpose| raising.passing_key(&secret.handle, &passing, purpose);
            let (to_sparse, from_sparse) = (key(Purpose::ToSparse)?, key(Purpose::FromSparse)?);
            let a = backend.encrypt_secret(&secret.handle, &message(&Slots::Real(vec![0.5].into()), 1))?;
            for _ in 0..2 {
                making.time(Operation::Raise, || {
                    raising.raise(&raising.to_sparse(&a, &to_sparse)?, &from_sparse)
                })?;
            }
        }
        let numbers = (0..ring / 2).map(|i| (i as f64).sin()).collect();
        Ok(Self { context, secret, public, relinearising, rotating, numbers, hoists, making })
    }

    /// Times every probe on `primes`, which must be two or more.
    pub fn sample(&self, primes: usize) -> Result<Sample> {
        let mut sample = Sample { layout: self.making.layout.clone(), primes, probes: BTreeMap::new() };
        if primes == self.making.primes {
            sample.probes.clone_from(&self.making.probes);
        }
        self.run(primes, &mut |operation, work| sample.time(operation, work))?;
        Ok(sample)
    }

    /// Hands each probe to `observe`, in the order of a circuit.
    pub fn run(&self, primes: usize, observe: &mut Observer<'_>) -> Result<()> {
        let backend = self.context.backend();
        let numbers = Slots::Real(self.numbers.as_slice().into());
        let message = message(&numbers, primes);
        let mut run = Run(observe);
        // These go through the public API, since every real use pays for its checks and copies.
        let values = Values::new(&self.numbers, 1.0).at_level(primes - 1);
        let encrypt = |_| run.make(Operation::EncryptSecret, || self.secret.encrypt(&values));
        let inputs = (0..OPERANDS).map(encrypt).collect::<Result<Vec<_>>>()?;
        for a in &inputs[..2] {
            run.make(Operation::Encode, || Plaintext::encode(&self.context, &values))?;
            run.make(Operation::EncryptPublic, || backend.encrypt_public(&self.public, &message))?;
            run.make(Operation::Decrypt, || self.secret.decrypt(a))?;
        }
        let old = Vec::from_iter(inputs.into_iter().map(|a| a.handle));
        let a = self.arithmetic(&mut run, &old, &message)?;
        if self.hoists { self.hoisting(&mut run, &a, &message) } else { Ok(()) }
    }

    fn arithmetic(&self, run: &mut Run<'_, '_>, old: &[Handle], message: &Message<'_>) -> Result<Handle> {
        use Operation::*;
        let backend = self.context.backend();
        let key = &self.relinearising;
        let mut a = old[0].clone();
        let plain = &backend.encode(message)?;
        let primes = message.primes;
        for pair in old[1..].chunks(2) {
            let tensor = run.make(Tensor, || backend.tensor(&a, &pair[0]))?;
            run.make(RelineariseRescale, || backend.relinearise_rescale(&tensor, key))?;
            let tensor = run.update(AddTensor, tensor, |sum| backend.add_tensor(sum, &a, &pair[1]))?;
            a = run.make(Relinearise, || backend.relinearise(&tensor, key))?;
            a = run.make(Add, || backend.add(&a, &pair[0]))?;
            a = run.make(AddConstant, || backend.add_constant(&a, CONSTANT))?;
            a = run.make(MulConstant, || backend.weighted_sum(&[(&a, CONSTANT)], primes))?;
            run.make(Rescale, || backend.rescale(&a))?;
            let terms = Vec::from_iter(old[1..].iter().chain([&a]).map(|term| (term, CONSTANT)));
            a = run.make(WeightedTerm, || backend.weighted_sum(&terms, primes))?;
        }
        for ((element, key), b) in self.rotating.iter().rev().take(3).zip(old) {
            a = run.make(Automorphism, || backend.automorphism(&a, *element, key))?;
            a = run.update(AddInto, a, |sum| backend.add_into(sum, b))?;
            a = run.make(MulPlain, || backend.mul_plain(&a, plain))?;
            a = run.update(AddPlainProduct, a, |sum| {
                backend.add_plain_product(sum, &old[OPERANDS - 1], plain)
            })?;
            a = run.make(Negate, || backend.negate(&a))?;
            a = run.make(AddPlain, || backend.add_plain(&a, plain))?;
            run.make(Truncate, || backend.truncate(&a, primes - 1))?;
        }
        Ok(a)
    }

    fn hoisting(&self, run: &mut Run<'_, '_>, a: &Handle, message: &Message<'_>) -> Result<()> {
        use Operation::*;
        let backend = self.context.backend();
        let mut diagonals = Vec::new();
        for _ in 0..GIANTS {
            run.make(EncodeDiagonal, || backend.encode_diagonal(message, false))?;
            diagonals.push(run.make(ExpandDiagonal, || backend.encode_diagonal(message, true))?);
            for _ in 0..MANY {
                diagonals.push(backend.encode_diagonal(message, true)?);
            }
        }
        let (few, many) = (&self.rotating[..FEW], &self.rotating[..MANY]);
        let (small, large) = (&diagonals[..=FEW], &diagonals[..=MANY]);
        let maps = [
            (LinearMap, self.schedule(few, small, small.len())),
            (BabyStep, self.schedule(many, large, large.len())),
            (MulDiagonal, self.schedule(many, &diagonals, diagonals.len())),
            (GiantStep, self.schedule(many, &diagonals, large.len())),
        ];
        for _ in 0..2 {
            run.make(Hoist, || backend.automorphisms(a, few))?;
            run.make(HoistedAutomorphism, || backend.automorphisms(a, many))?;
            for (operation, schedule) in &maps {
                run.make(*operation, || backend.linear_map(&[(a, schedule)]))?;
            }
        }
        Ok(())
    }

    /// A map whose sums each have `terms` of the diagonals, with a giant step from each sum to the next.
    fn schedule(&self, babies: &[(usize, Handle)], diagonals: &[Handle], terms: usize) -> Schedule {
        let babies = Vec::from_iter([None].into_iter().chain(babies.iter().cloned().map(Some)));
        let giant = |(number, diagonals_of_sum): (usize, &[Handle])| GiantStep {
            terms: (0..babies.len()).cycle().zip(diagonals_of_sum.iter().cloned()).collect(),
            then: self.rotating.last().filter(|_| (number + 1) * terms < diagonals.len()).cloned(),
        };
        Schedule { giants: diagonals.chunks(terms).enumerate().map(giant).collect(), babies, rescales: true }
    }
}

fn message<'a>(values: &'a Slots<'a>, primes: usize) -> Message<'a> {
    Message { values, slots: values.len(), bound: 1.0, scale: SCALE, primes }
}

/// Gets results out of an observer, which may run the work more than once.
struct Run<'a, 'b>(&'a mut Observer<'b>);

impl Run<'_, '_> {
    fn make<T: Send>(&mut self, operation: Operation, work: impl Fn() -> Result<T> + Sync) -> Result<T> {
        self.observe(operation, None, |_| work())
    }

    /// `sum` is not shared while `work` has it, so that the backend can update it in place.
    fn update(
        &mut self,
        operation: Operation,
        sum: Handle,
        work: impl Fn(Handle) -> Result<Handle> + Sync,
    ) -> Result<Handle> {
        self.observe(operation, Some(sum), |sum| work(sum.ok_or_else(not_run)?))
    }

    fn observe<T: Send>(
        &mut self,
        operation: Operation,
        first: Option<T>,
        work: impl Fn(Option<T>) -> Result<T> + Sync,
    ) -> Result<T> {
        let latest = Mutex::new(first);
        let lock = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        (self.0)(operation, &|| {
            let before = lock().take();
            *lock() = Some(work(before)?);
            Ok(())
        })?;
        lock().take().ok_or_else(not_run)
    }
}

fn not_run() -> Error {
    Error::Argument("the meter did not run the work that it was given; call it at least once".into())
}
