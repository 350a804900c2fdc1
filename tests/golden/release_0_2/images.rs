//! `images` has samples in coefficients, and not in slots. It was made from a PNG with the samples of [`sample`]:
//!
//! ```sh
//! tacit keygen --for image --op mean:3 --out keys
//! tacit image encrypt grey-63x31.png --keys keys --out grey.tacit
//! tacit image process grey.tacit --op mean:3 --keys keys --out processed.tacit
//! ```

use std::fs::File;

use ckks_core::Engine;
use imaging::{EncryptedImage, ImageFile};

use super::{copy_of, golden};
use crate::images::{blurred, decrypted, drawn, grey, sample};
use crate::tacit;

#[test]
fn each_image_decrypts_to_its_samples() {
    let folder = copy_of("images");
    assert_eq!(decrypted(&folder, "grey.tacit"), drawn(grey(), sample));
    assert_eq!(decrypted(&folder, "processed.tacit"), drawn(grey(), blurred));
    let file = File::open(golden("images/processed.tacit")).unwrap();
    assert!(EncryptedImage::new(file, "processed", Engine::Native).unwrap().is_exact());
}

#[test]
fn the_keys_process_the_stored_image_and_a_new_one() {
    let folder = copy_of("images");
    ImageFile::write(folder.path().join("new.png"), &drawn(grey(), sample), None).unwrap();
    tacit(folder.path(), "image encrypt new.png --keys keys --out new.tacit");
    for name in ["grey.tacit", "new.tacit"] {
        tacit(folder.path(), &format!("image process {name} --op mean:3 --keys keys --out blurred"));
        assert_eq!(decrypted(&folder, "blurred"), drawn(grey(), blurred));
    }
}
