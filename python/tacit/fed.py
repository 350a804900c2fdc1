"""Federated averaging: sites encrypt their weights, an aggregator with no key adds them, and the owner decrypts.

Updates and sums are the bytes of `tacit fed`'s files. The secret key reads a single update too, so its holder must
not be the aggregator.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Path, matching, natural, real_array, warn
from ._keys import Keys, PublicKeys, require_public, require_secret

__all__ = ["aggregate", "decrypt", "encrypt"]

# The `format` of a model that came as a list, and the mark on a place in it that was left out.
_LIST = "list"
_LEFT_OUT = " left out"


def encrypt(
    weights: Mapping[str, ArrayLike] | Sequence[ArrayLike],
    public: PublicKeys | Keys,
    *,
    samples: int,
    round: int | None = None,
    site: str | None = None,
    exclude: Iterable[str | int] = (),
) -> bytes:
    """One site's update, from a dictionary or a list of arrays that were trained on `samples` samples.

    `public` comes from `Keys.for_averaging()`. Give the `Keys` themselves if the site has them, which halves the
    update. Updates of two `round`s are not added, nor two of one `site`. `exclude` leaves out tensors by name, where
    `*` stands for any text, or by place in a list.

    The arrays' names, order, dtypes and shapes, `samples`, `round` and `site` are not encrypted.
    """
    if isinstance(weights, list | tuple):
        left_out = matching(map(str, range(len(weights))), exclude)
        # An empty tensor holds the place, so that the later arrays do not move up.
        places = ((str(at), values) for at, values in enumerate(weights))
        tensors = [_tensor(at + _LEFT_OUT, []) if at in left_out else _tensor(at, values) for at, values in places]
    elif hasattr(weights, "items"):
        left_out = matching((name for name, _ in weights.items()), exclude)
        tensors = [_tensor(name, values) for name, values in weights.items() if name not in left_out]
    else:
        raise TypeError(f"expected a dictionary or a list of arrays, not {type(weights).__name__}; put it in a list")
    model = tensors, _LIST if isinstance(weights, list | tuple) else None
    public, secret = (public.public, require_secret(public)) if isinstance(public, Keys) else (public, None)
    return _native.encrypt_update(
        require_public(public), secret, model, natural("samples", samples), _round(round), site
    )


@overload
def aggregate(updates: Iterable[bytes | Path]) -> bytes: ...
@overload
def aggregate(updates: Iterable[bytes | Path], *, out: Path) -> None: ...
def aggregate(updates: Iterable[bytes | Path], *, out: Path | None = None) -> bytes | None:
    """The sum of updates or earlier sums, each as bytes or a file, read one at a time. A repeated one is refused.

    With `out` the sum goes to that file, and files are added in memory that does not grow with the model.
    """
    if isinstance(updates, str | bytes):
        raise TypeError("expected several updates; put this one in a list")
    named = (_named(update, f"update {at}") for at, update in enumerate(updates))
    if out is None:
        return _native.aggregate_updates(named)
    _native.stream_updates(named, out)
    return None


def decrypt(total: bytes | Path, keys: Keys, *, round: int | None = None) -> Any:
    """The mean, weighted by samples, in the sites' dtypes and shapes, and in the order that the first site gave.

    It is a dictionary of arrays, or a list if the sites gave lists, with `None` where one was left out. NumPy has no
    bfloat16, so that becomes float32. With `round`, a sum of any other round is refused.
    """
    name, source = _named(total, "the sum")
    (tensors, form), caution = _native.decrypt_update(
        require_secret(keys), require_public(keys.public), source, name, _round(round)
    )
    if caution:
        warn(caution, RuntimeWarning)
    mean = {name: _array(dtype, raw).reshape(shape) for name, dtype, shape, raw in tensors}
    places = [str(at) for at in range(len(mean))]
    if form == _LIST and {name.removesuffix(_LEFT_OUT) for name in mean} == set(places):
        return [mean.get(at) for at in places]
    return mean


def _round(round: int | None) -> int | None:
    return None if round is None else natural("round", round)


def _named(update: bytes | Path, name: str) -> tuple[str, bytes | str]:
    if isinstance(update, bytes):
        return name, update
    # A missing file raises Python's own error.
    os.stat(update)
    return os.fspath(update), os.fspath(update)


def _tensor(name: str, values: ArrayLike) -> tuple[str, str, list[int], NDArray[np.uint8]]:
    array = real_array(values, f"tensor {name!r}")
    if array.itemsize > 8:
        raise TypeError(f"tensor {name!r} has the dtype {array.dtype}; convert it to float64")
    dtype = "BOOL" if array.dtype.kind == "b" else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
    return (
        name,
        dtype,
        list(array.shape),
        np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().view(np.uint8),
    )


def _array(dtype: str, raw: bytes) -> NDArray[Any]:
    if dtype == "BF16":
        return (np.frombuffer(raw, "<u2").astype(np.uint32) << 16).view(np.float32)
    code = "?" if dtype == "BOOL" else f"{dtype[0].lower()}{int(dtype[1:]) // 8}"
    return np.frombuffer(raw, "<" + code).astype(code)
