//! Encrypted chains against the same arithmetic in the clear.

use ckks_core::{Context, Engine, SecretKey};
use encryptors::{Choice, Scheme, danger::allow_leaky};
use imaging::internal::Tiling;
use imaging::*;

/// A channel's sample at any row and column.
type Source<'a> = &'a dyn Fn(i64, i64) -> f64;

fn picture(format: Format) -> Raster {
    let (count, span) =
        (format.width * format.height * format.channels(), (format.max - format.min + 1) as u64);
    let sample = |i: usize| match i % 11 {
        0 => format.min,
        1 => format.max,
        _ => format.min + (((i as u64).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) % span) as i32,
    };
    Raster::new(format, (0..count).map(sample).collect()).unwrap()
}

fn rgba(width: usize, height: usize) -> Format {
    let mut format = Format::rgb(width, height, 0..=255);
    format.alpha = true;
    format
}

fn run_on(
    plan: Plan,
    engine: Engine,
    image: &Raster,
    chain: &Chain,
    layout: Layout,
    choice: Choice,
) -> Result<Raster> {
    let secret = SecretKey::generate(&Context::new(plan.parameters, engine)?)?;
    let (keys, mut sealed, mut processed) = (secret.evaluation_keys(&plan.keys)?, Vec::new(), Vec::new());
    let encryptor = ImageEncryptor::new(secret.public_key()?.into(), plan.capacity);
    encryptor.with_layout(layout).with_encryptor(choice).encrypt(image, &mut sealed, "sealed")?;
    EncryptedImage::new(&sealed[..], "sealed", engine)?.process(chain, &keys, &mut processed, "processed")?;
    EncryptedImage::new(&processed[..], "processed", engine)?.decrypt(&secret)
}

/// Every sample is `want(channel's pixel at any row and column, row, column)`, rounded and clamped.
#[track_caller]
fn check(
    format: Format,
    ops: Vec<Op>,
    layout: Layout,
    scheme: Scheme,
    want: impl Fn(Source<'_>, i64, i64) -> f64,
) {
    let (image, chain) = (picture(format), Chain::new(ops).unwrap());
    for engine in Engine::available() {
        let plan = Plan::new(&chain, format, layout, scheme).unwrap();
        let result = run_on(plan, engine, &image, &chain, layout, allow_leaky(scheme)).unwrap();
        assert_eq!(result.format(), format);
        for (at, &got) in result.samples().iter().enumerate() {
            let (pixel, channel) = (at / format.channels(), at % format.channels());
            let source = |y: i64, x: i64| {
                let (y, x) = (
                    y.clamp(0, format.height as i64 - 1) as usize,
                    x.clamp(0, format.width as i64 - 1) as usize,
                );
                f64::from(image.samples()[(y * format.width + x) * format.channels() + channel])
            };
            let (y, x) = ((pixel / format.width) as i64, (pixel % format.width) as i64);
            let want = if channel < format.colours() { want(&source, y, x) } else { source(y, x) };
            let want = want.clamp(format.min.into(), format.max.into());
            assert!(
                (f64::from(got) - want).abs() <= 0.505,
                "{chain:?}, {scheme}: {got} for {want} at {y}, {x}"
            );
        }
    }
}

fn window(source: Source<'_>, y: i64, x: i64, reach: i64, weight: impl Fn(i64, i64) -> f64) -> f64 {
    (-reach..=reach)
        .flat_map(|dy| (-reach..=reach).map(move |dx| (dy, dx)))
        .map(|(dy, dx)| weight(dy, dx) * source(y + dy, x + dx))
        .sum()
}

fn mean(source: Source<'_>, y: i64, x: i64, size: i64) -> f64 {
    window(source, y, x, size / 2, |_, _| 1.0) / (size * size) as f64
}

#[test]
fn a_round_trip_changes_no_sample() {
    for format in [Format::grey(1, 1, 0..=1), rgba(67, 35), Format::grey(3, 200, -32768..=32767)] {
        check(format, vec![], Layout::Packed, Scheme::Fresh, |source, y, x| source(y, x));
    }
}

#[test]
fn each_operation_at_8_and_16_bits() {
    for format in [rgba(131, 70), Format::grey(70, 131, 0..=65535), Format::grey(9, 5, -2048..=2047)] {
        let check = |op, want: &dyn Fn(Source<'_>, i64, i64) -> f64| {
            check(format, vec![op], Layout::Packed, Scheme::Fresh, want)
        };
        let (ends, bell) = (f64::from(format.min + format.max), |d: i64| (-(d * d) as f64 / 1.28).exp());
        check(Op::Mean(7), &|s, y, x| mean(s, y, x, 7));
        check(Op::Gaussian(0.8), &|s, y, x| {
            window(s, y, x, 3, |a, b| bell(a) * bell(b)) / (-3..=3).map(bell).sum::<f64>().powi(2)
        });
        check(Op::Sharpen, &|s, y, x| 5.0 * s(y, x) - s(y - 1, x) - s(y + 1, x) - s(y, x - 1) - s(y, x + 1));
        check(Op::SobelX, &|s, y, x| window(s, y, x, 1, |dy, dx| (dx * (2 - dy.abs())) as f64));
        check(Op::SobelY, &|s, y, x| window(s, y, x, 1, |dy, dx| (dy * (2 - dx.abs())) as f64));
        check(Op::Kernel(Grid::new(3, vec![0.25, 0.0, 0.7]).unwrap()), &|s, y, x| {
            0.25 * s(y, x - 1) + 0.7 * s(y, x + 1)
        });
        check(Op::Kernel(Grid::new(1, vec![0.0; 3]).unwrap()), &|_, _, _| 0.0);
        check(Op::Brightness(-50.0), &|s, y, x| s(y, x) - 50.0);
        check(Op::Contrast(1.7), &|s, y, x| (s(y, x) - (ends + 1.0) / 2.0) * 1.7 + (ends + 1.0) / 2.0);
        check(Op::Invert, &|s, y, x| ends - s(y, x));
    }
}

#[test]
fn a_filter_may_be_many_blocks_long() {
    let format = Format::grey(101, 37, 0..=255);
    check(format, vec![Op::Mean(33)], Layout::Packed, Scheme::Fresh, |s, y, x| mean(s, y, x, 33));
    let bell = |d: i64| (-(d * d) as f64 / 32.0).exp();
    let total = (-16..=16).map(bell).sum::<f64>().powi(2);
    check(Format::grey(35, 3, 0..=255), vec![Op::Gaussian(4.0)], Layout::Packed, Scheme::Fresh, |s, y, x| {
        window(s, y, x, 16, |a, b| bell(a) * bell(b)) / total
    });
}

#[test]
fn a_chain_has_no_seams_between_tiles() {
    let format = Format::grey(2600, 9, 0..=255);
    let ops = vec![
        Op::Mean(3),
        Op::Contrast(0.5),
        Op::Watermark { x: 1299, y: 3, pattern: Grid::new(2, vec![40.0, -9.5]).unwrap() },
        Op::Mean(5),
    ];
    let chain = Chain::new(ops.clone()).unwrap();
    let context = Context::new(
        Plan::new(&chain, format, Layout::Packed, Scheme::Fresh).unwrap().parameters,
        Engine::Native,
    )
    .unwrap();
    assert!(Tiling::new(format, Layout::Packed, chain.reach(), &context).unwrap().tiles() > 1);
    check(format, ops, Layout::Packed, Scheme::Fresh, |source, y, x| {
        let mark = |y, x| {
            [((3, 1299), 40.0), ((3, 1300), -9.5)]
                .iter()
                .find(|(at, _)| *at == (y, x))
                .map_or(0.0, |mark| mark.1)
        };
        mean(&|y, x| mean(source, y, x, 3) * 0.5 + 64.0 + mark(y, x), y, x, 5)
    });
}

#[test]
fn the_pixel_layout_takes_every_encryptor() {
    check(
        Format::grey(45, 3, 0..=255),
        vec![Op::Mean(3), Op::Invert],
        Layout::Pixel,
        Scheme::Fresh,
        |s, y, x| 255.0 - mean(s, y, x, 3),
    );
    for &scheme in Scheme::ALL {
        check(Format::grey(5, 4, 0..=255), vec![Op::Mean(3)], Layout::Pixel, scheme, |s, y, x| {
            mean(s, y, x, 3)
        });
    }
}

#[test]
fn general_keys_hold_three_levels_and_a_gain_of_4096() {
    let Plan { parameters, keys, capacity, .. } = Plan::general().unwrap();
    assert_eq!(capacity.reach, [16, 16]);
    assert_eq!((parameters.ring(), parameters.depth()), (16384, 3));
    assert!(parameters.capacity() > 65535.0 * 4096.0);
    let blur = Chain::new(vec![Op::Mean(3)]).unwrap();
    assert_eq!(keys, Plan::new(&blur, rgba(2, 1), Layout::Packed, Default::default()).unwrap().keys);
}

#[test]
fn grey_keeps_alpha_and_general_keys_say_when_a_chain_is_too_deep() {
    let image = Raster::new(rgba(2, 1), vec![255, 0, 0, 7, 10, 200, 30, 255]).unwrap();
    let general = |ops| {
        run_on(Plan::general()?, Engine::Native, &image, &Chain::new(ops)?, Layout::Packed, Choice::default())
    };
    assert_eq!(general(vec![Op::Gray, Op::Gray, Op::Brightness(1.0)]).unwrap().samples(), [77, 7, 125, 255]);
    assert!(general(vec![Op::Gaussian(1.0), Op::Contrast(1.5), Op::Sharpen]).is_ok());
    assert!(
        general(vec![Op::Gaussian(1.0); 2]).unwrap_err().to_string().contains("deeper than these keys allow")
    );
    assert!(
        general(vec![Op::Contrast(1e6); 7]).unwrap_err().to_string().contains("deeper than these keys allow")
    );
    let past_the_margin = general(vec![Op::Mean(13); 3]).unwrap_err().to_string();
    assert!(
        past_the_margin.contains("18 pixels") && past_the_margin.contains("larger reach"),
        "{past_the_margin}"
    );
    let outside = Op::Watermark { x: 2, y: 0, pattern: Grid::new(1, vec![5.0]).unwrap() };
    assert!(general(vec![outside]).unwrap_err().to_string().contains("2 x 1"));
    for op in
        [Op::Mean(4), Op::Mean(0), Op::Mean(9999), Op::Gaussian(f64::NAN), Op::Brightness(f64::INFINITY)]
    {
        assert!(Chain::new(vec![op]).is_err());
    }
}

#[test]
fn exact_halves_round_up_and_never_by_the_noise() {
    let image = picture(Format::grey(20, 20, 0..=255));
    let run = |ops: Vec<Op>, layout| {
        let chain = Chain::new(ops).unwrap();
        let plan = Plan::new(&chain, image.format(), layout, Scheme::Fresh).unwrap();
        run_on(plan, Engine::Native, &image, &chain, layout, Choice::default()).unwrap()
    };
    let layouts = [Layout::Packed, Layout::Pixel];
    let halved: Vec<_> = image.samples().iter().map(|sample| (sample + 1) / 2 + 64).collect();
    layouts.into_iter().for_each(|layout| assert_eq!(run(vec![Op::Contrast(0.5)], layout).samples(), halved));
    let [first, second] = layouts.map(|layout| run(vec![Op::Mean(3), Op::Contrast(1.5)], layout));
    assert_eq!(first, second);
}

/// The watermark's values lie a few millionths apart around a half, so some sample is within any noise of an edge.
#[test]
fn samples_aimed_at_the_edge_of_rounding_are_the_same_under_any_noise() {
    let format = Format::grey(128, 128, 0..=65535);
    let image = Raster::new(format, vec![40_000; 1 << 14]).unwrap();
    let pattern = Grid::new(128, (0..1 << 14).map(|i| 0.465 + f64::from(i) * 2.5e-6).collect()).unwrap();
    let chain = Chain::new(vec![Op::Gaussian(0.7), Op::Watermark { x: 0, y: 0, pattern }]).unwrap();
    let results = |plan: &Plan, scheme| -> Vec<Raster> {
        let run =
            |_| run_on(plan.clone(), Engine::Native, &image, &chain, Layout::Packed, allow_leaky(scheme));
        (0..6).map(run).collect::<Result<_>>().unwrap()
    };
    let mut own = Plan::new(&chain, format, Layout::Packed, Scheme::Fresh).unwrap();
    for (plan, scheme) in
        [(&own, Scheme::Fresh), (&own, Scheme::Pool), (&Plan::general().unwrap(), Scheme::Fresh)]
    {
        let results = results(plan, scheme);
        assert!(results.iter().all(|result| *result == results[0]));
        // The 14,000th is the first at a half.
        let below = results[0].samples().partition_point(|&sample| sample == 40_000);
        assert!(
            below.abs_diff(14_000) < 100
                && results[0].samples()[below..].iter().all(|&sample| sample == 40_001)
        );
    }
    // In slots, as under keys of release 0.1, the same input shows the noise.
    own.capacity = serde_json::from_str(r#"{"reach": [3, 3]}"#).unwrap();
    // Most runs agree even so, since only a sample or two are near enough to an edge.
    let mut runs = (0..40).flat_map(|_| results(&own, Scheme::Fresh));
    let first = runs.next().unwrap();
    assert!(runs.any(|result| result != first));
}

#[test]
fn an_image_says_whether_it_is_exact() {
    let image = picture(Format::grey(2, 2, 0..=255));
    let is_exact = |ops, layout| {
        let plan = Plan::new(&Chain::new(ops).unwrap(), image.format(), layout, Scheme::Fresh).unwrap();
        let secret = SecretKey::generate(&Context::new(plan.parameters, Engine::Native).unwrap()).unwrap();
        let (encryptor, mut sealed) =
            (ImageEncryptor::new(secret.public_key().unwrap().into(), plan.capacity), Vec::new());
        encryptor.with_layout(layout).encrypt(&image, &mut sealed, "sealed").unwrap();
        EncryptedImage::new(&sealed[..], "sealed", Engine::Native).unwrap().is_exact()
    };
    assert!(is_exact(vec![Op::Contrast(0.9); 4], Layout::Packed));
    assert!(!is_exact(vec![Op::Contrast(0.9); 13], Layout::Packed));
    assert!(is_exact(vec![Op::Invert], Layout::Pixel));
}
