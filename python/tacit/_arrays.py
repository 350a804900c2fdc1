"""Arrays and frames, on their way to the native module and back."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Doubles: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | os.PathLike[str]

_MOST_NAMED = 100


def real_array(values: ArrayLike, what: str) -> NDArray[Any]:
    """Refuses what NumPy would turn into other numbers: text, dates, complex and masked values."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} has the dtype {array.dtype}; give real numbers")
    if np.ma.is_masked(values):
        raise ValueError(f"{what} has masked values; fill them or leave them out")
    return array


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


def choose_aloud(frame: pd.DataFrame, columns: Iterable[Hashable] | None, by: Hashable | None = None) -> list[Hashable]:
    """As `choose_columns`, and warns the caller's caller of those that are left out unasked."""
    labels = choose_columns(frame, columns)
    if columns is None:
        others = [label for label, dtype in frame.dtypes.items() if not is_real(dtype) and label != by]
        warn_left_out(others, "not numeric", "convert with pandas.to_numeric, or choose with columns=", stacklevel=4)
    return labels


def warn_left_out(labels: Sequence[Hashable], cause: str, remedy: str, stacklevel: int = 3) -> None:
    if labels:
        names = ", ".join(map(repr, labels[:_MOST_NAMED]))
        more = f" and {len(labels) - _MOST_NAMED} more" if len(labels) > _MOST_NAMED else ""
        noun = "column" if len(labels) == 1 else "columns"
        warnings.warn(f"left out {noun} {names}{more} as {cause}; {remedy}", UserWarning, stacklevel=stacklevel)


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


def table(frame: pd.DataFrame, labels: Sequence[Hashable]) -> tuple[list[str], list[Doubles]]:
    return [str(label) for label in labels], [column_values(frame, label) for label in labels]


def statistics(columns: list[Mapping[str, Any]], labels: Sequence[Hashable] | None = None) -> pd.DataFrame:
    index = pd.Index([entry["name"] for entry in columns] if labels is None else labels)
    dtypes = {"count": np.int64, "mean": np.float64, "variance": np.float64, "std": np.float64}
    fields = {field: np.array([entry[field] for entry in columns], dtype) for field, dtype in dtypes.items()}
    return pd.DataFrame(fields, index=index)


def warned_statistics(columns: str, cautions: list[str]) -> pd.DataFrame:
    for caution in cautions:
        warnings.warn(caution, RuntimeWarning, stacklevel=3)
    return statistics(json.loads(columns))
