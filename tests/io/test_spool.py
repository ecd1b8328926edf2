import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churnflow.io.spool import Spool


@pytest.mark.parametrize("room", [0, 100, np.inf])
def test_tables_and_frames_come_back_from_memory_and_from_disk(room):
    table = pa.table({"id": ["a", None, "c"], "n": [1, 2, 3], "nothing": pa.nulls(3)})
    frame = pd.DataFrame({"any": [1, "two", None]}, index=[7, 3, 5])
    tables, spool = [table, table.slice(1, 1), frame, table.slice(0, 0), frame[:0]], Spool(room)
    for each in tables:
        spool.append(each)
    assert all(back.equals(each) for back, each in zip(spool, tables, strict=True))
