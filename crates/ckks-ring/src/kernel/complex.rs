//! Complex doubles, stored as a vector of real parts and then a vector of imaginary parts.

use super::arithmetic::{Arithmetic, Factors};
use super::simd::Simd;

#[derive(Clone, Copy)]
pub struct Complex<S>(pub S);

type Pair<S> = (<S as Simd>::V, <S as Simd>::V);

impl<S: Simd> Arithmetic for Complex<S> {
    const LANES: usize = S::LANES;
    const WORDS: usize = 2 * S::LANES;
    type Value = Pair<S>;
    type Factor = Pair<S>;

    #[inline(always)]
    fn load(self, words: &[u64]) -> Pair<S> {
        (self.0.load(words), self.0.load(&words[S::LANES..]))
    }

    #[inline(always)]
    fn store(self, words: &mut [u64], (re, im): Pair<S>) {
        self.0.store(words, re);
        self.0.store(&mut words[S::LANES..], im);
    }

    #[inline(always)]
    fn enter(self, value: Pair<S>) -> Pair<S> {
        value
    }

    #[inline(always)]
    fn leave(self, value: Pair<S>) -> Pair<S> {
        value
    }

    #[inline(always)]
    fn reduce(self, value: Pair<S>) -> Pair<S> {
        value
    }

    #[inline(always)]
    fn factors(self, table: &Factors, index: usize, count: usize) -> Pair<S> {
        let (re, im) = (&table.first[index..index + count], &table.second[index..index + count]);
        (self.0.load_repeated(re, count), self.0.load_repeated(im, count))
    }

    #[inline(always)]
    fn zip(self, a: Pair<S>, b: Pair<S>) -> (Pair<S>, Pair<S>) {
        let (re, im) = (self.0.zip(a.0, b.0), self.0.zip(a.1, b.1));
        ((re.0, im.0), (re.1, im.1))
    }

    #[inline(always)]
    fn unzip(self, a: Pair<S>, b: Pair<S>) -> (Pair<S>, Pair<S>) {
        let (re, im) = (self.0.unzip(a.0, b.0), self.0.unzip(a.1, b.1));
        ((re.0, im.0), (re.1, im.1))
    }

    #[inline(always)]
    fn add(self, a: Pair<S>, b: Pair<S>) -> Pair<S> {
        (self.0.fadd(a.0, b.0), self.0.fadd(a.1, b.1))
    }

    #[inline(always)]
    fn sub<const UNITS: u64>(self, a: Pair<S>, b: Pair<S>) -> Pair<S> {
        (self.0.fsub(a.0, b.0), self.0.fsub(a.1, b.1))
    }

    #[inline(always)]
    fn mul(self, a: Pair<S>, w: Pair<S>) -> Pair<S> {
        let s = self.0;
        (s.fnmadd(a.1, w.1, s.fmul(a.0, w.0)), s.fmadd(a.1, w.0, s.fmul(a.0, w.1)))
    }
}
