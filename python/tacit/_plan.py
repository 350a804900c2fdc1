"""The planner."""

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._arrays import flooding, natural


def plan(
    formula: str,
    inputs: Mapping[str, tuple[float, float]],
    *,
    rows: int,
    precision: float = 20,
    security: int = 128,
    verify: bool = False,
    flood: int | None = None,
    decryptions: int = 1,
) -> dict[str, Any]:
    """The smallest parameters that compute `formula` to `precision` bits, as from `tacit plan --json`.

    `inputs` has each column's least and greatest value. `verify` runs the plan on uniform random inputs, and fills
    in "measured". `flood` and `decryptions` leave room for flooding, as in `evaluate`.
    """
    ranges = {name: (low, high) for name, (low, high) in inputs.items()}
    goal = precision, flooding(flood, decryptions)
    return dict(json.loads(_native.plan(formula, ranges, natural("rows", rows), goal, security, verify)))
