//! The parsers, on bytes that a stand-in client makes from our own keys. The real TenSEAL is in tests/tenseal.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::stream::wrap;
use super::*;
use crate::{ParameterSpec, SecretKey, Values};

struct StandIn {
    secret: SecretKey,
    chain: Chain,
    version: Version,
    compress: bool,
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn compressed(object: &[u8]) -> Vec<u8> {
    let mut packed = wrap(&compress_to_vec(&object[16..], CompressionLevel::Fastest), Version(object[4]));
    packed[5] = 2;
    packed
}

impl StandIn {
    fn new(minor: u8, compress: bool) -> Self {
        let parameters = ParameterSpec::new(4096, &[40, 26, 40], 26).build().unwrap();
        let chain = Chain { ring: 4096, primes: parameters.primes().to_vec() };
        let secret = SecretKey::generate(&Context::new(parameters, Engine::Native).unwrap()).unwrap();
        Self { secret, chain, version: Version(minor), compress }
    }

    fn outer(&self, object: Vec<u8>) -> Vec<u8> {
        if self.compress { compressed(&object) } else { object }
    }

    fn pairs(&self, handle: &crate::backend::Handle, scale: f64) -> Vec<u8> {
        let residues = self.secret.context().backend().export(handle, Role::Ciphertext).unwrap();
        residues
            .polys
            .chunks(2)
            .flat_map(|pair| self.chain.write_ciphertext(pair, scale, self.version))
            .collect()
    }

    fn context(&self) -> ContextProto {
        let keys = self.secret.evaluation_keys(&KeySet::new().products()).unwrap();
        let moduli = self.chain.primes.iter().chain(&[0]).flat_map(|&q| wrap(&words(&[q]), self.version));
        let parameters = [vec![2], words(&[4096, 3]), moduli.collect()].concat();
        let list = [
            self.chain.level_id(3).to_vec(),
            words(&[1, 2]),
            self.pairs(&keys.switching[&Purpose::Relinearise], 1.0),
        ];
        let public = PublicProto {
            key: self.outer(self.pairs(&keys.public.handle, 1.0)),
            scale: 2f64.powi(26),
            relinearisation: self.outer(wrap(&list.concat(), self.version)),
            galois: vec![],
        };
        ContextProto {
            parameters: self.outer(wrap(&parameters, self.version)),
            public: Some(public),
            private: None,
        }
    }

    fn sealed(&self, value: f64) -> Vec<u8> {
        let ciphertext = self.secret.encrypt(&Values::new(&[value; 2048], 4.0)).unwrap();
        self.outer(self.pairs(&ciphertext.handle, ciphertext.position.scale))
    }
}

fn vector(sealed: Vec<u8>) -> Vec<u8> {
    VectorProto { sizes: vec![3], ciphertexts: vec![sealed], scale: 0.0 }.encode_to_vec()
}

fn parse(context: &ContextProto) -> Result<ClientContext> {
    ClientContext::parse(&context.encode_to_vec(), &KeySet::new().products(), Engine::Native)
}

#[test]
fn each_version_is_answered_in_kind() {
    for minor in 0..=4 {
        let client = StandIn::new(minor, minor % 2 == 1);
        let server = parse(&client.context()).unwrap();
        let row = server.read_vector(&vector(client.sealed(3.0)), "row", 4.0).unwrap();
        let reply =
            server.write_vector(&server.evaluator().square(&row.ciphertext).unwrap(), row.len).unwrap();
        assert_eq!(VectorProto::decode(&reply[..]).unwrap().ciphertexts[0][3..5], [4, minor]);
        let square = Ciphertext {
            key: client.secret.id(),
            ..server.read_vector(&reply, "reply", 16.0).unwrap().ciphertext
        };
        let square = Ciphertext { context: client.secret.context().clone(), ..square };
        assert!((client.secret.decrypt(&square).unwrap()[2] - 9.0).abs() < 1e-3);
    }
    assert!(parse(&StandIn::new(5, false).context()).unwrap_err().to_string().contains("SEAL 4.5"));
}

#[test]
fn a_seed_expands_as_in_seal() {
    let client = StandIn::new(0, false);
    let (whole, version) = (client.sealed(1.0), client.version);
    let first_half = [&words(&[8192])[..], &whole[113..113 + 8 * 8192]].concat();
    let generator: Vec<u8> = [1].into_iter().chain(0..64).collect();
    let seeded =
        wrap(&[&whole[16..89], &wrap(&first_half, version), &wrap(&generator, version)].concat(), version);
    let ((residues, _), _) = stream::open(&seeded, |input| client.chain.read_ciphertext(input)).unwrap();
    // What SEAL 4.0.0 loads from the same seed and primes.
    let expected = [137950622080, 389789509703, 351178642939, 9555598, 67005381];
    assert_eq!([0, 511, 512, 4096, 8191].map(|i| residues.polys[1][i / 4096][i % 4096]), expected);
}

#[test]
fn refusals_name_their_cause() {
    let client = StandIn::new(3, false);
    let (server, sealed) = (parse(&client.context()).unwrap(), client.sealed(1.0));
    let patched = |at: usize, word: u64| [&sealed[..at], &word.to_le_bytes(), &sealed[at + 8..]].concat();
    for (bytes, cause) in [
        (sealed[..1000].to_vec(), "claims"),
        (patched(8, 1 << 33), "claims 8589934592 bytes"),
        (patched(16, 7), "other parameters"),
        (patched(49, 3), "3 polynomials"),
        (patched(73, 2f64.powi(52).to_bits()), "scale"),
        (patched(105, 1 << 40), "1099511627776 residues"),
        (patched(113, u64::MAX), "not below its prime"),
        (compressed(&[&sealed[..113], &vec![0; 1 << 22]].concat()), "more than its parameters allow"),
        (compressed(&[&sealed[..113], &vec![0; sealed.len() - 113]].concat()), "not encrypted"),
    ] {
        let message = server.read_vector(&vector(bytes), "row 7", 0.0).unwrap_err().to_string();
        assert!(message.starts_with("row 7") && message.contains(cause), "{message}: {cause}");
    }
    let private = ContextProto { private: Some(PrivateProto { key: vec![1] }), ..client.context() };
    assert!(parse(&private).unwrap_err().to_string().contains("secret key"));
    let rotating = ClientContext::parse(
        &client.context().encode_to_vec(),
        &KeySet::new().rotations([1]),
        Engine::Native,
    );
    assert!(rotating.unwrap_err().to_string().contains("generate_galois_keys"));
}

#[test]
fn mutated_bytes_never_panic() {
    for compress in [false, true] {
        let client = StandIn::new(3, compress);
        let (context, row) = (client.context(), vector(client.sealed(1.0)));
        let (server, context) = (parse(&context).unwrap(), context.encode_to_vec());
        let config = ProptestConfig {
            cases: 400,
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        };
        // Most of the structure is in the first few hundred bytes.
        let edits = prop::collection::vec((prop_oneof![3 => 0usize..260, 1 => any::<usize>()], 1u8..), 1..4);
        let refusals = std::cell::Cell::new(0);
        let run = TestRunner::new(config).run(&(edits, any::<usize>()), |(edits, cut)| {
            let mutated = |bytes: &[u8]| {
                let mut bytes =
                    bytes[..if cut % 8 == 0 { 1 + cut % bytes.len() } else { bytes.len() }].to_vec();
                let len = bytes.len();
                edits.iter().for_each(|&(at, bits)| bytes[at % len] ^= bits);
                bytes
            };
            let squared = |server: &ClientContext, row: &[u8]| {
                server.write_vector(
                    &server.evaluator().square(&server.read_vector(row, "row", 0.0)?.ciphertext)?,
                    3,
                )
            };
            let other = ClientContext::parse(&mutated(&context), &KeySet::new().products(), Engine::Native);
            let results = [squared(&server, &mutated(&row)), other.and_then(|other| squared(&other, &row))];
            refusals.set(refusals.get() + results.iter().filter(|result| result.is_err()).count());
            Ok(())
        });
        run.unwrap();
        assert!(refusals.get() > 400, "{}", refusals.get());
    }
}
