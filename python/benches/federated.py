"""Times the encryption of a model of ResNet-18's size against TenSEAL's, with NVFlare's settings.

    pip install ./python tenseal
    python python/benches/federated.py

Both go from float32 arrays to bytes. Tacit uses every core unless RAYON_NUM_THREADS says otherwise. It prints one JSON
object, and exits 1 if a decrypted weight is off by more than 1e-5.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import tacit
import tenseal
from numpy.typing import NDArray

TOLERANCE = 1e-5
SAMPLES = 500
RING = 8192

T = TypeVar("T")


def quickest(work: Callable[[], T], repeats: int) -> tuple[T, float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def with_tenseal(weights: NDArray[Any], repeats: int) -> dict[str, float]:
    """As NVFlare does it: under the secret key, and weighted first."""
    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS,
        RING,
        coeff_mod_bit_sizes=[60, 40, 40],
        encryption_type=tenseal.ENCRYPTION_TYPE.SYMMETRIC,
    )
    context.global_scale = 2**40

    def once() -> dict[str, float]:
        encrypting, size, start = 0.0, 0, time.perf_counter()
        # A ciphertext at a time, which spares it the memory for all of them.
        for at in range(0, len(weights), RING // 2):
            before = time.perf_counter()
            vector = tenseal.ckks_vector(context, (weights[at : at + RING // 2] * np.float64(SAMPLES)).tolist())
            encrypting += time.perf_counter() - before
            size += len(vector.serialize())
        seconds = time.perf_counter() - start
        return {"encrypt_s": seconds, "without_serialising_s": encrypting, "bytes_a_value": size / len(weights)}

    return min((once() for _ in range(repeats)), key=lambda figures: figures["encrypt_s"])


def with_tacit(
    weights: NDArray[Any], key: tacit.Keys | tacit.PublicKeys, keys: tacit.Keys, repeats: int
) -> dict[str, float]:
    encrypt = partial(tacit.fed.encrypt, np.array_split(weights, 60), key, samples=SAMPLES)
    update, encrypting = quickest(encrypt, repeats)
    total, adding = quickest(partial(tacit.fed.aggregate, [update, encrypt(), encrypt()]), 1)
    mean, decrypting = quickest(partial(tacit.fed.decrypt, total, keys), 1)
    return {
        "encrypt_s": encrypting,
        "add_three_s": adding,
        "decrypt_s": decrypting,
        "bytes_a_value": len(update) / len(weights),
        "error": float(np.abs(np.concatenate(mean) - weights).max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--values", type=int, default=11_700_000)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    arguments = parser.parse_args()
    weights = np.random.default_rng(0).normal(0, 0.05, arguments.values).astype(np.float32)
    keys = tacit.Keys.for_averaging(weight_range=100, max_samples=10**6)
    theirs = with_tenseal(weights, arguments.repeats)
    ours = {
        "secret key": with_tacit(weights, keys, keys, arguments.repeats),
        "public key": with_tacit(weights, keys.public, keys, arguments.repeats),
    }
    for figures in ours.values():
        figures["times_faster"] = theirs["encrypt_s"] / figures["encrypt_s"]
    print(json.dumps({"values": len(weights), "tenseal": theirs, **ours}, indent=2))
    sys.exit(not all(figures["error"] <= TOLERANCE for figures in ours.values()))


if __name__ == "__main__":
    main()
