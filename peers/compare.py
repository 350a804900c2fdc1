#!/usr/bin/env python3
"""Times `bench ops` beside SEAL, SEAL with Intel HEXL, OpenFHE and Lattigo on one thread, and prints a Markdown table.

Needs Linux, Cargo, Go, Python 3.11 or later, and Python 3.10 for OpenFHE's wheel. HEXL needs CMake, a C++ compiler
and Google's cpu_features (Debian's libcpu-features-dev). The peers are installed under target/peers. The programs take
turns, and each operation's least CPU time counts.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve()
INSTALLED = TARGET / "peers"

SETS = {
    "n13": {"log_ring": 13, "base_bits": 60, "depth": 2},
    "n14": {"log_ring": 14, "base_bits": 50, "depth": 7},
    "n15": {"log_ring": 15, "base_bits": 50, "depth": 14},
    "n16": {"log_ring": 16, "base_bits": 50, "depth": 20},
}
SEAL_SWITCHING = {name: {"special_bits": 50 if name == "n14" else 60} for name in SETS}
# How each peer switches keys, within the 128-bit bound. SEAL has one special prime, and OpenFHE works out its own.
SWITCHING: dict[str, dict[str, dict[str, int]]] = {
    "SEAL": SEAL_SWITCHING,
    "HEXL": SEAL_SWITCHING,
    "OpenFHE": {
        "n13": {"digits": 3, "base_bits": 55},  # The widest that it takes on this ring.
        "n14": {"digits": 8},
        "n15": {"digits": 3},
        "n16": {"digits": 2},
    },
    "Lattigo": {
        "n13": {"special_bits": 60, "special_primes": 1},
        "n14": {"special_bits": 50, "special_primes": 1},
        "n15": {"special_bits": 50, "special_primes": 5},
        "n16": {"special_bits": 50, "special_primes": 11},
    },
}
# OpenFHE allocates each result. With these, glibc keeps freed blocks, so it pays no page faults that the others avoid.
PEER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Huge pages, which Tacit's allocator asks for too.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
}

Command = list[str | Path]


def run(command: Command, cwd: Path = HERE, environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, env=os.environ | (environment or {}), stdout=subprocess.PIPE, text=True)
    except FileNotFoundError:
        sys.exit(f"error: {command[0]} was not found; install it, or see --help")
    if done.returncode != 0:
        sys.exit(f"error: `{' '.join(map(str, command))}` failed with status {done.returncode}; see above, and --help")
    return done.stdout


def python_with(package: str, interpreter: str) -> Path:
    """The interpreter of a virtual environment that has `package`."""
    python = INSTALLED / package.partition("=")[0] / "bin/python"
    if not python.exists():
        run([interpreter, "-m", "venv", python.parent.parent])
    run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", package, "numpy"])
    return python


def build_hexl() -> Path:
    """SEAL with HEXL, for this CPU, from the sources of both in the crate that Tacit's SEAL backend uses."""
    home = INSTALLED / "hexl"
    if not (home / "source").exists():
        packages = json.loads(run(["cargo", "metadata", "--format-version", "1", "--features", "seal"], HERE.parent))
        [manifest] = [package["manifest_path"] for package in packages["packages"] if package["name"] == "seal_fhe"]
        shutil.copytree(Path(manifest).with_name("SEAL"), home / "source")
    common = ["BUILD_TYPE=Release", "CXX_FLAGS=-march=native", f"INSTALL_PREFIX={home}", f"PREFIX_PATH={home}"]
    unused = [f"-DSEAL_{part}=OFF" for part in ("BUILD_DEPS", "USE_MSGSL", "USE_ZLIB", "USE_ZSTD")]
    for name, source, settings in [
        ("hexl", home / "source/thirdparty/hexl", ["-DHEXL_BENCHMARK=OFF", "-DHEXL_TESTING=OFF"]),
        ("seal", home / "source", ["-DSEAL_USE_INTEL_HEXL=ON", *unused]),
        ("timer", HERE / "hexl", []),
    ]:
        run(["cmake", "-S", source, "-B", home / name, *(f"-DCMAKE_{setting}" for setting in common), *settings])
        run(["cmake", "--build", home / name, "--parallel", str(os.cpu_count()), "--target", "install"])
    return home / "bin/time_hexl"


def build_lattigo() -> Path:
    run(["go", "build", "-buildvcs=false", "-o", INSTALLED / "lattigo", "."], cwd=HERE / "lattigo")
    return INSTALLED / "lattigo"


def install_peers(names: list[str], old_python: str) -> dict[str, Command]:
    installers: dict[str, Callable[[], Command]] = {
        "SEAL": lambda: [python_with("tenseal==0.3.18", sys.executable), "time_seal.py"],
        "HEXL": lambda: [build_hexl()],
        "OpenFHE": lambda: [python_with("openfhe==1.6.1.0.22.4", old_python), "time_openfhe.py"],
        "Lattigo": lambda: [build_lattigo()],
    }
    return {name: installers[name]() for name in names}


def least(reports: list[Any], field: str, op: str) -> float:
    return float(min(report[field][op] for report in reports))


def table_rows(name: str, bench: Path, peers: dict[str, Command], rounds: int) -> list[list[str]]:
    ours: list[Any] = []
    theirs: dict[str, list[Any]] = {peer: [] for peer in peers}
    for number in range(1, rounds + 1):
        print(f"{name}, round {number} of {rounds}", file=sys.stderr)
        ours.append(json.loads(run([bench, "ops", "--set", name, "--threads", "1", "--json"])))
        for peer, command in peers.items():
            setting = SETS[name] | SWITCHING[peer][name]
            arguments = map(str, setting.values()) if peer == "HEXL" else [json.dumps(setting)]
            theirs[peer].append(json.loads(run([*command, *arguments], environment=PEER_ENVIRONMENT)))
    rows = []
    for op in ours[0]["ops"]:
        time, others = least(ours, "ops", op), [least(reports, "ops", op) for reports in theirs.values()]
        floors = [least(ours, floor, op) for floor in ("ntt_floor", "memory_floor")]
        times = [f"{us:,.0f}" for us in (time, *others)]
        distances = [f"{time / floor:.1f}" if floor else "" for floor in floors]
        rows.append([name, f"`{op}`", *times, f"**{min(others) / time:.1f}**", *distances])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--peers", nargs="+", choices=SWITCHING, default=list(SWITCHING))
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=2)
    parser.add_argument("--bench", type=Path, help="a built `bench`, in place of building one")
    parser.add_argument("--openfhe-python", default="python3.10", help="a Python 3.10")
    options = parser.parse_args()
    if not options.bench:
        run(["cargo", "build", "--release", "--bin", "bench"])
    bench = (options.bench or TARGET / "release/bench").resolve()
    peers = install_peers(options.peers, options.openfhe_python)
    header = ["Set", "Microseconds", "Tacit", *peers, "Times the fastest", "Over NTT floor", "Over memory floor"]
    rows = [row for name in options.sets for row in table_rows(name, bench, peers, options.rounds)]
    for row in [header, ["---"] * 2 + ["--:"] * (len(header) - 2), *rows]:
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
