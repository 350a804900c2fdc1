//! The uniform polynomial that a seed stands for in SEAL.

use blake2b_simd::Params;
use ckks_ring::Row;

use crate::backend::Poly;

/// SEAL draws its stream in pieces of this many bytes, each a BLAKE2Xb of a counter under the seed.
const PIECE_BYTES: u64 = 4096;

fn words(seed: &[u8; 64]) -> impl Iterator<Item = u64> {
    // BLAKE2X keeps the output length in the upper half of BLAKE2b's node offset.
    let block = |root: blake2b_simd::Hash, index: u64| {
        let mut node = Params::new();
        node.fanout(0)
            .max_depth(0)
            .max_leaf_length(64)
            .inner_hash_length(64)
            .node_offset(PIECE_BYTES << 32 | index);
        let hash = node.hash(root.as_bytes());
        let words = hash.as_array().as_chunks().0;
        std::array::from_fn::<_, 8, _>(|i| u64::from_le_bytes(words[i]))
    };
    (0u64..).flat_map(move |counter| {
        let root = Params::new().key(seed).node_offset(PIECE_BYTES << 32).hash(&counter.to_le_bytes());
        (0..PIECE_BYTES / 64).flat_map(move |index| block(root, index))
    })
}

/// Every row takes its words first; those too large to reduce evenly are then replaced, in order.
pub(super) fn expand(seed: &[u8; 64], primes: &[u64], ring: usize) -> Poly {
    let mut words = words(seed);
    let mut next = || words.next().unwrap_or(0);
    let mut poly: Poly = primes.iter().map(|_| Row::scratch(ring)).collect();
    poly.iter_mut().flat_map(|row| row.iter_mut()).for_each(|word| *word = next());
    for (row, &q) in poly.iter_mut().zip(primes) {
        let limit = u64::MAX - u64::MAX % q - 1;
        for word in row.iter_mut() {
            while *word >= limit {
                *word = next();
            }
            *word %= q;
        }
    }
    poly
}
