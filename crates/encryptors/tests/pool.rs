//! The safe encryptors, on every engine and with either key.

use std::collections::HashSet;
use std::sync::Arc;

use ckks_core::internal::EncryptedZero;
use ckks_core::wire::Stored;
use ckks_core::{Context, Engine, Parameters, SecretKey, Values, danger::decrypt_unrounded};
use encryptors::*;

fn keys() -> Vec<(Arc<SecretKey>, Key)> {
    let both = |engine| {
        let context = Context::new(Parameters::fitting(1, 40, 255.0).unwrap(), engine).unwrap();
        let secret = Arc::new(SecretKey::generate(&context).unwrap());
        [(secret.clone(), secret.public_key().unwrap().into()), (secret.clone(), secret.into())]
    };
    Engine::available().into_iter().flat_map(both).collect()
}

#[test]
fn a_pool_keeps_to_its_cap_uses_each_entry_once_and_then_encrypts_afresh() {
    for (secret, key) in keys() {
        let pool = Pool::new(key, 4 * EncryptedZero::bytes(secret.context()) + 100);
        pool.fill().unwrap();
        pool.fill().unwrap();
        assert_eq!(pool.ready(), 4);
        let batch = pool.encrypt_batch(&[1.5, -2.0], 2.0).unwrap();
        assert!(
            secret
                .decrypt(&batch)
                .unwrap()
                .iter()
                .zip([1.5, -2.0])
                .all(|(got, want)| (got - want).abs() < 1e-6)
        );
        assert_eq!(pool.ready(), 3);
        let values = pool.encrypt_values(&[-200.25; 8], 255.0).unwrap();
        assert_eq!(pool.ready(), 0);
        assert_eq!(values.iter().map(|value| value.to_bytes().unwrap()).collect::<HashSet<_>>().len(), 8);
        for value in values {
            let read =
                ckks_core::Ciphertext::from_bytes(&value.to_bytes().unwrap(), secret.context()).unwrap();
            assert!(value.len() == 1 && (secret.decrypt(&read).unwrap()[0] + 200.25).abs() < 1e-6);
        }
    }
}

#[test]
fn pooled_and_fresh_ciphertexts_have_the_same_size_and_noise() {
    for (secret, key) in keys() {
        let pool = Pool::new(key.clone(), EncryptedZero::bytes(secret.context()));
        pool.fill().unwrap();
        let [pooled, fresh] = [&pool as &dyn Encryptor, &Fresh(key)].map(|encryptor| {
            let ones = encryptor.encrypt_batch(&[1.0; 4096], 1.0).unwrap();
            let power: f64 =
                decrypt_unrounded(&secret, &ones).unwrap().iter().map(|z| (z - 1.0).norm_sqr()).sum();
            (ones.to_bytes().unwrap().len(), ones.noise(), power)
        });
        assert!((pooled.0, pooled.1) == (fresh.0, fresh.1) && (0.7..1.4).contains(&(pooled.2 / fresh.2)));
    }
}

#[test]
fn a_background_thread_refills() {
    let (secret, key) = keys().remove(0);
    let pool = Pool::new(key, 2 * EncryptedZero::bytes(secret.context())).refilling();
    for _ in 0..2 {
        let is_full = |_| {
            std::thread::sleep(std::time::Duration::from_millis(5));
            pool.ready() == 2
        };
        assert!((0..12_000).any(is_full));
        pool.encrypt_values(&[1.0, 2.0], 2.0).unwrap();
    }
}

#[test]
fn refusals_name_the_scheme_or_the_value() {
    let (secret, key) = keys().remove(0);
    assert_eq!(Choice::safe(Scheme::Nemesis).unwrap_err().remedies(), [Remedy::Set(Setting::AllowLeaky)]);
    let packed = danger::allow_leaky(Scheme::Radix).encryptor(key.clone(), &Workload::Batches(1));
    assert!(packed.err().unwrap().to_string().starts_with("the radix encryptor takes single values"));
    assert!("rache".parse::<Scheme>().unwrap_err().to_string().contains("rache"));
    assert!(Fresh(key).encrypt_value(f64::NAN, 1.0).is_err());
    assert!(
        EncryptedZero::under_secret_key(&secret)
            .unwrap()
            .fill(&Values::new(&[1.0], 1.0).at_level(0))
            .is_err()
    );
}
