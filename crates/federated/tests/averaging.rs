//! Federated averaging in memory.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use ckks_core::internal::compact::{Compact, Widths};
use ckks_core::internal::{FrameKind, read_frames};
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Context, Engine, Evaluator, Parameters, SecretKey, danger};
use encryptors::{Choice, Result, Scheme, danger::allow_leaky};
use federated::{Capacity, Dtype, Site, Sum, Tensor, Update, Weights, remote};
use serde_json::{Value, json};

#[derive(Clone)]
struct Federation {
    secret: Arc<SecretKey>,
    site: Site,
}

impl Federation {
    fn new(weight_range: f64, integer_range: u64, samples: u64) -> Self {
        let mut capacity = Capacity::default();
        (capacity.weight_range, capacity.integer_range, capacity.samples) =
            (weight_range, integer_range, samples);
        Self::on(capacity.parameters().unwrap(), capacity, Engine::Native)
    }

    fn on(parameters: Parameters, capacity: Capacity, engine: Engine) -> Self {
        let context = Context::new(parameters, engine).unwrap();
        let secret = SecretKey::generate(&context).unwrap();
        Self { site: Site::new(secret.public_key().unwrap(), capacity).unwrap(), secret: Arc::new(secret) }
    }

    fn with(&self, change: impl FnOnce(Site) -> Result<Site>) -> Self {
        Self { site: change(self.site.clone()).unwrap(), ..self.clone() }
    }

    fn sharing_the_secret(&self) -> Self {
        self.with(|site| site.with_secret(Arc::clone(&self.secret)))
    }

    fn encrypt(&self, tensors: &[(&str, Dtype, &[usize], &[f64])], samples: u64) -> Result<Vec<u8>> {
        let (mut weights, mut bytes) = (Weights::new("model"), Vec::new());
        for &(name, dtype, shape, values) in tensors {
            weights.tensors.insert(name.into(), Tensor::new(dtype, shape, values)?);
            weights.order.push(name.into());
        }
        let weights = Weights::parse("model", &weights.to_bytes()?)?;
        self.site.encrypt(&weights, samples, &mut bytes, "update").map(|_| bytes)
    }

    fn scalar(&self, value: f64, samples: u64) -> Vec<u8> {
        self.encrypt(&[("w", Dtype::F64, &[], &[value])], samples).unwrap()
    }

    fn mean(&self, updates: &[&[u8]]) -> Weights {
        self.decrypt(&sum(updates).unwrap()).unwrap()
    }

    fn decrypt(&self, sum: &[u8]) -> Result<Weights> {
        Update::new(sum, "sum", self.secret.context().backend().name().parse()?)?.decrypt(&self.secret)
    }
}

/// Adds them both in memory and as streams, which must agree.
fn sum(updates: &[&[u8]]) -> Result<Vec<u8>> {
    let (mut held, mut streamed) = (Vec::new(), Vec::new());
    let open = |(i, update): (usize, _)| Update::new(update, &format!("file{i}"), Engine::Native);
    let all = || updates.iter().copied().enumerate().map(open);
    let held = Sum::of(all()).and_then(|sum| sum.write(&mut held, "sum")).map(|_| held);
    let streamed = Sum::stream(all(), &mut streamed, "sum").map(|_| streamed);
    assert!(held.as_ref().map_err(ToString::to_string) == streamed.as_ref().map_err(ToString::to_string));
    streamed
}

fn values(weights: &Weights, name: &str) -> Vec<f64> {
    weights.tensors[name].values().collect()
}

#[track_caller]
fn assert_says<T>(result: Result<T>, words: &[&str]) {
    let error = result.map(drop).unwrap_err();
    let message = messages::worded(&error, error.remedies(), |remedy| Some(remedy.to_string()));
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

#[test]
fn means_are_precise_at_every_corner_of_the_capacity() {
    for (range, integers, capacity) in
        [(1.0, 1, 2), (1e5, 1_000_000_000, 1_000_000_000), (1e8, 1_000_000_000_000, 1_000_000_000_000_000)]
    {
        let federation = Federation::new(range, integers, capacity);
        let sites = [federation.sharing_the_secret(), federation.clone()];
        // A full ciphertext at the edge of the range has the largest coefficient that there can be.
        let floats = |site: usize| -> Vec<f64> {
            (0..20_000)
                .map(|i| range * if i < 8192 { 1.0 } else { ((i * (site + 2)) as f64).sin() })
                .collect()
        };
        let counts = [integers as f64, -(integers as f64), integers as f64 - 1.0, 0.0];
        for samples in [[1, 1], [1, capacity - 1], [capacity / 2, capacity / 2]] {
            let [a, b] = [0, 1].map(|site| {
                let tensors =
                    [("w", Dtype::F64, &[100, 200][..], &floats(site)[..]), ("n", Dtype::I64, &[4], &counts)];
                sites[site].encrypt(&tensors, samples[site]).unwrap()
            });
            let (mean, [m, n]) = (federation.mean(&[&a, &b]), samples.map(|count| count as f64));
            for ((got, x), y) in values(&mean, "w").into_iter().zip(floats(0)).zip(floats(1)) {
                assert!((got - (m * x + n * y) / (m + n)).abs() < 1e-5, "{got} at {range}, {samples:?}");
            }
            assert_eq!(values(&mean, "n"), counts);
        }
    }
}

fn warning(sum: &[u8]) -> Option<String> {
    Update::new(sum, "sum", Engine::Native).unwrap().warning()
}

/// The scale and the room that release 0.1 gave keys of the default capacity.
fn first_release() -> Federation {
    Federation::on(Parameters::fitting(0, 40, 4e15).unwrap(), Capacity::default(), Engine::Native)
}

#[test]
fn the_mean_does_not_depend_on_the_noise() {
    let usual = Capacity::default();
    let on_each = Engine::available().into_iter().map(|engine| {
        (Federation::on(usual.parameters().unwrap(), usual, engine), 1e5, vec![1, 20, 999_999_979])
    });
    for (federation, size, samples) in on_each.chain([
        (Federation::new(1.0, 1, 40), 1.0, vec![1; 40]),
        (Federation::new(100.0, 1000, 1_000_000), 0.1, vec![20]),
        (Federation::new(100.0, 1000, 1_000_000).sharing_the_secret(), 100.0, vec![1, 7, 999_992]),
        (Federation::new(1e8, 1, 1_000_000_000_000_000), 1e8, vec![3, 900_000_000_000_000]),
        (first_release(), 1.0, vec![1; 6]),
        (first_release(), 1e5, vec![4, 20, 500, 7, 9, 300_000_000, 5, 11]),
    ]) {
        // Zeros share a ciphertext with values on no grid.
        let weights =
            |site: usize| Vec::from_iter((0..4000).map(|i| size * ((i * i + site + 1) as f64).sin()));
        let encrypt = |(site, &samples): (usize, &u64)| {
            let tensors =
                [("w", Dtype::F64, &[4000][..], &weights(site)[..]), ("z", Dtype::F64, &[90], &[0.0; 90])];
            federation.encrypt(&tensors, samples).unwrap()
        };
        let [first, second] = [(); 2].map(|()| {
            let updates: Vec<_> = samples.iter().enumerate().map(encrypt).collect();
            let sum = sum(&updates.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
            assert_eq!(warning(&sum), None, "{samples:?}");
            federation.decrypt(&sum).unwrap()
        });
        assert!(first.tensors == second.tensors, "{samples:?}");
        assert_eq!(first.tensors["z"], Tensor::new(Dtype::F64, &[90], &[0.0; 90]).unwrap());
        let mut want = vec![0.0; 4000];
        for (site, &count) in samples.iter().enumerate() {
            let share = count as f64 / samples.iter().sum::<u64>() as f64;
            want.iter_mut().zip(weights(site)).for_each(|(mean, weight)| *mean += share * weight);
        }
        assert!(values(&first, "w").iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-5));
    }
}

#[test]
fn a_mean_that_may_depend_on_the_noise_is_right_and_has_a_warning() {
    let federation = first_release();
    let updates: Vec<_> = (0..7).map(|_| federation.scalar(0.3, 1)).collect();
    let many = sum(&updates.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
    assert!(warning(&many).unwrap().contains("too many updates"));
    assert!((values(&federation.decrypt(&many).unwrap(), "w")[0] - 0.3).abs() < 1e-5);

    let mut capacity = Capacity::default();
    capacity.spare_level = true;
    let mut federation = Federation::on(capacity.parameters().unwrap(), capacity, Engine::Native);
    let fresh = federation.scalar(0.1, 3);
    assert_eq!(warning(&fresh), None);
    assert!((values(&federation.decrypt(&fresh).unwrap(), "w")[0] - 0.1).abs() < 1e-5);
    federation.site = federation.site.with_encryptor(allow_leaky(Scheme::Nemesis));
    let mixed = sum(&[&fresh, &federation.scalar(0.9, 1)]).unwrap();
    assert!(warning(&mixed).unwrap().contains("leaks"));
    assert!((values(&federation.decrypt(&mixed).unwrap(), "w")[0] - 0.3).abs() < 1e-5);
}

#[test]
fn a_sum_that_misstates_its_scale_bound_or_noise_is_refused() {
    let mut capacity = Capacity::default();
    capacity.spare_level = true;
    let federation = Federation::on(capacity.parameters().unwrap(), capacity, Engine::Native);
    let update = federation.scalar(1.0, 1);
    let (header, honest) = parts(&update);
    assert_eq!(values(&federation.decrypt(&stream(&[&header], &honest)).unwrap(), "w"), [1.0]);
    let evaluator = Evaluator::keyless(honest.context(), honest.key_id());
    for altered in [
        evaluator.lower(&honest, 0),
        evaluator.mul_scalar(&evaluator.mul_scalar(&honest, 2.0).unwrap(), 0.5),
        honest.clone().assume_bound(10.0),
        danger::assume_error(honest.clone(), 0.0),
        evaluator.mul_scalar(&honest, 1000.0).unwrap().assume_bound(honest.bound()),
    ] {
        assert_says(federation.decrypt(&stream(&[&header], &altered.unwrap())), &["sum", "another scale"]);
    }
    let opened = Update::new(&update[..], "sum", Engine::Native).unwrap();
    assert_says(opened.require_capacity(honest.key_id(), Capacity::default()), &["another capacity"]);
}

#[test]
fn tensors_keep_their_order() {
    let federation = Federation::new(10.0, 100, 50);
    let order = [("steps", Dtype::I64), ("layer2", Dtype::F32), ("layer10", Dtype::F32), ("a", Dtype::U8)];
    let update =
        federation.encrypt(&order.map(|(name, dtype)| (name, dtype, &[][..], &[1.0][..])), 1).unwrap();
    let saved = Weights::parse("mean", &federation.mean(&[&update]).to_bytes().unwrap()).unwrap();
    assert!(saved.in_order().map(|(name, _)| name).eq(order.map(|(name, _)| name)));
}

#[test]
fn a_safetensors_header_that_lies_is_refused_before_the_data() {
    let file = |header: &str, length: usize, data: usize| {
        [&(length as u64).to_le_bytes(), header.as_bytes(), &vec![0; data]].concat()
    };
    let header = |count: usize, end: usize| {
        format!(r#"{{"w":{{"dtype":"U8","shape":[{count}],"data_offsets":[0,{end}]}}}}"#)
    };
    let whole = |header: String, data| file(&header, header.len(), data);
    assert!(Weights::parse("w", &whole(header(4, 4), 4)).is_ok());
    for (bytes, cause) in [
        (whole(header(4, 4), 5), "its header says"),
        (whole(header(1 << 40, 1 << 40), 4), "its header says"),
        (whole(header(3, 4), 4), "invalid shape"),
        (file(&header(4, 4), 1 << 40, 4), "length is impossible"),
        (vec![1; 7], "ends early"),
    ] {
        assert_says(Weights::parse("w", &bytes), &["safetensors", cause]);
    }
}

#[test]
fn dtypes_and_shapes_are_kept_and_integers_round_to_even() {
    let federation = Federation::new(1e5, 1 << 32, 10);
    let cases: [(_, &[usize], [&[f64]; 3]); 14] = [
        (Dtype::F16, &[2], [&[1.0, 65504.0], &[-2.0, 65504.0], &[-0.5, 65504.0]]),
        (Dtype::BF16, &[1, 1], [&[256.0], &[512.0], &[384.0]]),
        (Dtype::F32, &[], [&[1.0], &[2.0], &[1.5]]),
        (Dtype::F64, &[3, 0], [&[], &[], &[]]),
        (Dtype::Bool, &[3], [&[1.0, 0.0, 1.0], &[1.0, 0.0, 0.0], &[1.0, 0.0, 0.0]]),
        (Dtype::U8, &[2], [&[255.0, 0.0], &[255.0, 0.0], &[255.0, 0.0]]),
        (Dtype::I8, &[2], [&[-128.0, -1.0], &[-128.0, -2.0], &[-128.0, -2.0]]),
        (Dtype::U16, &[], [&[65535.0], &[65533.0], &[65534.0]]),
        (Dtype::I16, &[], [&[-32768.0], &[0.0], &[-16384.0]]),
        (Dtype::U32, &[], [&[4e9], &[2e9], &[3e9]]),
        (Dtype::I32, &[], [&[-2e9], &[0.0], &[-1e9]]),
        (Dtype::U64, &[], [&[7.0], &[8.0], &[8.0]]),
        (Dtype::I64, &[], [&[-4e9], &[-4e9 - 1.0], &[-4e9]]),
        (Dtype::I64, &[99], [&[2.0; 99], &[3.0; 99], &[2.0; 99]]),
    ];
    let names: Vec<_> = (0..cases.len()).map(|i| format!("t{i}")).collect();
    let [a, b] = [0, 1].map(|site| {
        let tensors = names.iter().zip(&cases).map(|(name, case)| (&name[..], case.0, case.1, case.2[site]));
        federation.encrypt(&tensors.collect::<Vec<_>>(), 5).unwrap()
    });
    let mean = Weights::parse("mean", &federation.mean(&[&a, &b]).to_bytes().unwrap()).unwrap();
    for (name, (dtype, shape, [.., want])) in names.iter().zip(cases) {
        let got = &mean.tensors[name];
        assert_eq!((got.dtype(), got.shape(), &values(&mean, name)[..]), (dtype, shape, want));
    }
}

#[test]
fn sums_add_up_again_and_still_catch_a_repeat() {
    let mut federation = Federation::new(10.0, 1, 7);
    federation.site = federation.site.with_encryptor(Choice::safe(Scheme::Pool).unwrap());
    let [a, b, c] = [(1.0, 1), (2.0, 2), (4.0, 4)].map(|(value, samples)| federation.scalar(value, samples));
    let ab = sum(&[&a, &b]).unwrap();
    assert!((values(&federation.mean(&[&c, &ab]), "w")[0] - 3.0).abs() < 1e-7);
    assert_says(sum(&[&ab, &b]), &["file1: repeats", "file0"]);
    assert_says(sum(&[&ab, &sum(&[&c, &a]).unwrap()]), &["file1: repeats"]);
    assert_says(sum(&[&ab, &c, &federation.scalar(0.0, 1)]), &["file2", "8 samples", "raise max_samples"]);
}

#[test]
fn nothing_past_the_capacity_is_encrypted() {
    let federation = Federation::new(10.0, 100, 50);
    let encrypt =
        |dtype, value, samples| federation.encrypt(&[("fc.bias", dtype, &[2], &[0.0, value])], samples);
    assert_says(encrypt(Dtype::F32, f64::NAN, 1), &["model", "fc.bias", "NaN at position 1"]);
    assert_says(encrypt(Dtype::F16, f64::NEG_INFINITY, 1), &["fc.bias", "-inf"]);
    assert_says(encrypt(Dtype::F32, -10.01, 1), &["fc.bias", "raise weight_range"]);
    assert_says(encrypt(Dtype::I64, 101.0, 1), &["fc.bias", "raise integer_range"]);
    assert_says(encrypt(Dtype::F32, 1.0, 0), &["0 samples"]);
    assert_says(encrypt(Dtype::F32, 1.0, 51), &["raise max_samples"]);
    assert_says(encrypt(Dtype::U8, 256.0, 1), &["no U8"]);
    assert_says(federation.encrypt(&[], 1), &["no values"]);
    assert_says(Site::new(federation.secret.public_key().unwrap(), Capacity::default()), &["capacity"]);
}

#[test]
fn updates_that_do_not_belong_together_are_named() {
    let federation = Federation::new(10.0, 100, 50);
    let first = federation.scalar(1.0, 1);
    let beside = |tensors: &[_]| sum(&[&first, &federation.encrypt(tensors, 1).unwrap()]);
    assert_says(
        beside(&[("w", Dtype::F32, &[], &[1.0])]),
        &["file1", "\"w\" is F32 [] here", "F64 [] in file0"],
    );
    assert_says(beside(&[("w", Dtype::F64, &[1], &[1.0])]), &["file1", "F64 [1]"]);
    assert_says(beside(&[("v", Dtype::F64, &[], &[1.0])]), &["file1", "\"w\" is absent"]);
    assert_says(beside(&[("w", Dtype::F64, &[], &[1.0]), ("x", Dtype::U8, &[], &[1.0])]), &["\"x\""]);
    assert_says(sum(&[&first, &Federation::new(10.0, 100, 50).scalar(1.0, 1)]), &["file1", "under key"]);
    let second = federation.scalar(1.0, 1);
    assert_says(sum(&[&first, &second[..second.len() - 1]]), &["file1", "damaged"]);
    assert_says(sum(&[]), &["no updates"]);
}

#[test]
fn keys_outlive_a_change_in_the_planners_choice() {
    let mut capacity = Capacity::default();
    (capacity.integer_range, capacity.samples) = (100, 50);
    let wider = Capacity::default().parameters().unwrap();
    assert_ne!(wider, capacity.parameters().unwrap());
    let federation = Federation::on(wider, capacity, Engine::Native);
    assert!((values(&federation.mean(&[&federation.scalar(1.5, 7)]), "w")[0] - 1.5).abs() < 1e-5);
}

/// The header and the one ciphertext of an update in slots.
fn parts(update: &[u8]) -> (Value, Ciphertext) {
    let mut reader = Reader::new(update, "update", Engine::Native).unwrap();
    (reader.read_note().unwrap(), reader.read().unwrap())
}

fn stream(notes: &[&Value], ciphertext: &Ciphertext) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), "stream", ciphertext.context(), ciphertext.key_id()).unwrap();
    notes.iter().for_each(|note| writer.write_note(note).unwrap());
    writer.write(ciphertext).unwrap();
    writer.finish().unwrap()
}

#[test]
fn what_is_public_in_slots_does_not_depend_on_the_weights() {
    let federation = first_release();
    let [small, large] = [0.0, 9.0].map(|value| {
        let (mut header, ciphertext) = parts(&federation.scalar(value, 3));
        header["updates"].take();
        (header, ciphertext.bound(), ciphertext.noise(), ciphertext.error_bound())
    });
    assert_eq!(small, large);
}

#[test]
fn a_header_that_disagrees_with_its_stream_is_refused() {
    let (header, ciphertext) = parts(&first_release().scalar(1.0, 1));
    let with = |field: &str, value: Value| {
        let mut header = header.clone();
        *header.pointer_mut(field).unwrap() = value;
        header
    };
    assert!(sum(&[&stream(&[&header], &ciphertext)]).is_ok());
    for (field, value) in [
        ("/samples", json!(0)),
        ("/samples", json!(u64::MAX)),
        ("/updates", json!([])),
        ("/capacity/samples", json!(1_000_000_000_000_u64)),
        ("/grid", json!(40)),
        ("/order", json!([1])),
        ("/tensors/w/shape", json!([2])),
        ("/tensors/w/shape", json!([u64::MAX, 2])),
    ] {
        assert_says(sum(&[&stream(&[&with(field, value)], &ciphertext)]), &["file0", "damaged"]);
    }

    let request =
        stream(&[&json!({ "updates": 1 }), &with("/tensors/w/shape", json!([1_u64 << 32]))], &ciphertext);
    let (mut source, mut sink) = (&request[..], Vec::new());
    let mut request = Reader::new(&mut source as _, "request", Engine::Native).unwrap();
    let mut reply = Writer::new(&mut sink as _, "reply", ciphertext.context(), ciphertext.key_id()).unwrap();
    let refusal = protocol::serve::<remote::Aggregate>(&mut request, &mut reply).unwrap_err().to_string();
    assert!(refusal.contains("update 1") && refusal.contains("limit"), "{refusal}");
}

#[test]
fn an_update_takes_8_bytes_a_value_with_the_secret_and_16_without() {
    let public = Federation::new(100.0, 1_000_000_000, 1_000_000);
    let (shared, weights) = (public.sharing_the_secret(), vec![0.5; 200_000]);
    let [a, b, c] = [&shared, &shared, &public]
        .map(|site| site.encrypt(&[("w", Dtype::F32, &[200_000], &weights)], 1).unwrap());
    assert!(a.len() <= 8 * weights.len() && c.len() <= 16 * weights.len(), "{} {}", a.len(), c.len());
    assert!(sum(&[&a, &b]).unwrap().len() <= 8 * weights.len());
    assert_eq!(values(&public.mean(&[&a, &c, &b]), "w"), weights);
}

/// The payloads of a stream's frames of one kind.
fn payloads(stream: &[u8], wanted: FrameKind) -> Vec<Vec<u8>> {
    let mut payloads = Vec::new();
    read_frames(stream, |kind, payload, _| payloads.extend((kind == wanted).then(|| payload.to_vec())))
        .unwrap();
    payloads
}

#[test]
fn no_mask_serves_twice_and_equal_weights_look_random() {
    let public = Federation::new(1.0, 1, 2);
    // The floats run on into a second group, and the integers follow.
    let zeros = vec![0.0; 34 * 4096];
    let model =
        [("w", Dtype::F32, &[zeros.len()][..], &zeros[..]), ("n", Dtype::U8, &[4096], &zeros[..4096])];
    for site in [public.sharing_the_secret(), public] {
        let updates = [(); 2].map(|()| site.encrypt(&model, 1).unwrap());
        let ciphertexts = updates.map(|update| payloads(&update, FrameKind::Compact)).concat();
        assert_eq!(ciphertexts.len(), 70);
        // Two bodies under one mask would agree in nearly every bit.
        let ones = |bytes: &[u8]| f64::from(bytes.iter().map(|byte| byte.count_ones()).sum::<u32>()) / 8.0;
        for (i, a) in ciphertexts.iter().enumerate() {
            assert!((ones(a) / a.len() as f64 - 0.5).abs() < 0.03);
            for b in &ciphertexts[..i] {
                let differences = Vec::from_iter(a.iter().zip(b).take(2000).map(|(a, b)| a ^ b));
                assert!((ones(&differences) / 2000.0 - 0.5).abs() < 0.03);
            }
        }
    }
}

#[test]
fn integers_round_exactly_however_narrow_the_majority() {
    let federation = Federation::new(1.0, 1_000_000_000_000, 1_000_000_000_000_000);
    let update = |yes: f64, samples| {
        let tensors = [("vote", Dtype::Bool, &[][..], &[yes][..]), ("n", Dtype::I64, &[], &[yes - 1e12])];
        federation.encrypt(&tensors, samples).unwrap()
    };
    let half = 499_999_999_999_999;
    for (ayes, want) in [(half - 1, 0.0), (half, 0.0), (half + 1, 1.0)] {
        let mean = federation.mean(&[&update(1.0, ayes), &update(0.0, half)]);
        assert_eq!([values(&mean, "vote"), values(&mean, "n")], [[want], [want - 1e12]]);
    }
}

#[test]
fn two_rounds_are_not_added_nor_one_site_twice() {
    let federation = Federation::new(10.0, 1, 50);
    let from = |name, round| federation.with(|site| site.in_round(round).named(name)).scalar(1.0, 1);
    let both = sum(&[&from("north", 2), &from("south", 2)]).unwrap();
    assert_says(sum(&[&both, &from("east", 1)]), &["file1: is of round 1", "file0 is of round 2"]);
    assert_says(sum(&[&both, &federation.scalar(1.0, 1)]), &["file1: is of no round"]);
    assert_says(sum(&[&both, &from("south", 2)]), &["file1: is from site \"south\"", "file0"]);
    let open = || Update::new(&both[..], "sum", Engine::Native).unwrap();
    assert_eq!(open().require_round(2).unwrap().summary().round, Some(2));
    assert_says(open().require_round(3), &["sum: is of round 2", "round 3"]);
    for name in ["", " north", "a\nb", &"n".repeat(65)] {
        assert_says(federation.site.clone().named(name), &["site's name"]);
    }
    assert_says(federation.site.with_secret(Federation::new(10.0, 1, 50).secret), &["secret key"]);
}

#[test]
fn a_key_can_demand_a_number_of_sites() {
    let mut capacity = Capacity::default();
    capacity.min_sites = 3;
    let federation = Federation::on(capacity.parameters().unwrap(), capacity, Engine::Native);
    let [a, b, c] = ["a", "b", "c"].map(|name| federation.with(|site| site.named(name)).scalar(2.0, 1));
    let two = sum(&[&a, &b]).unwrap();
    assert_says(federation.decrypt(&two), &["2 of the 3 sites"]);
    assert_eq!(values(&federation.mean(&[&two, &c]), "w"), [2.0]);
    assert_says(federation.encrypt(&[("w", Dtype::F64, &[], &[2.0])], 1), &["3 sites", "set site"]);
    capacity.samples = 2;
    assert_says(capacity.parameters(), &["least number of sites", "from 1 to 2"]);
}

#[test]
fn more_updates_than_are_read_side_by_side_are_added_and_checked() {
    let public = Federation::new(200.0, 1, 200);
    let sites = [public.sharing_the_secret(), public];
    let updates = Vec::from_iter((0..131).map(|i| sites[usize::from(i == 70)].scalar(i.into(), 1)));
    let mut updates = Vec::from_iter(updates.iter().map(Vec::as_slice));
    for count in [64, 65, 128, 131] {
        assert_eq!(values(&sites[0].mean(&updates[..count]), "w"), [(count - 1) as f64 / 2.0]);
    }
    updates.push(updates[3]);
    assert_says(sum(&updates), &["file131: repeats", "file3"]);
}

/// Counts the bytes that have been read and not yet written.
struct Backlog<'a> {
    source: &'a [u8],
    bytes: &'a AtomicIsize,
    most: isize,
}

impl Read for Backlog<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&count| _ = self.bytes.fetch_add(count as isize, Relaxed))
    }
}

impl Write for Backlog<'_> {
    /// Each byte of the sum of two stands for two that were read.
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.most = self.most.max(self.bytes.fetch_sub(2 * buffer.len() as isize, Relaxed));
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_streamed_sum_holds_no_more_of_a_larger_model() {
    let federation = Federation::new(1.0, 1, 2).sharing_the_secret();
    let [small, large] = [140_000, 700_000].map(|len| {
        let updates =
            [(); 2].map(|()| federation.encrypt(&[("w", Dtype::F32, &[len], &vec![0.0; len])], 1).unwrap());
        let bytes = AtomicIsize::new(0);
        let tap = |source| Backlog { source, bytes: &bytes, most: 0 };
        let mut sink = tap(&[]);
        Sum::stream(
            updates.iter().map(|update| Update::new(tap(update), "update", Engine::Native)),
            &mut sink,
            "sum",
        )
        .unwrap();
        sink.most
    });
    assert!(large < small + 100, "{large} for {small}");
}

/// `update` with one field of its header changed, and its checksums made right.
fn restated(update: &[u8], field: &str, value: Value) -> Vec<u8> {
    let mut reader = Reader::new(update, "update", Engine::Native).unwrap();
    let mut header: Value = reader.read_note().unwrap();
    // Those of `Federation::new(1.0, 1, 1000)`.
    let widths = Widths::of(reader.context().parameters(), 1000 << 18, 1000).unwrap();
    let ciphertext = Compact::read(&mut reader, widths, 100, false).unwrap();
    header[field] = value;
    let mut writer = Writer::new(Vec::new(), "stream", reader.context(), reader.key_id()).unwrap();
    writer.write_note(&header).unwrap();
    ciphertext.write(&mut writer).unwrap();
    writer.finish().unwrap()
}

#[test]
fn a_compact_update_that_disagrees_with_its_header_is_refused() {
    let federation = Federation::new(1.0, 1, 1000).sharing_the_secret();
    let update = federation.encrypt(&[("w", Dtype::F32, &[100], &[1.0; 100])], 5).unwrap();
    let decrypt = |field, value| federation.decrypt(&restated(&update, field, value));
    assert_eq!(values(&decrypt("round", json!(1)).unwrap(), "w"), [1.0; 100]);
    for (field, value, cause) in [
        ("seeded", json!([]), "list of updates"),
        ("seeded", json!([false]), "do not match"),
        ("updates", json!(["z".repeat(32)]), "list of updates"),
        ("updates", json!(["0".repeat(32)]), "altered"),
        ("samples", json!(4), "altered"),
        ("sites", json!(["a", "b"]), "list of sites"),
        ("grid", json!(1), "grid"),
        ("tensors", json!({ "w": { "dtype": "F32", "shape": [1_u64 << 62] } }), "do not match"),
    ] {
        assert_says(decrypt(field, value), &[cause]);
    }
}
