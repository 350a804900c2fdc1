"""A registry's statistics and risk scores, from a Dask cluster that cannot read them.

pip install './python[dask]' scikit-learn
python examples/registry.py
"""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import tacit
import tacit.dask
from distributed import Client
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TABLE = Path(__file__).parents[1] / "crates/analytics/data/breast-cancer.csv"


def main(folder: Path) -> None:
    # The registry has the table and the secret key. It fits a model in the clear, and encrypts.
    patients = pd.read_csv(TABLE)
    features = patients.select_dtypes("float").iloc[:, :8]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(features, patients["diagnosis"])
    keys = tacit.Keys.generate()
    tacit.dask.encrypt(dd.from_pandas(features, npartitions=4), keys.public, folder)

    # The cluster gets the shards, the public keys and the model's weights.
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        sums = tacit.dask.aggregate(folder, keys.public)
        risks = tacit.dask.score(folder, keys, model, labelled=True)

    statistics = keys.decrypt(sums)
    print(statistics)
    print(f"{(risks > 0.5).sum()} of {len(risks)} patients have a risk above a half")

    np.testing.assert_allclose(statistics["mean"], features.mean(), rtol=1e-5)
    np.testing.assert_allclose(statistics["variance"], features.var(), rtol=1e-5)
    np.testing.assert_allclose(risks.loc[features.index], model.predict_proba(features)[:, 1], atol=1e-5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
