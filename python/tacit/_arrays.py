"""Arrays and frames, on their way to the native module and back."""

import inspect
import json
import operator
import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Doubles: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | os.PathLike[str]
# Named columns of numbers, and named columns of labels with each row's place among them.
Table: TypeAlias = tuple[list[tuple[str, Doubles]], list[tuple[str, list[str], NDArray[np.int64]]]]


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the line that called into the package."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def natural(name: str, value: int, limit: int = 2**63) -> int:
    if not 0 <= (number := operator.index(value)) < limit:
        raise ValueError(f"{name} is {number}; give a count")
    return number


def flooding(flood: int | None, decryptions: int) -> tuple[int, int] | None:
    # False is 0 bits, which is refused later, but True would pass for 1.
    if flood is True:
        raise TypeError("flood is a number of bits; use 30 to 40")
    if flood is None and decryptions != 1:
        raise ValueError("decryptions only sizes a flood; pass flood too")
    return None if flood is None else (natural("flood", flood, 2**32), natural("decryptions", decryptions))


def real_array(values: ArrayLike, what: str) -> NDArray[Any]:
    """Refuses what NumPy would turn into other numbers: text, dates, complex and masked values."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} has the dtype {array.dtype}; give real numbers")
    if np.ma.is_masked(values):
        raise ValueError(f"{what} has masked values; fill them or leave them out")
    return array


def matching(names: Iterable[str], patterns: Iterable[str | int]) -> set[str]:
    """The tensors that `patterns` name. A pattern that names none is taken for a slip."""
    names, found = list(names), set()
    for pattern in map(str, [patterns] if isinstance(patterns, str) else patterns):
        named = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
        if not named:
            raise ValueError(f"the model has no tensor {pattern!r} to leave out; check its spelling")
        found |= named
    return found


def doubles(values: ArrayLike) -> Doubles:
    return np.require(np.ravel(values), np.float64, ["C_CONTIGUOUS", "ALIGNED"])


def from_bytes(raw: bytes) -> Doubles:
    return np.frombuffer(raw, np.float64).copy()


def is_real(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf"


def require_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"expected a pandas DataFrame, not {type(frame).__name__}; for Dask's, use tacit.dask")
    return frame


def choose_columns(frame: pd.DataFrame, columns: Iterable[Hashable] | None) -> list[Hashable]:
    """The labels that were asked for, or else those of every numeric column."""
    require_frame(frame)
    if isinstance(columns, str):
        columns = [columns]
    labels = [label for label, dtype in frame.dtypes.items() if is_real(dtype)] if columns is None else list(columns)
    if not labels:
        raise ValueError("the frame has no numeric column; convert some with pandas.to_numeric")
    if repeated := [name for name, count in Counter(map(str, labels)).items() if count > 1]:
        raise ValueError(f"column {repeated[0]!r} comes twice; rename one")
    return labels


def choose_aloud(
    frame: pd.DataFrame, columns: Iterable[Hashable] | None, others: Sequence[Hashable] = ()
) -> list[Hashable]:
    """As `choose_columns`, with a warning of those that are left out unasked. The `others` have another use."""
    labels = choose_columns(frame, columns)
    if columns is None:
        unused = [label for label, dtype in frame.dtypes.items() if not is_real(dtype) and label not in others]
        warn_left_out(unused, "not numeric", "convert with pandas.to_numeric, or choose with columns=")
    return labels


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def warn_left_out(labels: Sequence[Hashable], cause: str, remedy: str) -> None:
    if labels:
        noun = "column" if len(labels) == 1 else "columns"
        warn(f"left out {noun} {first_few(list(map(repr, labels)), 100)} as {cause}; {remedy}")


def listed(labels: Iterable[Hashable] | Hashable) -> list[Hashable]:
    """No label, one, or several."""
    if labels is None:
        return []
    return list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]


def name_of(label: Hashable) -> str:
    """What a table calls a column."""
    return str(label).strip()


def labels_named(frame: pd.DataFrame, names: Iterable[str]) -> list[Hashable]:
    """A model or a formula has only text for the frame's labels."""
    labels: dict[str, list[Hashable]] = {name: [] for name in names}
    for label in require_frame(frame).columns:
        labels.get(str(label), []).append(label)
    if repeated := [name for name, found in labels.items() if len(found) > 1]:
        raise ValueError(f"column {repeated[0]!r} comes twice; rename one")
    return [found[0] if found else name for name, found in labels.items()]


def column(frame: pd.DataFrame, label: Hashable) -> pd.Series:
    if label not in frame.columns:
        raise KeyError(f"the frame has no column {label!r}; it has {list(frame.columns[:10])}")
    series = frame[label]
    if not isinstance(series, pd.Series):
        raise ValueError(f"column {label!r} comes twice; rename one")
    return series


def column_values(frame: pd.DataFrame, label: Hashable) -> Doubles:
    """With NaN for a missing cell."""
    series = column(frame, label)
    if not is_real(series.dtype) and series.notna().any():
        raise TypeError(f"column {label!r} has the dtype {series.dtype}; convert it with pandas.to_numeric")
    return doubles(series.to_numpy(np.float64, na_value=np.nan))


def table(frame: pd.DataFrame, labels: Sequence[Hashable]) -> Table:
    return [(str(label), column_values(frame, label)) for label in labels], []


def image(pixels: ArrayLike, what: str) -> tuple[NDArray[np.int32], str]:
    """An image's samples, and its format as JSON."""
    array = real_array(pixels, what)
    if array.dtype.name not in ("uint8", "uint16", "int16"):
        raise TypeError(f"{what} has the dtype {array.dtype}; convert it to uint8, uint16 or int16")
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or not 1 <= channels <= 4:
        raise ValueError(f"{what} has the shape {array.shape}; give rows, columns and up to 4 channels")
    (height, width), limits = array.shape[:2], np.iinfo(array.dtype)
    form = {"width": width, "height": height, "colour": channels > 2, "alpha": channels % 2 == 0}
    form |= {"min": limits.min, "max": limits.max, "white_is_low": False}
    return array.astype(np.int32).ravel(), json.dumps(form)
