"""Measures the package against the command, and on a cluster of two worker processes. Linux only.

    cargo build --release --bins && pip install './python[dask]'
    python python/benches/benchmark.py

It prints one JSON object, and exits 1 if any result differs from pandas's by more than 1e-5.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import tacit
import tacit.dask
from distributed import Client

COLUMNS = 30
TOLERANCE = 1e-5


def partition(seed: int, rows: int) -> pd.DataFrame:
    """Skewed columns of sizes from 0.001 to 1000, which drift between partitions. Two have gaps."""
    random = np.random.default_rng(seed)
    values = random.lognormal(0.01 * (seed % 50), 0.5, (rows, COLUMNS)) * np.logspace(-3, 3, COLUMNS)
    values[:, :2][random.random((rows, 2)) < 0.05] = np.nan
    return pd.DataFrame(values, columns=[f"x{at}" for at in range(COLUMNS)])


def summary(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"count": frame.count(), "mean": frame.mean(), "variance": frame.var()})


def error(got: pd.DataFrame, want: pd.DataFrame) -> float:
    """The largest relative error. Exits if it is past the tolerance, or if a count is off at all."""
    worst = float(np.abs(got[want.columns].to_numpy() / want.to_numpy() - 1).max())
    if not (worst <= TOLERANCE and got["count"].equals(want["count"])):
        sys.exit(f"a result is wrong, by {worst:.1e}")
    return worst


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The quickest run's seconds and result."""

    def once() -> tuple[float, Any]:
        start, result = time.perf_counter(), work()
        return time.perf_counter() - start, result

    return min((once() for _ in range(repeats)), key=lambda run: run[0])


def against_command(command: Path, rows: int, repeats: int, scratch: Path) -> dict[str, Any]:
    frame, table, model_file = partition(0, rows), scratch / "table.csv", scratch / "model.json"
    model = tacit.Model(frame.columns, np.linspace(-1, 1, COLUMNS), 0.1, frame.mean(), frame.std())
    frame.to_csv(table, index=False)
    model_file.write_text(model.to_json())
    jobs: dict[str, tuple[list[Any], Callable[[], Any]]] = {
        "stats": (["stats", table], lambda: tacit.stats(frame)),
        "score": (["score", table, "--model", model_file], lambda: tacit.score(frame, model)),
    }
    report: dict[str, Any] = {"rows": rows}
    for name, (arguments, job) in jobs.items():
        theirs, output = timed(partial(subprocess.check_output, [command, *arguments, "--json"]), repeats)
        ours, result = timed(job, repeats)
        reply = json.loads(output)
        if name == "stats":
            error(result, summary(frame))
        else:
            np.testing.assert_allclose(result, np.array(reply["probabilities"], float), atol=2 * TOLERANCE)
        report[name] = {
            "python_seconds": ours,
            "command_seconds": theirs,
            "ratio": ours / theirs,
            # Python starts from a frame, and the command from a file.
            "ratio_without_reading": ours / (theirs - reply["run"]["seconds"]["read"]),
        }
    return report


def cluster(workers: int) -> Client:
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def peak_megabytes() -> float:
    # getrusage would count the parent's memory too.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def on_cluster(rows: int, shard_rows: int, repeats: int, folder: Path) -> dict[str, Any]:
    sizes = [min(shard_rows, rows - start) for start in range(0, rows, shard_rows)]
    frame, keys = (
        dd.from_map(partition, range(len(sizes)), sizes, meta=partition(0, 0)),
        tacit.Keys.generate(max_rows=rows),
    )
    want = summary(frame.compute(scheduler="sync"))
    encrypting, _ = timed(lambda: tacit.dask.encrypt(frame, keys.public, folder))
    size = sum(file.stat().st_size for file in folder.iterdir())
    report: dict[str, Any] = {"rows": rows, "shards": len(sizes), "bytes": size, "encrypt_seconds": encrypting}

    aggregate = partial(tacit.dask.aggregate, folder, keys.public)
    for name, workers in [("one_worker", 1), ("two_workers", 2)]:
        with cluster(workers) as client:
            seconds, sums = timed(aggregate, repeats)
            peak = max(client.run(peak_megabytes).values())
        report[name] = {"seconds": seconds, "peak_megabytes": peak, "error": error(keys.decrypt(sums), want)}
    report["speedup"] = report["one_worker"]["seconds"] / report["two_workers"]["seconds"]

    with cluster(2) as client, ThreadPoolExecutor(1) as thread:
        (address, pid), *_ = client.run(os.getpid).items()
        running = thread.submit(aggregate)
        # Once it holds partial sums, its death loses finished work as well as a running task.
        while sum(str(key).startswith("add") for key in client.has_what([address])[address]) < 2:
            if running.done():
                sys.exit("the run ended before a worker could be killed; use more rows")
            time.sleep(0.01)
        os.kill(pid, signal.SIGKILL)
        after = keys.decrypt(running.result())
    report["killed_worker"] = {"error": error(after, want), "same_result": after.equals(keys.decrypt(sums))}

    times = 1e9 / rows
    report["estimate_for_a_billion_rows"] = {
        "terabytes": size * times / 1e12,
        "encrypt_hours_on_this_machine": encrypting * times / 3600,
        "aggregate_worker_hours": report["one_worker"]["seconds"] * times / 3600,
    }
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--command", type=Path, default=Path(__file__).parents[2] / "target/release/tacit")
    parser.add_argument("--table-rows", type=int, default=100_000, help="against the command")
    parser.add_argument("--cluster-rows", type=int, default=5_000_000)
    parser.add_argument("--shard-rows", type=int, default=102_400)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run counts")
    parser.add_argument("--scratch", type=Path, help="where the shards go: about 3.2 KB a row")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        report = {
            "against_command": against_command(
                options.command.resolve(), options.table_rows, options.repeats, Path(scratch)
            ),
            "cluster": on_cluster(options.cluster_rows, options.shard_rows, options.repeats, Path(scratch, "shards")),
        }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
