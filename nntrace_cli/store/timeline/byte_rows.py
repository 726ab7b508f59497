"""Building a block of records at once, as an Arrow column of bytes."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Bools


def column_of(values: Iterable[bytes]) -> pa.Array:
    return pa.array(values, pa.large_binary())


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Row by row. Plain bytes are the same in every row."""
    columns = [pa.scalar(part, pa.large_binary()) if isinstance(part, bytes) else part for part in (*parts, b"")]
    return pc.binary_join_element_wise(*columns)


def only(where: Bools, rows: pa.Array) -> pa.Array:
    """A column that has `rows` at the places where the mask holds, and is empty elsewhere."""
    return pa.concat_arrays([column_of([b""]), rows]).take(np.cumsum(where) * where)


def write_rows(file: BinaryIO, rows: pa.Array) -> None:
    _, offsets, data = rows.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[rows.offset, rows.offset + len(rows)]].tolist()
    file.write(data[start:end])
