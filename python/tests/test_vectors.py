import copy
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tacit
from conftest import Command

SLOTS = 4096
LENGTHS = [1, 5, SLOTS, SLOTS + 1, 2 * SLOTS + 7]


@pytest.fixture(scope="module")
def keys() -> tacit.Keys:
    return tacit.Keys.for_vectors()


def assert_holds(keys: tacit.Keys, vector: tacit.EncryptedVector, want: Any) -> None:
    got = keys.decrypt(vector)
    assert got.shape == np.atleast_1d(want).shape
    assert np.abs(got - want).max() <= min(vector.error_bound, 1e-4 * max(1, np.abs(want).max()))


@pytest.mark.parametrize("length", LENGTHS)
def test_operators_are_numpys(keys: tacit.Keys, length: int) -> None:
    a, b = np.random.default_rng(length).uniform(1, 3, (2, length))
    x, y = keys.public.encrypt(a, bound=3), keys.public.encrypt(b, bound=3)
    formulas: list[Callable[[Any, Any], Any]] = [
        lambda x, y: x**3 - 2.5 * y + 1,
        lambda x, y: b * x + (b - y) / 4 - b,
        lambda x, y: -x / b,
        lambda x, y: x - x,
        lambda x, y: x * 0,
        lambda x, y: x @ y + b @ x,
        lambda x, y: (x + 1).sum(),
        lambda x, y: x - x.mean(),
        lambda x, y: (y.sum() + b).sum(),
        lambda x, y: y.mean() * x,
    ]
    for formula in formulas:
        assert_holds(keys, formula(x, y), formula(a, b))


@pytest.mark.parametrize("length", LENGTHS)
def test_a_rotation_wraps_at_the_length(keys: tacit.Keys, length: int) -> None:
    values = np.random.default_rng(length).uniform(0, 1, length)
    x = keys.public.encrypt(values, bound=1)
    for step in [0, 3, -3, SLOTS, 10**20]:
        assert_holds(keys, x.rotate(step), np.roll(values, -step % length))
    # Nothing may be left in the padding for a sum to find.
    assert_holds(keys, (x.rotate(2) + 1 + x.sum()).sum(), (values + 1 + values.sum()).sum())
    assert_holds(keys, pickle.loads(pickle.dumps(x.rotate(1))) * 2, np.roll(values, -1) * 2)


def test_what_would_be_wrong_is_refused(keys: tacit.Keys) -> None:
    encrypt, other = keys.public.encrypt, tacit.Keys.for_vectors(rotations=False)
    x, foreign = encrypt([1, 2, 3], bound=3), other.public.encrypt([1, 2, 3], bound=3)
    damaged = bytearray(x.to_bytes())
    damaged[5000] ^= 1
    cases: list[tuple[Callable[[], object], type[Exception], str]] = [
        (lambda: encrypt([1, 4], bound=3), ValueError, "position 1.*bound"),
        (lambda: encrypt([1, np.nan], bound=3), ValueError, "position 1"),
        (lambda: encrypt([], bound=3), ValueError, "at least one"),
        (lambda: encrypt([[1]], bound=3), ValueError, "one dimension"),
        (lambda: encrypt([1j], bound=3), TypeError, "real numbers"),
        (lambda: encrypt(np.ma.masked_equal([1, 2], 2), bound=3), ValueError, "masked"),
        (lambda: encrypt([1e4], bound=1e4) ** 4, ValueError, "range"),
        (lambda: x**5, ValueError, "depth"),
        (lambda: x + [1, 2], ValueError, "3 and 2 values"),
        (lambda: x @ [1], ValueError, "3 and 1 values"),
        (lambda: x / 0, ZeroDivisionError, "zero"),
        (lambda: x == x, TypeError, "compared"),
        (lambda: x + foreign, ValueError, "made under key"),
        (lambda: other.decrypt(x), ValueError, "made under key"),
        (lambda: foreign.sum(), ValueError, "for_vectors"),
        (lambda: tacit.EncryptedVector.from_bytes(bytes(damaged), keys.public), ValueError, "damaged"),
        (lambda: tacit.Keys.for_vectors(depth=-1), ValueError, "depth"),
    ]
    for case, error, words in cases:
        with pytest.raises(error, match=words):
            case()


def test_a_result_that_rounding_has_erased_is_refused() -> None:
    keys = tacit.Keys.for_vectors(depth=2, largest=1e18, rotations=False)
    with pytest.raises(ValueError, match="erased"):
        keys.decrypt(keys.public.encrypt([1, 2, 3], bound=1e4) ** 4)
    assert keys.decrypt(keys.public.encrypt([0, 0], bound=10) ** 4).tolist() == [0, 0]

    keys = tacit.Keys.for_vectors(depth=5, largest=1e13, rotations=False)
    t = keys.public.encrypt([0.1, 0.5, 0.9], bound=1)
    for _ in range(4):
        t = 2 * t * t - 1
    with pytest.raises(ValueError, match="erased"):
        keys.decrypt(2 * t * t - 1)
    with pytest.warns(RuntimeWarning, match="only multiples"):
        keys.decrypt(keys.public.encrypt([1, 2, 3], bound=150) ** 4)


def test_a_secret_key_leaves_only_by_save(keys: tacit.Keys, command: Command, tmp_path: Path) -> None:
    for holder in [keys, keys._secret, vars(keys), keys.decrypt]:
        with pytest.raises(TypeError, match="pickle"):
            pickle.dumps(holder)
    with pytest.raises(TypeError, match="keys.public"):
        copy.deepcopy(keys)

    keys.save(tmp_path / "keys")
    assert (tmp_path / "keys/secret.key").stat().st_mode & 0o777 == 0o600
    assert command("inspect", tmp_path / "keys")["key"] == keys.public.id
    public = tacit.PublicKeys.load(tmp_path / "keys")
    assert_holds(tacit.Keys.load(tmp_path / "keys"), public.encrypt([1, 2], bound=2).sum(), 3)
    with pytest.raises(ValueError, match="never overwritten"):
        keys.save(tmp_path / "keys")
    with pytest.raises(ValueError, match="secret key"):
        tacit.PublicKeys.load(tmp_path / "keys/secret.key")
    with pytest.raises(FileNotFoundError):
        tacit.Keys.load(tmp_path / "absent")


def test_other_threads_run_meanwhile(keys: tacit.Keys) -> None:
    x, begun, seen = keys.public.encrypt(np.ones(8 * SLOTS), bound=1), threading.Event(), []
    watcher = threading.Thread(target=lambda: (begun.wait(), seen.append(True)))
    # With so long an interval, only a call that releases the GIL lets the watcher run.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        watcher.start()
        begun.set()
        assert not seen
        assert any(x.rotate(-1) is not None and seen for _ in range(20))
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_an_error_and_does_not_hang() -> None:
    script = "import os, tacit; tacit.Keys.for_averaging(); os.wait() if os.fork() else tacit.Keys.for_averaging()"
    assert "spawn" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120).stderr
