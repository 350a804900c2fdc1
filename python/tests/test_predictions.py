import numpy as np
import pandas as pd
import pytest
import tacit
from conftest import TOKEN
from onnx import TensorProto, helper, numpy_helper
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

IRIS = load_iris(as_frame=True)
FLOWERS, SPECIES = IRIS.data, IRIS.target_names[IRIS.target]
IS_LAST = SPECIES == "virginica"
BY_NAME = ColumnTransformer([("a", StandardScaler(), list(FLOWERS)[:1:-1]), ("b", "passthrough", list(FLOWERS)[:1])])


@pytest.fixture(scope="module")
def pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(FLOWERS, SPECIES)


@pytest.mark.parametrize(
    ("steps", "labels", "method"),
    [
        ([LogisticRegression()], IS_LAST, "predict_proba"),
        ([SimpleImputer(), MinMaxScaler(), LogisticRegression()], SPECIES, "predict_proba"),
        ([BY_NAME, LogisticRegression()], SPECIES, "predict_proba"),
        ([RobustScaler(), Ridge()], IRIS.target, "predict"),
        ([PoissonRegressor()], IRIS.target, "predict"),
        ([StandardScaler(), MLPClassifier([6], random_state=0)], SPECIES, "predict_proba"),
        ([StandardScaler(), MLPClassifier([6], "logistic", random_state=0)], IS_LAST, "predict_proba"),
        ([StandardScaler(), MLPRegressor(hidden_layer_sizes=[5, 3], random_state=0)], IRIS.target, "predict"),
    ],
)
def test_pipelines_keep_their_outputs(steps, labels, method):
    model = make_pipeline(*steps).fit(FLOWERS, labels)
    shuffled = FLOWERS.iloc[:, ::-1].assign(note="x")
    compiled = tacit.compile(model, shuffled)
    want = getattr(model, method)(FLOWERS).reshape(len(FLOWERS), -1)
    np.testing.assert_allclose(compiled.dry_run(shuffled), want, rtol=0, atol=compiled.tolerance)


def test_a_frame_gives_a_frame_and_an_array_an_array(pipeline, tmp_path):
    tacit.compile(pipeline, FLOWERS).save(tmp_path / "iris.tacit")
    new = FLOWERS[:3].set_axis(["a", "b", "c"])
    new.iloc[1, 0] = -99
    with pytest.warns(UserWarning, match="row 'b': .*sepal length.* is missing"):
        got = tacit.predict(new, tmp_path / "iris.tacit", missing=[-99])
    want = pd.DataFrame(pipeline.predict_proba(FLOWERS[:3]), new.index, pipeline.classes_)
    want.loc["b"] = np.nan
    pd.testing.assert_frame_equal(got, want, rtol=0, atol=1e-5, check_column_type=False)
    compiled = tacit.CompiledModel.load(tmp_path / "iris.tacit")
    np.testing.assert_allclose(tacit.predict(FLOWERS.to_numpy(), compiled), pipeline.predict_proba(FLOWERS), atol=1e-5)
    assert compiled.summary()["features"] == list(FLOWERS)


def test_a_server_keeps_the_model(pipeline, server, command, tmp_path):
    client = tacit.Client(server, token=TOKEN)
    client.put_model("iris", tacit.compile(pipeline, FLOWERS))
    with pytest.warns(UserWarning, match="keep them from whoever runs the server"):
        got = client.predict(FLOWERS, "iris", keys=tmp_path / "keys")
    np.testing.assert_allclose(got, pipeline.predict_proba(FLOWERS), atol=1e-5)
    FLOWERS.to_csv(tmp_path / "iris.csv", index=False)
    report = command("predict", tmp_path / "iris.csv", "--model-name", "iris", "--server", server)
    np.testing.assert_allclose(report["outputs"], got, atol=1e-5)
    with pytest.raises(LookupError, match="never leaves the server"):
        client.model("iris")
    client.delete_model("iris")


def test_refusals(pipeline):
    with pytest.raises(ValueError, match="TreeEnsemble"):
        tacit.compile(RandomForestClassifier(2).fit(FLOWERS, SPECIES), FLOWERS)
    with pytest.raises(ValueError, match="not fitted"):
        tacit.compile(LogisticRegression(), FLOWERS)
    with pytest.raises(ValueError, match="petal width"):
        tacit.predict(FLOWERS.iloc[:, :3], tacit.compile(pipeline, FLOWERS))
    changed = Ridge().fit(FLOWERS, IRIS.target)
    changed.predict = lambda rows: np.ones(len(rows))
    with pytest.raises(ValueError, match="differs"):
        tacit.compile(changed, FLOWERS)


@pytest.mark.parametrize("location", ["weights", "../outside", "link", "absolute"])
def test_weights_are_read_only_from_the_models_folder(tmp_path, location):
    (folder := tmp_path / "model").mkdir()
    for path in (folder / "weights", tmp_path / "outside"):
        path.write_bytes(np.float32([2, 3]).tobytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    weights = numpy_helper.from_array(np.zeros((2, 1), np.float32), "w")
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=str(tmp_path / "outside") if location == "absolute" else location)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size]) for name, size in (("x", 2), ("y", 1)))
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
    (folder / "m.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    if location == "weights":
        np.testing.assert_allclose(tacit.compile(folder / "m.onnx", np.eye(2)).dry_run(np.eye(2)), [[2], [3]])
    else:
        with pytest.raises(ValueError, match="own folder"):
            tacit.compile(folder / "m.onnx", np.eye(2))


@pytest.mark.parametrize("shape", [[2, -1], [-1, 4], [-1], [4, 2]])
def test_a_fixed_batch_is_read_as_one_input_or_refused(shape):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["flat"]), helper.make_node("Softmax", ["flat"], ["y"])]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2, 2]) for name in "xy")
    model = helper.make_model(
        helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(np.array(shape), "shape")])
    )
    inputs = np.log([[[1, 2], [3, 4]]])
    if shape in ([-1], [4, 2]):
        with pytest.raises(ValueError, match="batch of 1"):
            tacit.compile(model, inputs)
    else:
        np.testing.assert_allclose(tacit.compile(model, inputs).dry_run(inputs), [[0.1, 0.2, 0.3, 0.4]])
