//! Microsoft SEAL as an engine. Every object is one of SEAL's, and SEAL's own scale is always one.

mod ffi;
mod transfer;

use std::iter::repeat_n;
use std::sync::Arc;

use ckks_ring::{Kernel, Lift, Modulus, Prime};
use zeroize::Zeroizing;

use self::ffi::{Ciphertext, Class, Evaluator, Owned, Parms, ParmsId, Plaintext, Pool, Status, create};
use self::transfer::primes_of;
use super::{Backend, Handle, Message, Primitives, Purpose, Residues, Role};
use crate::{Complex64, Error, Parameters, Result};

const MAX_PRIMES: usize = 64;
/// SEAL keeps NTT tables for each prime of each level, and ends the process if it cannot allocate them.
const MAX_TABLE_MIB: usize = 2048;

pub(crate) struct Seal {
    parameters: Parameters,
    kernel: Kernel,
    /// SEAL's names for the first one, two, ... primes.
    ids: Vec<ParmsId>,
    context: Owned<ffi::Context>,
    encoder: Owned<ffi::Encoder>,
    evaluator: Owned<Evaluator>,
    /// Unlike SEAL's global pool, this one frees its memory, once its last object is gone.
    pool: Owned<Pool>,
}

impl Seal {
    pub fn new(parameters: Parameters, kernel: Kernel) -> Result<Self> {
        require_profile(&parameters)?;
        let (ring, primes, action) = (parameters.ring(), parameters.primes(), "take the parameters");
        let id = |count| {
            let (parms, mut id) = (Parms::ckks(ring, &primes[..count])?, ParmsId::default());
            ffi::EncParams_GetParmsId(&parms, &mut id).of(action).map(|()| id)
        };
        let (ids, parms) = ((1..=primes.len()).map(id).collect::<Result<_>>()?, Parms::ckks(ring, primes)?);
        // SEAL's security check is off: our table is stricter, and goes on to larger rings.
        let context = create(action, |out| ffi::SEALContext_Create(&parms, true, 0, out))?;
        let encoder = create(action, |out| ffi::CKKSEncoder_Create(&context, out))?;
        let evaluator = create(action, |out| ffi::Evaluator_Create(&context, out))?;
        let pool = create(action, |out| ffi::MemoryPoolHandle_New(false, out))?;
        Ok(Self { parameters, kernel, ids, context, encoder, evaluator, pool })
    }

    fn ring(&self) -> usize {
        self.parameters.ring()
    }

    fn id(&self, primes: usize) -> &ParmsId {
        &self.ids[primes - 1]
    }

    /// The ciphertext that `call` writes.
    fn compute(
        &self,
        action: &'static str,
        call: impl FnOnce(&Evaluator, &mut Ciphertext) -> Status,
    ) -> Result<Handle> {
        let mut result = create(action, |out| ffi::Ciphertext_Create1(&self.pool, out))?;
        call(&self.evaluator, &mut result).of(action)?;
        ffi::Ciphertext_SetScale(&mut result, 1.0).of(action)?;
        Ok(Handle::new(result))
    }

    fn generator(&self, secret: &Handle) -> Result<Owned<ffi::KeyGenerator>> {
        let secret = get(secret)?;
        create("take the secret key", |out| ffi::KeyGenerator_Create2(&self.context, secret, out))
    }

    fn encoded(&self, message: &Message<'_>, pool: &Pool) -> Result<Owned<Plaintext>> {
        let scaled = (0..self.parameters.slots()).map(|j| message.slot(j) * message.scale);
        let values = Zeroizing::new(scaled.map(|value| [value.re, value.im]).collect::<Vec<_>>());
        let mut plain = create("encode", |out| ffi::Plaintext_Create1(pool, out))?;
        // SEAL's encoder leaves a bit of the modulus unused, so it gets one more prime than is kept.
        self.encoder.encode(&values, self.id(self.ids.len().min(message.primes + 1)), &mut plain, pool)?;
        self.resize(&mut plain, message.primes)?;
        Ok(plain)
    }

    /// An integer of any size, over the primes of `a`. Its NTT is itself in every place.
    fn constant(&self, constant: f64, a: &Handle) -> Result<Handle> {
        let primes = &self.parameters.primes()[..primes_of(get(a)?)?];
        let words = primes.iter().flat_map(|&q| repeat_n(Modulus(q).residue_of(constant), self.ring()));
        let mut plain = create("encode", |out| ffi::Plaintext_Create1(&self.pool, out))?;
        self.write_plaintext(&mut plain, primes.len(), words)?;
        Ok(Handle::new(plain))
    }

    fn decrypted(&self, secret: &Handle, a: &Handle, pool: &Pool) -> Result<Owned<Plaintext>> {
        let secret = get(secret)?;
        let decryptor = create("decrypt", |out| ffi::Decryptor_Create(&self.context, secret, out))?;
        let mut plain = create("decrypt", |out| ffi::Plaintext_Create1(pool, out))?;
        ffi::Decryptor_Decrypt(&decryptor, get(a)?, &mut plain).of("decrypt")?;
        Ok(plain)
    }
}

fn get<T: Class + 'static>(object: &Handle) -> Result<&T> {
    Ok(object.get::<Owned<T>>()?)
}

/// Memory for values and noise, which SEAL wipes when it frees it.
fn wiped_pool() -> Result<Owned<Pool>> {
    create("set memory aside", |out| ffi::MemoryPoolHandle_New(true, out))
}

fn require_profile(parameters: &Parameters) -> Result<()> {
    let (primes, special, digit) =
        (parameters.primes().len(), parameters.special_primes, parameters.digit_primes);
    let table_mib = (primes * (primes + 1) / 2 * parameters.ring()) >> 15;
    // Of several primes, SEAL always takes the last as special.
    let limit = if special != 1 && primes > 1 {
        format!("exactly one special prime, not {special}")
    } else if digit != 1 {
        format!("one prime a digit, not {digit}")
    } else if primes > MAX_PRIMES {
        format!("at most {MAX_PRIMES} primes, not {primes}")
    } else if table_mib > MAX_TABLE_MIB {
        format!("at most {MAX_TABLE_MIB} MiB of tables, not the {table_mib} of {primes} primes on this ring")
    } else {
        return Ok(());
    };
    Err(Error::Parameters(format!("the seal backend takes {limit}; change that, or use the native backend")))
}

impl Backend for Seal {
    fn name(&self) -> &'static str {
        "seal"
    }
}

impl Primitives for Seal {
    fn centres_digits(&self) -> bool {
        false
    }

    fn secret_key(&self) -> Result<Handle> {
        let generator = create("make a secret key", |out| ffi::KeyGenerator_Create1(&self.context, out))?;
        create("make a secret key", |out| ffi::KeyGenerator_SecretKey(&generator, out)).map(Handle::new)
    }

    fn public_key(&self, secret: &Handle) -> Result<Handle> {
        let generator = self.generator(secret)?;
        create("make a public key", |out| ffi::KeyGenerator_CreatePublicKey(&generator, false, out))
            .map(Handle::new)
    }

    fn switching_key(&self, secret: &Handle, purpose: Purpose) -> Result<Handle> {
        let generator = self.generator(secret)?;
        Ok(Handle::new(match purpose {
            Purpose::Relinearise => create("make a relinearisation key", |out| {
                ffi::KeyGenerator_CreateRelinKeys(&generator, false, out)
            })?,
            Purpose::Automorphism(element) => generator.galois_key(element as u32)?,
            _ => return Err(super::cannot_bootstrap("seal")),
        }))
    }

    fn encode(&self, message: &Message<'_>) -> Result<Handle> {
        self.encoded(message, &self.pool).map(Handle::new)
    }

    fn encrypt_secret(&self, secret: &Handle, message: &Message<'_>) -> Result<Handle> {
        let (secret, pool) = (get(secret)?, wiped_pool()?);
        let encryptor =
            create("encrypt", |out| ffi::Encryptor_Create(&self.context, None, Some(secret), out))?;
        let plain = self.encoded(message, &pool)?;
        self.compute("encrypt", |_, out| {
            ffi::Encryptor_EncryptSymmetric(&encryptor, &plain, false, out, &pool)
        })
    }

    fn encrypt_public(&self, public: &Handle, message: &Message<'_>) -> Result<Handle> {
        let (public, pool) = (get(public)?, wiped_pool()?);
        let encryptor =
            create("encrypt", |out| ffi::Encryptor_Create(&self.context, Some(public), None, out))?;
        let plain = self.encoded(message, &pool)?;
        self.compute("encrypt", |_, out| ffi::Encryptor_Encrypt(&encryptor, &plain, out, &pool))
    }

    fn decrypt(
        &self,
        secret: &Handle,
        a: &Handle,
        scale: f64,
        _: f64,
        count: usize,
    ) -> Result<Vec<Complex64>> {
        let pool = wiped_pool()?;
        let plain = self.decrypted(secret, a, &pool)?;
        let values = Zeroizing::new(self.encoder.decode(&plain, &pool)?);
        Ok(values.iter().take(count).map(|&[re, im]| Complex64::new(re, im) / scale).collect())
    }

    fn decrypt_coefficients(&self, secret: &Handle, a: &Handle) -> Result<Vec<f64>> {
        let pool = wiped_pool()?;
        let plain = self.decrypted(secret, a, &pool)?;
        let rows = self.read_secret(&plain, primes_of(get(a)?)?)?;
        // SEAL decodes only to slots, so the coefficients come from our ring code.
        let primes = self.parameters.primes()[..rows.len()].iter();
        let primes: Option<Vec<_>> = primes.map(|&q| Prime::new(q, self.ring(), self.kernel)).collect();
        let reals = primes.and_then(|primes| Lift::reals_from_residues(primes.iter().zip(rows).collect()));
        Ok(reals.ok_or(Error::WrongContext)?.reals().to_vec())
    }

    fn add(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        let (a, b) = (get(a)?, get(b)?);
        self.compute("add", |seal, out| ffi::Evaluator_Add(seal, a, b, out))
    }

    fn sub(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        let (a, b) = (get(a)?, get(b)?);
        self.compute("subtract", |seal, out| ffi::Evaluator_Sub(seal, a, b, out))
    }

    fn negate(&self, a: &Handle) -> Result<Handle> {
        let a = get(a)?;
        self.compute("negate", |seal, out| ffi::Evaluator_Negate(seal, a, out))
    }

    fn add_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle> {
        let (a, plain) = (get(a)?, get(plain)?);
        self.compute("add a plaintext", |seal, out| ffi::Evaluator_AddPlain(seal, a, plain, out))
    }

    fn add_constant(&self, a: &Handle, constant: f64) -> Result<Handle> {
        self.add_plain(a, &self.constant(constant, a)?)
    }

    fn mul_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle> {
        let (a, plain) = (get(a)?, get(plain)?);
        self.compute("multiply by a plaintext", |seal, out| {
            ffi::Evaluator_MultiplyPlain(seal, a, plain, out, &self.pool)
        })
    }

    fn mul_constant(&self, a: &Handle, constant: f64) -> Result<Handle> {
        self.mul_plain(a, &self.constant(constant, a)?)
    }

    fn tensor(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        let (a, b) = (get(a)?, get(b)?);
        self.compute("multiply", |seal, out| ffi::Evaluator_Multiply(seal, a, b, out, &self.pool))
    }

    fn relinearise(&self, a: &Handle, key: &Handle) -> Result<Handle> {
        let (a, key) = (get(a)?, get(key)?);
        self.compute("relinearise", |seal, out| ffi::Evaluator_Relinearize(seal, a, key, out, &self.pool))
    }

    fn rescale(&self, a: &Handle) -> Result<Handle> {
        let a = get(a)?;
        self.compute("rescale", |seal, out| ffi::Evaluator_RescaleToNext(seal, a, out, &self.pool))
    }

    fn truncate(&self, a: &Handle, primes: usize) -> Result<Handle> {
        let (a, id) = (get(a)?, self.id(primes));
        self.compute("drop primes", |seal, out| ffi::Evaluator_ModSwitchTo1(seal, a, id, out, &self.pool))
    }

    fn automorphism(&self, a: &Handle, element: usize, key: &Handle) -> Result<Handle> {
        let (a, key) = (get(a)?, get(key)?);
        self.compute("rotate", |seal, out| {
            ffi::Evaluator_ApplyGalois(seal, a, element as u32, key, out, &self.pool)
        })
    }

    fn is_transparent(&self, a: &Handle) -> Result<bool> {
        // SEAL's own test misses a mask that is gone at only some of the primes.
        let (a, primes) = (get(a)?, primes_of(get(a)?)?);
        (primes..2 * primes).try_fold(false, |found, row| Ok(found || self.is_zero_row(a, row)?))
    }

    fn export(&self, object: &Handle, role: Role) -> Result<Arc<Residues>> {
        Ok(Arc::new(Residues { polys: self.read(object, role)?, seed: None }))
    }

    fn import(&self, residues: Residues, role: Role) -> Result<Handle> {
        self.write(&residues.polys, role)
    }

    fn raising(&self) -> Result<&dyn super::Raising> {
        Err(super::cannot_bootstrap(self.name()))
    }
}
