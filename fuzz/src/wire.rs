//! Streams of frames: keys, ciphertexts, updates and images.

use ckks_core::internal::inspect;
use ckks_core::wire::{Reader, Stored};
use ckks_core::{Ciphertext, EncryptedVector, Engine, EvaluationKeys, PublicKey, SecretKey, Totals};
use federated::{Sum, Update};
use imaging::EncryptedImage;
use ring::digest::{SHA256, digest};

use crate::{Target, files};

const HEADER_BYTES: usize = 56;
const END: [u8; 2] = [2, 0];

pub fn target() -> Target {
    let paths = files("../tests/golden");
    let secrets = Vec::from_iter(paths.iter().flat_map(|path| SecretKey::load(path, Engine::Native)));
    let streams = paths.iter().flat_map(std::fs::read);
    Target::new(streams.filter(|file| file.len() < 200_000 && inspect(&file[..], "").is_ok()), move |input| {
        let stream = &mended(input)[..];
        let Ok(contents) = inspect(stream, "") else { return false };
        if contents.secret_keys > 0 {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, stream).unwrap();
            let _ = SecretKey::load(&file, Engine::Native);
        }
        let _ = (read::<PublicKey>(stream), read::<EvaluationKeys>(stream), read::<EncryptedVector>(stream));
        let _ = Sum::of([Update::new(stream, "", Engine::Native)]);
        for secret in secrets.iter().filter(|secret| secret.id() == contents.key) {
            let _ = Ciphertext::from_bytes(stream, secret.context()).map(|found| secret.decrypt(&found));
            let _ = Totals::from_bytes(stream, secret.context()).map(|found| secret.decrypt_totals(&found));
            let _ = Update::new(stream, "", Engine::Native).map(|update| update.decrypt(secret));
            let _ = EncryptedImage::new(stream, "", Engine::Native).map(|image| image.decrypt(secret));
        }
        true
    })
}

/// The first object, after any note.
fn read<T: Stored>(stream: &[u8]) -> ckks_core::Result<T> {
    let mut reader = Reader::new(stream, "", Engine::Native)?;
    if let Ok(object) = Reader::new(stream, "", Engine::Native)?.read() {
        return Ok(object);
    }
    reader.read_note::<serde_json::Value>()?;
    reader.read()
}

/// `input` with the checksums that an attacker would write, so that a change reaches the parser behind them.
fn mended(input: &[u8]) -> Vec<u8> {
    let (mut stream, mut frames, mut tally) = (input.to_vec(), 0_u64, crc32fast::Hasher::new());
    let (mut rest, mut parameters) = (&mut stream[..], None);
    while let Some(header) = rest.split_off_mut(..HEADER_BYTES) {
        let length = u64::from_le_bytes(header[40..48].try_into().unwrap());
        let Some(payload) = rest.split_off_mut(..length as usize) else { break };
        if header[6..8] == END && payload.len() == 12 {
            payload[..8].copy_from_slice(&frames.to_le_bytes());
            payload[8..].copy_from_slice(&tally.clone().finalize().to_le_bytes());
        }
        let hash = parameters.get_or_insert_with(|| digest(&SHA256, payload));
        header[8..24].copy_from_slice(&hash.as_ref()[..16]);
        header[48..52].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let checksum = crc32fast::hash(&header[..52]).to_le_bytes();
        header[52..].copy_from_slice(&checksum);
        tally.update(&checksum);
        frames += 1;
    }
    stream
}
