"""What the server runs. It has no key, so the model that it saves is encrypted."""

import numpy as np
import tacit.flower
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from . import task

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    strategy = tacit.flower.EncryptedFedAvg(min_train_nodes=3, fraction_evaluate=0.0)
    result = strategy.start(grid, task.initial_model(), num_rounds=int(context.run_config["rounds"]))
    arrays = {name: array.numpy() for name, array in result.arrays.items()}
    np.savez(str(context.run_config["out"]), allow_pickle=False, **arrays)
