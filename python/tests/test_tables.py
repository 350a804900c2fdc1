from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tacit
from conftest import ROOT, TOKEN, Command, assert_statistics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC

CANCER = ROOT / "crates/analytics/data/breast-cancer.csv"


@pytest.fixture(scope="module")
def cancer() -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.read_csv(CANCER)
    return frame.select_dtypes("float").iloc[:, :4], frame["diagnosis"]


def test_statistics_are_those_of_pandas(ward: pd.DataFrame) -> None:
    with pytest.warns(UserWarning, match="left out column 'name'"):
        assert_statistics(tacit.stats(ward), ward)


@pytest.mark.filterwarnings("error")
def test_a_column_that_is_left_out_is_named(server: str, keys: tacit.Keys, tmp_path: Path) -> None:
    client, frame = tacit.Client(server, token=TOKEN), pd.DataFrame({"age": [50, 60], "crp": [12, "<5"]})
    keys.save(tmp_path)
    for call, words in [
        (lambda: tacit.stats(frame), "'crp' as not numeric"),
        (lambda: tacit.corr(frame), "'crp' as not numeric"),
        (lambda: client.upload(frame, "labs", tmp_path), "'crp' as not numeric"),
        (lambda: client.append(frame.assign(bmi=20), "labs", tmp_path), "'crp', 'bmi' as not in the data set"),
    ]:
        with pytest.warns(UserWarning, match=words) as caught:
            call()
        assert caught[0].filename == __file__
    client.delete_dataset("labs")
    tacit.stats(frame, ["age"])
    tacit.stats(frame.astype({"crp": str}), by="crp")


def test_labels_and_strided_columns_survive() -> None:
    frame = pd.DataFrame(np.arange(24.0).reshape(8, 3), copy=False)[::-2]
    assert_statistics(tacit.stats(frame), frame)
    assert tacit.stats(frame, [2, 0]).index.tolist() == [2, 0]


def test_groups_and_correlations(ward: pd.DataFrame) -> None:
    frame = ward[["age", "drift"]].astype(float).assign(site=["north", "east", None] * 3000)[:600]
    got = tacit.stats(frame, by="site")
    for site, rows in frame.groupby("site"):
        assert_statistics(got.loc[site], rows)
    pd.testing.assert_frame_equal(tacit.corr(frame, ["age", "drift"]), frame.corr(numeric_only=True), atol=1e-5)


@pytest.mark.parametrize(
    ("frame", "columns", "error", "words"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), None, ValueError, "infinite in row 2"),
        (pd.DataFrame({"a": [1.0]})[:0], None, ValueError, "empty"),
        (pd.DataFrame({"a": ["1"]}), None, ValueError, "no numeric column"),
        (pd.DataFrame({"a": ["1"]}), ["a"], TypeError, "to_numeric"),
        (pd.DataFrame({"a": [1j]}), ["a"], TypeError, "complex"),
        (pd.DataFrame({"a": pd.to_datetime(["2020-01-01"])}), ["a"], TypeError, "datetime"),
        (pd.DataFrame({"a": [1]}), ["b"], KeyError, "no column 'b'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, ValueError, "comes twice"),
        ([1, 2], None, TypeError, "DataFrame"),
    ],
)
def test_a_bad_frame_is_refused(frame: pd.DataFrame, columns: list[str], error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        tacit.stats(frame, columns)


@pytest.mark.parametrize("scalers", [[], [StandardScaler()], [StandardScaler(with_mean=False)]])
def test_scores_are_those_of_scikit_learn(cancer: tuple[pd.DataFrame, pd.Series], scalers: list[object]) -> None:
    features, labels = cancer
    logistic = LogisticRegression(max_iter=1000)
    model = (make_pipeline(*scalers, logistic) if scalers else logistic).fit(features, labels)
    want = pd.Series(model.predict_proba(features)[:, 1], name="probability")
    shuffled = features.iloc[::-1, ::-1].copy()
    shuffled.iloc[0, 0] = want.iloc[-1] = np.nan
    pd.testing.assert_series_equal(tacit.score(shuffled, model), want[::-1], atol=1e-5, rtol=0)


def test_a_model_without_names_takes_the_columns_in_order(cancer: tuple[pd.DataFrame, pd.Series]) -> None:
    features, labels = cancer
    model = LogisticRegression(max_iter=1000).fit(features.to_numpy(), labels)
    np.testing.assert_allclose(tacit.score(features, model), model.predict_proba(features.to_numpy())[:, 1], atol=1e-5)
    with pytest.raises(ValueError, match="4 values for 5 features"):
        tacit.score(features.assign(more=1), model)


def test_other_estimators_are_refused(cancer: tuple[pd.DataFrame, pd.Series]) -> None:
    features, labels = cancer
    for other in [LinearSVC(), make_pipeline(MinMaxScaler(), LogisticRegression())]:
        with pytest.raises(TypeError, match="give a LogisticRegression"):
            tacit.score(features, other.fit(features, labels))
    with pytest.raises(ValueError, match="not fitted"):
        tacit.score(features, LogisticRegression())
    with pytest.raises(ValueError, match="3 classes"):
        tacit.score(features, LogisticRegression(max_iter=1000).fit(features, np.arange(len(labels)) % 3))


def test_a_subclass_may_compute_anything_and_is_refused(cancer: tuple[pd.DataFrame, pd.Series]) -> None:
    class ClippingScaler(StandardScaler):
        def transform(self, X: pd.DataFrame, copy: bool | None = None) -> np.ndarray:
            return super().transform(X).clip(-1, 1)

    class Shifted(LogisticRegression):
        def decision_function(self, X: pd.DataFrame) -> np.ndarray:
            return super().decision_function(X) - 2

    for other in [make_pipeline(ClippingScaler(), LogisticRegression()), Shifted(max_iter=1000)]:
        with pytest.raises(TypeError, match="give a LogisticRegression"):
            tacit.score(cancer[0], other.fit(*cancer))


def test_names_are_never_passed_over(cancer: tuple[pd.DataFrame, pd.Series]) -> None:
    weights, mean = pd.Series({"b": 1.0, "a": 2.0}), pd.Series({"b": 3.0, "a": 4.0})
    want = tacit.Model(["a", "b"], [2, 1], 0, [4, 3], [5, 6])
    assert tacit.Model(["a", "b"], weights, 0, mean, pd.Series([5, 6])).to_json() == want.to_json()
    with pytest.raises(ValueError, match="weights.*index"):
        tacit.Model(["a", "c"], weights, 0)
    with pytest.raises(ValueError, match="fitted on"):
        tacit.Model.from_sklearn(LogisticRegression(max_iter=1000).fit(*cancer), cancer[0].columns[::-1])
    with pytest.raises(ValueError, match="'1' comes twice"):
        tacit.score(pd.DataFrame({"1": [0.0], 1: [5.0]}), tacit.Model(["1"], [1], 0))


def test_a_model_is_the_commands_file(cancer: tuple[pd.DataFrame, pd.Series], command: Command, tmp_path: Path) -> None:
    features, file = cancer[0], tmp_path / "model.json"
    file.write_text(tacit.Model(features.columns[:2], [0.5, -0.2], -3).to_json())
    want = command("score", CANCER, "--model", file)["probabilities"]
    np.testing.assert_allclose(tacit.score(features, file), want, atol=2e-5)


def test_formulas_and_plans() -> None:
    frame = pd.DataFrame({"x": [1.0, 2.0, np.nan], "y": [3.0, 5.0, 7.0]}, index=list("abc"))
    pd.testing.assert_series_equal(tacit.evaluate("x * y", frame), frame.x * frame.y, rtol=1e-5)
    assert tacit.evaluate("sum(x * y)", frame) == pytest.approx(13, rel=1e-5)
    with pytest.warns(RuntimeWarning, match="centred s before encrypting"):
        assert tacit.evaluate("std(s)", pd.DataFrame({"s": 1.7e9 + np.array([0, 60, 120])})) == pytest.approx(60)
    with pytest.warns(RuntimeWarning, match=r"learnt the sign.* of sum\(w\)"):
        weighted = tacit.evaluate("sum(x * w) / sum(w)", pd.DataFrame({"x": [1.0, 2, 4], "w": [0.0, 1, 3]}))
    assert weighted == pytest.approx(3.5, rel=1e-5)
    assert tacit.evaluate("x * y", frame[:1]).to_dict() == pytest.approx({"a": 3}, rel=1e-5)
    plan = tacit.plan("sum(x * x)", {"x": (0, 10)}, rows=100, precision=16, verify=True)
    assert plan["depth"] == 1 and plan["measured"]["bits"] >= 16
    with pytest.raises(ValueError, match='"y" has no range'):
        tacit.plan("x * y", {"x": (0, 10)}, rows=100)


def test_a_server_keeps_what_the_command_reads(server: str, keys: tacit.Keys, command: Command, tmp_path: Path) -> None:
    client, folder = tacit.Client(server, token=TOKEN), tmp_path / "study"
    frame = pd.DataFrame({"age": [31.0, 45.0, np.nan, 62.0, 80.0]})
    keys.save(folder)
    assert client.upload(frame[:3], "cohort", folder, bounds={"age": (0, 120)}, allow_score=True) == 3
    assert [client.append(frame[3:], "cohort", folder) for _ in range(2)] == [2, 0]
    assert_statistics(client.stored_stats("cohort", folder), frame)
    assert command("stats", "--dataset", "cohort", "--keys", folder, "--server", server)["columns"][0]["mean"] == 54.5

    client.put_model("risk", {"features": ["age"], "weights": [0.1], "intercept": -5})
    scores = client.stored_score("cohort", folder, client.model("risk"))
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(5 - 0.1 * frame.age)), atol=1e-5)
    assert (client.models(), client.datasets()[0]["rows"]) == (["risk"], 5)
    client.delete_model("risk")
    client.delete_dataset("cohort")
    with pytest.raises(LookupError, match="no data set"):
        client.stored_stats("cohort", folder)
    with pytest.raises(PermissionError, match="token"):
        tacit.Client(server, token="another").stats(frame)


def test_flooded_statistics_and_scores_keep_their_digits() -> None:
    frame = pd.DataFrame({"x": [1.5, 2.25, 4.0]})
    client = tacit.Client()
    assert client.stats(frame).loc["x", "variance"] == pytest.approx(frame.x.var(), rel=1e-6)
    want = 1 / (1 + np.exp(1 - 0.5 * frame.x))
    np.testing.assert_allclose(client.score(frame, tacit.Model(["x"], [0.5], -1.0)), want, atol=1e-5)
