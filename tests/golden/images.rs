//! `v1/images` was made from 8-bit PNGs whose samples are those of [`sample`]:
//!
//! ```sh
//! tacit keygen --for image --op mean:3 --out keys
//! tacit image encrypt rgba-63x31.png --keys keys --out packed.tacit
//! tacit image encrypt grey-63x31.png --keys keys --out grey.tacit
//! tacit image process grey.tacit --op mean:3 --keys keys --out processed.tacit
//! tacit image encrypt grey-2x2.png --layout pixel --reach 0 --keys keys --out pixel.tacit
//! ```
//!
//! With its margin, a colour channel of 63 x 31 takes 2 x 2 ciphertexts, so their order counts.

use std::fs;

use imaging::{Format, ImageFile, Raster};
use serde_json::Value;
use tempfile::TempDir;

use crate::{golden, tacit};

const WIDTH: usize = 63;
const HEIGHT: usize = 31;

pub fn sample(x: usize, y: usize, channel: usize) -> i32 {
    ((7 * x + y * y + 50 * channel + x * y) % 256) as i32
}

/// The 3 x 3 mean of each colour, with alpha as it was.
pub fn blurred(x: usize, y: usize, channel: usize) -> i32 {
    let near = |at: usize, size: usize| [at.saturating_sub(1), at, (at + 1).min(size - 1)];
    let around = near(y, HEIGHT).into_iter().flat_map(|y| near(x, WIDTH).map(|x| sample(x, y, channel)));
    if channel == 3 { sample(x, y, channel) } else { (around.sum::<i32>() + 4) / 9 }
}

pub fn drawn(format: Format, sample: impl Fn(usize, usize, usize) -> i32) -> Raster {
    let (width, channels) = (format.width, format.channels());
    let at = |i: usize| sample(i / channels % width, i / channels / width, i % channels);
    Raster::new(format, (0..width * format.height * channels).map(at).collect()).unwrap()
}

pub fn grey() -> Format {
    Format::grey(WIDTH, HEIGHT, 0..=255)
}

fn rgba() -> Format {
    let mut format = Format::rgb(WIDTH, HEIGHT, 0..=255);
    format.alpha = true;
    format
}

fn copy() -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    fs::create_dir(scratch.path().join("keys")).unwrap();
    for name in ["keys/public.key", "keys/secret.key", "packed.tacit", "processed.tacit", "pixel.tacit"] {
        fs::copy(golden("images").join(name), scratch.path().join(name)).unwrap();
    }
    scratch
}

pub fn decrypted(folder: &TempDir, name: &str) -> Raster {
    tacit(folder.path(), &format!("image decrypt {name} --keys keys --out out.png"));
    ImageFile::read(folder.path().join("out.png")).unwrap().raster().clone()
}

#[test]
fn each_image_decrypts_to_its_samples() {
    let folder = copy();
    assert_eq!(decrypted(&folder, "packed.tacit"), drawn(rgba(), sample));
    assert_eq!(decrypted(&folder, "processed.tacit"), drawn(grey(), blurred));
    assert_eq!(decrypted(&folder, "pixel.tacit"), drawn(Format::grey(2, 2, 0..=255), sample));
    let seen: Value = serde_json::from_str(&tacit(folder.path(), "inspect packed.tacit --json")).unwrap();
    assert!(seen["kind"] == "encrypted image" && seen["holds"]["format"]["width"] == WIDTH, "{seen}");
}

#[test]
fn the_images_can_be_processed_further() {
    let folder = copy();
    tacit(folder.path(), "image process packed.tacit --op mean:3 --keys keys --out blurred");
    assert_eq!(decrypted(&folder, "blurred"), drawn(rgba(), blurred));
    tacit(folder.path(), "image process processed.tacit --op invert --keys keys --out negative");
    assert_eq!(decrypted(&folder, "negative"), drawn(grey(), |x, y, channel| 255 - blurred(x, y, channel)));
}

#[test]
fn the_keys_take_a_new_image() {
    let folder = copy();
    ImageFile::write(folder.path().join("new.png"), &drawn(grey(), sample), None).unwrap();
    tacit(folder.path(), "image encrypt new.png --keys keys --out new");
    tacit(folder.path(), "image process new --op mean:3 --keys keys --out blurred");
    assert_eq!(decrypted(&folder, "blurred"), drawn(grey(), blurred));
}
