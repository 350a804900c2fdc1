"""What release 0.1 stored and named. Every later release must keep it.

`v1/keys` is from `Keys.for_vectors(depth=1, scale_bits=30, largest=100, rotations=False).save(...)`, and `v1/vector`
from `keys.public.encrypt([1.5, -2, 3], bound=5).to_bytes()`.
"""

import inspect
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
import tacit
import tacit.dask
from conftest import ROOT

STORED = Path(__file__).parent / "v1"

# Each call's arguments. Those after the star go by keyword, and more may be added.
CALLS = {
    "stats": "frame columns * by",
    "corr": "frame columns",
    "score": "frame model",
    "evaluate": "formula frame * precision headroom",
    "filter_image": "image ops",
    "plan": "formula inputs * rows precision security verify",
    "Client": "url * token ca_file",
    "Client.stats": "self frame columns * by",
    "Client.corr": "self frame columns",
    "Client.score": "self frame model",
    "Client.evaluate": "self formula frame * precision headroom",
    "Client.filter_image": "self image ops",
    "Client.upload": "self frame dataset keys * columns bounds allow_score",
    "Client.append": "self frame dataset keys * batch",
    "Client.stored_stats": "self dataset keys",
    "Client.stored_score": "self dataset keys model",
    "Client.datasets": "self",
    "Client.delete_dataset": "self name",
    "Client.models": "self",
    "Client.model": "self name",
    "Client.put_model": "self name model",
    "Client.delete_model": "self name",
    "Model": "features weights intercept mean scale",
    "Model.load": "path",
    "Model.from_sklearn": "estimator features",
    "Model.to_json": "self",
    "Keys.generate": "* max_rows",
    "Keys.for_vectors": "* depth scale_bits largest rotations",
    "Keys.for_averaging": "* weight_range integer_range max_samples",
    "Keys.load": "folder",
    "Keys.save": "self folder",
    "Keys.decrypt": "self encrypted",
    "PublicKeys.load": "path",
    "PublicKeys.from_bytes": "data",
    "PublicKeys.to_bytes": "self",
    "PublicKeys.encrypt": "self values * bound",
    "EncryptedSums": "data",
    "EncryptedVector.from_bytes": "data public",
    "EncryptedVector.to_bytes": "self",
    "EncryptedVector.rotate": "self step",
    "EncryptedVector.sum": "self",
    "EncryptedVector.mean": "self",
    "fed.encrypt": "weights public * samples",
    "fed.aggregate": "updates",
    "fed.decrypt": "total keys",
    "dask.encrypt": "frame public folder * columns scheduler storage_options",
    "dask.aggregate": "folder public * storage_options",
    "dask.score": "folder keys model * storage_options",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_its_arguments(name: str) -> None:
    positional, _, keywords = (part.split() for part in CALLS[name].partition("*"))
    parameters = inspect.signature(attrgetter(name)(tacit)).parameters
    assert list(parameters)[: len(positional)] == positional
    assert set(keywords) <= set(parameters)


def test_a_stored_vector_is_read_and_computed_on() -> None:
    keys = tacit.Keys.load(STORED / "keys")
    vector = tacit.EncryptedVector.from_bytes((STORED / "vector").read_bytes(), keys.public)
    assert (len(vector), vector.bound, vector.level, vector.public.id) == (3, 5, 1, keys.public.id)
    np.testing.assert_allclose(keys.decrypt(vector), [1.5, -2, 3], atol=vector.error_bound)
    np.testing.assert_allclose(keys.decrypt(vector * keys.public.encrypt([2, 2, 1], bound=2)), [3, -4, 3], atol=1e-2)


@pytest.mark.filterwarnings("ignore:column")
def test_a_stored_folder_of_shards_is_found_whole() -> None:
    folder = ROOT / "tests/golden/v1/datasets"
    keys = tacit.Keys.load(folder / "keys")
    for sums in (
        tacit.dask.aggregate(folder / "shards", keys.public),
        tacit.EncryptedSums((folder / "sums").read_bytes()),
    ):
        assert keys.decrypt(sums).loc["age", ["count", "mean", "variance"]].tolist() == pytest.approx(
            [3, 46, 241], rel=5e-3
        )
