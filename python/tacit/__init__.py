"""Compute on encrypted tables, vectors, images and model weights with CKKS.

>>> import pandas, tacit
>>> tacit.stats(pandas.DataFrame({"age": [31, 45, None, 62]}))["mean"].tolist()
[46.0]

`tacit.Study` asks several hospitals at once, `tacit.fed` and `tacit.flower` average models, and `tacit.dask`
spreads a table over a cluster.
"""

from . import answers, fed
from ._client import Client, corr, evaluate, filter_image, gwas, match_images, predict, score, stats, train, welch
from ._compiled import CompiledModel, compile
from ._keys import EncryptedSums, Keys, PublicKeys
from ._model import Model, TrainedModel
from ._native import VERSION as __version__
from ._native import PrecisionError, UnanswerableError
from ._party import Identity
from ._plan import plan
from ._read import read_table
from ._site import Request, Site
from ._study import Study
from ._vector import EncryptedVector
from ._where import where

__all__ = [
    "Client",
    "CompiledModel",
    "EncryptedSums",
    "EncryptedVector",
    "Identity",
    "Keys",
    "Model",
    "PrecisionError",
    "PublicKeys",
    "Request",
    "Site",
    "Study",
    "TrainedModel",
    "UnanswerableError",
    "__version__",
    "answers",
    "compile",
    "corr",
    "evaluate",
    "fed",
    "filter_image",
    "gwas",
    "match_images",
    "plan",
    "predict",
    "read_table",
    "score",
    "stats",
    "train",
    "welch",
    "where",
]
