"""The real TenSEAL against a real server. ANALYTICS_SERVER is the command that starts one."""

import base64
import http.client
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tenseal as ts

ROOT = Path(__file__).parents[2]
TABLE = np.random.default_rng(1).normal(size=(12, 30))
WEIGHTS = np.linspace(-0.5, 0.5, 30)


@pytest.fixture(scope="module")
def address():
    command = shlex.split(os.environ.get("ANALYTICS_SERVER", str(ROOT / "target/debug/analytics-server")))
    with subprocess.Popen([*command, "--listen", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split("http://")[1].strip()
        finally:
            server.kill()


def text(raw):
    return base64.b64encode(raw).decode()


class Client:
    def __init__(self, address, ring=4096, primes=(30, 20, 30), scale=20, galois=True, **options):
        self.address = address
        self.context = ts.context(ts.SCHEME_TYPE.CKKS, ring, coeff_mod_bit_sizes=list(primes), **options)
        self.context.global_scale = 2**scale
        if galois:
            self.context.generate_galois_keys()
        self.public = text(self.context.serialize())
        self.rows = [self.encrypt(row) for row in TABLE]

    def encrypt(self, row):
        return text(ts.ckks_vector(self.context, row).serialize())

    def post(self, route, headers=None, **body):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        connection.request(
            "POST", f"/api/analytics/{route}", json.dumps({"context": self.public, **body}), headers or {}
        )
        reply = connection.getresponse()
        return reply.status, json.load(reply)

    def result(self, route, **body):
        status, reply = self.post(route, **body)
        assert status == 200, reply
        return ts.ckks_vector_from(self.context, base64.b64decode(reply["result"])).decrypt()

    def refused(self, cause, route, **body):
        status, reply = self.post(route, **body)
        assert 400 <= status < 500 and cause in reply["error"], (status, reply)


@pytest.mark.parametrize("kind", [ts.ENCRYPTION_TYPE.ASYMMETRIC, ts.ENCRYPTION_TYPE.SYMMETRIC])
@pytest.mark.parametrize(
    "ring, primes, scale, tolerance",
    [(4096, (30, 20, 30), 20, 0.05), (8192, (60, 40, 40, 60), 40, 1e-6), (4096, (40, 29, 40), 29, 1e-3)],
)
def test_the_three_routes(address, ring, primes, scale, tolerance, kind):
    client = Client(address, ring, primes, scale, encryption_type=kind)
    assert client.result("mean", rows=client.rows) == pytest.approx(TABLE.sum(0), abs=tolerance)
    deviations = client.result("variance", rows=client.rows, mean=TABLE.mean(0).tolist())
    assert deviations == pytest.approx(len(TABLE) * TABLE.var(0), abs=2 * tolerance)
    logit = client.result("score", row=client.rows[0], weights=WEIGHTS.tolist(), bias=0.25)
    assert logit == pytest.approx([TABLE[0] @ WEIGHTS + 0.25], abs=tolerance)


def test_zero_weights_and_a_row_that_the_client_has_computed_on(address):
    client = Client(address, 8192, (60, 40, 40, 60), 40)
    assert client.result("score", row=client.rows[0], weights=[0] * 30, bias=1) == pytest.approx([1], abs=1e-6)
    halved = text((ts.ckks_vector(client.context, TABLE[1]) * 0.5).serialize())
    assert client.result("mean", rows=[client.rows[0], halved]) == pytest.approx(TABLE[0] + TABLE[1] / 2, abs=1e-5)


@pytest.mark.parametrize("global_scale", [20, 26])
def test_a_scale_far_below_the_primes_keeps_its_digits(address, global_scale):
    client = Client(address, 4096, (40, 29, 40), global_scale, galois=False)
    row = text(ts.ckks_vector(client.context, TABLE[0], 2**20).serialize())
    assert client.result("variance", rows=[row], mean=[0] * 30) == pytest.approx(TABLE[0] ** 2, abs=0.03)


def test_a_scale_that_leaves_no_room_is_refused(address):
    client = Client(address, 4096, (40, 29, 40), 35, galois=False)
    client.refused("no room", "variance", rows=client.rows, mean=[0] * 30)


def test_a_row_far_below_the_global_scale_is_refused(address):
    client = Client(address, 4096, (40, 29, 40), 29, galois=False)
    rows = [client.rows[0], text(ts.ckks_vector(client.context, TABLE[1], 2**18).serialize())]
    client.refused("rows[1]: has a scale", "variance", rows=rows, mean=[0] * 30)


def test_the_client_can_compute_on_a_logit(address):
    client = Client(address, 8192, (60, 40, 40, 60), 40)
    _, reply = client.post("score", row=client.encrypt([1, 2, 3]), weights=[1, 1, 1], bias=1)
    logit = ts.ckks_vector_from(client.context, base64.b64decode(reply["result"]))
    assert logit.mm([[1, 2]]).decrypt() == pytest.approx([7, 14], abs=1e-4)
    assert ts.CKKSVector.pack_vectors([logit, logit]).decrypt() == pytest.approx([7, 7], abs=1e-4)


def test_bad_input_is_named_and_the_server_goes_on(address):
    client = Client(address, galois=False)
    rows = client.rows[:2]
    client.refused("secret key", "mean", rows=rows, context=text(client.context.serialize(save_secret_key=True)))
    client.refused("rows[1]: is cut", "mean", rows=[rows[0], rows[1][:1000]])
    client.refused("the context: is cut", "mean", rows=rows, context=client.public[:1000])
    client.refused("base64", "mean", rows=["?"])
    client.refused("no rows", "mean", rows=[])
    client.refused("at most 16384", "mean", rows=[""] * 20_000)
    client.refused("decompress past", "mean", rows=[""] * 10_000)
    client.refused("rows[1] has 2 values", "mean", rows=[rows[0], client.encrypt([1, 2])])
    client.refused("other parameters", "mean", rows=Client(address, primes=(31, 20, 30), galois=False).rows)
    client.refused("the mean has 1 values", "variance", rows=rows, mean=[0])
    client.refused("missing field `mean`", "variance", rows=rows)
    client.refused("range", "variance", rows=rows, mean=[0] * 30, bound=100)
    client.refused("generate_galois_keys", "score", row=rows[0], weights=WEIGHTS.tolist(), bias=0)
    client.refused("256 MiB", "mean", headers={"Content-Length": str(5 << 30)}, rows=rows)
    assert client.result("mean", rows=rows) == pytest.approx(TABLE[:2].sum(0), abs=0.05)


def test_the_example(address):
    command = [sys.executable, ROOT / "examples/tenseal_client.py", f"http://{address}"]
    lines = subprocess.check_output(command, text=True, env={**os.environ, "no_proxy": "127.0.0.1"}).splitlines()
    assert lines == ["means [2.0, 30.0]", "variances [1.0, 700.0]", "logit 1.5"]
