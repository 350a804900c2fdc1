"""Federated averaging in Flower, with a server that sees neither an update nor the model.

    app = ClientApp(mods=[tacit.flower.encryption_mod])    # in place of ClientApp()
    strategy = tacit.flower.EncryptedFedAvg()              # in place of FedAvg()

Every SuperNode holds the same secret key, in the folder that `tacit-keys` names in its node config, or else
TACIT_KEYS does. The server holds no key. It needs the extra `flower`.
"""

import os
from collections.abc import Callable, Iterable
from logging import getLogger
from typing import Any, cast

import numpy as np

try:
    from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
    from flwr.serverapp import Grid
    from flwr.serverapp.strategy import FedAvg, Result
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install Tacit with its extra `flower`", name=error.name) from error

from . import _native, fed
from ._arrays import matching
from ._keys import Keys

__all__ = ["EncryptedFedAvg", "decrypt", "encryption_mod"]

# The node config's entry for the key folder.
_KEYS = "tacit-keys"
# The array that holds the bytes of an update or a sum.
_ENCRYPTED = "encrypted by tacit"
# The records that the strategy sends. A client with no mod does not find the model, and so trains and sends nothing.
_MODEL = "tacit.model"
_TERMS = "tacit.terms"

_log = getLogger("flwr")


def decrypt(arrays: ArrayRecord, keys: Keys) -> ArrayRecord:
    """The model in the `arrays` that `EncryptedFedAvg` ends with. The initial model, which is plain, stays as it is."""
    if _ENCRYPTED not in arrays:
        return arrays
    mean = {name: Array(values) for name, values in fed.decrypt(_bytes(arrays), keys).items()}
    return ArrayRecord(mean | {name: array for name, array in arrays.items() if name != _ENCRYPTED})


def encryption_mod(message: Message, context: Context, call_next: Callable[[Message, Context], Message]) -> Message:
    """Decrypts the model that a client is sent, and encrypts the one that it trains. No array leaves in the clear.

    Put it first among the mods, so that the others work on plain arrays. Metrics are not encrypted.
    """
    if _TERMS not in message.content:
        if message.content.array_records:
            raise ValueError("the server does not add encrypted updates; use tacit.flower.EncryptedFedAvg there")
        return _without_arrays(call_next(message, context))
    # Never from the run's config, which would let the server choose the key.
    folder = context.node_config.get(_KEYS) or os.getenv("TACIT_KEYS")
    if not folder:
        raise ValueError(f"this node has no keys; start it with --node-config '{_KEYS}=\"FOLDER\"'")
    keys = Keys.load(str(folder))

    # In a simulation the nodes may share one message's records, so those are left as they are.
    records = dict(message.content)
    terms: Any = records.pop(_TERMS)
    records[terms["arrays-key"]] = decrypt(cast(ArrayRecord, records.pop(_MODEL)), keys)
    message.content = RecordDict(records)

    reply = call_next(message, context)
    if reply.has_error() or message.metadata.message_type.partition(".")[0] != "train":
        return _without_arrays(reply)
    samples = _samples(reply.content, terms["samples-key"])
    if len(reply.content.array_records) != 1:
        raise ValueError(f"training replied with {len(reply.content.array_records)} ArrayRecords; reply with one")
    [(key, trained)] = reply.content.array_records.items()
    # An empty tensor holds the place of one that is left out.
    weights = {name: np.empty(0) if name in terms["exclude"] else array.numpy() for name, array in trained.items()}
    try:
        update = fed.encrypt(weights, keys, samples=samples, round=terms["round"], site=str(context.node_id))
    except ValueError as error:
        # Flower sends an exception's text to the server, and this one may quote a weight.
        _log.error("%s", error)
        raise ValueError("the update could not be encrypted; the node's own log says why") from None
    reply.content = RecordDict({**reply.content, key: _record(update)})
    return reply


class EncryptedFedAvg(FedAvg):
    """Flower's `FedAvg`, with the same arguments, for clients that use `encryption_mod`.

    The arrays that it ends with are encrypted: `decrypt` reads them. `exclude` names tensors that are not averaged,
    where `*` stands for any text. They keep their initial values.
    """

    def __init__(self, *args: Any, exclude: Iterable[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._exclude = [exclude] if isinstance(exclude, str) else list(exclude)
        self._left_out: dict[str, Array] = {}

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float = 3600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Callable[[int, ArrayRecord], MetricRecord | None] | None = None,
    ) -> Result:
        """As `FedAvg.start`, but there can be no `evaluate_fn`. The initial arrays may be an earlier run's result."""
        if evaluate_fn is not None:
            raise ValueError("the server cannot read the model; leave out evaluate_fn, and evaluate on the clients")
        return super().start(grid, initial_arrays, num_rounds, timeout, train_config, evaluate_config)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """`FedAvg`'s messages, in the form that the mod reads."""
        names = arrays.keys() - {_ENCRYPTED} if _ENCRYPTED in arrays else matching(arrays, self._exclude)
        self._left_out = {name: array for name, array in arrays.items() if name in names}
        return self._for_mod(server_round, super().configure_train(server_round, arrays, config, grid))

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """`FedAvg`'s messages, in the form that the mod reads."""
        return self._for_mod(server_round, super().configure_evaluate(server_round, arrays, config, grid))

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """The encrypted sum of this round's updates. With fewer than the key demands, the model stays as it was."""
        updates, contents, least = [], [], 1
        for reply in self._check_and_log_replies(replies, is_train=True)[0]:
            name = f"the update of node {reply.metadata.src_node_id}"
            [arrays] = reply.content.array_records.values()
            if list(arrays) != [_ENCRYPTED]:
                raise ValueError(f"{name} came in the clear; give its ClientApp tacit.flower.encryption_mod")
            update = _bytes(arrays)
            its_round, min_sites = _native.describe_update(update, name)
            if its_round != server_round:
                _log.warning("%s is of round %s, so it is left out", name, its_round)
                continue
            updates.append((name, update))
            contents.append(reply.content)
            least = max(least, min_sites)
        if len(updates) < least:
            _log.warning("%d of the %d updates that a sum needs came, so the model stays", len(updates), least)
            return None, None
        total = _record(_native.aggregate_updates(iter(updates)))
        return ArrayRecord({**total, **self._left_out}), self.train_metrics_aggr_fn(contents, self.weighted_by_key)

    def _for_mod(self, server_round: int, messages: Iterable[Message]) -> list[Message]:
        terms = ConfigRecord(
            {
                "round": server_round,
                "arrays-key": self.arrayrecord_key,
                "samples-key": self.weighted_by_key,
                "exclude": list(self._left_out),
            }
        )
        messages = list(messages)
        for message in messages:
            records = dict(message.content)
            model = records.pop(self.arrayrecord_key)
            message.content = RecordDict({**records, _MODEL: model, _TERMS: terms})
        return messages


def _record(data: bytes) -> ArrayRecord:
    # An ordinary array, so that an app's own code can save it.
    return ArrayRecord({_ENCRYPTED: Array(np.frombuffer(data, np.uint8))})


def _bytes(arrays: ArrayRecord) -> bytes:
    return arrays[_ENCRYPTED].numpy().tobytes()


def _samples(content: RecordDict, key: str) -> int:
    counts = [metrics[key] for metrics in content.metric_records.values() if key in metrics]
    if len(counts) != 1 or isinstance(counts[0], list) or counts[0] % 1:
        raise ValueError(f"the reply's metrics give {counts} for {key!r}; give one whole number of samples")
    return int(counts[0])


def _without_arrays(reply: Message) -> Message:
    if reply.has_content() and reply.content.array_records:
        raise ValueError("only a reply to training is encrypted, and this one has arrays too; leave them out")
    return reply
