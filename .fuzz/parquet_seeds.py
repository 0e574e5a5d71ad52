"""Writes small Parquet files in each layout to `corpus/parquet`, for the fuzzer to start from. It needs pyarrow."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

TEXT = pa.table({"a": ["took 5", "took 15", None, "took 5"], "b": [["x", "xy"], [], None, ["x"] * 9]})
TABLES = {
    "text": TEXT,
    "scalars": pa.table({"a": [1, -2], "b": pa.array([5, None], pa.timestamp("us")), "c": [Decimal("1.5"), None]}),
    "nested": pa.table(
        {"a": pa.array([[("k", 0.5)], None], pa.map_(pa.string(), pa.float32())), "b": [{"x": True}] * 2}
    ),
    "fixed": pa.table({"a": pa.array([b"ab", b"ac", None], pa.binary(2))}),
}


def encoded_as(encoding: str) -> dict[str, Any]:
    return {"use_dictionary": False, "column_encoding": dict.fromkeys(["a", "b.list.element"], encoding)}


LAYOUTS: list[tuple[str, dict[str, Any]]] = [
    *((table, {}) for table in TABLES),
    *((table, {"use_dictionary": False, "data_page_version": "2.0"}) for table in TABLES),
    *(("text", {"compression": codec}) for codec in ("snappy", "gzip", "lz4", "zstd")),
    ("text", encoded_as("DELTA_BYTE_ARRAY")),
    ("text", encoded_as("DELTA_LENGTH_BYTE_ARRAY")),
    ("text", {"row_group_size": 2, "data_page_size": 1, "write_batch_size": 1}),
    ("fixed", encoded_as("DELTA_BYTE_ARRAY")),
    ("fixed", encoded_as("BYTE_STREAM_SPLIT")),
    ("scalars", {"use_deprecated_int96_timestamps": True}),
    ("nested", {"store_schema": True}),
]

folder = Path(__file__).parent / "corpus" / "parquet"
folder.mkdir(parents=True, exist_ok=True)
for number, (table, options) in enumerate(LAYOUTS):
    usual = {"compression": "none", "store_schema": False, "write_statistics": False}
    pq.write_table(TABLES[table], folder / f"seed-{number}", **usual | options)
