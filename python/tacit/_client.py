"""Jobs that a server computes."""

import json
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _native
from ._arrays import Path, choose_aloud, choose_columns, from_bytes, labels_named, table
from ._model import Model, ModelLike, as_model

_MAX_GROUPS = 50


class Client:
    """A client of the `analytics-server` at `url`. With no URL, each call starts one on loopback, and stops it.

    `token` defaults to TACIT_TOKEN, and `ca_file`, the certificate of a private authority, to TACIT_CA_FILE. A job on
    a frame or an image makes keys that fit it, and drops them.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None, ca_file: Path | None = None) -> None:
        token, ca_file = token or os.getenv("TACIT_TOKEN") or None, ca_file or os.getenv("TACIT_CA_FILE") or None
        self._remote = None if url is None else _native.Session(url, token, ca_file)

    def _session(self) -> _native.Session:
        return self._remote or _native.Session.embedded()

    def _store(self) -> _native.Session:
        if self._remote is None:
            raise ValueError("only a server keeps data sets and models; give the Client its URL")
        return self._remote

    def stats(
        self, frame: pd.DataFrame, columns: Iterable[Hashable] | None = None, *, by: Hashable | None = None
    ) -> pd.DataFrame:
        """The count, mean, variance and std of `columns`, or of every numeric one, with a row for each.

        Without `columns`, a warning names those that are not numeric, as it does in `corr` and `upload`.

        Missing cells are left out of their column, and the variance divides by count - 1. With `by`, there is a row
        for each value of that column and each of the others; rows that lack it are left out.
        """
        labels = choose_aloud(frame, columns, by)
        if by is None:
            return _arrays.statistics(json.loads(self._session().statistics(table(frame, labels)))["columns"], labels)
        labels = choose_columns(frame, [label for label in labels if label != by])
        codes, values = pd.factorize(_arrays.column(frame, by), sort=True)
        if not 1 <= len(values) <= _MAX_GROUPS:
            raise ValueError(f"column {by!r} has {len(values)} distinct values; group by one with 1 to {_MAX_GROUPS}")
        groups = json.loads(self._session().groups(table(frame, labels), np.where(codes < 0, np.nan, codes)))["groups"]
        parts = {values[int(group["value"])]: _arrays.statistics(group["columns"], labels) for group in groups}
        return pd.concat(parts, names=[by])

    def corr(self, frame: pd.DataFrame, columns: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """Pearson's correlation of each pair of up to 100 columns, over the rows that have both."""
        labels = choose_aloud(frame, columns)
        matrix = self._session().correlation(table(frame, labels))
        return pd.DataFrame(np.array(matrix, np.float64), index=labels, columns=labels)

    def score(self, frame: pd.DataFrame, model: ModelLike) -> pd.Series:
        """Each row's probability, within 1e-5; NaN for a row that lacks a feature.

        `model` is a `Model`, its file or its fields, or a fitted scikit-learn LogisticRegression.
        """
        known = as_model(model, _arrays.require_frame(frame).columns)
        raw = self._session().score(table(frame, labels_named(frame, known.features)), known.to_json())
        return pd.Series(from_bytes(raw), index=frame.index, name="probability")

    def evaluate(
        self, formula: str, frame: pd.DataFrame, *, precision: float = 20, headroom: float | None = None
    ) -> pd.Series | float:
        """A formula of columns, as by `tacit eval`: a value for each row, or one in all.

        `precision` is -log2(largest error / largest true value). Rows that lack one of the columns are NaN, and count
        in no total.
        """
        labels = labels_named(frame, _native.Session.formula_columns(formula))
        raw, by_row = self._session().evaluate(table(frame, labels), formula, precision, headroom)
        return pd.Series(from_bytes(raw), index=frame.index) if by_row else float(from_bytes(raw)[0])

    def filter_image(self, image: ArrayLike, *ops: str) -> NDArray[Any]:
        """Applies operations such as "gaussian:1.5" and "invert" in turn, as by `tacit image apply`.

        `image` is uint8, uint16 or int16, by row and column, with an optional last axis of grey, grey and alpha, RGB
        or RGBA. The result has the same dtype, and is rounded and clamped once.
        """
        array = _arrays.real_array(image, "the image")
        if array.dtype.name not in ("uint8", "uint16", "int16"):
            raise TypeError(f"the image has the dtype {array.dtype}; convert it to uint8, uint16 or int16")
        channels = array.shape[2] if array.ndim == 3 else 1
        if array.ndim not in (2, 3) or not 1 <= channels <= 4:
            raise ValueError(f"the image has the shape {array.shape}; give rows, columns and up to 4 channels")
        (height, width), limits = array.shape[:2], np.iinfo(array.dtype)
        form = {"width": width, "height": height, "colour": channels > 2, "alpha": channels % 2 == 0}
        form |= {"min": limits.min, "max": limits.max, "white_is_low": False}
        raw, left = self._session().filter(array.astype(np.int32).ravel(), json.dumps(form), list(ops))
        shape = array.shape if left == channels else (height, width) if left == 1 else (height, width, left)
        return np.frombuffer(raw, np.int32).astype(array.dtype).reshape(shape)

    def upload(
        self,
        frame: pd.DataFrame,
        dataset: str,
        keys: Path,
        *,
        columns: Iterable[Hashable] | None = None,
        bounds: Mapping[Hashable, tuple[float, float]] | None = None,
        allow_score: bool = False,
    ) -> int:
        """Creates a stored data set, as by `tacit upload`, and gives its number of rows.

        `keys` is a key folder, which gets the columns' names and bounds. A column without `bounds` may later
        take 16 times its range.
        """
        ranges = [(str(label), low, high) for label, (low, high) in (bounds or {}).items()]
        return self._store().upload(table(frame, choose_aloud(frame, columns)), dataset, keys, ranges, allow_score)

    def append(self, frame: pd.DataFrame, dataset: str, keys: Path, *, batch: str = "") -> int:
        """Adds rows with the key folder's public files, and gives how many.

        That is 0 if the same values in the set's columns came before with this `batch`, whatever the index and the
        other columns hold. Give each delivery its own `batch` if two may be alike.
        """
        added, kept = self._store().append(table(frame, choose_columns(frame, None)), dataset, keys, batch)
        others = [label for label in frame.columns if str(label).strip() not in kept and str(label) not in kept]
        _arrays.warn_left_out(others, "not in the data set", "give only its columns")
        return added

    def stored_stats(self, dataset: str, keys: Path) -> pd.DataFrame:
        """As `stats`, of a stored data set."""
        return _arrays.warned_statistics(*self._store().stored_statistics(dataset, keys))

    def stored_score(self, dataset: str, keys: Path, model: ModelLike) -> pd.Series:
        """As `score`, of a stored data set that allows it, numbered from 0 in the order of upload."""
        raw = self._store().stored_score(dataset, keys, as_model(model).to_json())
        return pd.Series(from_bytes(raw), name="probability")

    def datasets(self) -> list[dict[str, Any]]:
        """What the server knows of each data set. A damaged one has only a "name" and an "error"."""
        listing = json.loads(self._store().datasets())
        return [*listing["datasets"], *listing["damaged"]]

    def delete_dataset(self, name: str) -> None:
        """Deletes a data set for good."""
        self._store().delete_dataset(name)

    def models(self) -> list[str]:
        """The names of the server's models."""
        return self._store().models()

    def model(self, name: str) -> Model:
        """The server's model of this name."""
        return Model(**json.loads(self._store().model(name)))

    def put_model(self, name: str, model: ModelLike) -> None:
        """Has the server keep a model, in the clear, in place of any other of this name."""
        self._store().put_model(name, as_model(model).to_json())

    def delete_model(self, name: str) -> None:
        """Deletes a model."""
        self._store().delete_model(name)


_embedded = Client()
stats = _embedded.stats
corr = _embedded.corr
score = _embedded.score
evaluate = _embedded.evaluate
filter_image = _embedded.filter_image
