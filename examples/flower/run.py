"""Trains the app over a SuperLink and three SuperNodes on loopback, and fails unless it matches plain FedAvg.

pip install './python[flower]' scikit-learn
python examples/flower/run.py

The patients are the 569 of the Breast Cancer Wisconsin (Diagnostic) table (Wolberg, Street and Mangasarian, 1995), as
scikit-learn ships it. The table names no hospital, so the three are made up.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import tacit.flower
from breast_cancer import task
from flwr.app import Array, ArrayRecord, MetricRecord, RecordDict
from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer

HOST = "127.0.0.1"
TOLERANCE = 1e-5
PATIENCE_SECONDS = 300


def tables() -> list[NDArray[Any]]:
    """Three hospitals of unequal size, and patients who are held out."""
    features, labels = load_breast_cancer(return_X_y=True)
    # This stands in for units that real hospitals would agree on.
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    return np.split(np.column_stack([features, labels]), [80, 230, 460])


def plain_fedavg(hospitals: list[NDArray[Any]], rounds: int) -> ArrayRecord:
    model = task.initial_model()
    for _ in range(rounds):
        replies = [
            RecordDict({"arrays": task.train(model, table), "metrics": MetricRecord({"n": len(table)})})
            for table in hospitals
        ]
        model = aggregate_arrayrecords(replies, "n")
    return model


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def wait_for(port: int) -> None:
    for _ in range(10 * PATIENCE_SECONDS):
        with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.1)
    raise TimeoutError("the SuperLink did not start")


@contextmanager
def running(folder: Path, *line: str) -> Iterator[subprocess.Popen[bytes]]:
    """One of Flower's programs, which ends with all that it started. Its output goes to the folder's log."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FLWR_HOME": str(folder),
        # Nothing leaves this machine.
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }
    folder.mkdir(exist_ok=True)
    with (
        open(folder / "log", "ab") as log,
        subprocess.Popen(line, env=environment, stdout=log, stderr=log, process_group=0) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def encrypted_fedavg(hospitals: list[NDArray[Any]], rounds: int, folder: Path) -> ArrayRecord:
    keys = tacit.Keys.for_averaging(weight_range=100, max_samples=10**6, min_sites=3)
    keys.save(folder / "keys")
    link, *ports = free_ports(1 + len(hospitals))
    (folder / "config.toml").write_text(f'[superlink.example]\naddress = "{HOST}:{link}"\ninsecure = true\n')
    out = folder / "model.npz"
    with ExitStack() as stack:
        # Without TLS, which will do only on loopback.
        listen = ["--insecure", "--host", HOST, "--port"]
        line = ["flower-superlink", *listen, str(link), "--disable-runtime-dependency-installation"]
        stack.enter_context(running(folder / "link", *line))
        wait_for(link)
        for number, (table, port) in enumerate(zip(hospitals, ports, strict=True)):
            np.save(folder / f"{number}.npy", table)
            config = f"tacit-keys='{folder}/keys' table='{folder}/{number}.npy'"
            line = ["flower-supernode", *listen, str(port), "--superlink", f"{HOST}:{link}", "--node-config", config]
            stack.enter_context(running(folder / f"node{number}", *line))
        line = ["flwr", "run", str(Path(__file__).parent), "example", "--stream", "-c", f"rounds={rounds} out='{out}'"]
        stack.enter_context(running(folder, *line)).wait(PATIENCE_SECONDS)
    saved = ArrayRecord({name: Array(values) for name, values in np.load(out).items()})
    return tacit.flower.decrypt(saved, keys)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    *hospitals, held_out = tables()
    with tempfile.TemporaryDirectory() as folder:
        try:
            encrypted = encrypted_fedavg(hospitals, rounds, Path(folder))
            plain = plain_fedavg(hospitals, rounds)
            gap = max(np.abs(encrypted[name].numpy() - array.numpy()).max() for name, array in plain.items())
        except Exception:
            for log in Path(folder).glob("**/log"):
                print(f"==> {log}\n{log.read_text()}", file=sys.stderr)
            raise
    for name, model in [("plain", plain), ("encrypted", encrypted)]:
        print(f"{name}: {task.accuracy(model, held_out):.1%} of {len(held_out)} held-out patients are right")
    print(f"after {rounds} rounds, the largest gap in a weight is {gap:.1e}")
    if not gap <= TOLERANCE:
        sys.exit("the models have drifted apart")


if __name__ == "__main__":
    main()
