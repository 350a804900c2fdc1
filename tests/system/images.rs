use imaging::{Format, ImageFile, Raster};

use super::*;

fn ramp(width: usize, height: usize, offset: i32) -> Raster {
    Raster::new(
        Format::grey(width, height, 0..=255),
        (0..(width * height) as i32).map(|i| i * 7 % 200 + offset).collect(),
    )
    .unwrap()
}

fn with_images(images: &[(&str, Raster)]) -> Folder {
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
    folder.refused("image match deep.png deep.png --metric l1", &["l1", "65535", "l2"]);
}

#[test]
fn a_small_mean_stays_on_the_smallest_ring() {
    let chain = imaging::Chain::new(vec![imaging::Op::Mean(3)]).unwrap();
    let plan =
        imaging::Plan::new(&chain, Format::grey(9, 9, 0..=255), imaging::Layout::Packed, Default::default());
    let parameters = plan.unwrap().parameters;
    assert_eq!((parameters.ring(), parameters.primes().len()), (4096, 2));
    assert!(parameters.primes()[0] < 1 << 43, "{parameters:?}");
}
