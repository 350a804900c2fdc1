"""What release 0.2 added to the package, and what only Python stores. Every later release must keep it.

`v2/shards` is from `tacit.dask.encrypt(frame, keys.public, folder, by=["sex"])` of `FRAME` in two partitions. Its keys
are those of release 0.1, which are small. `v2/list.sum` is from `tacit.fed.aggregate` of two updates under the secret
key, in round 7 and with `exclude=[1]`: 300 samples of `[[1, 2], [-inf], [10]]`, and 100 of `[[5, 2], [-inf], [50]]`.
"""

import inspect
import shutil
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tacit
import tacit.dask
import tacit.flower

STORED = Path(__file__).parent / "v2"
GOLDEN = Path(__file__).parents[2] / "tests/golden"
PASSPHRASE = "five words drawn by dice"
FRAME = pd.DataFrame(
    {"age": [30, 50, None, 40, 70], "sex": ["F", "F", "F", "M", "M"]},
    index=pd.Index(["P1", "P2", "P3", "P4", "P5"], name="patient"),
)

# Each call's arguments. Those after the star go by keyword, and more may be added.
# These are both functions of the package and methods of a client.
JOBS = {
    "stats": "frame columns * by missing",
    "corr": "frame columns * missing",
    "welch": "frame columns * by missing",
    "train": "frame label * positive ignore categorical formula penalty encrypted steps dry_run missing",
    "gwas": "frame label * positive ignore include missing",
    "score": "frame model * missing",
    "predict": "inputs model * keys missing",
    "evaluate": "formula frame * precision headroom flood decryptions missing",
    "match_images": "query candidates * metric",
}
CALLS = {
    **JOBS,
    **{f"Client.{name}": f"self {arguments}" for name, arguments in JOBS.items()},
    "compile": "model calibrate * tolerance margin mean std batch flood",
    "plan": "formula inputs * flood decryptions",
    "read_table": "path columns * missing delimiter decimal header skip_rows encoding sheet day_first",
    "where": "frame condition * missing",
    "Client": "url * passphrase retry_seconds",
    "Client.upload": "self frame dataset keys * by levels corr min_rows batch missing",
    "Client.create_dataset": "self dataset keys bounds * allow_score levels corr min_rows",
    "Client.invite": "self dataset keys out",
    "Client.terms": "self dataset keys",
    "Client.append": "self frame dataset keys * replace upload consent missing",
    "Client.uploads": "self dataset keys",
    "Client.withdraw": "self dataset keys * batch upload",
    "Client.stored_stats": "self dataset keys columns * by",
    "Client.stored_corr": "self dataset keys columns",
    "Client.stored_welch": "self dataset keys columns * by",
    "CompiledModel.load": "path",
    "CompiledModel.save": "self path",
    "CompiledModel.summary": "self",
    "CompiledModel.dry_run": "self inputs",
    "Model": "features weights intercept mean scale * formula levels",
    "Keys.for_averaging": "* min_sites",
    "Keys.load": "folder * passphrase",
    "Keys.save": "self folder * passphrase",
    "Keys.change_passphrase": "folder * passphrase new",
    "Keys.decrypt": "self encrypted * flood decryptions",
    "EncryptedVector.flood_deviation": "self flood decryptions",
    "Identity": "folder * passphrase",
    "Identity.create": "name folder * passphrase",
    "Identity.change_passphrase": "self new",
    "Site": "study export identity * mapping",
    "Site.serve": "self server * approve token ca_file progress",
    "Site.stop": "self",
    "Study": "path identity server * token ca_file timeout progress",
    "Study.draft": "export name",
    "Study.create": "path identity server * plan sites token ca_file timeout progress",
    "Study.rehearse": "plan exports * mappings progress",
    "Study.absent": "self timeout",
    "Study.describe": "self columns * by where",
    "Study.crosstab": "self row column * where",
    "Study.glm": "self formula family * where",
    "Study.km": "self * time event by where",
    "Study.cox": "self terms * time event where",
    "Study.report": "self",
    "answers.Answer.save_csv": "self path",
    "answers.Answer.save_plot": "self path",
    "answers.Regression.model": "self",
    "answers.Report.save": "self path",
    "fed.encrypt": "weights public * samples round site exclude",
    "fed.aggregate": "updates * out",
    "fed.decrypt": "total keys * round",
    "dask.encrypt": "frame public folder * by corr index",
    "dask.stats": "folder keys columns * by storage_options",
    "dask.corr": "folder keys columns * storage_options",
    "dask.welch": "folder keys columns * by storage_options",
    "dask.score": "folder keys model * labelled",
    "flower.EncryptedFedAvg": "* exclude",
    "flower.decrypt": "arrays keys",
    "flower.encryption_mod": "message context call_next",
}
ATTRIBUTES = {
    "CompiledModel": "tolerance",
    "EncryptedVector": "step",
    "Model": "features levels coefficients intercept",
    "TrainedModel": "positive rows_used accuracy coefficients",
    "Identity": "name fingerprint public",
    "Request": "text fields listed",
    "Site": "consent fingerprint rows log",
    "Study": "fingerprint sites plan consent",
    "answers.Answer": "question notes printed fields",
    "answers.Description": "rows numbers categories tests",
    "answers.CrossTable": "counts test",
    "answers.Fit": "terms ratios rows events",
    "answers.Regression": "terms ratios rows events deviance",
    "answers.Hazards": "terms ratios rows events",
    "answers.Survival": "groups curves censored logrank",
    "answers.Report": "html answers unanswered",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_its_arguments(name: str) -> None:
    positional, _, keywords = (part.split() for part in CALLS[name].partition("*"))
    parameters = inspect.signature(attrgetter(name)(tacit)).parameters
    assert list(parameters)[: len(positional)] == positional
    assert set(keywords) <= set(parameters)


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_a_class_keeps_its_attributes(name: str) -> None:
    kind = attrgetter(name)(tacit)
    declared = set(dir(kind)).union(*map(inspect.get_annotations, kind.__mro__))
    assert set(ATTRIBUTES[name].split()) <= declared


def test_the_new_errors_are_value_errors() -> None:
    assert issubclass(tacit.PrecisionError, ValueError) and issubclass(tacit.UnanswerableError, ValueError)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_stored_shards_give_their_groups_and_their_labels() -> None:
    keys = tacit.Keys.load(GOLDEN / "v1/datasets/keys")
    groups = tacit.dask.stats(STORED / "shards", keys, by="sex")
    assert groups.index.tolist() == [("F", "age"), ("M", "age")]
    np.testing.assert_allclose(groups[["count", "mean", "variance"]], [[2, 40, 200], [2, 55, 450]], rtol=5e-3)
    scores = tacit.dask.score(STORED / "shards", keys, tacit.Model(["age"], [0.1], -4), labelled=True)
    assert (scores.index.name, scores.index.tolist()) == ("patient", FRAME.index.tolist())
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(4 - 0.1 * FRAME["age"])), atol=1e-4)


def test_a_stored_sum_of_lists_keeps_its_places() -> None:
    keys = tacit.Keys.load(GOLDEN / "v2/updates/keys", passphrase=PASSPHRASE)
    weights, left_out, steps = tacit.fed.decrypt(STORED / "list.sum", keys, round=7)
    assert (weights.dtype, left_out, steps.tolist()) == (np.float32, None, [20])
    np.testing.assert_allclose(weights, [2, 2], atol=1e-5)


def test_stored_models_are_read() -> None:
    compiled = tacit.CompiledModel.load(GOLDEN / "v2/models/levelled.tacit")
    outputs = compiled.dry_run(pd.DataFrame({"b": [-0.25], "a": [0.5]}))
    np.testing.assert_allclose(outputs, np.tanh([[0.1875, -0.375]]), atol=compiled.tolerance)
    assert tacit.Model.load(GOLDEN / "v2/models/formula.json").levels == {"arm": ["drug", "placebo"]}


def test_a_site_that_answered_from_a_file_goes_on_from_the_same_rows(tmp_path: Path) -> None:
    folder = shutil.copytree(GOLDEN / "v2/study", tmp_path / "study")
    assert tacit.Identity(folder / "analyst", passphrase=PASSPHRASE).fingerprint.startswith("1af71d34 db25125d")
    export = pd.read_csv(folder / "export.csv")
    with pytest.raises(ValueError):
        tacit.Site(folder / "study.json", export.assign(age=export["age"] + 1), folder / "north")
    site = tacit.Site(folder / "study.json", export, folder / "north")
    assert site.rows == 4 and site.fingerprint.startswith("758e4ed7 617b588e")
