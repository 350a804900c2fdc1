"""Writes the seeds of the target `tenseal`. It needs the packages `tenseal` and `zstandard`.

SEAL compresses each object, and a change to compressed bytes seldom gets past zstd. So the seeds are stored plain.
"""

import io
from pathlib import Path

import tenseal
import zstandard

SEAL_MAGIC = b"\x5e\xa1"


def read_number(source: io.BytesIO) -> int:
    byte = source.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * read_number(source)


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([128 + value % 128]) + number(value // 128)


def plain(field: bytes) -> bytes:
    """A SEAL object, or a protobuf message that holds some, with none compressed."""
    if field.startswith(SEAL_MAGIC):
        body: bytes = zstandard.ZstdDecompressor().decompressobj().decompress(field[16:])
        return field[:5] + bytes(3) + (16 + len(body)).to_bytes(8, "little") + body
    if SEAL_MAGIC not in field:
        return field
    source, message = io.BytesIO(field), b""
    while tag := source.read(1):
        if tag[0] % 8 == 2:
            inner = plain(source.read(read_number(source)))
            message += tag + number(len(inner)) + inner
        else:
            message += tag + (source.read(8) if tag[0] % 8 == 1 else number(read_number(source)))
    return message


context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 2048, coeff_mod_bit_sizes=[27, 27])
context.global_scale = 2**20
vector = tenseal.ckks_vector(context, [1.0, -2.0, 3.0]).serialize()
seeds = {"context": plain(context.serialize(save_public_key=False)), "vector": plain(vector), "compressed": vector}
for name, seed in seeds.items():
    (Path(__file__).parent / "tenseal-seeds" / name).write_bytes(seed)
