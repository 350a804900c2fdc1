use std::fs::File;
use std::sync::Arc;

use caching::danger::{Full, Nemesis, Radix, RadixFloat, Scan, allow_leaky};
use caching::fed::{self, Capacity, Dtype, Site, Sum, Summary, Tensor, Update, Weights};
use caching::{Choice, Encryptor, Error, Fresh, Key, Pool, Result, Scheme};
use ckks_core::wire::KeyFolder;
use ckks_core::{Context, Engine, KeySet, Parameters, SecretKey};

#[track_caller]
fn assert_near(got: impl IntoIterator<Item = f64>, want: &[f64], tolerance: f64) {
    let got: Vec<f64> = got.into_iter().collect();
    assert_eq!(got.len(), want.len());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance), "{got:?} for {want:?}");
}

fn secret_for(parameters: Parameters) -> Result<Arc<SecretKey>> {
    Ok(Arc::new(SecretKey::generate(&Context::new(parameters, Engine::Native)?)?))
}

fn model(weights: [f64; 2], steps: f64) -> Result<Weights> {
    let mut model = Weights::new("model");
    model.format = Some("pt".into());
    model.tensors.insert("weight".into(), Tensor::new(Dtype::F32, &[1, 2], &weights)?);
    model.tensors.insert("steps".into(), Tensor::new(Dtype::I64, &[], &[steps])?);
    Ok(model)
}

fn update(site: &Site, model: &Weights, samples: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    assert_eq!(site.encrypt(model, samples, &mut bytes, "update")?.samples, samples);
    Ok(bytes)
}

fn sum(updates: &[&[u8]]) -> Result<Sum> {
    Sum::of(updates.iter().map(|&bytes| Update::new(bytes, "update", Engine::Native)))
}

#[test]
fn sites_are_averaged_by_their_samples() -> Result<(), Box<dyn std::error::Error>> {
    let (scratch, mut capacity) = (tempfile::tempdir()?, Capacity::default());
    (capacity.weight_range, capacity.integer_range, capacity.samples) = (10.0, 1000, 500);
    let [keys, total, saved] = ["keys", "sum", "mean.safetensors"].map(|name| scratch.path().join(name));
    let secret = secret_for(capacity.parameters()?)?;
    KeyFolder::create(&keys, fed::PURPOSE, capacity, &secret, &KeySet::new())?;

    let folder = KeyFolder::<Capacity>::open(&keys, fed::PURPOSE, Engine::Native)?;
    let site = Site::new(folder.keys().public_key().clone(), *folder.note())?;
    let first = update(&site, &model([1.0, -2.0], 10.0)?, 300)?;
    let site = site.with_encryptor(Choice::safe(Scheme::Pool)?);
    let second = update(&site, &model([5.0, 2.0], 30.0)?, 100)?;

    let both = sum(&[&first, &second])?;
    assert_eq!(both.context().parameters(), secret.context().parameters());
    let written = both.write(File::create(&total)?, "sum")?;
    let Summary { updates, samples, tensors, values, .. } = written;
    assert_eq!((updates, samples, tensors, values), (2, 400, 2, 3));

    let opened = Update::open(&total, Engine::Native)?;
    assert_eq!((opened.summary(), opened.key_id()), (written, secret.id()));
    assert_eq!(opened.context().parameters(), secret.context().parameters());
    opened.decrypt(&secret)?.save(&saved)?;
    let mean = Weights::read(&saved)?;
    let weight = &mean.tensors["weight"];
    assert_eq!(
        (weight.dtype(), weight.shape(), mean.format.as_deref()),
        (Dtype::F32, &[1, 2][..], Some("pt"))
    );
    assert_near(weight.values(), &[2.0, -1.0], 1e-5);
    assert_eq!(mean.tensors["steps"], Tensor::new(Dtype::I64, &[], &[15.0])?);

    assert!(matches!(sum(&[&first, &first]), Err(Error::Input { .. })));
    assert!(sum(&[&first, &update(&site, &model([0.0; 2], 0.0)?, 201)?]).is_err());
    assert!(sum(&[&first[..first.len() - 1]]).is_err());
    assert!(update(&site, &model([11.0, 0.0], 0.0)?, 1).is_err());
    assert!(Update::open(&total, Engine::Native)?.decrypt(&SecretKey::generate(secret.context())?).is_err());
    Ok(())
}

#[test]
fn nemesis_encrypts_an_update_under_keys_with_a_spare_level() -> Result<()> {
    let mut capacity = Capacity::default();
    capacity.spare_level = true;
    let secret = secret_for(capacity.parameters()?)?;
    let site = Site::new(secret.public_key()?, capacity)?.with_encryptor(allow_leaky(Scheme::Nemesis));
    let bytes = update(&site, &model([0.25, -3.0], 1.0)?, 7)?;
    let alone = Update::new(&bytes[..], "update", Engine::Native)?.decrypt(&secret)?;
    assert_near(alone.tensors["weight"].values(), &[0.25, -3.0], 1e-5);
    Ok(())
}

#[test]
fn every_dtype_goes_through_safetensors() -> Result<()> {
    use Dtype::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

    let mut weights = Weights::new("all");
    for dtype in [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64] {
        weights.tensors.insert(format!("{dtype:?}"), Tensor::new(dtype, &[2], &[0.0, 1.0])?);
    }
    let again = Weights::parse("again", &weights.to_bytes()?)?;
    assert_eq!((&again.name[..], again.tensors), ("again", weights.tensors));
    assert!(Tensor::new(U8, &[1], &[256.0]).is_err());
    match Weights::parse("notes", b"no tensors") {
        Err(Error::Input { place, reason, .. }) => assert!(place == "notes" && !reason.is_empty()),
        other => panic!("{other:?}"),
    }
    Ok(())
}

#[test]
fn the_safe_encryptors_take_values_and_batches_under_either_key() -> Result<()> {
    let secret = secret_for(Parameters::fitting(0, 35, 255.0)?)?;
    for key in [Key::Public(secret.public_key()?), Key::Secret(Arc::clone(&secret))] {
        assert_eq!((key.id(), key.context().parameters()), (secret.id(), secret.context().parameters()));
        let pool = Pool::new(key.clone(), 4 << 20);
        pool.fill()?;
        let stock = pool.ready();
        pool.encrypt_value(0.0, 1.0)?;
        assert_eq!(pool.ready() + 1, stock);

        for encryptor in [&Fresh(key) as &dyn Encryptor, &pool.refilling()] {
            assert_near(secret.decrypt(&encryptor.encrypt_value(-7.5, 255.0)?)?, &[-7.5], 0.01);
            assert_near(secret.decrypt(&encryptor.encrypt_batch(&[1.0, 2.0], 255.0)?)?, &[1.0, 2.0], 0.01);
            assert_near(secret.decrypt(&encryptor.encrypt_values(&[3.0, 4.0], 255.0)?[1])?, &[4.0], 0.01);
            let batches = encryptor.encrypt_batches(&[&[5.0], &[6.0, 7.0]], 255.0)?;
            assert_near(secret.decrypt(&batches[1])?, &[6.0, 7.0], 0.01);
            assert!(matches!(encryptor.encrypt_value(256.0, 255.0), Err(Error::Ckks(_))));
        }
    }
    Ok(())
}

#[test]
fn the_published_schemes_encrypt_what_they_cover() -> Result<()> {
    let secret = secret_for(Parameters::fitting(1, 35, 255.0)?)?;
    let key = Key::from(secret.public_key()?);
    let nemesis = Nemesis::precompute(key.clone(), &[1.0, 2.0])?.with_sigma(1.0)?;
    let batch = nemesis.randomise(&nemesis.reconstruct(&[3.0, -4.0], 15.0)?)?;
    assert_near(secret.decrypt(&batch)?, &[3.0, -4.0], 0.01);

    for (encryptor, value) in [
        (&Radix::new(&key, 3, 15)?.randomised(false) as &dyn Encryptor, 14.0),
        (&RadixFloat::new(&key, 2, 15, 4)?.randomised(true), -2.25),
        (&Scan::new(&key, &[5.0, 9.0], 0..=15, 2)?, 9.0),
        (&Full::new(&key, -3..=3, 2)?, -3.0),
    ] {
        assert_near(secret.decrypt(&encryptor.encrypt_value(value, 15.0)?)?, &[value], 0.01);
        assert!(matches!(encryptor.encrypt_value(16.0, 255.0), Err(Error::Unfit { .. })));
    }
    Ok(())
}

#[test]
fn a_scheme_that_leaks_must_be_asked_for() -> Result<()> {
    for (scheme, name, leaks, takes_batches) in [
        (Scheme::Fresh, "fresh", false, true),
        (Scheme::Pool, "pool", false, true),
        (Scheme::Radix, "radix", true, false),
        (Scheme::RadixFloat, "radix-float", true, false),
        (Scheme::Scan, "scan", true, false),
        (Scheme::Full, "full", true, false),
        (Scheme::Nemesis, "nemesis", true, true),
    ] {
        assert!(Scheme::ALL.contains(&scheme) && scheme.name() == name && scheme.to_string() == name);
        assert_eq!(
            (name.parse::<Scheme>()?, scheme.leaks(), scheme.takes_batches()),
            (scheme, leaks, takes_batches)
        );
        assert_eq!(matches!(Choice::safe(scheme), Err(Error::Leaky(refused)) if refused == scheme), leaks);
        assert_eq!(allow_leaky(scheme).scheme(), scheme);
    }
    assert!(!Choice::default().scheme().leaks());
    assert!(matches!("no such scheme".parse::<Scheme>(), Err(Error::UnknownEncryptor(_))));
    Ok(())
}
