//! The part of SEAL's C API that CKKS needs. `seal_fhe` builds and links SEAL, but wraps none of this.
//!
//! Each C++ class is an opaque type, so a signature says what a call borrows, changes or gives away.
//! Calls that need no more than that are declared `safe`; those that take a bare array are wrapped below.

#![allow(unsafe_code, reason = "this is the binding")]

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_long};
use std::ops::{Deref, DerefMut};
use std::ptr::{NonNull, null_mut};

use seal_fhe as _;

use crate::{Error, Result};

/// SEAL's name for a ring and a list of primes.
pub type ParmsId = [u64; 4];

/// An HRESULT. Failures are positive where `long` has 64 bits.
#[repr(transparent)]
#[must_use]
pub struct Status(c_long);

impl Status {
    #[inline]
    pub fn of(self, action: &'static str) -> Result<()> {
        if self.0 == 0 { Ok(()) } else { Err(Error::Seal { action, code: self.0 as u32 }) }
    }
}

pub trait Class {
    const DESTROY: unsafe extern "C" fn(*mut Self) -> Status;
}

/// An object that SEAL allocated and we must destroy.
#[repr(transparent)]
pub struct Owned<T: Class>(NonNull<T>);

/// Where a constructor leaves its object.
type Out<'a, T> = &'a mut Option<Owned<T>>;

pub fn create<T: Class>(action: &'static str, call: impl FnOnce(Out<'_, T>) -> Status) -> Result<Owned<T>> {
    let mut object = None;
    call(&mut object).of(action)?;
    object.ok_or(Error::Seal { action, code: 0 })
}

impl<T: Class> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the object lives until `self` is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Class> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above, and `self` is its only owner.
        unsafe { self.0.as_mut() }
    }
}

impl<T: Class> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: SEAL made the object, and this is its last use.
        let _ = unsafe { T::DESTROY(self.0.as_ptr()) };
    }
}

// SAFETY: no object uses a thread-local memory pool, and all other pools lock.
unsafe impl<T: Class> Send for Owned<T> {}
// SAFETY: calls that take a shared reference only read, or fill caches under a lock.
unsafe impl<T: Class> Sync for Owned<T> {}

macro_rules! classes {
    ($($name:ident: $destroy:ident),* $(,)?) => {$(
        #[repr(C)]
        pub struct $name(UnsafeCell<[u8; 0]>);

        unsafe extern "C" {
            fn $destroy(object: *mut $name) -> Status;
        }

        impl Class for $name {
            const DESTROY: unsafe extern "C" fn(*mut Self) -> Status = $destroy;
        }
    )*};
}

classes! {
    Ciphertext: Ciphertext_Destroy,
    Context: SEALContext_Destroy,
    Decryptor: Decryptor_Destroy,
    Encoder: CKKSEncoder_Destroy,
    Encryptor: Encryptor_Destroy,
    Evaluator: Evaluator_Destroy,
    KeyGenerator: KeyGenerator_Destroy,
    Modulus: Modulus_Destroy,
    Parms: EncParams_Destroy,
    Plaintext: Plaintext_Destroy,
    Pool: MemoryPoolHandle_Destroy,
    PublicKey: PublicKey_Destroy,
    SecretKey: SecretKey_Destroy,
    SwitchingKeys: KSwitchKeys_Destroy,
}

#[rustfmt::skip]
unsafe extern "C" {
    pub safe fn MemoryPoolHandle_New(wipe: bool, out: Out<Pool>) -> Status;
    safe fn Modulus_Create1(value: u64, out: Out<Modulus>) -> Status;
    safe fn EncParams_Create1(scheme: u8, out: Out<Parms>) -> Status;
    safe fn EncParams_SetPolyModulusDegree(this: &mut Parms, ring: u64) -> Status;
    fn EncParams_SetCoeffModulus(this: &mut Parms, count: u64, primes: *const Owned<Modulus>) -> Status;
    pub safe fn EncParams_GetParmsId(this: &Parms, id: &mut ParmsId) -> Status;
    pub safe fn SEALContext_Create(parms: &Parms, all_levels: bool, security: c_int, out: Out<Context>) -> Status;

    pub safe fn Plaintext_Create1(pool: &Pool, out: Out<Plaintext>) -> Status;
    pub safe fn Plaintext_Resize(this: &mut Plaintext, words: u64) -> Status;
    pub safe fn Plaintext_SetParmsId(this: &mut Plaintext, id: &ParmsId) -> Status;
    pub safe fn Plaintext_CoeffAt(this: &Plaintext, index: u64, word: &mut u64) -> Status;
    pub safe fn Plaintext_SetCoeffAt(this: &mut Plaintext, index: u64, word: u64) -> Status;

    pub safe fn Ciphertext_Create1(pool: &Pool, out: Out<Ciphertext>) -> Status;
    pub safe fn Ciphertext_Resize1(this: &mut Ciphertext, context: &Context, id: &ParmsId, polys: u64) -> Status;
    pub safe fn Ciphertext_Size(this: &Ciphertext, polys: &mut u64) -> Status;
    pub safe fn Ciphertext_CoeffModulusSize(this: &Ciphertext, primes: &mut u64) -> Status;
    pub safe fn Ciphertext_GetDataAt1(this: &Ciphertext, index: u64, word: &mut u64) -> Status;
    pub safe fn Ciphertext_SetDataAt(this: &mut Ciphertext, index: u64, word: u64) -> Status;
    pub safe fn Ciphertext_SetIsNTTForm(this: &mut Ciphertext, is_ntt: bool) -> Status;
    pub safe fn Ciphertext_SetScale(this: &mut Ciphertext, scale: f64) -> Status;

    pub safe fn SecretKey_Create1(out: Out<SecretKey>) -> Status;
    safe fn SecretKey_Data(this: &SecretKey, part: &mut *mut Plaintext) -> Status;
    pub safe fn PublicKey_Create1(out: Out<PublicKey>) -> Status;
    safe fn PublicKey_Data(this: &PublicKey, part: &mut *mut Ciphertext) -> Status;
    pub safe fn KSwitchKeys_Create1(out: Out<SwitchingKeys>) -> Status;
    pub safe fn KSwitchKeys_SetParmsId(this: &mut SwitchingKeys, id: &ParmsId) -> Status;
    safe fn KSwitchKeys_RawSize(this: &SwitchingKeys, lists: &mut u64) -> Status;
    fn KSwitchKeys_AddKeyList(this: &mut SwitchingKeys, count: u64, list: *const Owned<PublicKey>) -> Status;
    fn KSwitchKeys_GetKeyList(this: &SwitchingKeys, index: u64, count: &mut u64, list: *mut Option<Owned<PublicKey>>) -> Status;

    pub safe fn KeyGenerator_Create1(context: &Context, out: Out<KeyGenerator>) -> Status;
    pub safe fn KeyGenerator_Create2(context: &Context, secret: &SecretKey, out: Out<KeyGenerator>) -> Status;
    pub safe fn KeyGenerator_SecretKey(this: &KeyGenerator, out: Out<SecretKey>) -> Status;
    pub safe fn KeyGenerator_CreatePublicKey(this: &KeyGenerator, seeded: bool, out: Out<PublicKey>) -> Status;
    pub safe fn KeyGenerator_CreateRelinKeys(this: &KeyGenerator, seeded: bool, out: Out<SwitchingKeys>) -> Status;
    fn KeyGenerator_CreateGaloisKeysFromElts(this: &KeyGenerator, count: u64, elements: *const u32, seeded: bool, out: Out<SwitchingKeys>) -> Status;

    pub safe fn CKKSEncoder_Create(context: &Context, out: Out<Encoder>) -> Status;
    safe fn CKKSEncoder_SlotCount(this: &Encoder, slots: &mut u64) -> Status;
    fn CKKSEncoder_Encode2(this: &Encoder, count: u64, values: *const [f64; 2], id: &ParmsId, scale: f64, out: &mut Plaintext, pool: &Pool) -> Status;
    fn CKKSEncoder_Decode2(this: &Encoder, plain: &Plaintext, count: &mut u64, values: *mut [f64; 2], pool: &Pool) -> Status;

    pub safe fn Encryptor_Create(context: &Context, public: Option<&PublicKey>, secret: Option<&SecretKey>, out: Out<Encryptor>) -> Status;
    pub safe fn Encryptor_Encrypt(this: &Encryptor, plain: &Plaintext, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Encryptor_EncryptSymmetric(this: &Encryptor, plain: &Plaintext, seeded: bool, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Decryptor_Create(context: &Context, secret: &SecretKey, out: Out<Decryptor>) -> Status;
    pub safe fn Decryptor_Decrypt(this: &Decryptor, a: &Ciphertext, out: &mut Plaintext) -> Status;

    pub safe fn Evaluator_Create(context: &Context, out: Out<Evaluator>) -> Status;
    pub safe fn Evaluator_Negate(this: &Evaluator, a: &Ciphertext, out: &mut Ciphertext) -> Status;
    pub safe fn Evaluator_Add(this: &Evaluator, a: &Ciphertext, b: &Ciphertext, out: &mut Ciphertext) -> Status;
    pub safe fn Evaluator_Sub(this: &Evaluator, a: &Ciphertext, b: &Ciphertext, out: &mut Ciphertext) -> Status;
    pub safe fn Evaluator_AddPlain(this: &Evaluator, a: &Ciphertext, b: &Plaintext, out: &mut Ciphertext) -> Status;
    pub safe fn Evaluator_Multiply(this: &Evaluator, a: &Ciphertext, b: &Ciphertext, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Evaluator_MultiplyPlain(this: &Evaluator, a: &Ciphertext, b: &Plaintext, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Evaluator_Relinearize(this: &Evaluator, a: &Ciphertext, key: &SwitchingKeys, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Evaluator_RescaleToNext(this: &Evaluator, a: &Ciphertext, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Evaluator_ModSwitchTo1(this: &Evaluator, a: &Ciphertext, id: &ParmsId, out: &mut Ciphertext, pool: &Pool) -> Status;
    pub safe fn Evaluator_ApplyGalois(this: &Evaluator, a: &Ciphertext, element: u32, key: &SwitchingKeys, out: &mut Ciphertext, pool: &Pool) -> Status;
}

impl Parms {
    pub fn ckks(ring: usize, primes: &[u64]) -> Result<Owned<Self>> {
        const CKKS: u8 = 2;
        let action = "take the parameters";
        let primes = primes.iter().map(|&q| create(action, |out| Modulus_Create1(q, out)));
        let primes = primes.collect::<Result<Vec<_>>>()?;
        let mut parms = create(action, |out| EncParams_Create1(CKKS, out))?;
        EncParams_SetPolyModulusDegree(&mut parms, ring as u64).of(action)?;
        // SAFETY: it copies as many live objects as the vector has.
        unsafe { EncParams_SetCoeffModulus(&mut parms, primes.len() as u64, primes.as_ptr()) }.of(action)?;
        Ok(parms)
    }
}

/// A key is a thin shell around a plaintext or a ciphertext, which SEAL lends out.
macro_rules! shell {
    ($key:ident, $part:ident, $data:ident) => {
        impl $key {
            fn part(&self) -> Result<NonNull<$part>> {
                let (mut part, action) = (null_mut(), "open a key");
                $data(self, &mut part).of(action)?;
                NonNull::new(part).ok_or(Error::Seal { action, code: 0 })
            }

            pub fn data(&self) -> Result<&$part> {
                // SAFETY: the part is a member of the key, and is borrowed for no longer.
                Ok(unsafe { self.part()?.as_ref() })
            }

            pub fn data_mut(&mut self) -> Result<&mut $part> {
                // SAFETY: as above, and the key is borrowed exclusively.
                Ok(unsafe { self.part()?.as_mut() })
            }
        }
    };
}

shell!(SecretKey, Plaintext, SecretKey_Data);
shell!(PublicKey, Ciphertext, PublicKey_Data);

impl SwitchingKeys {
    /// Appends a list with one key for each digit, or an empty one.
    pub fn push(&mut self, digits: &[Owned<PublicKey>]) -> Result<()> {
        // SAFETY: it copies as many live objects as the slice has.
        unsafe { KSwitchKeys_AddKeyList(self, digits.len() as u64, digits.as_ptr()) }.of("take a key")
    }

    /// A copy of the last list that has keys.
    pub fn last(&self) -> Result<Vec<Owned<PublicKey>>> {
        let (mut lists, mut count, action) = (0, 0, "copy a key");
        KSwitchKeys_RawSize(self, &mut lists).of(action)?;
        for index in (0..lists).rev() {
            // SAFETY: the index is in range, and with a null list it only counts.
            unsafe { KSwitchKeys_GetKeyList(self, index, &mut count, null_mut()) }.of(action)?;
            if count > 0 {
                let mut list: Vec<_> = (0..count).map(|_| None).collect();
                // SAFETY: the list has room for the new objects that were just counted.
                unsafe { KSwitchKeys_GetKeyList(self, index, &mut count, list.as_mut_ptr()) }.of(action)?;
                return Ok(list.into_iter().flatten().collect());
            }
        }
        Err(Error::Seal { action, code: 0 })
    }
}

impl KeyGenerator {
    pub fn galois_key(&self, element: u32) -> Result<Owned<SwitchingKeys>> {
        // SAFETY: it reads one element.
        create("make a Galois key", |out| unsafe {
            KeyGenerator_CreateGaloisKeysFromElts(self, 1, &element, false, out)
        })
    }
}

impl Encoder {
    /// Encodes complex values at a scale of one.
    pub fn encode(&self, values: &[[f64; 2]], id: &ParmsId, out: &mut Plaintext, pool: &Pool) -> Result<()> {
        // SAFETY: it reads as many pairs as the slice has.
        unsafe { CKKSEncoder_Encode2(self, values.len() as u64, values.as_ptr(), id, 1.0, out, pool) }
            .of("encode values this near to the modulus")
    }

    pub fn decode(&self, plain: &Plaintext, pool: &Pool) -> Result<Vec<[f64; 2]>> {
        let mut slots = 0;
        CKKSEncoder_SlotCount(self, &mut slots).of("decode")?;
        let mut values = vec![[0.0; 2]; slots as usize];
        // SAFETY: it writes one pair for each slot.
        unsafe { CKKSEncoder_Decode2(self, plain, &mut slots, values.as_mut_ptr(), pool) }.of("decode")?;
        Ok(values)
    }
}
