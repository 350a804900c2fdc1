"""`tacit.flower`, on a grid in this process and on Flower's own servers."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tacit
from conftest import ROOT
from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Error, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg
from flwr.supercore.task_identity import TaskIdentity
from tacit.flower import EncryptedFedAvg, decrypt, encryption_mod

MASK = np.array([0, -np.inf], np.float32)


def record(**arrays: Any) -> ArrayRecord:
    return ArrayRecord({name: Array(np.asarray(values)) for name, values in arrays.items()})


def initial() -> ArrayRecord:
    return record(layer2=np.linspace(-1, 1, 600, dtype=np.float32).reshape(20, 30), layer10=[0.5])


def client(*mods: Any) -> ClientApp:
    """Each node moves the model in its own way, and has its own number of samples."""
    app = ClientApp(mods=list(mods))

    def reply(message: Message, context: Context, **records: Any) -> Message:
        first = float(message.content["arrays"].to_numpy_ndarrays()[0].sum())
        metrics = MetricRecord({"num-examples": 70 * context.node_id, "first": first})
        return Message(RecordDict({**records, "metrics": metrics}), reply_to=message)

    @app.train()
    def train(message: Message, context: Context) -> Message:
        model = {name: 0.9 * array.numpy() + 1 / context.node_id for name, array in message.content["arrays"].items()}
        return reply(message, context, arrays=record(**model))

    app.evaluate()(reply)
    app.query()(lambda message, _: Message(RecordDict({"arrays": initial()}), reply_to=message))
    return app


class Grid:
    """Four nodes. `fate` gives the replies that arrive in a round of training."""

    def __init__(self, app: ClientApp, keys: Path | None, fate: Callable[..., list[Message]] = lambda _, r: r) -> None:
        self.app, self.fate, self.config = app, fate, {"tacit-keys": str(keys)} if keys else {}
        self.replies: list[Message] = []

    def get_node_ids(self) -> list[int]:
        return [1, 2, 3, 4]

    def answer(self, message: Message) -> Message:
        try:
            return self.app(message, Context(1, message.metadata.dst_node_id, self.config, RecordDict(), {}))
        except (KeyError, ValueError) as error:
            return Message(Error(0, repr(error)), reply_to=message)

    def send_and_receive(self, messages: Iterable[Message], timeout: float) -> list[Message]:
        messages = sorted(messages, key=lambda message: message.metadata.dst_node_id)
        replies = [self.answer(message) for message in messages]
        self.replies += replies
        is_training = messages[0].metadata.message_type == "train"
        return self.fate(messages[0].content["config"]["server-round"], replies) if is_training else replies


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    TaskIdentity.task_id = TaskIdentity.run_id = TaskIdentity.node_id = 1
    folder = tmp_path_factory.mktemp("flower") / "keys"
    tacit.Keys.for_averaging(weight_range=100, max_samples=10**6, min_sites=3).save(folder)
    return folder


def assert_same(got: ArrayRecord, want: ArrayRecord) -> None:
    assert list(got) == list(want)
    for ours, theirs in zip(got.to_numpy_ndarrays(), want.to_numpy_ndarrays(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, strict=True)


def test_the_model_and_the_metrics_are_plain_fedavgs_when_a_client_drops_out(folder: Path) -> None:
    def fate(number: int, replies: list[Message]) -> list[Message]:
        return replies[: number - 1] + replies[number:]

    plain = FedAvg().start(Grid(client(), None, fate), initial(), 5)
    result = EncryptedFedAvg().start(Grid(client(encryption_mod), folder, fate), initial(), 5)
    assert_same(decrypt(result.arrays, tacit.Keys.load(folder)), plain.arrays)
    assert result.evaluate_metrics_clientapp[5]["first"] == pytest.approx(plain.evaluate_metrics_clientapp[5]["first"])


def test_the_server_gets_and_keeps_only_ciphertexts(folder: Path) -> None:
    grid = Grid(client(encryption_mod), folder)
    result = EncryptedFedAvg().start(grid, record(w=np.zeros(20_000)), 2)
    seen = [result.arrays, *(arrays for reply in grid.replies for arrays in reply.content.array_records.values())]
    assert len(seen) == 9
    for arrays in seen:
        [data] = arrays.to_numpy_ndarrays()
        # The weights are all equal, and yet every byte is about as common as any other.
        assert np.bincount(data[1000:]).max() < 1.5 * len(data) / 256
        with pytest.raises(ValueError, match="made under key"):
            decrypt(arrays, tacit.Keys.for_averaging())


def test_a_round_of_too_few_sites_or_of_stale_updates_changes_nothing(folder: Path) -> None:
    def fate(number: int, replies: list[Message]) -> list[Message]:
        return {1: replies, 2: replies[:2], 3: replies[:2] + grid.replies[2:4]}[number]

    grid = Grid(client(encryption_mod), folder, fate)
    result = EncryptedFedAvg().start(grid, initial(), 3)
    assert list(result.train_metrics_clientapp) == [1]
    assert_same(
        decrypt(result.arrays, tacit.Keys.load(folder)), FedAvg().start(Grid(client(), None), initial(), 1).arrays
    )


def test_a_mask_keeps_its_place_and_its_values_and_a_run_can_be_resumed(folder: Path) -> None:
    model, grid = record(b=[1.0], mask=MASK, a=[2.0]), Grid(client(encryption_mod), folder)
    halfway = EncryptedFedAvg(exclude=["m*"]).start(grid, model, 2).arrays
    got = decrypt(EncryptedFedAvg().start(grid, halfway, 1).arrays, tacit.Keys.load(folder))
    want = FedAvg().start(Grid(client(), None), model, 3).arrays
    want["mask"] = Array(MASK)
    assert_same(got, want)
    with pytest.raises(ValueError, match="no tensor 'musk'"):
        EncryptedFedAvg(exclude=["musk"]).start(grid, model)


@pytest.mark.parametrize(
    ("strategy", "mods", "has_keys", "cause"),
    [
        (EncryptedFedAvg, [], True, "KeyError"),
        (FedAvg, [encryption_mod], True, "use tacit.flower.EncryptedFedAvg"),
        (EncryptedFedAvg, [encryption_mod], False, "tacit-keys"),
    ],
)
def test_an_app_that_is_half_changed_sends_no_weights(
    folder: Path, strategy: type[FedAvg], mods: list[Any], has_keys: bool, cause: str
) -> None:
    grid = Grid(client(*mods), folder if has_keys else None)
    assert not strategy().start(grid, initial(), 1).arrays
    assert len(grid.replies) == 8 and all(cause in reply.error.reason for reply in grid.replies)


def test_the_environment_can_name_the_keys(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TACIT_KEYS", str(folder))
    result = EncryptedFedAvg().start(Grid(client(encryption_mod), None), initial(), 1)
    assert list(decrypt(result.arrays, tacit.Keys.load(folder))) == list(initial())


def test_arrays_leave_in_no_other_reply(folder: Path) -> None:
    query = Message(RecordDict({"config": ConfigRecord()}), 1, "query")
    assert "only a reply to training" in Grid(client(encryption_mod), folder).answer(query).error.reason


def test_an_error_tells_the_server_no_weight(folder: Path) -> None:
    grid = Grid(client(encryption_mod), folder)
    EncryptedFedAvg().start(grid, record(w=[1370.0]), 1)
    reason = grid.replies[0].error.reason
    assert "could not be encrypted" in reason and "234" not in reason


def test_the_server_cannot_evaluate(folder: Path) -> None:
    with pytest.raises(ValueError, match="evaluate on the clients"):
        EncryptedFedAvg().start(Grid(client(), folder), initial(), evaluate_fn=lambda *_: None)


def test_the_example_matches_plain_fedavg_over_a_superlink() -> None:
    line = [sys.executable, "-B", ROOT / "examples/flower/run.py", "--rounds", "2"]
    subprocess.run(line, check=True, timeout=900)
