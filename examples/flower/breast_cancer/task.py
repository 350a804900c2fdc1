"""Logistic regression by gradient descent. A table's last column is the diagnosis."""

from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord
from numpy.typing import NDArray

FEATURES = 30
STEPS = 10
LEARNING_RATE = 0.1


def initial_model() -> ArrayRecord:
    return ArrayRecord({"weight": Array(np.zeros(FEATURES)), "bias": Array(np.zeros(1))})


def train(model: ArrayRecord, table: NDArray[Any]) -> ArrayRecord:
    weight, bias = model["weight"].numpy(), model["bias"].numpy()
    features, labels = table[:, :-1], table[:, -1]
    for _ in range(STEPS):
        residuals = 1 / (1 + np.exp(-(features @ weight + bias))) - labels
        weight = weight - LEARNING_RATE * residuals @ features / len(table)
        bias = bias - LEARNING_RATE * residuals.mean()
    return ArrayRecord({"weight": Array(weight), "bias": Array(bias)})


def accuracy(model: ArrayRecord, table: NDArray[Any]) -> float:
    logits = table[:, :-1] @ model["weight"].numpy() + model["bias"].numpy()
    return float(np.mean((logits > 0) == table[:, -1]))
