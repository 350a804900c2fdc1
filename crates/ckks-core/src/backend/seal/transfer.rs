//! Residues into and out of SEAL's objects, a word at a time. SEAL's loader is never called.
//!
//! SEAL lays words out as we do: by polynomial, then by prime, in the same NTT order.

use ckks_ring::Row;

use super::Seal;
use super::ffi::{self, Ciphertext, Owned, Plaintext, PublicKey, SwitchingKeys, create};
use crate::Result;
use crate::backend::{Handle, Poly, Purpose, Role};

const READ: &str = "give out residues";
const WRITE: &str = "take residues";

impl Seal {
    pub(super) fn read(&self, object: &Handle, role: Role) -> Result<Vec<Poly>> {
        match role {
            Role::Ciphertext => self.read_ciphertext(super::get(object)?),
            Role::PublicKey => self.read_ciphertext(super::get::<PublicKey>(object)?.data()?),
            Role::SecretKey => {
                let plain = super::get::<ffi::SecretKey>(object)?.data()?;
                Ok(vec![self.read_secret(plain, self.ids.len())?])
            }
            Role::SwitchingKey(_) => {
                let mut polys = Vec::new();
                for digit in super::get::<SwitchingKeys>(object)?.last()? {
                    polys.extend(self.read_ciphertext(digit.data()?)?);
                }
                Ok(polys)
            }
        }
    }

    pub(super) fn write(&self, polys: &[Poly], role: Role) -> Result<Handle> {
        Ok(match role {
            Role::Ciphertext => {
                let mut ciphertext = create(WRITE, |out| ffi::Ciphertext_Create1(&self.pool, out))?;
                self.write_ciphertext(&mut ciphertext, polys)?;
                Handle::new(ciphertext)
            }
            Role::PublicKey => Handle::new(self.write_public_key(polys)?),
            Role::SecretKey => {
                let mut key = create(WRITE, |out| ffi::SecretKey_Create1(out))?;
                let words = polys[0].iter().flat_map(|row| row.iter().copied());
                self.write_plaintext(key.data_mut()?, polys[0].len(), words)?;
                Handle::new(key)
            }
            Role::SwitchingKey(purpose) => {
                let mut keys = create(WRITE, |out| ffi::KSwitchKeys_Create1(out))?;
                // SEAL looks for a Galois key in list number (element - 1) / 2.
                if let Purpose::Automorphism(element) = purpose {
                    (0..element / 2).try_for_each(|_| keys.push(&[]))?;
                }
                let digits = polys.chunks(2).map(|pair| self.write_public_key(pair));
                keys.push(&digits.collect::<Result<Vec<_>>>()?)?;
                ffi::KSwitchKeys_SetParmsId(&mut keys, self.id(self.ids.len())).of(WRITE)?;
                Handle::new(keys)
            }
        })
    }

    /// The rows of a plaintext, which are wiped when dropped.
    pub(super) fn read_secret(&self, plain: &Plaintext, primes: usize) -> Result<Poly> {
        let row = |number| self.read_row(number, true, |at, word| ffi::Plaintext_CoeffAt(plain, at, word));
        (0..primes).map(row).collect()
    }

    fn read_ciphertext(&self, a: &Ciphertext) -> Result<Vec<Poly>> {
        let (mut polys, primes) = (0, primes_of(a)?);
        ffi::Ciphertext_Size(a, &mut polys).of(READ)?;
        let row = |number| self.read_row(number, false, |at, word| ffi::Ciphertext_GetDataAt1(a, at, word));
        (0..polys as usize).map(|poly| (poly * primes..(poly + 1) * primes).map(row).collect()).collect()
    }

    fn read_row(
        &self,
        number: usize,
        secret: bool,
        get: impl Fn(u64, &mut u64) -> ffi::Status,
    ) -> Result<Row> {
        let mut row = Row::scratch(self.ring());
        row.set_secret(secret);
        let start = (number * self.ring()) as u64;
        row.iter_mut().zip(start..).try_for_each(|(word, at)| get(at, word).of(READ))?;
        Ok(row)
    }

    /// Whether row `number` is all zero. It stops at the first word that is not.
    pub(super) fn is_zero_row(&self, a: &Ciphertext, number: usize) -> Result<bool> {
        let mut word = 0;
        for at in number * self.ring()..(number + 1) * self.ring() {
            ffi::Ciphertext_GetDataAt1(a, at as u64, &mut word).of(READ)?;
            if word != 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives `plain` this many primes, and keeps the rows that it has for them.
    pub(super) fn resize(&self, plain: &mut Plaintext, primes: usize) -> Result<()> {
        // SEAL resizes only a plaintext that belongs to no level.
        ffi::Plaintext_SetParmsId(plain, &[0; 4]).of(WRITE)?;
        ffi::Plaintext_Resize(plain, (primes * self.ring()) as u64).of(WRITE)?;
        ffi::Plaintext_SetParmsId(plain, self.id(primes)).of(WRITE)
    }

    pub(super) fn write_plaintext(
        &self,
        plain: &mut Plaintext,
        primes: usize,
        words: impl Iterator<Item = u64>,
    ) -> Result<()> {
        self.resize(plain, primes)?;
        words.zip(0..).try_for_each(|(word, at)| ffi::Plaintext_SetCoeffAt(plain, at, word).of(WRITE))
    }

    fn write_ciphertext(&self, a: &mut Ciphertext, polys: &[Poly]) -> Result<()> {
        ffi::Ciphertext_Resize1(a, &self.context, self.id(polys[0].len()), polys.len() as u64).of(WRITE)?;
        ffi::Ciphertext_SetIsNTTForm(a, true).of(WRITE)?;
        let words = polys.iter().flatten().flat_map(|row| row.iter());
        words.zip(0..).try_for_each(|(&word, at)| ffi::Ciphertext_SetDataAt(a, at, word).of(WRITE))
    }

    fn write_public_key(&self, polys: &[Poly]) -> Result<Owned<PublicKey>> {
        let mut key = create(WRITE, |out| ffi::PublicKey_Create1(out))?;
        self.write_ciphertext(key.data_mut()?, polys)?;
        Ok(key)
    }
}

pub(super) fn primes_of(a: &Ciphertext) -> Result<usize> {
    let mut primes = 0;
    ffi::Ciphertext_CoeffModulusSize(a, &mut primes).of(READ)?;
    Ok(primes as usize)
}
