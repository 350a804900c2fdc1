"""Models that a server runs on encrypted inputs, and never hands out."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _arrays, _native, _sklearn
from ._arrays import Doubles, Path

Inputs: TypeAlias = pd.DataFrame | ArrayLike
_Array: TypeAlias = tuple[list[str] | None, Doubles, tuple[int, ...]]
_Outputs: TypeAlias = tuple[bytes, list[str], list[tuple[int, str]]]


class CompiledModel:
    """A model from `tacit.compile`. It holds the weights in the clear, so it is for its owner and its server alone."""

    def __init__(self, native: _native.Compiled) -> None:
        self._native = native

    @classmethod
    def load(cls, path: Path) -> CompiledModel:
        """Reads a file, as from `tacit compile`."""
        return cls(_native.Compiled.load(path))

    def save(self, path: Path) -> None:
        """Writes a file for `tacit models put`, which only this user can read."""
        self._native.save(path)

    @property
    def tolerance(self) -> float:
        """What the error of an output may come to, for inputs like those of the calibration."""
        return self._native.tolerance()

    def summary(self) -> dict[str, Any]:
        """The compiler's choices, and the time, memory and bytes to expect, as `tacit compile --json` gives them."""
        return dict(json.loads(self._native.summary()))

    def dry_run(self, inputs: Inputs) -> pd.DataFrame | Doubles:
        """What `predict` would give but for the noise of encryption, computed in the clear."""
        return predicted(self._native.dry_run, inputs)


def compile(
    model: Any,
    calibrate: Inputs,
    *,
    tolerance: float = 0.005,
    margin: float = 1.4,
    mean: ArrayLike = (),
    std: ArrayLike = (),
    batch: int | None = None,
    flood: bool = False,
) -> CompiledModel:
    """Compiles an ONNX file, an `onnx.ModelProto`, or a fitted scikit-learn estimator or pipeline.

    `calibrate` has inputs like those that the model will meet: a frame, whose columns are later found by name, or an
    array with one input along its first axis. `tolerance` is the error that an output may have, as a share of the
    outputs' range. `margin` is how many times further than in calibration an activation may go. `mean` and `std` say
    how training scaled pixels of 0 to 1, for those who give image files to `tacit predict`. `batch` is how many inputs are
    computed together, a power of two; unless it is given, images go alone and rows fill the slots. `flood` leaves
    room for clients to flood the outputs, so that they can show them to the model's owner; only a shallow model has it.

    A scikit-learn model needs the package's `sklearn` extra. A classifier gives its probabilities.
    """
    source: Path | tuple[str, bytes]
    own = None
    if isinstance(model, str | os.PathLike):
        source = model
    elif hasattr(model, "SerializeToString"):
        source = ("the model", model.SerializeToString())
    else:
        calibrate = _sklearn.features(model, calibrate)
        exported, own = _sklearn.export(model, calibrate)
        source = (f"the {type(model).__name__}", exported)
    pixels = (_arrays.doubles(mean).tolist(), _arrays.doubles(std).tolist())
    compiled = CompiledModel(_native.Compiled(source, _array(calibrate), (tolerance, margin, flood), pixels, batch))
    if warning := compiled._native.warning():
        _arrays.warn(warning)
    if own is not None:
        rows, want = own
        _sklearn.require_faithful(model, _values(compiled._native.dry_run(_array(rows))), want, compiled.tolerance)
    return compiled


def predicted(run: Callable[[_Array], _Outputs], inputs: Inputs) -> pd.DataFrame | Doubles:
    """The outputs that `run` gives, in the form of the `inputs`, and a warning of those that have none."""
    outputs = run(_array(inputs))
    _, names, refused = outputs
    values = _values(outputs)
    is_frame = isinstance(inputs, pd.DataFrame)
    labels = inputs.index.tolist() if isinstance(inputs, pd.DataFrame) else range(len(values))
    if reasons := [f"{labels[at]!r}: {reason}" for at, reason in refused]:
        _arrays.warn(f"there is no prediction for row {_arrays.first_few(reasons, 5, '; ')}")
    return pd.DataFrame(values, index=getattr(inputs, "index", None), columns=names) if is_frame else values


def _values(outputs: _Outputs) -> Doubles:
    raw, names, _ = outputs
    return _arrays.from_bytes(raw).reshape(-1, len(names))


def _array(inputs: Inputs) -> _Array:
    if not isinstance(inputs, pd.DataFrame):
        array = _arrays.real_array(inputs, "the array")
        return None, _arrays.doubles(array), array.shape
    labels = _arrays.choose_columns(inputs, None)
    columns = np.stack([_arrays.column_values(inputs, label) for label in labels])
    return list(map(_arrays.name_of, labels)), _arrays.doubles(columns), columns.shape
