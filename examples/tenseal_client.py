"""A TenSEAL client for the medical paper's routes: means, variances and one score.

Start `cargo run --release -p analytics-server`, then:

    pip install tenseal numpy
    python examples/tenseal_client.py http://127.0.0.1:8000
"""

import base64
import json
import sys
import urllib.request

import tenseal as ts


def text(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def ask(url: str, route: str, context: ts.Context, **fields: object) -> list[float]:
    """Posts to one route and decrypts the answer. The serialized context has no secret key."""
    body = json.dumps({"context": text(context.serialize()), **fields}).encode()
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(f"{url}/api/analytics/{route}", body, headers)) as reply:
        result = base64.b64decode(json.load(reply)["result"])
    values: list[float] = ts.ckks_vector_from(context, result).decrypt()
    return values


def main(url: str) -> None:
    context = ts.context(ts.SCHEME_TYPE.CKKS, 8192, coeff_mod_bit_sizes=[60, 40, 40, 60])
    context.global_scale = 2**40
    context.generate_galois_keys()

    table = [[1.0, 10.0], [2.0, 20.0], [3.0, 60.0]]
    rows = [text(ts.ckks_vector(context, row).serialize()) for row in table]
    bound = 100  # Optional. With it, a result that could wrap around is an error.

    means = [total / len(rows) for total in ask(url, "mean", context, rows=rows, bound=bound)]
    deviations = ask(url, "variance", context, rows=rows, mean=means, bound=bound)
    [logit] = ask(url, "score", context, row=rows[0], weights=[0.5, -0.1], bias=2, bound=bound)
    print("means", [round(mean, 4) for mean in means])
    print("variances", [round(total / (len(rows) - 1), 4) for total in deviations])
    print("logit", round(logit, 4))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000")
