use imaging::{Format, ImageFile, Raster};

use super::*;

pub fn ramp(width: usize, height: usize, offset: i32) -> Raster {
    Raster::new(
        Format::grey(width, height, 0..=255),
        (0..(width * height) as i32).map(|i| i * 7 % 200 + offset).collect(),
    )
    .unwrap()
}

pub fn with_images(images: &[(&str, Raster)]) -> Folder {
    let folder = Folder::with(&[("half.txt", "0 1/2 0\n")]);
    std::fs::create_dir(folder.path().join("scans")).unwrap();
    images.iter().for_each(|(name, image)| ImageFile::write(folder.path().join(name), image, None).unwrap());
    folder
}

fn read(folder: &Folder, name: &str) -> Raster {
    ImageFile::read(folder.path().join(name)).unwrap().raster().clone()
}

#[test]
fn a_folder_goes_through_the_steps_with_no_secret_key_in_the_middle() {
    let folder = with_images(&[("scans/a.png", ramp(40, 30, 0)), ("scans/b.dcm", ramp(9, 70, 0))]);
    std::fs::write(folder.path().join("scans/notes.txt"), "not an image").unwrap();
    folder.text("keygen --for image --out owner");
    std::fs::create_dir(folder.path().join("public")).unwrap();
    std::fs::copy(folder.path().join("owner/public.key"), folder.path().join("public/public.key")).unwrap();
    folder.text("image encrypt scans --keys public --out sealed");
    folder.text("image process sealed --op mean:3 --keys public --out blurred");
    folder.text("image process blurred --op sharpen --op brightness:9 --keys public --out done");
    folder.refused("image decrypt done/a.png.tacit --keys public --out never.png", &["secret"]);
    folder.refused(
        "image process done/a.png.tacit --op mean:99 --keys public --out never",
        &["a.png.tacit", "--reach"],
    );
    folder.refused(
        "image decrypt done/b.dcm.tacit --keys owner --out never.dcm --like scans/a.png",
        &["a.png", "not a DICOM file"],
    );
    folder.refused(
        "image decrypt done/b.dcm.tacit --keys owner --out never.png --like scans/b.dcm",
        &["never.png", "--like"],
    );
    folder.refused("image encrypt scans/a.png --keys public --out public/public.key", &["is an input"]);
    folder.text("image decrypt done/b.dcm.tacit --keys owner --out tagged.dcm --like scans/b.dcm");
    folder.text("image decrypt done --keys owner --out steps");
    folder.text("image apply scans direct --op mean:3 --op sharpen --op brightness:9");
    for name in ["a.png", "b.dcm"] {
        assert_eq!(read(&folder, &format!("steps/{name}")), read(&folder, &format!("direct/{name}")));
        assert_ne!(read(&folder, &format!("steps/{name}")), read(&folder, &format!("scans/{name}")));
    }

    folder.text("keygen --for image --op invert --out other");
    folder.refused(
        "image decrypt done/a.png.tacit --keys other --out never.png",
        &["a.png.tacit", "made under key"],
    );
    let sealed = std::fs::read(folder.path().join("sealed/a.png.tacit")).unwrap();
    std::fs::write(folder.path().join("cut"), &sealed[..sealed.len() - 3]).unwrap();
    folder.refused("image process cut --keys public --out never", &["cut", "damaged"]);
    folder.refused("image decrypt cut --keys owner --out never.png", &["cut", "damaged"]);
}

/// What follows a tag of a UID in a DICOM file.
fn uid(folder: &Folder, name: &str, tag: &[u8]) -> Vec<u8> {
    let bytes = std::fs::read(folder.path().join(name)).unwrap();
    let at = bytes.windows(6).position(|start| start == [tag, b"UI"].concat()).unwrap();
    bytes[at + 8..][..bytes[at + 6].into()].to_vec()
}

#[test]
fn a_folder_of_results_is_one_new_series() {
    let folder = with_images(&[("scans/1", ramp(4, 3, 0))]);
    std::fs::copy(folder.path().join("scans/1"), folder.path().join("scans/2")).unwrap();
    folder.text("keygen --for image --op invert --out keys");
    folder.text("image encrypt scans --keys keys --out sealed");
    folder.text("image decrypt sealed --keys keys --out bare");
    folder.text("image decrypt sealed --keys keys --out tagged --like scans");
    folder.text("image apply scans direct");
    folder.refused("image decrypt sealed --keys keys --out never --like scans/1", &["folder of originals"]);
    folder.refused("image decrypt sealed --keys keys --out scans --like scans", &["is an input"]);
    let (study, series) = (b"\x20\0\x0D\0", b"\x20\0\x0E\0");
    for results in ["bare", "tagged", "direct"] {
        let uids = |tag| {
            ["scans/1", &format!("{results}/1"), &format!("{results}/2")].map(|name| uid(&folder, name, tag))
        };
        let [old, first, second] = uids(series);
        assert!(first == second && first != old, "{results}");
        let [old, first, second] = uids(study);
        assert!(first == second && (first == old) == (results != "bare"), "{results}");
    }
}

#[test]
fn frames_are_filtered_apart_and_matched_together() {
    let film = |frames: &[Raster]| {
        let mut format = frames[0].format();
        format.frames = frames.len();
        Raster::new(format, frames.iter().flat_map(Raster::samples).copied().collect()).unwrap()
    };
    // In the pixel layout, each of these has several tiles.
    let [a, b] = [0, 50].map(|offset| ramp(45, 3, offset));
    let folder = with_images(&[
        ("scans/a.png", a.clone()),
        ("scans/b.png", b.clone()),
        ("ab.dcm", film(&[a.clone(), b])),
        ("aa.dcm", film(&[a.clone(), a])),
    ]);
    let ops = "--op mean:3 --op watermark:44,2,4";
    folder.text(&format!("image apply scans apart {ops}"));
    folder.text(&format!("image apply ab.dcm direct.dcm {ops} --layout pixel"));
    folder.text(&format!("keygen --for image {ops} --out keys"));
    folder.text("image encrypt ab.dcm --keys keys --out sealed");
    folder.text(&format!("image process sealed {ops} --keys keys --out done"));
    folder.text("image decrypt done --keys keys --out steps.dcm --like ab.dcm");
    let expected = film(&["apart/a.png", "apart/b.png"].map(|name| read(&folder, name)));
    assert_eq!([read(&folder, "direct.dcm"), read(&folder, "steps.dcm")], [expected.clone(), expected]);

    assert_eq!(folder.json("image compare ab.dcm aa.dcm")["mse"], 1250.0);
    assert_eq!(
        folder.json("image match ab.dcm aa.dcm")["matches"][0]["distance"],
        (135.0 * 2500.0_f64).sqrt()
    );
    folder.refused("image match ab.dcm scans/a.png", &["a.png", "2 frames"]);
    folder.refused("image apply ab.dcm never.png", &["several frames", ".dcm"]);
    folder.refused("image apply ab.dcm never.dcm --op watermark:0,0,4,ab.dcm", &["one frame"]);
}

/// Writes a scan that stores 200, 220, 240 and so on, 8 x 8. Its slope and intercept have three characters.
pub fn rescaled(folder: &Folder, name: &str, slope: &str, intercept: &str) {
    let mut bytes = include_bytes!("../../crates/imaging/tests/data/rescale-query.dcm").to_vec();
    for (tag, text) in [(b"\x28\0\x53\x10DS", slope), (b"\x28\0\x52\x10DS", intercept)] {
        let at = bytes.windows(6).position(|start| start == tag).unwrap() + 8;
        bytes[at..at + 3].copy_from_slice(text.as_bytes());
    }
    std::fs::write(folder.path().join(name), bytes).unwrap();
}

#[test]
fn scans_are_matched_in_real_units() {
    let folder = with_images(&[]);
    rescaled(&folder, "query", "2.0", "-10");
    let stored = read(&folder, "query");
    // The last two are off the query's steps, and the very last is also past its range.
    for (slope, intercept, exact) in [
        ("2.0", "-10", true),
        ("2.0", "4.0", true),
        ("0.5", "-99", true),
        ("0.7", "0.0", false),
        ("999", "0.0", false),
    ] {
        rescaled(&folder, "other", slope, intercept);
        let [slope, intercept] = [slope, intercept].map(|text| text.parse::<f64>().unwrap());
        let apart = |&x: &i32| (slope - 2.0) * f64::from(x) + intercept + 10.0;
        let squares: f64 = stored.samples().iter().map(|x| apart(x).powi(2)).sum();
        let found = &folder.json("image match query other")["matches"][0];
        let (off, bound) =
            ((found["distance"].as_f64().unwrap() - squares.sqrt()).abs(), &found["error_bound"]);
        assert!(
            bound.is_null() == exact && off <= bound.as_f64().unwrap_or(1e-9) && off < 0.01,
            "{slope}: {found}"
        );
        let mse = folder.json("image compare query other")["mse"].as_f64().unwrap();
        assert!((mse * 64.0 - squares).abs() <= 1e-12 * squares, "{slope}: {mse}");
    }
}

#[test]
fn a_pattern_is_embedded_and_detected() {
    let pattern = Raster::new(Format::grey(2, 2, 0..=255), vec![255, 0, 0, 255]).unwrap();
    let folder = with_images(&[("a.png", ramp(20, 20, 0)), ("mark.png", pattern)]);
    folder.text("image apply a.png marked.png --op watermark:5,9,4,mark.png --layout pixel --encryptor pool");
    for (image, found) in [("marked.png", true), ("a.png", false)] {
        assert_eq!(
            folder.json(&format!("image detect {image} --original a.png --op watermark:5,9,4,mark.png"))["found"],
            found
        );
    }
    assert_eq!(folder.json("image compare a.png marked.png --diff diff.png")["mse"], 32.0 / 400.0);
    assert_eq!(read(&folder, "diff.png").samples()[9 * 20 + 5], 4);
}

#[test]
fn matches_are_exact_and_nearest_first() {
    let folder = with_images(&[
        ("a.png", ramp(100, 100, 0)),
        ("far.png", ramp(100, 100, 50)),
        ("near.png", ramp(100, 100, 1)),
    ]);
    let report = folder.json(&format!("image match a.png {} near.png a.png", "far.png ".repeat(16)));
    let distances: Vec<_> = report["matches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["distance"].as_f64().unwrap())
        .collect();
    assert_eq!(distances, [vec![0.0, 100.0], vec![5000.0; 16]].concat());
    assert_eq!(report["matches"][1]["file"], "near.png");
}

#[test]
fn refusals_name_the_file_and_the_cause() {
    let folder = with_images(&[("a.png", ramp(40, 30, 0)), ("small.png", ramp(4, 3, 0))]);
    folder.text("image apply a.png half.png --op kernel:half.txt");
    folder.refused("image apply half.txt never.png", &["half.txt"]);
    folder.refused("image apply absent.png never.png", &["absent.png", "check the name"]);
    folder.refused("image apply a.png never.png --op kernel:absent", &["absent", "check the name"]);
    folder.refused("image apply a.png a.png", &["is an input"]);
    folder.refused("image apply a.png never.xyz", &["never.xyz"]);
    folder.refused("image apply a.png never.png --op mean:4", &["odd"]);
    folder.refused("image apply a.png never.png --op kernel:a.png", &["a.png", "line 1"]);
    folder.refused("image apply a.png never.png --op watermark:40,1,5", &["a.png", "40 x 30"]);
    folder.refused("image apply a.png never.png --encryptor scan --allow-leaky", &["scan", "single values"]);
    folder.refused("image match a.png small.png", &["small.png", "4 x 3"]);
    folder.refused("image compare a.png small.png", &["small.png", "4 x 3"]);
}

#[test]
fn l1_distances_count_single_grey_levels_and_state_their_error() {
    let image =
        |high, samples: [i32; 6]| Raster::new(Format::grey(3, 2, 0..=high), samples.to_vec()).unwrap();
    let folder = with_images(&[
        ("a.png", image(255, [0, 255, 7, 100, 31, 9])),
        ("b.png", image(255, [255, 0, 8, 99, 31, 49])),
        ("deep.png", image(65535, [0, 65535, 8, 99, 31, 49])),
    ]);
    let found = &folder.json("image match a.png b.png --metric l1")["matches"][0];
    assert_eq!((found["distance"].as_f64(), found["error_bound"].as_f64()), (Some(552.0), Some(0.0)));
    // Past 8 bits it takes a polynomial, whose error is far below a grey level on so few samples.
    for (name, samples) in [("a.dcm", [0, 511, 7, 100, 31, 9]), ("b.dcm", [511, 0, 8, 99, 31, 49])] {
        let bytes = ImageFile::encode(name, &image(511, samples), None).unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    assert_eq!(folder.json("image match a.dcm b.dcm --metric l1")["matches"][0]["distance"], 1064.0);
    folder.refused("image match deep.png deep.png --metric l1", &["l1", "65535", "l2"]);
}

#[test]
fn distances_are_exact_over_many_blocks_and_at_the_ends_of_16_bits() {
    let image = |side: usize, high, sample: &dyn Fn(i32) -> i32| {
        Raster::new(Format::grey(side, side, 0..=high), (0..(side * side) as i32).map(sample).collect())
            .unwrap()
    };
    let (a, b) = (|i| i * 7 % 256, |i| i * i % 256);
    let folder = with_images(&[
        ("a.png", image(30, 255, &a)),
        ("b.png", image(30, 255, &b)),
        ("black.png", image(300, 65535, &|_| 0)),
        ("white.png", image(300, 65535, &|_| 65535)),
        ("speck.png", image(300, 65535, &|i| 65535 - i32::from(i == 777))),
    ]);
    let distance = |line: &str| folder.json(&format!("image match {line}"))["matches"][0]["distance"].clone();
    let seal = cfg!(feature = "seal").then_some("--backend seal");
    for flags in [""].into_iter().chain(seal) {
        assert_eq!(
            distance(&format!("a.png b.png --metric l1 {flags}")),
            f64::from((0..900).map(|i| a(i).abs_diff(b(i))).sum::<u32>())
        );
    }
    for flags in ["", "--encryptor pool"].into_iter().chain(seal) {
        assert_eq!(distance(&format!("black.png white.png {flags}")), 300.0 * 65535.0);
        assert_eq!(distance(&format!("white.png white.png {flags}")), 0.0);
        assert_eq!(distance(&format!("white.png speck.png {flags}")), 1.0);
    }
}

#[test]
fn an_l1_distance_between_scans_of_other_slopes_is_within_its_bound() {
    let folder = with_images(&[]);
    // A capture of several frames has a slope to replace.
    let mut format = Format::grey(3, 1, 0..=255);
    format.frames = 2;
    let film = Raster::new(format, vec![0, 81, 7, 11, 31, 9]).unwrap();
    for (name, slope) in [("a.dcm", b'2'), ("b.dcm", b'3')] {
        let mut bytes = ImageFile::encode(name, &film, None).unwrap();
        let at = bytes.windows(6).position(|start| start == b"\x28\0\x53\x10DS").unwrap();
        bytes[at + 8] = slope;
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let found = &folder.json("image match a.dcm b.dcm --metric l1")["matches"][0];
    let [distance, bound] = ["distance", "error_bound"].map(|field| found[field].as_f64().unwrap());
    assert!((distance - 139.0).abs() <= bound && bound == 12.0, "{found}");
}

#[test]
fn a_small_mean_stays_on_the_smallest_ring() {
    let run = &with_images(&[("a.png", ramp(9, 9, 0))]).json("image apply a.png b.png --op mean:3")["run"];
    assert!(run["ring"] == 2048 && run["log_qp"].as_u64() < Some(45), "{run}");
}
