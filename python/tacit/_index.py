"""A partition's index as bytes. Arrow holds it, since unpickling a file from shared storage could run code."""

import json

import pandas as pd
import pyarrow as pa


def encode(index: pd.Index) -> bytes | None:
    """None if the labels would not come back as they are."""
    # Arrow keeps the nullable dtypes of columns, and loses those of an index.
    numbers = [str(level) for level in range(index.nlevels)]
    levels = index.set_names(numbers).to_frame(index=False)
    names = json.dumps([name if isinstance(name, int | None) else str(name) for name in index.names])
    sink = pa.BufferOutputStream()
    try:
        table = pa.Table.from_pandas(levels, preserve_index=False)
        with pa.ipc.new_stream(sink, table.schema.with_metadata({**table.schema.metadata, "names": names})) as stream:
            stream.write_table(table)
        data: bytes = sink.getvalue().to_pybytes()
        return data if decode(data).equals(index) else None
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None


def decode(data: bytes) -> pd.Index:
    table = pa.ipc.open_stream(data).read_all()
    return table.to_pandas().set_index(table.column_names).index.set_names(json.loads(table.schema.metadata[b"names"]))
