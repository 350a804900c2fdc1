//! The client's half: a secret for each input, used for one request.

use std::io::{Read, Write};
use std::ops::Range;

use ckks_ring::{Prime, Row};

use super::plan::bound;
use super::{Gram, GramPlan, Total, add_totals, inner_product, mask};
use crate::backend::Poly;
use crate::backend::random::{Sampler, gaussians};
use crate::integers::{coefficients, data_primes, reals};
use crate::noise::rounding;
use crate::wire::{Reader, Writer};
use crate::{Approximate, Context, Error, KeyId, Result};

/// Encrypts the inputs of one request, and decrypts its reply. It is wiped when dropped.
pub struct GramKey<'a> {
    context: &'a Context,
    plan: &'a GramPlan,
    job: &'a Gram,
    id: KeyId,
    primes: Vec<Prime>,
    secrets: Vec<Poly>,
}

impl<'a> GramKey<'a> {
    /// New secrets for `job`, in a context that has the parameters of `plan`.
    ///
    /// # Errors
    /// If the job is past a limit.
    pub fn new(context: &'a Context, plan: &'a GramPlan, job: &'a Gram) -> Result<Self> {
        job.check(context)?;
        let primes = data_primes(context);
        let secrets = fan_out::try_map(0..job.inputs, |_| {
            let secret = sampler(context)?.ternary();
            Ok::<_, Error>(primes.iter().map(|prime| secret.residues(prime).secret()).collect())
        })?;
        Ok(Self { context, plan, job, id: KeyId::random()?, primes, secrets })
    }

    /// The name that its streams have.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// Encrypts and writes block number `block`. `values(input, rows)` gives values from -1 to 1.
    ///
    /// Each block must be written only once, since a second time would have the same mask.
    ///
    /// # Errors
    /// If a value is out of range, or the writer fails.
    pub fn write_block(
        &self,
        writer: &mut Writer<impl Write>,
        block: usize,
        values: impl Fn(usize, Range<usize>) -> Vec<f64> + Sync,
    ) -> Result<()> {
        let (context, ring) = (self.context, self.context.parameters().ring());
        let (rows, zero) = (block * ring..self.plan.rows.min((block + 1) * ring), Row::zeroed(ring));
        let mask = mask(&self.primes, self.id, block);
        let minus_mask = Poly::from_iter(self.primes.iter().zip(mask).map(|(prime, a)| prime.sub(&zero, &a)));
        writer.write_polynomials(self.secrets.iter().enumerate(), |(input, secret)| {
            let plain = coefficients(context, &values(input, rows.clone()), 1.0, self.plan.scale)?;
            let noisy = plain + sampler(context)?.noise();
            // Each row ends as a ciphertext's, so it needs no wiping.
            let masked = |(k, prime): (usize, &Prime)| {
                let mut row = noisy.residues(prime);
                prime.add_dot(&mut row, &[(&minus_mask[k], &secret[k])]);
                row
            };
            Ok(Poly::from_iter(self.primes.iter().enumerate().map(masked)))
        })
    }

    /// Reads the reply, and gives the totals in order.
    ///
    /// # Errors
    /// If the reply is damaged, or holds a total that the rows cannot have.
    pub fn read_totals(&self, reader: &mut Reader<impl Read>) -> Result<Vec<Approximate>> {
        let &GramPlan { rows, scale, step, flood, .. } = self.plan;
        let mut totals = self.noisy_totals(reader)?;
        // The flood goes on before any double holds the noise.
        let mut floods = gaussians(self.job.totals.len())?;
        floods.iter_mut().zip(&self.job.totals).for_each(|(x, &total)| *x *= flood * self.scale_of(total));
        let flood = coefficients(self.context, &floods, step * 2.0 * scale * scale, 1.0)?;
        for (prime, row) in self.primes.iter().zip(&mut totals) {
            prime.forward(row);
            prime.add_assign(row, &flood.residues(prime).secret());
        }
        let read = |(position, (&total, real)): (usize, (&Total, &f64))| {
            let (value, bound) = (rounding(step)(real / self.scale_of(total)), bound(total, rows));
            match value.abs() <= bound * (1.0 + 1e-9) + step {
                true => Ok(Approximate::new(value, (step / 3.0).hypot(bound * f64::EPSILON))),
                false => Err(Error::Implausible { position, bound }),
            }
        };
        self.job.totals.iter().zip(reals(&self.primes, totals)?.reals()).enumerate().map(read).collect()
    }

    fn scale_of(&self, total: Total) -> f64 {
        self.plan.scale.powi(if matches!(total, Total::Sum(_)) { 1 } else { 2 })
    }

    /// The residues of each total with its noise, in a place of its own.
    fn noisy_totals(&self, reader: &mut Reader<impl Read>) -> Result<Poly> {
        let Self { primes, secrets, job, .. } = self;
        let (first, crossed) = (reader.read_polynomials(3)?, reader.read_polynomials(job.inputs)?);
        let (masks_squared, masks) = (&first[1], &first[2]);
        let unmasked = fan_out::map(crossed.iter().zip(secrets), |(crossed, secret)| {
            let row = |(k, prime): (usize, &Prime)| {
                let mut row = crossed[k].clone().secret();
                prime.add_dot(&mut row, &[(&masks_squared[k], &secret[k])]);
                row
            };
            Poly::from_iter(primes.iter().enumerate().map(row))
        });
        let mut totals = Poly::from_iter(first[0].iter().map(|row| row.clone().secret()));
        // Whatever the server put in the other places must not meet the secrets.
        totals.iter_mut().for_each(|row| row[job.totals.len()..].fill(0));
        add_totals(primes, &mut totals, &job.totals, |k, i, j| {
            let product = |u: &Poly, secret: usize| inner_product(&primes[k], &u[k], &secrets[secret][k]);
            match j {
                None => product(masks, i),
                Some(j) => primes[k].modulus().add(product(&unmasked[i], j), product(&crossed[j], i)),
            }
        });
        Ok(totals)
    }
}

fn sampler(context: &Context) -> Result<Sampler> {
    Sampler::new(context.parameters().ring(), context.kernel())
}

#[cfg(test)]
mod tests {
    use super::super::plan::variance;
    use super::*;
    use crate::Engine;

    const ROWS: usize = 9000;
    const TOTALS: [Total; 4] =
        [Total::Sum(0), Total::Product(0, 0), Total::Product(0, 1), Total::Distance(0, 1)];

    /// Calls `read` on the reply to a request for `TOTALS`, under a new key.
    fn ask<T>(
        plan: &GramPlan,
        value: impl Fn(usize, usize) -> f64 + Sync,
        read: impl Fn(&GramKey<'_>, &mut Reader<&[u8]>) -> T,
    ) -> T {
        let context = Context::new(plan.parameters.clone(), Engine::Native).unwrap();
        let job = Gram { blocks: plan.blocks(), inputs: 2, totals: TOTALS.into() };
        let key = GramKey::new(&context, plan, &job).unwrap();
        let [mut request, mut reply] =
            [(); 2].map(|()| Writer::new(Vec::new(), "", &context, key.id()).unwrap());
        for block in 0..job.blocks {
            key.write_block(&mut request, block, |input, rows| rows.map(|row| value(input, row)).collect())
                .unwrap();
        }
        let request = request.finish().unwrap();
        job.compute(&mut Reader::new(&request[..], "", Engine::Native).unwrap(), &mut reply).unwrap();
        read(&key, &mut Reader::in_context(&reply.finish().unwrap()[..], "", &context).unwrap())
    }

    fn totals(plan: &GramPlan, value: impl Fn(usize, usize) -> f64 + Sync) -> Vec<f64> {
        ask(plan, value, |key, reply| key.read_totals(reply).unwrap())
            .iter()
            .map(|total| total.value)
            .collect()
    }

    fn plain(value: impl Fn(usize, usize) -> f64) -> [f64; 4] {
        let total = |term: fn(f64, f64) -> f64| (0..ROWS).map(|row| term(value(0, row), value(1, row))).sum();
        [total(|x, _| x), total(|x, _| x * x), total(|x, y| x * y), total(|x, y| (x - y) * (x - y))]
    }

    /// The values under which every total is noisiest.
    fn opposed(input: usize, _: usize) -> f64 {
        [1.0, -1.0][input]
    }

    fn spread(values: impl ExactSizeIterator<Item = f64>) -> f64 {
        let count = values.len() as f64;
        (values.map(|x| x * x).sum::<f64>() / count).sqrt()
    }

    #[test]
    fn totals_of_short_values_are_those_of_plain_arithmetic() {
        let value = |input: usize, row: usize| ((row * (7 + input)) % 129) as f64 / 64.0 - 1.0;
        let flooded = GramPlan::flooded(ROWS, &TOTALS, 2f64.powi(-25)).unwrap();
        assert_eq!(totals(&flooded, value), plain(value));
        assert_eq!(totals(&flooded, opposed), plain(opposed));
        let exact = GramPlan::exact(ROWS, &TOTALS).unwrap();
        assert!((0..20).all(|_| totals(&exact, opposed) == plain(opposed)));
    }

    #[test]
    fn the_noise_is_as_planned_and_the_flood_is_far_above_it() {
        let plan = GramPlan::flooded(ROWS, &TOTALS, 2f64.powi(-25)).unwrap();
        let noise = |key: &GramKey<'_>, reply: &mut Reader<&[u8]>| {
            let mut totals = key.noisy_totals(reply).unwrap();
            let want =
                Vec::from_iter(plain(opposed).into_iter().zip(TOTALS).map(|(x, t)| x * key.scale_of(t)));
            let want = coefficients(key.context, &want, 1e50, 1.0).unwrap();
            for (prime, row) in key.primes.iter().zip(&mut totals) {
                prime.forward(row);
                *row = prime.sub(row, &want.residues(prime));
            }
            let noise = reals(&key.primes, totals).unwrap();
            Vec::from_iter(noise.reals().iter().zip(TOTALS).map(|(noise, total)| noise / key.scale_of(total)))
        };
        let noises = Vec::from_iter((0..100).map(|_| ask(&plan, opposed, noise)));
        let measured = [0, 1, 2, 3].map(|at| spread(noises.iter().map(|noise| noise[at])));
        for (total, measured) in TOTALS.into_iter().zip(measured) {
            let planned = variance(total, ROWS, plan.parameters.ring()).sqrt() / plan.scale;
            assert!((0.6..1.45).contains(&(measured / planned)), "{total:?}: {measured:e} for {planned:e}");
        }
        let length = measured.into_iter().fold(0.0, f64::hypot);
        assert!(plan.flood > (12.0 * 2f64.powi(30)).sqrt() * length / 1.45);
    }

    /// Without the flood, one reply would always round the same way.
    #[test]
    fn the_flood_and_not_the_noise_decides_a_total_that_lies_on_an_edge() {
        let step = 2f64.powi(-25);
        let plan = GramPlan::flooded(ROWS, &TOTALS, step).unwrap();
        let context = Context::new(plan.parameters.clone(), Engine::Native).unwrap();
        let job = Gram { blocks: 1, inputs: 1, totals: vec![Total::Sum(0); 1000] };
        let key = GramKey::new(&context, &plan, &job).unwrap();
        let [mut request, mut reply] =
            [(); 2].map(|()| Writer::new(Vec::new(), "", &context, key.id()).unwrap());
        key.write_block(&mut request, 0, |_, _| vec![step / 2.0 + plan.flood]).unwrap();
        let request = request.finish().unwrap();
        job.compute(&mut Reader::new(&request[..], "", Engine::Native).unwrap(), &mut reply).unwrap();
        let reply = reply.finish().unwrap();
        let totals = key.read_totals(&mut Reader::in_context(&reply[..], "", &context).unwrap()).unwrap();
        // A Gaussian falls one deviation short with a chance of 15.9%.
        let down = totals.iter().filter(|total| total.value == 0.0).count();
        assert!((95..230).contains(&down), "{down}");
    }

    #[test]
    fn no_two_inputs_or_blocks_share_a_mask() {
        let plan = GramPlan::exact(ROWS, &TOTALS).unwrap();
        let context = Context::new(plan.parameters.clone(), Engine::Native).unwrap();
        let job = Gram { blocks: 2, inputs: 2, totals: TOTALS.into() };
        let key = GramKey::new(&context, &plan, &job).unwrap();
        let mut request = Writer::new(Vec::new(), "", &context, key.id()).unwrap();
        (0..2).for_each(|block| key.write_block(&mut request, block, |_, _| Vec::new()).unwrap());
        let request = request.finish().unwrap();
        let sent = Reader::in_context(&request[..], "", &context).unwrap().read_polynomials(4).unwrap();
        let prime = &key.primes[0];
        for (i, j) in (0..4).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let difference = reals(&key.primes[..1], vec![prime.sub(&sent[i][0], &sent[j][0])]).unwrap();
            assert!(spread(difference.reals().iter().copied()) > 0.27 * prime.modulus().0 as f64);
        }
    }
}
