//! Objects come back whole, or not at all.

use ckks_core::wire::{Reader, Stored, Writer};
use ckks_core::*;

fn key() -> SecretKey {
    SecretKey::generate(&Context::new(Parameters::fitting(1, 30, 4.0).unwrap(), Engine::Native).unwrap())
        .unwrap()
}

fn message<T>(result: Result<T>) -> String {
    result.err().expect("a refusal").to_string()
}

#[test]
fn every_object_works_after_a_trip_through_a_file() {
    let (folder, secret) = (tempfile::tempdir().unwrap(), key());
    let path = |name: &str| folder.path().join(name);
    secret.save(path("secret")).unwrap();
    secret.evaluation_keys(&KeySet::new().products().totals()).unwrap().save(path("keys")).unwrap();
    secret.public_key().unwrap().save(path("public")).unwrap();
    let public = PublicKey::load(path("public"), Engine::Native).unwrap();
    public.encrypt_vector(&vec![0.001; 3000], 0.001).unwrap().save(path("vector")).unwrap();
    secret.encrypt(&Values::new(&[0.5, 1.0], 1.0)).unwrap().save(path("seeded")).unwrap();

    let eval = Evaluator::new(EvaluationKeys::load(path("keys"), Engine::Native).unwrap());
    let vector = EncryptedVector::load(path("vector"), Engine::Native).unwrap();
    let square = eval.square(&Ciphertext::load(path("seeded"), Engine::Native).unwrap()).unwrap();
    eval.totals(vector.chunks()).unwrap().save(path("totals")).unwrap();

    let secret = SecretKey::load(path("secret"), Engine::Native).unwrap();
    let totals = secret.decrypt_totals(&Totals::load(path("totals"), Engine::Native).unwrap()).unwrap();
    assert!((totals.iter().map(|total| total.value).sum::<f64>() - 3.0).abs() < 0.01);
    assert!((secret.decrypt(&square).unwrap()[0] - 0.25).abs() < 1e-4);
}

#[test]
fn a_seed_stands_for_half_of_a_fresh_ciphertext_and_is_never_reused() {
    let (secret, values) = (key(), Values::new(&[1.0], 1.0));
    let [first, second] = [0, 1].map(|_| secret.encrypt(&values).unwrap().to_bytes().unwrap());
    let full = secret.public_key().unwrap().encrypt(&values).unwrap().to_bytes().unwrap();
    assert!(first.len() < full.len() / 2 + 300);
    assert!(first.iter().zip(&second).filter(|(a, b)| a == b).count() < first.len() / 50);
}

#[test]
fn every_flip_and_cut_is_damage() {
    let secret = key();
    let bytes = secret.encrypt(&Values::new(&[1.0], 1.0)).unwrap().to_bytes().unwrap();
    let read = |bytes: &[u8]| message(Ciphertext::from_bytes(bytes, secret.context()));
    for place in (0..300).chain((300..bytes.len()).step_by(997)).chain(bytes.len() - 80..bytes.len()) {
        let mut flipped = bytes.clone();
        flipped[place] ^= 1 << (place % 8);
        assert!(
            read(&flipped).contains("damaged") && read(&bytes[..place]).contains("damaged"),
            "byte {place}"
        );
    }
    assert!(read(&[&bytes[..], b"\n"].concat()).contains("damaged"));
}

/// Splits a stream into frames, by the length in each header.
fn frames(mut bytes: &[u8]) -> Vec<Vec<u8>> {
    let next = || {
        let length = u64::from_le_bytes(bytes.get(40..48)?.try_into().unwrap());
        bytes.split_off(..56 + length as usize).map(<[u8]>::to_vec)
    };
    std::iter::from_fn(next).collect()
}

fn reseal(frame: &mut [u8]) {
    let payload = crc32fast::hash(&frame[56..]);
    frame[48..52].copy_from_slice(&payload.to_le_bytes());
    let header = crc32fast::hash(&frame[..52]);
    frame[52..56].copy_from_slice(&header.to_le_bytes());
}

#[test]
fn frames_cannot_be_swapped_repeated_or_inflated() {
    let secret = key();
    let whole = frames(&secret.encrypt_vector(&vec![0.0; 4096], 1.0).unwrap().to_bytes().unwrap());
    let read = |frames: Vec<Vec<u8>>| EncryptedVector::from_bytes(&frames.concat(), secret.context());
    assert!(read(whole.clone()).is_ok());
    for order in [[0, 1, 3, 2, 4], [0, 1, 2, 2, 4]] {
        assert!(message(read(order.map(|i| whole[i].clone()).to_vec())).contains("out of order"));
    }
    let mut inflated = whole.clone();
    inflated[2][45] = 1;
    reseal(&mut inflated[2]);
    assert!(message(read(inflated)).contains("claims"));
    let mut newer = whole;
    newer[0][4] = 9;
    reseal(&mut newer[0]);
    assert!(message(read(newer)).contains("version 9"));
}

#[test]
fn wild_fields_under_good_checksums_never_panic() {
    let secret = key();
    let eval = Evaluator::new(secret.evaluation_keys(&KeySet::new().products()).unwrap());
    let whole = frames(&secret.encrypt(&Values::new(&[1.0], 1.0)).unwrap().to_bytes().unwrap());
    let mut refusals = 0;
    for (place, byte) in (56..112).flat_map(|place| [0, 1, 0x7f, 0xff].map(|byte| (place, byte))) {
        let mut wild = whole.clone();
        wild[1][place] = byte;
        reseal(&mut wild[1]);
        let bytes = wild.concat();
        let used = Reader::in_context(&bytes[..], "wild", secret.context())
            .unwrap()
            .read::<Ciphertext>()
            .and_then(|a| secret.decrypt(&eval.add(&eval.add_scalar(&eval.square(&a)?, 0.5)?, &a)?));
        refusals += usize::from(used.is_err());
    }
    assert!(refusals > 50);
}

#[test]
fn a_secret_key_is_private_never_replaced_and_read_only_as_one() {
    let (folder, secret) = (tempfile::tempdir().unwrap(), key());
    let path = folder.path().join("secret.key");
    secret.save(&path).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o077, 0);
    assert!(message(key().save(&path)).contains("secret.key"));
    assert!(message(secret.public_key().unwrap().save(&path)).contains("holds a secret key"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert!(message(PublicKey::load(&path, Engine::Native)).contains("secret.key: holds a secret key"));
    assert_eq!(format!("{secret:?}"), format!("SecretKey({})", secret.id()));
}

#[test]
fn a_secret_key_that_cannot_be_read_is_not_replaced_either() {
    let (folder, public) = (tempfile::tempdir().unwrap(), key().public_key().unwrap());
    let [weak, newer, cut] = ["weak", "newer", "cut"].map(|name| folder.path().join(name));
    let insecure = danger::insecure_parameters(&ParameterSpec::new(1024, &[60, 60], 40)).unwrap();
    SecretKey::generate(&Context::new(insecure, Engine::Native).unwrap()).unwrap().save(&weak).unwrap();
    key().save(&newer).unwrap();
    let mut parts = frames(&std::fs::read(&newer).unwrap());
    std::fs::write(&cut, &parts.concat()[..parts[0].len() + 20]).unwrap();
    for part in &mut parts {
        part[4] = 2;
        reseal(part);
    }
    std::fs::write(&newer, parts.concat()).unwrap();
    for path in [weak, newer, cut] {
        assert!(SecretKey::load(&path, Engine::Native).is_err());
        assert!(message(public.save(&path)).contains("holds a secret key"));
    }
    let path = folder.path().join("public");
    (0..2).for_each(|_| public.save(&path).unwrap());
}

#[test]
fn streams_keep_to_one_key_and_to_secure_parameters() {
    let (secret, other) = (key(), key());
    let mut writer = Writer::new(Vec::new(), "out", secret.context(), secret.id()).unwrap();
    assert!(message(writer.write(&other.public_key().unwrap())).contains("made under key"));

    let weak = danger::insecure_parameters(&ParameterSpec::new(1024, &[60, 60], 40)).unwrap();
    let weak = SecretKey::generate(&Context::new(weak, Engine::Native).unwrap()).unwrap();
    let bytes = weak.public_key().unwrap().to_bytes().unwrap();
    assert!(message(Reader::new(&bytes[..], "weak", Engine::Native)).contains("not secure"));
    assert!(message(PublicKey::from_bytes(&bytes, secret.context())).contains("different parameters"));
}

#[test]
fn a_claim_of_no_noise_cannot_switch_off_the_rounding() {
    let secret = key();
    let mut claim = frames(&secret.encrypt(&Values::new(&[4.0], 4.0)).unwrap().to_bytes().unwrap());
    claim[1][88..96].fill(0);
    reseal(&mut claim[1]);
    let bytes = claim.concat();
    let mut reader = Reader::in_context(&bytes[..], "claim", secret.context()).unwrap();
    assert!(message(reader.read::<Ciphertext>()).contains("the noise is 0"));
}

#[test]
fn the_key_limit_counts_bytes_in_memory() {
    let secret = key();
    let bytes = secret.evaluation_keys(&KeySet::new().products()).unwrap().to_bytes().unwrap();
    let read = |limit| {
        let mut reader = Reader::in_context(&bytes[..], "keys", secret.context())?;
        reader.limit_keys(limit);
        reader.read::<EvaluationKeys>()
    };
    // Two digits of two polynomials, over three primes.
    let size = 2 * 2 * 3 * secret.context().parameters().ring() * 8;
    assert!(read(size).is_ok());
    assert!(message(read(size - 1)).contains("past the limit"));
}
