"""What each hospital runs, on the table that its node config names."""

import numpy as np
import tacit.flower
from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from . import task

app = ClientApp(mods=[tacit.flower.encryption_mod])


@app.train()
def train(message: Message, context: Context) -> Message:
    table = np.load(str(context.node_config["table"]))
    model = task.train(message.content.array_records["arrays"], table)
    metrics = MetricRecord({"num-examples": len(table)})
    return Message(RecordDict({"arrays": model, "metrics": metrics}), reply_to=message)
