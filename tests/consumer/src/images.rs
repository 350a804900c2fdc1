use std::fs::File;
use std::sync::Arc;

use caching::{Choice, Key, Scheme};
use ckks_core::wire::KeyFolder;
use ckks_core::{Context, Engine, SecretKey};
use imaging::{
    Capacity, Chain, Detection, EncryptedImage, Error, Format, Grid, ImageEncryptor, ImageFile, Layout, Op,
    Plan, Quality, Raster, Result,
};

fn grey(width: usize, samples: &[i32]) -> Raster {
    Raster::new(Format::grey(width, samples.len() / width, 0..=255), samples.to_vec()).unwrap()
}

fn filtered(image: &Raster, ops: Vec<Op>, layout: Layout, choice: Choice) -> Result<Raster> {
    let chain = Chain::new(ops)?;
    let plan = Plan::new(&chain, image.format(), layout, choice.scheme())?;
    let secret = SecretKey::generate(&Context::new(plan.parameters, Engine::Native)?)?;
    let (keys, mut before, mut after) = (secret.evaluation_keys(&plan.keys)?, Vec::new(), Vec::new());
    ImageEncryptor::new(secret.public_key()?.into(), plan.capacity)
        .with_layout(layout)
        .with_encryptor(choice)
        .encrypt(image, &mut before, "before")?;

    let encrypted = EncryptedImage::new(&before[..], "before", Engine::Native)?;
    assert_eq!((encrypted.format(), encrypted.layout()), (image.format(), layout));
    assert_eq!(encrypted.key_id(), secret.id());
    encrypted.process(&chain, &keys, &mut after, "after")?;
    EncryptedImage::new(&after[..], "after", Engine::Native)?.decrypt(&secret)
}

fn packed(image: &Raster, ops: Vec<Op>) -> Result<Raster> {
    filtered(image, ops, Layout::default(), Choice::default())
}

#[test]
fn each_operation_gives_what_plain_arithmetic_gives() -> Result<()> {
    let image = grey(3, &[9, 18, 36, 45, 90, 27]);
    let mark = Op::Watermark { x: 2, y: 1, pattern: Grid::new(1, vec![5.0])? };
    for (ops, want) in [
        (vec![], [9, 18, 36, 45, 90, 27]),
        (vec![Op::Mean(3)], [28, 32, 36, 44, 43, 42]),
        (vec![Op::Gaussian(0.1)], [9, 18, 36, 45, 90, 27]),
        (vec![Op::Sharpen], [0, 0, 63, 36, 255, 0]),
        (vec![Op::SobelX, Op::Brightness(200.0)], [255, 255, 191, 255, 173, 29]),
        (vec![Op::SobelY], [180, 171, 45, 180, 171, 45]),
        (vec![Op::Kernel(Grid::new(3, vec![0.0, 0.0, 1.0 / 9.0])?)], [2, 4, 4, 10, 3, 3]),
        (vec![Op::Brightness(100.0), Op::Contrast(2.0)], [90, 108, 144, 162, 252, 126]),
        (vec![Op::Invert], [246, 237, 219, 210, 165, 228]),
        (vec![mark], [9, 18, 36, 45, 90, 32]),
    ] {
        assert_eq!(packed(&image, ops.clone())?.samples(), want, "{ops:?}");
    }
    Ok(())
}

#[test]
fn colour_turns_grey_and_keeps_its_alpha() -> Result<()> {
    let mut format = Format::rgb(2, 1, 0..=255);
    format.alpha = true;
    assert_eq!((format.colours(), format.channels()), (3, 4));
    let result = packed(&Raster::new(format, vec![255, 0, 0, 7, 10, 200, 30, 255])?, vec![Op::Gray])?;
    let Format { width, height, colour, alpha, min, max, white_is_low, .. } = result.format();
    assert_eq!((width, height, min, max), (2, 1, 0, 255));
    assert!(alpha && !colour && !white_is_low);
    assert_eq!(result.samples(), [76, 7, 124, 255]);
    Ok(())
}

#[test]
fn the_pixel_layout_takes_other_encryptors() -> Result<()> {
    assert_eq!("pixel".parse::<Layout>()?, Layout::Pixel);
    for choice in [Choice::safe(Scheme::Pool)?, caching::danger::allow_leaky(Scheme::Radix)] {
        assert_eq!(
            filtered(&grey(2, &[0, 90]), vec![Op::Mean(3)], Layout::Pixel, choice)?.samples(),
            [30, 60]
        );
    }
    let radix = caching::danger::allow_leaky(Scheme::Radix);
    assert!(matches!(filtered(&grey(1, &[0]), vec![], Layout::Packed, radix), Err(Error::Encryptor(_))));
    Ok(())
}

#[test]
fn general_keys_in_a_folder_serve_chains_that_come_later() -> Result<(), Box<dyn std::error::Error>> {
    let (scratch, plan) = (tempfile::tempdir()?, Plan::general()?);
    let [keys, first, second] = ["keys", "first", "second"].map(|name| scratch.path().join(name));
    let secret = Arc::new(SecretKey::generate(&Context::new(plan.parameters, Engine::Native)?)?);
    KeyFolder::create(&keys, imaging::PURPOSE, plan.capacity, &secret, &plan.keys)?;

    let folder = KeyFolder::<Capacity>::open(&keys, imaging::PURPOSE, Engine::Native)?;
    let mut capacity = *folder.note();
    assert!(capacity.reach.iter().all(|&reach| reach >= 16));
    capacity.reach = [1, 1];
    let image = Raster::new(Format::grey(3, 1, -2048..=2047), vec![-900, 0, 1800])?;
    ImageEncryptor::new(Key::from_folder(&folder)?, capacity).encrypt(
        &image,
        File::create(&first)?,
        "first",
    )?;

    let blur = Chain::new(vec![Op::parse("mean:3")?])?;
    assert_eq!(blur.reach(), [1, 1]);
    let open = |path| EncryptedImage::open(path, Engine::Native);
    open(&first)?.process(&blur, folder.keys(), File::create(&second)?, "second")?;
    assert_eq!(open(&second)?.decrypt(&secret)?.samples(), [-600, 300, 1200]);

    let again = open(&second)?.process(&blur, folder.keys(), Vec::new(), "third");
    assert!(matches!(again, Err(Error::TooDeep(_))));
    let stranger = SecretKey::generate(secret.context())?;
    assert!(open(&second)?.decrypt(&stranger).is_err());
    assert!(
        open(&first)?
            .process(&Chain::default(), &stranger.evaluation_keys(&plan.keys)?, Vec::new(), "x")
            .is_err()
    );
    let bytes = std::fs::read(&second)?;
    let cut = EncryptedImage::new(&bytes[..bytes.len() - 1], "cut", Engine::Native);
    assert!(cut.and_then(|cut| cut.decrypt(&secret)).is_err());
    Ok(())
}

#[test]
fn files_come_back_as_they_were_written() -> Result<(), Box<dyn std::error::Error>> {
    let (scratch, image) = (tempfile::tempdir()?, grey(3, &[0, 1, 2, 253, 254, 255]));
    for name in ["a.png", "a.bmp", "a.tif", "a.dcm"] {
        let path = scratch.path().join(name);
        ImageFile::write(&path, &image, None)?;
        let file = ImageFile::read(&path)?;
        assert_eq!((file.raster(), file.is_dicom()), (&image, name == "a.dcm"));
        ImageFile::write(&path, &image, Some(&file))?;
        assert_eq!(ImageFile::parse(name, &std::fs::read(&path)?)?.raster(), &image);
    }
    match ImageFile::parse("notes", b"no image") {
        Err(Error::Input { place, reason, .. }) => assert!(place == "notes" && !reason.is_empty()),
        other => panic!("{other:?}"),
    }
    Ok(())
}

#[test]
fn images_are_compared_and_a_watermark_is_found() -> Result<()> {
    let (original, pattern) = (grey(2, &[10, 20, 30, 40]), Grid::new(2, vec![4.0, 0.0])?);
    assert_eq!((pattern.size(), pattern.get(0, 0), pattern.get(1, 0)), ([1, 2], Some(4.0), None));
    let marked = grey(2, &[10, 20, 34, 40]);
    assert_eq!(original.difference(&marked)?.samples(), [0, 0, 4, 0]);

    let Quality { mse, psnr, ssim, .. } = original.compare(&marked)?;
    assert_eq!((mse, psnr.map(f64::round), ssim), (4.0, Some(42.0), None));
    let Detection { found, strength, fit, .. } = marked.detect(&original, (0, 1), &pattern)?;
    assert_eq!((found, strength, fit), (true, 1.0, 1.0));
    assert!(!original.detect(&original, (0, 1), &pattern)?.found);
    Ok(())
}

#[test]
fn what_makes_no_sense_is_an_error() {
    assert!(matches!(Chain::new(vec![Op::Mean(4)]), Err(Error::Argument(_))));
    assert!(Op::parse("no such operation").is_err());
    assert!(Grid::new(2, vec![1.0]).is_err());
    assert!(Raster::new(Format::grey(1, 1, 0..=255), vec![256]).is_err());
    assert!(grey(1, &[0]).compare(&grey(2, &[0, 0])).is_err());
}
