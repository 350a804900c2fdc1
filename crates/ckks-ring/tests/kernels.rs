//! Every kernel that this CPU has, against naive arithmetic.

use std::f64::consts::PI;

use ckks_ring::{Automorphism, Embedding, Kernel, Lift, Modulus, Prime, Row, Term, ntt_primes};
use num_complex::Complex64;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Widths on both sides of each kernel's limit come up most.
fn prime_bits() -> impl Strategy<Value = u32> {
    prop_oneof![prop::sample::select(&[44, 46, 48][..]), Just(49), Just(50), Just(51), Just(60), 20u32..=60]
}

/// The largest and the smallest prime of `bits` bits, which each strain different bounds.
fn on_every_kernel(bits: u32, degree: usize) -> impl Iterator<Item = Prime> {
    let mut upwards = ((1 << (bits - 1)) + 1..).step_by(2 * degree);
    let ends = [ntt_primes(bits, degree).next(), upwards.find(|&q| ckks_ring::is_ntt_prime(q, degree))];
    let on_each =
        move |q| Kernel::available().into_iter().map(move |kernel| Prime::new(q, degree, kernel).unwrap());
    ends.map(Option::unwrap).into_iter().flat_map(on_each)
}

fn words(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state ^ state >> 29).wrapping_mul(0xbf58476d1ce4e5b9).rotate_left(32)
    })
}

/// By `seed`: uniform, all the largest, or drawn from the ends and the middle of the range.
fn residues(seed: u64, q: u64, degree: usize) -> Vec<u64> {
    let extremes = [0, q - 1, q / 2, q / 2 + 1, 1, q - 2];
    let draw = |word: u64| match seed % 4 {
        0 => word % q,
        1 => q - 1,
        2 => extremes[word as usize % 2],
        _ => extremes[word as usize % 6],
    };
    words(seed).take(degree).map(draw).collect()
}

fn naive_root(q: Modulus, degree: usize) -> u64 {
    let order = 2 * degree as u64;
    let any = (2..).map(|g| q.pow(g, (q.0 - 1) / order)).find(|&r| q.pow(r, order / 2) != 1).unwrap();
    (1..order).step_by(2).map(|k| q.pow(any, k)).min().unwrap()
}

fn ntt_of(prime: &Prime, integers: &[i128]) -> Row {
    let reduced: Vec<u64> = integers.iter().map(|x| x.rem_euclid(prime.modulus().0.into()) as u64).collect();
    let mut row = Row::copy_of(&reduced);
    prime.forward(&mut row);
    row
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_ntt_evaluates_at_odd_powers_of_the_smallest_root(bits in prime_bits(), log_n in 8u32..=13, seed: u64) {
        let n = 1 << log_n;
        let q = Modulus(ntt_primes(bits, n).next().unwrap());
        let (input, root) = (residues(seed, q.0, n), naive_root(q, n));
        let value_at = |position: usize| {
            let point = q.pow(root, 2 * (position.reverse_bits() >> (usize::BITS - log_n)) as u64 + 1);
            input.iter().rev().fold(0, |sum, &c| q.add(q.mul(sum, point), c))
        };
        let wanted: Vec<_> = words(seed).take(16).map(|w| w as usize % n).map(|i| (i, value_at(i))).collect();
        for prime in on_every_kernel(bits, n).filter(|prime| prime.modulus() == q) {
            let mut row = Row::copy_of(&input);
            prime.forward(&mut row);
            prop_assert!(wanted.iter().all(|&(i, value)| row[i] == value), "{:?}", prime.kernel());
        }
    }

    #[test]
    fn a_short_row_is_a_polynomial_in_a_power_of_x(bits in prime_bits(), log_repeats in 0u32..=4, count in 1usize..20, seed: u64) {
        let (degree, repeats) = (4096, 1 << log_repeats);
        for prime in on_every_kernel(bits, degree) {
            let mut short = residues(seed, prime.modulus().0, degree / repeats);
            let mut whole = Vec::from_iter((0..degree).map(|at| if at % repeats == 0 { short[at / repeats] } else { 0 }));
            prime.forward(&mut short);
            prime.forward(&mut whole);
            let rows = [1, 2].map(|other| residues(seed.wrapping_add(other), prime.modulus().0, degree));
            let got = prime.baby_sums([&rows[0], &rows[1]], &[], &[None], &[vec![(0, &short[..]); count]]).remove(0);
            for (got, row) in got.iter().zip(&rows) {
                prop_assert_eq!(&got[..], &prime.dot(&vec![(&row[..], &whole[..]); count])[..]);
            }
        }
    }

    #[test]
    fn baby_steps_are_key_products_of_permuted_rows(bits in prime_bits(), count in 1usize..40, digits in 1usize..15, seed: u64) {
        for prime in on_every_kernel(bits, 2048) {
            let q = prime.modulus().0;
            let rows = Vec::from_iter(words(seed).take(4).map(|seed| residues(seed, q, 2048)));
            let middle = residues(!seed, q, 2048);
            let permutation = Automorphism::new(243, 2048, prime.kernel());
            let steps = [None, Some((&permutation, vec![[&rows[2][..], &rows[3][..]]; digits]))];
            let sums = [0, 1].map(|step| vec![(step, &middle[..]); count]);
            let got = prime.baby_sums([&middle, &rows[0]], &vec![&rows[1][..]; digits], &steps, &sums);
            let digit = permutation.apply(&rows[1]);
            let mut image = [2, 3].map(|key| prime.dot(&vec![(&digit[..], &rows[key][..]); digits]));
            prime.add_assign(&mut image[0], &permutation.apply(&middle));
            for (got, row) in got.as_flattened().iter().zip([&middle[..], &rows[0], &image[0], &image[1]]) {
                prop_assert!(got[..] == prime.dot(&vec![(row, &middle[..]); count])[..]);
            }
        }
    }

    /// A step near half the prime is as far from zero as a centred one can be, on either side.
    #[test]
    fn long_sums_of_the_largest_baby_steps_are_exact(bits in prime_bits(), count in 1usize..70, offset in 0u64..4) {
        for prime in on_every_kernel(bits, 256) {
            let q = prime.modulus();
            let first = Vec::from_iter((0..256).map(|at| q.0 / 2 - 128 + at));
            let (zero, diagonal) = (vec![0; 256], vec![q.0 - 1 - offset; 256]);
            let identity = Automorphism::new(1, 256, prime.kernel());
            let sums = [vec![(0, &diagonal[..]); count]];
            let got = prime.baby_sums([&first, &zero], &[], &[Some((&identity, Vec::new()))], &sums);
            let want = first.iter().map(|&word| q.product([word, diagonal[0], count as u64]));
            prop_assert!(got[0][0].iter().copied().eq(want), "{:?}", prime.kernel());
        }
    }

    #[test]
    fn a_conversion_to_many_primes_is_that_to_each(from in prime_bits(), to in prime_bits(), count in 2usize..20, seed: u64) {
        for target in on_every_kernel(to, 256) {
            let on = |q| Prime::new(q, 256, target.kernel()).unwrap();
            let (sources, others) = (ntt_primes(from.max(24), 256).skip(1).take(count).map(on), [60, 50].map(|bits| on(ntt_primes(bits, 256).next().unwrap())));
            let sources = Vec::from_iter(sources);
            let lift = Lift::from_residues(sources.iter().map(|prime| (prime, Row::copy_of(&residues(seed, prime.modulus().0, 256)))).collect());
            let targets = [&target, &others[0], &others[1]];
            for (mut row, prime) in lift.coefficients(&targets).into_iter().zip(targets) {
                prime.forward(&mut row);
                prop_assert!(row[..] == lift.residues(prime)[..]);
            }
        }
    }

    #[test]
    fn kernels_agree_and_invert_each_other(bits in prime_bits(), log_n in 8u32..=17, seed: u64) {
        let (n, mut results) = (1 << log_n, Vec::new());
        for prime in on_every_kernel(bits.max(24), n) {
            let input = residues(seed, prime.modulus().0, n);
            let (mut there, mut back) = (input.clone(), input.clone());
            prime.forward(&mut there);
            prime.inverse(&mut back);
            results.push((there.clone(), back.clone()));
            prime.inverse(&mut there);
            prime.forward(&mut back);
            prop_assert!(there == input && back == input, "{:?}", prime.kernel());
        }
        prop_assert!(results.chunks(Kernel::available().len()).all(|same| same.iter().all(|rows| *rows == same[0])));
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn sums_and_products(bits in prime_bits(), seeds in prop::collection::vec(any::<(u64, u64)>(), 1..70), same: bool) {
        for prime in on_every_kernel(bits, 256) {
            let q = prime.modulus();
            // Equal terms all err the same way, which is the worst case for a lazy sum.
            let seeds = seeds.iter().map(|pair| if same { seeds[0] } else { *pair });
            let rows: Vec<_> = seeds.map(|(a, b)| (residues(a, q.0, 256), residues(b, q.0, 256))).collect();
            let pairs: Vec<_> = rows.iter().map(|(x, y)| (&x[..], &y[..])).collect();
            let (x, y) = pairs[0];
            let (sum, difference, dot) = (prime.add(x, y), prime.sub(x, y), prime.dot(&pairs));
            let (mut total, mut in_place) = (x.to_vec(), x.to_vec());
            prime.add_dot(&mut total, &pairs);
            prime.add_assign(&mut in_place, y);
            let [first, second] = prime.dots([pairs.clone(), vec![(y, y)]]);
            prop_assert!(first[..] == dot[..] && second[..] == prime.dot(&[(y, y)])[..]);
            for i in 0..256 {
                let naive = pairs.iter().fold(0, |sum, (x, y)| q.add(sum, q.mul(x[i], y[i])));
                prop_assert_eq!([sum[i], in_place[i]], [q.add(x[i], y[i]); 2]);
                prop_assert_eq!(difference[i], q.add(x[i], q.neg(y[i])));
                prop_assert_eq!((dot[i], total[i]), (naive, q.add(naive, x[i])));
            }
        }
    }

    #[test]
    fn combinations_of_foreign_words(bits in prime_bits(), word_bits in prime_bits(), count in 0usize..70, seed: u64) {
        for prime in on_every_kernel(bits, 256) {
            let q = prime.modulus();
            let rows: Vec<_> = words(seed).take(count).map(|seed| residues(seed, 1 << word_bits, 256)).collect();
            let constants = residues(seed, q.0, count + 1);
            let terms: Vec<_> =
                rows.iter().zip(&constants).map(|(row, &factor)| Term { row, bits: word_bits, factor }).collect();
            let combined = prime.combine(&terms, constants[count]);
            for i in 0..256 {
                let naive = terms.iter().fold(constants[count], |sum, t| q.add(sum, q.mul(t.row[i], t.factor)));
                prop_assert_eq!(combined[i], naive);
            }
            for row in rows.iter().take(4) {
                let shifted = prime.combine(&[Term { row, bits: word_bits, factor: 1 }], constants[0]);
                prop_assert!(shifted.iter().zip(row).all(|(&sum, word)| sum == (word + constants[0]) % q.0));
            }
        }
    }

    #[test]
    fn base_conversion_is_centred(first in prime_bits(), more in 0usize..=3, target in prime_bits(), seed: u64) {
        for target in on_every_kernel(target, 256) {
            let moduli = ntt_primes(first, 256).skip(1).take(1).chain(ntt_primes(21, 256).skip(2).take(more));
            let primes: Vec<_> = moduli.map(|q| Prime::new(q, 256, target.kernel()).unwrap()).collect();
            let half = primes.iter().map(|prime| i128::from(prime.modulus().0)).product::<i128>() / 2;
            let limit = if more == 0 { half } else { half - 1 - (half >> 44) };
            let draws = words(seed).zip(words(!seed)).map(|(a, b)| (i128::from(a) << 64 | i128::from(b)) % limit);
            let integers: Vec<_> = [limit, -limit, 0, 1, -1].into_iter().chain(draws).take(256).collect();
            let rows = || primes.iter().map(|prime| (prime, ntt_of(prime, &integers))).collect();
            prop_assert!(Lift::from_residues(rows()).residues(&target)[..] == ntt_of(&target, &integers)[..]);
            let reals = Lift::reals_from_residues(rows()).unwrap();
            for (&real, &integer) in reals.reals().iter().zip(&integers) {
                prop_assert!((real - integer as f64).abs() <= 1e-15 * real.abs());
            }
        }
    }

    #[test]
    fn floats_of_any_size_round_to_residues(bits in prime_bits(), size in prop_oneof![Just(48), Just(96), 0..120], seed: u64) {
        let bound = 2f64.powi(size);
        let draws = words(seed).map(|word| word as i64 as f64 / 2f64.powi(63) * bound);
        let reals: Vec<f64> = [bound, -bound, 0.0].into_iter().chain(draws).take(256).collect();
        let integers: Vec<i128> = reals.iter().map(|real| -3 * real.round_ties_even() as i128).collect();
        for prime in on_every_kernel(bits, 256) {
            let mut row = Row::scratch(256);
            row.reals_mut().copy_from_slice(&reals);
            let lift = -Lift::from_reals(row, bound, prime.kernel()).times(3);
            prop_assert!(lift.residues(&prime)[..] == ntt_of(&prime, &integers)[..]);
            let q = prime.modulus();
            prop_assert_eq!(Lift::residue_of_secret(reals[5], bound, &prime), q.residue_of(reals[5].round_ties_even()));
            prop_assert_eq!(i128::from(q.residue_of(reals[5])), (reals[5].round() as i128).rem_euclid(q.0.into()));
        }
    }

    #[test]
    fn automorphisms_substitute_a_power_of_x(half_element in 0usize..256, seed: u64) {
        let element = 2 * half_element + 1;
        let input: Vec<i128> = words(seed).take(256).map(|word| (word % 1000).into()).collect();
        let mut image = vec![0; 256];
        for (i, &c) in input.iter().enumerate() {
            image[i * element % 256] = if i * element % 512 < 256 { c } else { -c };
        }
        for prime in on_every_kernel(40, 256) {
            let permuted = Automorphism::new(element, 256, prime.kernel()).apply(&ntt_of(&prime, &input));
            prop_assert!(permuted[..] == ntt_of(&prime, &image)[..]);
        }
    }
}

#[test]
fn slots_are_values_at_powers_of_three() {
    for (kernel, n) in Kernel::available().into_iter().flat_map(|k| [512, 1024, 4096, 16384].map(|n| (k, n)))
    {
        let parts: Vec<f64> = words(7).take(n).map(|word| word as i64 as f64 / 2f64.powi(63)).collect();
        let values: Vec<_> = parts.chunks(2).map(|pair| Complex64::new(pair[0], pair[1])).collect();
        let embedding = Embedding::new(n, kernel);
        let coefficients = embedding.coefficients(|j| values[j], 1024.0);
        for j in [0, 1, 2, 77, n / 2 - 1] {
            let root = Modulus(2 * n as u64).pow(3, j as u64) as usize;
            let term = |(k, &c): (usize, &f64)| {
                Complex64::from_polar(c, PI * (k * root % (2 * n)) as f64 / n as f64)
            };
            let naive: Complex64 = coefficients.reals().iter().enumerate().map(term).sum();
            assert!((naive / 1024.0 - values[j]).norm() < 1e-12, "{kernel:?}, degree {n}, slot {j}");
        }
        let back = embedding.slots(&coefficients, 1024.0, n / 2);
        assert!(back.iter().zip(&values).all(|(a, b)| (a - b).norm() < 1e-14));
    }
}

#[test]
fn the_prime_search_matches_trial_division() {
    let is_prime = |q: &u64| (2..).take_while(|d| d * d <= *q).all(|d| !q.is_multiple_of(d));
    let naive: Vec<u64> = (1 << 21..1 << 22).rev().filter(|q| q % 2048 == 1).filter(is_prime).collect();
    assert_eq!(ntt_primes(22, 1024).collect::<Vec<_>>(), naive);
    assert_eq!(ntt_primes(61, 1024).chain(ntt_primes(5, 1024)).count(), 0);
}
