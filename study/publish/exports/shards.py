"""A table as numbered Parquet files, written one row group at a time."""

from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

SHARD_BYTES = 500_000_000


def write_shards(folder: Path, split: str, groups: Iterable[pa.Table], **options: Any) -> None:
    """Write `split`-00000.parquet and so on, the names by which `datasets` and the Hub know a split."""
    folder.mkdir(exist_ok=True)
    groups = iter(groups)
    for number in count():
        first = next(groups, None)
        if first is None:
            return
        path = folder / f"{split}-{number:05}.parquet"
        with pq.ParquetWriter(path, first.schema, **options) as writer:
            for group in chain([first], groups):
                writer.write_table(group)
                if path.stat().st_size >= SHARD_BYTES:
                    break
