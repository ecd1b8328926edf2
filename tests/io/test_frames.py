"""A DataFrame in place of a file."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from churnflow.data.later_tables import load_like
from churnflow.data.loading import audit_file, load_dataset
from churnflow.errors import InputError
from churnflow.io import limits
from churnflow.io import read as reading
from churnflow.io.read import read_chunks, read_file
from churnflow.options.files import FileOptions, TableOptions
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Frame
from churnflow.snapshots.snapshot import take_snapshot

PLAIN = FileOptions()
ROLES = TableOptions(target="churn", id="customer")


@pytest.fixture(scope="module")
def clean(clean_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "customers.csv"
    clean_table.to_csv(path, index=False)
    return load_dataset(path, ROLES)


def assert_same(data, expected):
    pd.testing.assert_frame_equal(data.X, expected.X, check_exact=True)
    np.testing.assert_array_equal(data.y, expected.y)
    np.testing.assert_array_equal(data.id_hashes, expected.id_hashes)
    assert data.digest == expected.digest


TABLES = {
    "text ids": lambda t: t.assign(customer="C" + t["customer"]),
    "integer ids": lambda t: t.assign(customer=t.index + 17_850),
    "a blank id": lambda t: t.assign(customer=pd.array([None, *(t.index[1:] + 4 * 10**12)])),
    "a blank 0/1 label": lambda t: t.assign(customer=t.index, churn=["", *t.index[1:] % 2]),
    "booleans": lambda t: t.assign(customer=t.index, churn=t["churn"] == "Yes", on=t.index < 50),
}


@pytest.mark.parametrize("kind", TABLES)
def test_read_csv_gives_the_dataset_of_the_file(kind, table, save):
    # `pd.read_csv` would take the plan called None for a blank.
    path = save(TABLES[kind](table.replace({"plan": {"None": "Free"}})))
    frame, expected = Frame(pd.read_csv(path), path.name), load_dataset(path, ROLES)
    data = load_dataset(frame, ROLES)
    assert_same(data, expected)
    assert_same(load_like(frame, expected.schema, PLAIN), expected)
    assert (data.name, data.source, str(frame)) == (path.name, None, path.name)
    assert audit_file(frame, ROLES).columns == expected.audit.columns
    assert data.audit == expected.audit


def mixed(column):
    return pd.Series([(str, float, Decimal)[n % 3](str(v)) for n, v in enumerate(column)])


FRAMES = {
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda t: t.astype("category"),
    "object": lambda t: t.astype(object),
    "mixed": lambda t: t.assign(charge=mixed(t["charge"]), balance=mixed(t["balance"])),
    "zoned": lambda t: t.assign(signup=t["signup"].dt.tz_localize("UTC").dt.tz_convert("Japan")),
    "named index": lambda t: t.set_index("customer"),
    "index that is a column too": lambda t: t.set_index("customer", drop=False),
    "unnamed index": lambda t: t.set_axis(t.index[::-1] // 2),
    "half-named index": lambda t: t.set_index("customer", append=True),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_any_dtype_and_index_is_read_and_left_as_it_was(kind, table, clean):
    frame = FRAMES[kind](table)
    before = frame.copy()
    data = load_dataset(Frame(frame, "data"), ROLES)
    assert_same(data, clean)
    assert [column.name for column in data.audit.columns] == list(table)
    pd.testing.assert_frame_equal(frame, before)


def test_a_frame_is_scored_in_chunks(table, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_CELLS", 300)
    chunks = list(read_chunks(Frame(table, "data"), PLAIN, ["Charge"], ["plan", "absent"]))
    assert len(chunks) == 4
    joined = pd.concat([chunk.cells for chunk in chunks], ignore_index=True)
    pd.testing.assert_frame_equal(joined, table[["charge", "plan"]])
    assert chunks[-1].place(-1) == "row 130"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:0], "data has a header but no rows"),
        (lambda t: t.rename(columns={"churn": "chrun"}), "data has no column 'churn'. Did you"),
        (lambda t: t.rename(columns={"city": "plan"}), "data: .* duplicate column names: 'plan'"),
    ],
)
def test_an_unusable_frame_says_why(change, message, table):
    with pytest.raises(InputError, match=message):
        read_file(Frame(change(table), "data"), PLAIN, ["churn"])


def test_an_oversized_frame_is_refused_except_for_scoring(table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    frame = Frame(table, "data")
    with pytest.raises(InputError, match="130 rows of 9 columns"):
        read_file(frame, PLAIN, [])
    assert sum(map(len, read_chunks(frame, PLAIN, ["customer"]))) == 130


def test_a_snapshot_of_a_frame_is_that_of_the_file(table, save):
    log = table.assign(customer=table.index % 40)
    options = SnapshotOptions(id="customer", date="signup", amount="charge", category="plan")
    taken, expected = (take_snapshot(data, options) for data in (Frame(log, "log"), save(log)))
    pd.testing.assert_frame_equal(taken.whole(), expected.whole())
    assert taken.counts == expected.counts
