//! TenSEAL's contexts and vectors. `make_tenseal_seeds.py` made the seeds.

use ckks_core::internal::ClientContext;
use ckks_core::{Engine, KeySet};

use crate::{Target, files};

pub fn target() -> Target {
    let seeds = Vec::from_iter(files("tenseal-seeds").iter().flat_map(std::fs::read));
    let keys = KeySet::new().products();
    let client =
        seeds.iter().find_map(|seed| ClientContext::parse(seed, &keys, Engine::Native).ok()).unwrap();
    Target::new(seeds, move |input| {
        let vector = client.read_vector(input, "the vector", 4.0);
        let echoed = vector.and_then(|vector| client.write_vector(&vector.ciphertext, vector.len));
        echoed.is_ok() | ClientContext::parse(input, &keys, Engine::Native).is_ok()
    })
}
