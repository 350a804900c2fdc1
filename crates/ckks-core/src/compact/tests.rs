use super::torus::{Torus, round};
use super::*;
use crate::{Context, Engine, SecretKey};

const TERMS: usize = 100_000;

fn keys(largest: u128, engine: Engine) -> (SecretKey, Widths) {
    let parameters = parameters(largest, TERMS).unwrap();
    let widths = Widths::of(&parameters, largest, TERMS).unwrap();
    (SecretKey::generate(&Context::new(parameters, engine).unwrap()).unwrap(), widths)
}

fn encryptors(secret: &SecretKey) -> [Encryptor; 2] {
    [Encryptor::under_secret_key(secret), Encryptor::under_public_key(&secret.public_key().unwrap())]
        .map(Result::unwrap)
}

#[test]
fn sums_are_exact_at_every_width() {
    for engine in Engine::available() {
        for bits in (2..=96).step_by(if engine == Engine::Native { 1 } else { 31 }) {
            let largest = (1_i128 << bits) - 1;
            let (secret, widths) = keys(largest as u128, engine);
            let [seeded, public] = encryptors(&secret);
            let a = seeded.encrypt(7, &[largest, -largest, largest - 1, 0, 1], widths).unwrap();
            let b = public.encrypt(7, &[0, 0, 1, -largest, -2], widths).unwrap();
            let seeds = [seeded.seed().unwrap()];
            let got = Decryptor::new(&secret).unwrap().decrypt(7, &a.plus(&b).unwrap(), &seeds).unwrap();
            assert_eq!(got, [largest, -largest, largest, -largest, -1], "{bits} bits");
        }
    }
}

/// The guard's width rests on this variance, and on there being no bias to add up.
#[test]
fn one_terms_noise_is_within_what_the_guard_assumes() {
    for largest in [1 << 45, 1 << 95] {
        let (secret, widths) = keys(largest, Engine::Native);
        let (decryptor, spare) = (Decryptor::new(&secret).unwrap(), u128::BITS - widths.body);
        for encryptor in encryptors(&secret) {
            let (seeds, mut noise) = (Vec::from_iter(encryptor.seed()), Vec::new());
            for number in 0..64 {
                let zeros = encryptor.encrypt(number, &vec![0; widths.ring], widths).unwrap();
                let phases = decryptor.phases(number, &zeros, &seeds);
                noise.extend(phases.iter().map(|&phase| phase as i128 as f64 / f64::from(spare).exp2()));
            }
            let mean = |power| noise.iter().map(|x| x.powi(power)).sum::<f64>() / noise.len() as f64;
            assert!(mean(1).abs() < 0.005 && (0.08..0.106).contains(&mean(2)), "{} {}", mean(1), mean(2));
        }
        let reach = 9.5 * (0.106 * TERMS as f64).sqrt();
        assert!(reach < f64::from(widths.body - widths.message - 1).exp2());
    }
}

/// Rounding would hide it from the test above, and without it a ciphertext is a linear equation in a secret.
#[test]
fn encryption_adds_the_noise_of_rlwe() {
    let (secret, widths) = keys(1 << 45, Engine::Native);
    let (decryptor, unrounded) =
        (Decryptor::new(&secret).unwrap(), Widths { body: 100, mask: 100, ..widths });
    let modulus: f64 = secret.context().parameters().primes().iter().map(|&q| q as f64).product();
    // `e`, and `u e + e0 + e1 s`.
    for (encryptor, want) in encryptors(&secret).iter().zip([10.5, 14.0 * widths.ring as f64]) {
        let zeros = encryptor.encrypt(0, &vec![0; widths.ring], unrounded).unwrap();
        let phases = decryptor.phases(0, &zeros, &Vec::from_iter(encryptor.seed()));
        let noise = phases.iter().map(|&phase| phase as i128 as f64 * modulus / 128_f64.exp2());
        let variance = noise.map(|x| x * x).sum::<f64>() / widths.ring as f64;
        assert!((0.8..1.2).contains(&(variance / want)), "{variance}");
    }
}

#[test]
fn a_word_survives_the_way_to_the_primes_and_back() {
    let (secret, widths) = keys(1 << 95, Engine::Native);
    let torus = Torus::new(secret.context()).unwrap();
    let words = (0..100_u128).map(|i| round(i.wrapping_mul(u128::MAX / 97), widths.mask));
    let fractions = torus.fractions(&torus.scaled(words.clone().map(|word| word as u128), widths.mask), 101);
    assert!(fractions.iter().map(|&fraction| round(fraction, widths.mask)).eq(words.chain([0])));
}
