//! TenSEAL's bytes: computing on vectors that a TenSEAL client encrypted, on any engine.
//!
//! They are protobuf around SEAL's serialisation, and are parsed here in Rust. Unlike Tacit's own format
//! they have no checksum and no key id: damage that leaves valid residues, or a vector under another key
//! with the same parameters, cannot be detected.

mod objects;
mod seed;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use ckks_ring::Modulus;
use prost::Message;

use self::objects::Chain;
use self::stream::{Fallible, Version};
use crate::backend::{Purpose, Role};
use crate::ciphertext::Position;
use crate::noise::Estimate;
use crate::plaintext::require_bound;
use crate::shape::Shape;
use crate::{
    Ciphertext, Context, Engine, Error, Evaluator, KeyId, KeySet, Parameters, PublicKey, Result, Scaling,
    Security,
};

#[derive(Message)]
struct ContextProto {
    #[prost(bytes, tag = "1")]
    parameters: Vec<u8>,
    #[prost(message, tag = "2")]
    public: Option<PublicProto>,
    #[prost(message, tag = "3")]
    private: Option<PrivateProto>,
}

#[derive(Message)]
struct PublicProto {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(double, tag = "3")]
    scale: f64,
    #[prost(bytes, tag = "4")]
    relinearisation: Vec<u8>,
    #[prost(bytes, tag = "5")]
    galois: Vec<u8>,
}

#[derive(Message)]
struct PrivateProto {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
}

#[derive(Message)]
struct VectorProto {
    #[prost(uint32, repeated, tag = "1")]
    sizes: Vec<u32>,
    #[prost(bytes, repeated, tag = "2")]
    ciphertexts: Vec<Vec<u8>>,
    #[prost(double, tag = "3")]
    scale: f64,
}

/// What a client's `context.serialize()` holds: its parameters and public keys.
#[derive(Debug)]
pub struct ClientContext {
    evaluator: Evaluator,
    key: KeyId,
    chain: Chain,
    version: Version,
}

/// A `CKKSVector`. TenSEAL repeats the values across the slots, so the ciphertext counts them all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientVector {
    /// How many values the client sees.
    pub len: usize,
    /// The values, repeated.
    pub ciphertext: Ciphertext,
}

impl ClientContext {
    /// Reads the parameters and the keys of `wanted`. A context with a secret key is refused, and so is
    /// one outside SEAL's own 128-bit table, which is a few bits looser than Tacit's.
    pub fn parse(bytes: &[u8], wanted: &KeySet, engine: Engine) -> Result<Self> {
        let at = |place: &'static str| move |reason| foreign(place, reason);
        let proto =
            ContextProto::decode(bytes).map_err(|error| foreign("the context", not_protobuf(&error)))?;
        ensure!(
            proto.private.is_none_or(|private| private.key.is_empty()),
            "the context: holds a secret key; serialize it without `save_secret_key`, and treat that key as lost"
        );
        let (chain, version) =
            stream::open(&proto.parameters, Chain::read).map_err(at("the context's parameters"))?;
        let public = proto.public.unwrap_or_default();
        let context = Context::new(parameters(&chain, public.scale)?, engine)?;
        let backend = context.backend();
        let key = KeyId::random()?;

        let mut evaluator = Evaluator::keyless(&context, key);
        if !public.key.is_empty() {
            let (residues, _) =
                stream::open(&public.key, |input| chain.read_key(input)).map_err(at("the public key"))?;
            let handle = backend.import(residues, Role::PublicKey)?;
            evaluator.public =
                Some(PublicKey { context: context.clone(), id: key, handle, is_unseeded: true });
        }
        let (products, rotations): (Vec<_>, Vec<_>) = wanted
            .purposes(context.parameters())
            .into_iter()
            .partition(|&purpose| purpose == Purpose::Relinearise);
        let mut switching = BTreeMap::new();
        for (bytes, purposes, place, call) in [
            (&public.relinearisation, products, "the relinearisation key", "generate_relin_keys"),
            (&public.galois, rotations, "the Galois keys", "generate_galois_keys"),
        ] {
            let mut found = BTreeMap::new();
            if !bytes.is_empty() && !purposes.is_empty() {
                (found, _) = stream::open(bytes, |input| chain.read_switching_keys(input, &purposes))
                    .map_err(at(place))?;
            }
            let missing = format!("a key is missing; call `context.{call}()` before serializing");
            for purpose in purposes {
                let residues = found.remove(&purpose).ok_or_else(|| foreign(place, missing.clone()))?;
                switching.insert(purpose, backend.import(residues, Role::SwitchingKey(purpose))?);
            }
        }
        evaluator.switching = Arc::new(switching);
        Ok(Self { evaluator, key, chain, version })
    }

    /// An evaluator with the client's keys.
    pub fn evaluator(&self) -> &Evaluator {
        &self.evaluator
    }

    /// The most bytes that one vector can decompress to.
    pub fn vector_bytes(&self) -> usize {
        self.evaluator.context().parameters().ciphertext_memory_bytes()
    }

    /// Reads a `CKKSVector.serialize()`, which errors call `name`. TenSEAL declares no range, so the caller
    /// vouches for `bound`; with 0, no range is checked.
    pub fn read_vector(&self, bytes: &[u8], name: &str, bound: f64) -> Result<ClientVector> {
        require_bound(bound)?;
        let context = self.evaluator.context();
        let at = |reason| foreign(name, reason);
        let parameters = context.parameters();
        let (len, sealed) = self.unwrap_vector(bytes).map_err(at)?;
        let ((residues, scale), _) =
            stream::open(&sealed, |input| self.chain.read_ciphertext(input)).map_err(at)?;
        // Too large a scale would leave none for encoding plaintext factors. With too small a one, the
        // vector would lose its digits when its square is rescaled.
        ensure!(
            (parameters.scale(0) / 256.0..=256.0 * parameters.scale(0)).contains(&scale),
            "{name}: has a scale of {scale:e}; rescale it, or set `context.global_scale` to match"
        );
        let position = Position { level: residues.polys[0].len() - 1, pending: false, scale };
        let handle = context.backend().import(residues, Role::Ciphertext)?;
        ensure!(!context.backend().is_transparent(&handle)?, "{name}: is not encrypted: its mask is zero");
        let estimate = Estimate::encoded(parameters, bound, scale)
            .with_noise(parameters.public_encryption_noise() / scale);
        let shape = Shape::full(parameters.slots());
        let ciphertext =
            Ciphertext { context: context.clone(), key: self.key, handle, position, shape, estimate }
                .in_range()?;
        Ok(ClientVector { len, ciphertext })
    }

    fn unwrap_vector(&self, bytes: &[u8]) -> Fallible<(usize, Vec<u8>)> {
        let slots = self.chain.ring / 2;
        let too_long = format!("is larger than one ciphertext of this context; use from 1 to {slots} values");
        // Compression can add a little.
        if bytes.len() > self.vector_bytes() + self.vector_bytes() / 8 {
            return Err(too_long);
        }
        let mut proto = VectorProto::decode(bytes).map_err(|error| not_protobuf(&error))?;
        match (&proto.sizes[..], &mut proto.ciphertexts[..]) {
            (&[len], [sealed]) if (1..=slots).contains(&(len as usize)) => {
                Ok((len as usize, std::mem::take(sealed)))
            }
            ([], _) | (_, []) => Err("holds no ciphertext; send what `CKKSVector.serialize()` gives".into()),
            _ => Err(too_long),
        }
    }

    /// The bytes for `tenseal.ckks_vector_from`, in the client's version of SEAL, of the first `len` slots.
    pub fn write_vector(&self, ciphertext: &Ciphertext, len: usize) -> Result<Vec<u8>> {
        let rescaled = self.evaluator.rescale(ciphertext)?;
        let context = self.evaluator.context();
        let parameters = context.parameters();
        let Position { level, scale, .. } = rescaled.position;
        // A prime much wider than the client's scale would divide the result's digits away.
        let keeps_digits = 16.0 * scale >= parameters.scale(0).min(parameters.scale(level));
        let ciphertext = if keeps_digits { &rescaled } else { ciphertext };
        ensure!(
            parameters.capacity_at(level, scale) >= 1.0,
            "the result: has a scale of 2^{:.0}, which leaves no room for a value; use a smaller scale or a wider first prime",
            scale.log2()
        );
        let residues = context.backend().export(&ciphertext.handle, Role::Ciphertext)?;
        let sealed = self.chain.write_ciphertext(&residues.polys, ciphertext.position.scale, self.version);
        let sizes = vec![len.min(parameters.slots()) as u32];
        Ok(VectorProto { sizes, ciphertexts: vec![sealed], scale: parameters.scale(0) }.encode_to_vec())
    }
}

fn parameters(chain: &Chain, global_scale: f64) -> Result<Parameters> {
    let special = usize::from(chain.primes.len() > 1);
    let last_data_prime = chain.primes[chain.primes.len() - 1 - special];
    let scale_bits = if global_scale >= 1.0 {
        global_scale.log2().round() as u32
    } else {
        Modulus(last_data_prime).bits()
    };
    let primes = chain.primes.clone();
    let parameters = Parameters::assemble(
        chain.ring,
        scale_bits.clamp(16, 60),
        primes,
        [1, special, 1],
        Scaling::Flexible,
    )?;
    // The 2018 Homomorphic Encryption Standard, from N = 2^10.
    let seal_bound = [27, 54, 109, 218, 438, 881].get(chain.ring.ilog2() as usize - 10);
    if seal_bound.is_none_or(|&bound| parameters.log_qp() > bound) {
        parameters.require(Security::Bits128)?;
    }
    Ok(parameters)
}

fn foreign(place: &str, reason: String) -> Error {
    Error::Argument(format!("{place}: {reason}"))
}

fn not_protobuf(error: &prost::DecodeError) -> String {
    format!("is cut, damaged or not TenSEAL's ({error}); serialize it again")
}
