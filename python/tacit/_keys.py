"""Keys."""

from __future__ import annotations

import json
import pathlib
from dataclasses import dataclass, field
from typing import Any, NoReturn, overload

import pandas as pd
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Doubles, Path, flooding, natural
from ._passphrase import to_lock, to_unlock
from ._statistics import moments, warn_all
from ._vector import EncryptedVector, finite_vector


@dataclass(frozen=True)
class EncryptedSums:
    """A table's encrypted totals, from `tacit.dask.aggregate`. `Keys.decrypt` reads them; `data` is their file."""

    data: bytes = field(repr=False)


class PublicKeys:
    """Encrypts and computes, and cannot decrypt. It pickles, and is safe to give to anyone."""

    def __init__(self, native: _native.Public) -> None:
        self._native = native

    @classmethod
    def load(cls, path: Path) -> PublicKeys:
        """Reads a `public.key`, or the one in a key folder."""
        file = pathlib.Path(path)
        file = file / "public.key" if file.is_dir() else file
        return cls(_native.Public(file.read_bytes(), str(file)))

    @classmethod
    def from_bytes(cls, data: bytes) -> PublicKeys:
        """Reads the bytes of a `public.key`."""
        return cls(_native.Public(data, "the keys"))

    def to_bytes(self) -> bytes:
        """The bytes of a `public.key`."""
        return self._native.to_bytes()

    @property
    def id(self) -> str:
        """A hash of the public key, shared by the secret key and all that is encrypted under it."""
        return self._native.id

    def encrypt(self, values: ArrayLike, *, bound: float) -> EncryptedVector:
        """Encrypts any number of values from `-bound` to `bound`.

        The bound travels in the clear, so choose it from what the values could be, not from what they are.
        """
        return EncryptedVector(_native.Vector.encrypt(self._native, finite_vector(values), bound), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return PublicKeys.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"PublicKeys({self.id}, for {self._native.purpose})"


class Keys:
    """A secret key, with its `public` keys. It refuses to be pickled or copied, so no task can carry it away."""

    def __init__(self, secret: _native.Secret, public: PublicKeys) -> None:
        self._secret = secret
        self.public = public

    @classmethod
    def _generate(cls, purpose: str, **note: object) -> Keys:
        secret, public = _native.Secret.generate(purpose, json.dumps(note, allow_nan=False))
        return cls(secret, PublicKeys(public))

    @classmethod
    def generate(cls, *, max_rows: int = 10_000_000) -> Keys:
        """Keys for tables of up to `max_rows` rows, at most a billion, as from `tacit keygen --for stats`."""
        return cls._generate("stats", rows=natural("max_rows", max_rows))

    @classmethod
    def for_vectors(cls, *, depth: int = 2, scale_bits: int = 40, largest: float = 1e9, rotations: bool = True) -> Keys:
        """Keys for `depth` products in a row, with results up to `largest` in magnitude, at 128 bits of security.

        A result keeps about `scale_bits - 18` bits after the point. Without `rotations` the keys are far smaller,
        and cannot do `rotate`, `sum`, `mean` or `@`.
        """
        return cls._generate(
            "vectors",
            depth=natural("depth", depth),
            scale_bits=natural("scale_bits", scale_bits),
            largest=float(largest),
            rotations=bool(rotations),
        )

    @classmethod
    def for_averaging(
        cls, *, weight_range: float = 1e5, integer_range: int = 10**9, max_samples: int = 10**9, min_sites: int = 0
    ) -> Keys:
        """Keys for `tacit.fed`, as from `tacit keygen --for fed`: the largest float and integer, and all samples.

        Smaller ranges make smaller updates. A sum of fewer than `min_sites` sites is not decrypted.
        """
        return cls._generate(
            "fed",
            weight_range=float(weight_range),
            integer_range=natural("integer_range", integer_range),
            samples=natural("max_samples", max_samples),
            spare_level=False,
            min_sites=natural("min_sites", min_sites),
        )

    @classmethod
    def load(cls, folder: Path, *, passphrase: str | None = None) -> Keys:
        """Reads a folder that `save` or `tacit keygen` made. `passphrase` defaults to TACIT_PASSPHRASE."""
        public = PublicKeys.load(pathlib.Path(folder, "public.key"))
        return cls(_native.Secret.load(folder, public._native.purpose, to_unlock(passphrase)), public)

    def save(self, folder: Path, *, passphrase: str | None = None) -> None:
        """Makes a folder with `secret.key`, which only its owner can read, and `public.key`. It never overwrites.

        With a `passphrase`, the secret key is encrypted under it.
        """
        self._secret.save(folder, self.public._native, to_lock(passphrase))

    @staticmethod
    def change_passphrase(folder: Path, *, passphrase: str | None = None, new: str | None) -> None:
        """Gives the folder's secret key the passphrase `new`, or none. The old one defaults to TACIT_PASSPHRASE."""
        _native.change_key_passphrase(pathlib.Path(folder, "secret.key"), to_unlock(passphrase), to_lock(new))

    @overload
    def decrypt(self, encrypted: EncryptedVector, *, flood: int | None = None, decryptions: int = 1) -> Doubles: ...
    @overload
    def decrypt(self, encrypted: EncryptedSums) -> pd.DataFrame: ...
    def decrypt(
        self, encrypted: EncryptedVector | EncryptedSums, *, flood: int | None = None, decryptions: int = 1
    ) -> Doubles | pd.DataFrame:
        """A vector's values, or a table's statistics as from `tacit.stats`, rounded to their precision.

        `flood` adds noise to a vector's values, so that they can be shown to whoever has seen it encrypted. It is the
        bits of statistical security, 30 to 40 in practice, while at most `decryptions` vectors as long are decrypted
        under this key. Nothing counts them for you. `EncryptedVector.flood_deviation` tells the noise.
        """
        setting = flooding(flood, decryptions)
        if isinstance(encrypted, EncryptedVector):
            return encrypted._decrypt(self._secret, setting)
        if isinstance(encrypted, EncryptedSums):
            if setting is not None:
                raise TypeError("a table's sums are flooded already; leave out flood")
            columns, cautions = _native.decrypt_sums(self._secret, encrypted.data)
            warn_all(cautions)
            return moments(json.loads(columns))
        raise TypeError(f"cannot decrypt a {type(encrypted).__name__}; give an EncryptedVector or EncryptedSums")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a secret key is never pickled or copied; send keys.public, or keep it with keys.save(folder)")

    def __repr__(self) -> str:
        return f"Keys({self.public.id}, for {self.public._native.purpose})"


def require_public(public: PublicKeys) -> _native.Public:
    if not isinstance(public, PublicKeys):
        raise TypeError(f"expected PublicKeys, not {type(public).__name__}; pass keys.public")
    return public._native


def require_secret(keys: Keys) -> _native.Secret:
    if not isinstance(keys, Keys):
        raise TypeError(f"expected Keys, not {type(keys).__name__}; only the secret key decrypts")
    return keys._secret
