"""What the Python peers share: their argument, their inputs, the clock and the check of each result."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

SCALE_BITS = 40
BUDGET_SECONDS = 0.4
# Loose enough for OpenFHE's rotations, and far below the error of a wrong operation.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Setting:
    """One prime of `base_bits` and `depth` primes as wide as the scale, with one peer's way to switch keys."""

    log_ring: int
    base_bits: int
    depth: int
    special_bits: int = 0
    special_primes: int = 0
    digits: int = 0

    @staticmethod
    def from_argument() -> "Setting":
        return Setting(**json.loads(sys.argv[1]))

    def inputs(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The two vectors that `bench ops` uses."""
        squares = np.arange(2 ** (self.log_ring - 1), dtype=np.float64) ** 2
        return np.sin(squares), np.sin(2 * squares)


class Stopwatch:
    """Collects the least CPU time of each operation, in microseconds."""

    def __init__(self) -> None:
        self.times: dict[str, float] = {}

    def time(self, name: str, op: Callable[[], Any], read: Callable[[Any], ArrayLike], want: ArrayLike) -> None:
        """Runs `op` three times or more, and exits unless `read` turns its result into `want`."""
        began, runs = time.monotonic(), list[int]()
        while len(runs) < 3 or time.monotonic() - began < BUDGET_SECONDS:
            before = time.thread_time_ns()
            op()
            runs.append(time.thread_time_ns() - before)
        if not np.allclose(read(op()), want, rtol=0, atol=TOLERANCE):
            sys.exit(f"{name} gave a wrong result")
        self.times[name] = min(runs) / 1e3

    def report(self) -> None:
        print(json.dumps({"ops": self.times}))
