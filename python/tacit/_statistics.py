"""Statistics of any source, as pandas objects."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ._arrays import listed, name_of, warn
from ._groups import level_values

# The names of the columns, and a statistic of them as JSON.
Answer: TypeAlias = tuple[list[str], str]


@dataclass(frozen=True)
class Cohort:
    """Some columns of a frame, a stored set or shards, and perhaps groups of their rows.

    `compute` takes a statistic's name. A frame has `labels` and group `values` of its own, and sends their numbers.
    """

    compute: Callable[[str], Answer]
    by: Hashable | None = None
    labels: Sequence[Hashable] | None = None
    values: Sequence[Hashable] | None = None

    def stats(self) -> pd.DataFrame:
        if self.by is None:
            labels, found = self._ask("statistics")
            return moments(found["columns"], labels)
        labels, found = self._ask("groups")
        parts = [moments(group["columns"], labels) for group in found["groups"]]
        return pd.concat(parts, keys=self._groups(found), names=[self.by])

    def corr(self) -> pd.DataFrame:
        labels, found = self._ask("correlation")
        return pd.DataFrame(np.array(found["matrix"], np.float64), index=labels, columns=labels)

    def welch(self) -> pd.DataFrame:
        labels, found = self._ask("groups")
        if len(groups := self._groups(found)) != 2:
            raise ValueError(f"column {self.by!r} has the values {groups}; Welch's test compares exactly two")
        tests = {field: np.array([test[field] for test in found["welch"]], np.float64) for field in ["t", "df", "p"]}
        first, second = ([group] * len(labels) for group in groups)
        return pd.DataFrame({"first": first, "second": second, **tests}, index=labels)

    def _ask(self, statistic: str) -> tuple[Sequence[Hashable], Any]:
        names, text = self.compute(statistic)
        found = json.loads(text)
        warn_all(found["warnings"])
        return names if self.labels is None else self.labels, found

    def _groups(self, found: Any) -> list[Hashable]:
        levels = [group["value"] for group in found["groups"]]
        return level_values(levels) if self.values is None else [self.values[int(level)] for level in levels]


def stored_names(columns: Iterable[Hashable] | None, by: Hashable | None) -> tuple[list[str] | None, str | None]:
    """Rows that were encrypted before know their columns only by name."""
    names = None if columns is None else [str(label) for label in listed(columns)]
    return names, None if by is None else name_of(by)


def moments(columns: list[Mapping[str, Any]], labels: Sequence[Hashable] | None = None) -> pd.DataFrame:
    index = pd.Index([entry["name"] for entry in columns] if labels is None else labels)
    dtypes = {"count": np.int64, "mean": np.float64, "variance": np.float64, "std": np.float64}
    fields = {field: np.array([entry[field] for entry in columns], dtype) for field, dtype in dtypes.items()}
    return pd.DataFrame(fields, index=index)


def warn_all(cautions: Iterable[str]) -> None:
    for caution in cautions:
        warn(caution, RuntimeWarning)
