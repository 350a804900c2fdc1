"""The planner."""

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._keys import natural


def plan(
    formula: str,
    inputs: Mapping[str, tuple[float, float]],
    *,
    rows: int,
    precision: float = 20,
    security: int = 128,
    verify: bool = False,
) -> dict[str, Any]:
    """The smallest parameters that compute `formula` to `precision` bits, as from `tacit plan --json`.

    `inputs` has each column's least and greatest value. `verify` runs the plan on uniform random inputs, and fills
    in "measured".
    """
    ranges = {name: (low, high) for name, (low, high) in inputs.items()}
    return dict(json.loads(_native.plan(formula, ranges, natural("rows", rows), precision, security, verify)))
