"""Folders of Parquet files, globs and Delta tables on a disk."""

import json
import struct
import sys
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake

import churnflow
from churnflow.commands.output import list_output
from churnflow.errors import InputError, StorageError, UnconfirmedWriteError
from churnflow.io.lake.catalog import is_one_table, tables_in
from churnflow.io.lake.pinning import pinning
from churnflow.io.read import read_chunks, read_file
from churnflow.io.selection import Days, OneOf, Selection
from churnflow.io.write import check_output, write_table
from churnflow.lists.list_files import lists_in
from churnflow.options.config import resolve
from churnflow.options.databases import OutputOptions
from churnflow.options.files import FileOptions
from churnflow.options.score import ScoreOptions
from churnflow.options.snapshot import SnapshotOptions
from churnflow.schema.columns import times_of
from churnflow.snapshots.recipe.read import read_recipe
from tests.pipeline import gym

AS_WRITTEN = FileOptions()


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def read(place):
    return pa.table(read_file(Path(place), AS_WRITTEN, []).cells).to_pydict()


def selected(place, column, **selection):
    chunks = read_chunks(Path(place), AS_WRITTEN, [column], selection=Selection(**selection))
    return [value for chunk in chunks for value in chunk.cells[column]]


def spoil(path, column):
    """Overwrite a column's pages, and leave the footer as it is."""
    chunk, content = pq.read_metadata(path).row_group(0).column(column), Path(path).read_bytes()
    start, size = chunk.dictionary_page_offset, chunk.total_compressed_size
    Path(path).write_bytes(content[:start] + b"\x15" * size + content[start + size :])


@pytest.fixture
def events():
    for month in 1, 2, 10:
        put(f"events/month={month}/part-0.parquet", id=[month], day=[date(2024, month, 15)])
    for left_behind in "_SUCCESS", "README.md", "month=1/.part-0.parquet.crc":
        Path("events", left_behind).write_text("no rows")
    return Path("events")


def test_a_folder_is_one_table_with_its_partition_keys(events):
    table = read(events)
    assert (table["id"], table["month"]) == ([1, 2, 10], [1, 2, 10])


def test_a_partition_key_keeps_its_spelling():
    for store in "007", "__HIVE_DEFAULT_PARTITION__":
        put(f"sales/store={store}/page=a%2Fb.html/000000_0", id=[1])
    assert read("sales") == {"id": [1, 1], "store": ["007", None], "page": ["a/b.html"] * 2}
    assert selected("sales", "store")[0] == "007"  # though no column of the files is read


@pytest.mark.parametrize(
    ("glob", "ids"),
    [("month=1*", [1, 10]), ("*/*.parquet", [1, 2, 10]), ("**/month=[12]/p*", [1, 2])],
)
def test_a_glob(events, glob, ids):
    assert read(events / glob)["month"] == ids


def test_a_name_with_brackets_is_no_glob():
    put("old [1]/a.parquet", id=[1])
    assert read("old [1]") == read("old [1]/*.parquet") == {"id": [1]}


def test_types_that_differ_only_in_width_are_joined():
    put("t/0.parquet", n=pa.array([1], pa.int8()), plan=pa.nulls(1))
    put("t/1.parquet", plan=pa.array(["a"]).dictionary_encode(), n=[2.5])
    assert read("t") == {"n": [1, 2.5], "plan": [None, "a"]}


def test_sparks_last_day_does_not_overflow():
    ends = pa.table({"end": [datetime(9999, 12, 31)]})
    pq.write_table(ends, "t.parquet", use_deprecated_int96_timestamps=True)
    assert read("t.parquet")["end"][0].year == 9999


LAST = "events/month=10/part-0.parquet"
FAULTS = {
    "month=10/part-0.parquet cannot be read": lambda: Path(LAST).write_bytes(
        Path(LAST).read_bytes()[:-20]
    ),
    "part-1.parquet cannot be read": Path("events/month=2/part-1.parquet").touch,
    "events is half written": Path("events/_temporary").mkdir,
    "month=2 is half written": Path("events/month=2/_temporary").mkdir,
    "month=1/part-0.parquet has 'day', and .*month=10/part-0.parquet does not": lambda: put(
        LAST, id=[1]
    ),
    "month=10/part-0.parquet has 'age'": lambda: put(LAST, id=[1], day=[None], age=[3]),
    "'id' is string in .*month=10": lambda: put(LAST, id=["a"], day=[None]),
    "has month=2/late.csv, and only Parquet": Path("events/month=2/late.csv").touch,
    "is a Hudi table": Path("events/.hoodie").mkdir,
}


@pytest.mark.parametrize("place", ["events", "events/month=*"])
@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_folder_stops_before_its_first_row(events, place, message):
    FAULTS[message]()
    with pytest.raises(InputError, match=message):
        next(read_chunks(Path(place), AS_WRITTEN, ["id"]))


@pytest.mark.parametrize("place", ["empty", "empty/*.parquet", "absent/*"])
def test_nothing_to_read(place):
    Path("empty").mkdir()
    with pytest.raises(InputError, match="no Parquet file in"):
        read(place)


@pytest.mark.parametrize("place", ["events", LAST])
def test_a_column_that_is_not_used_is_not_read(events, place):
    spoil(LAST, column=1)
    assert selected(place, "id")[-1] == 10
    with pytest.raises(InputError, match="cannot be read"):
        read(place)


def test_dates_prune_by_the_footers_and_keep_rows_without_one(events):
    put("events/month=11/part-0.parquet", id=[11, 12], day=[date(2024, 11, 15), None])
    spoil(LAST, column=0)
    days = Days("Day", date(2024, 2, 15), date(2024, 10, 14))
    assert selected(events, "id", days=days) == [2, 11, 12]


def test_rows_keep_their_numbers_when_row_groups_are_passed_over():
    days = [date(2024, month, 1) for month in (1, 9, 2, 3)]
    pq.write_table(pa.table({"day": days}), "t.parquet", row_group_size=1)
    early = Selection(days=Days("day", last=date(2024, 3, 1)))
    [chunk] = read_chunks(Path("t.parquet"), AS_WRITTEN, ["day"], selection=early)
    assert chunk.lines.tolist() == [1, 3, 4]


def test_a_pruned_partition_is_not_even_opened():
    put("t/kind=sale/day=2024-01-01/0.parquet", id=[1])
    put("t/kind=01/day=2024-01-01/0.parquet", id=[2])  # SQL may take this for '1'
    for other in "kind=view/day=2024-01-01", "kind=sale/day=2024-01-02":
        Path("t", other).mkdir(parents=True)
        Path("t", other, "0.parquet").touch()
    filters, days = (OneOf("kind", ("sale", "1")),), Days("day", last=date(2024, 1, 1))
    assert selected("t", "id", filters=filters, days=days) == [2, 1]


def test_a_key_that_the_files_store_too_prunes_nothing():
    for month in 1, 2:
        put(f"t/day=2024-0{month}-01/0.parquet", id=[month], day=[date(2024, month, 20)])
    assert selected("t", "id", days=Days("day", first=date(2024, 1, 10))) == [1, 2]


def test_a_command_sees_one_version_of_a_table(events):
    with pinning():
        before = read(events)
        put("events/month=0/part-0.parquet", id=[0], day=[None])
        assert read(events) == before
    assert read(events)["id"] == [0, 1, 2, 10]


@pytest.mark.parametrize("settings", [{}, {"delta.columnMapping.mode": "name"}])
def test_a_delta_table_is_its_newest_version(settings):
    rows = pa.table({"id": [3, 1, 2], "the plan": ["c/%", "a b", "a b"]})
    write_deltalake("t", rows, partition_by="the plan", configuration=settings)
    DeltaTable("t").delete("id = 1")
    assert read("t") == {"id": [2, 3], "the plan": ["a b", "c/%"]}


def test_a_column_that_was_added_to_a_delta_table_is_blank_before():
    write_deltalake("t", pa.table({"id": [1]}))
    write_deltalake("t", pa.table({"id": [2], "age": [30]}), mode="append", schema_mode="merge")
    assert read("t") == {"id": [1, 2], "age": [None, 30]}


def commit(table, *actions):
    Path(table, f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))


def z85(content):
    signs = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(f">{len(content) // 4}I", content)
    return "".join(signs[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def test_rows_that_a_deletion_vector_marks_are_gone():
    """Databricks deletes in this way. `deltalake` does not, so the commit is written by hand."""
    rows = pa.table({"id": range(5), "plan": ["a b"] * 5})
    settings = {"delta.enableDeletionVectors": "true"}
    write_deltalake("my t", rows, partition_by="plan", configuration=settings)
    log = Path(f"my t/_delta_log/{0:020}.json").read_text().splitlines()
    [file] = [action["add"] for action in map(json.loads, log) if "add" in action]
    # A 64-bit roaring bitmap of the positions 0 and 2.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 0, 2)
    vector = {"storageType": "i", "pathOrInlineDv": z85(bitmap), "cardinality": 2}
    vector["sizeInBytes"] = len(bitmap)
    removed = {"path": file["path"], "dataChange": True}
    commit("my t", {"remove": removed}, {"add": file | {"deletionVector": vector}})
    assert read("my t")["id"] == [1, 3, 4]


def test_a_delta_feature_that_is_not_known_is_refused():
    write_deltalake("t", pa.table({"id": [1]}))
    features = {"readerFeatures": ["timeTravel2"], "writerFeatures": ["timeTravel2"]}
    commit("t", {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features})
    with pytest.raises((InputError, StorageError), match="timeTravel2"):
        read("t")


def test_delta_columns_that_are_mapped_by_id_are_refused():
    write_deltalake("t", pa.table({"id": [1]}), configuration={"delta.columnMapping.mode": "id"})
    with pytest.raises(InputError, match="column mapping by id"):
        read("t")


@pytest.mark.parametrize("place", ["t/*/*.parquet", "t/plan=a", "."])
def test_a_delta_tables_files_are_not_read_without_its_log(place):
    write_deltalake("t", pa.table({"id": [1], "plan": ["a"]}), partition_by="plan")
    with pytest.raises(InputError, match="t is a Delta table"):
        read(place)


def test_a_missing_extra_is_named(monkeypatch):
    write_deltalake("t", pa.table({"id": [1]}))
    monkeypatch.delitem(sys.modules, "churnflow.io.lake.s3", raising=False)
    for module in "deltalake", "boto3":
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match="'delta' extra"):
        read("t")
    with pytest.raises(InputError, match="'delta' extra"):
        check_output(Path("list.delta"))
    with pytest.raises(InputError, match="'s3' extra"):
        check_output(resolve(OutputOptions, {"output": "s3://crm/list.csv"}).output)


def test_a_delta_table_is_written_whole_or_not_at_all():
    def failing():
        yield pd.DataFrame({"id": [9]})
        raise InputError("the second chunk failed")

    def another_commits():
        write_deltalake("t.delta", pa.table({"id": [3], "a b": ["z"]}), mode="append")

    write_table([pd.DataFrame({"old": [0], "a b": [7]})[:0]], "t.delta")
    write_table([pd.DataFrame({"id": [n], "a b": ["x"]}) for n in (1, 2)], "t.delta")
    with pytest.raises(InputError, match="second chunk"):
        write_table(failing(), "t.delta")
    with pytest.raises(StorageError, match="Cannot write the Delta table"):
        write_table([pd.DataFrame({"id": [9], "a b": ["y"]})], "t.delta", another_commits)
    assert read("t.delta") == {"id": [1, 2, 3], "a b": ["x", "x", "z"]}


@pytest.mark.parametrize(
    ("data", "output", "message"),
    [
        ("events", "events/month=1/list.parquet", "part of events, which is read"),
        ("*.parquet", "list.parquet", r"part of \*.parquet, which is read"),
        ("events", "theirs", "theirs is not a list"),
        ("events", "files.delta", "exists, and is no Delta table"),
    ],
)
def test_an_output_harms_no_table(events, data, output, message):
    write_deltalake("theirs", pa.table({"id": [1]}))
    put("files.delta/0.parquet", id=[1])
    with pytest.raises(InputError, match=message):
        list_output(OutputOptions(output=Path(output)), (Path(data), AS_WRITTEN))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": "s3://AKIA:hunter2@crm/a.csv"}, "without credentials"),
        ({"data": "s3://crm/a.csv?secret_key=hunter2"}, "without credentials"),
        ({"data": "s3://"}, "s3://bucket/path"),
        ({"data": "gs://crm/a.csv"}, "only s3://"),
        ({"data": "s3://crm/a.csv", "table": "a"}, "need a database's URL"),
        ({"data": "a.csv", "contacts": "s3://crm/history"}, "--contacts cannot be on S3"),
    ],
)
def test_an_address_that_cannot_be_used(given, message):
    with pytest.raises(InputError, match=message) as caught:
        resolve(ScoreOptions, given | {"model": "m"})
    assert "hunter2" not in str(caught.value)


def test_the_tables_of_a_folder(events):
    write_deltalake("plans", pa.table({"id": [1]}))
    tables = ["calls/2024/01/0.parquet", "orders.parquet/part.0.parquet", "customers.parquet"]
    tables += ["orders.parquet/part.1.parquet", "sales/jan.parquet", "sales/feb.parquet"]
    for path in [*tables, "archive/customers.parquet", ".cache/0.parquet"]:
        put(path, id=[1])
    put("archive/orders.parquet", amount=[1])
    Path("mlruns/1").mkdir(parents=True)
    assert list(tables_in(Path())) == ["calls", "customers", "events", "orders", "plans", "sales"]
    assert is_one_table(events)
    assert not any(map(is_one_table, [Path(), Path("archive")]))


def test_a_recipes_folder_is_a_table_or_holds_it(events):
    for path in "all/orders", "all/refunds", "calls/calls", "calls/calls_2":
        put(f"{path}.parquet", id=[1])
    sources = {"orders": "all", "visits": "events", "calls": "calls"}
    tables = {name: {"source": source, "date": "day"} for name, source in sources.items()}
    written = {"id": "id", "label": {"table": "orders", "amount": "n"}}
    written["tables"] = tables | {"events": {"date": "day"}}
    recipe = read_recipe(None, SnapshotOptions(recipe=written))
    found = [str(table.source) for table in recipe.tables.values()]
    assert found == ["all/orders.parquet", "events", "calls", "events"]


@pytest.mark.integration
def test_a_draft_makes_no_feature_of_the_calendar_in_folders_names():
    contracts, visits = gym.tables(members=300).values()
    contracts.to_parquet("contracts.parquet")
    keys = {"year": visits.day.dt.year, "club": visits.index % 2}
    visits.assign(**keys).to_parquet("visits", partition_cols=list(keys))
    drafted = yaml.safe_load(churnflow.snapshot(".").recipe)["tables"]
    assert drafted["visits"] == {"date": "day", "drop": ["year"]}


def test_a_duckdb_file_is_told_to_be_given_as_a_url():
    duckdb.connect("crm.duckdb").close()
    with pytest.raises(InputError, match=r"Give it as duckdb:///crm\.duckdb"):
        read("crm.duckdb")


def test_a_partition_that_was_written_twice_is_refused():
    table = pd.DataFrame({"month": ["a", "a", "b", "b"], "paid": [1, 2, 1, 2]})
    table.to_parquet("log", partition_cols=["month"])
    assert len(read_file(Path("log"), AS_WRITTEN, [])) == 4
    table[2:].to_parquet("log", partition_cols=["month"])
    with pytest.raises(InputError, match="would count twice"):
        read_file(Path("log"), AS_WRITTEN, [])


def test_a_link_into_a_delta_table_is_refused_as_the_path_is():
    write_deltalake("log", pa.table({"month": ["a"], "paid": [1]}), partition_by="month")
    Path("link").symlink_to("log/month=a")
    with pytest.raises(InputError, match="is a Delta table"):
        read_file(Path("link"), AS_WRITTEN, [])


def test_two_types_of_text_are_one():
    put("log/1.parquet", plan=pa.array(["a"], pa.large_string()))
    put("log/2.parquet", plan=pa.array(["b"], pa.string_view()))
    assert read_file(Path("log"), AS_WRITTEN, []).cells["plan"].tolist() == ["a", "b"]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata", "America/Chicago"])
def test_local_midnights_keep_their_day_in_any_format(zone):
    days = pd.date_range("2024-03-25", periods=14)
    table = pd.DataFrame({"day": days.tz_localize(zone), "paid": 1})
    table.to_csv("log.csv", index=False)
    write_deltalake("log", table.assign(day=table["day"].dt.tz_convert("UTC")))
    for source in "log.csv", "log":
        read = times_of(read_file(Path(source), AS_WRITTEN, []), "day", AS_WRITTEN).values
        assert (read // 1).tolist() == (days - pd.Timestamp(0)).days.tolist()


def test_a_folder_of_lists_is_not_taken_for_one():
    for month in 1, 2:
        put(f"lists/{month}.parquet", id=["a", "b"], probability=[0.3 * month, 0.1], rank=[1, 2])
    with pytest.raises(InputError, match="holds several lists"):
        lists_in(read_file(Path("lists"), AS_WRITTEN, []), "id", None)


def test_a_delta_commit_whose_checkpoint_fails_is_never_taken_for_undone():
    settings = {"delta.checkpointInterval": "1"}
    write_deltalake("calls", pa.table({"id": [1]}), configuration=settings)
    Path("calls/_delta_log", f"{1:020}.checkpoint.parquet").mkdir()  # so none can be written
    with suppress(UnconfirmedWriteError):  # deltalake 1.7 reports the checkpoint, and 1.8 does not
        write_table([pd.DataFrame({"id": [2]})], Path("calls"))
    assert read("calls") == {"id": [2]}


def test_a_delta_commit_whose_reply_is_lost_is_unconfirmed(monkeypatch):
    def write_and_lose_the_reply(*arguments, **options):
        write_deltalake(*arguments, **options)
        raise ConnectionResetError

    write_deltalake("calls", pa.table({"id": [1]}))
    monkeypatch.setattr("deltalake.write_deltalake", write_and_lose_the_reply)
    with pytest.raises(UnconfirmedWriteError):
        write_table([pd.DataFrame({"id": [2]})], Path("calls"))
    assert read("calls") == {"id": [2]}


@pytest.mark.parametrize("given", ["log/year=2024/month=02", "log/year=2024/month=02/*", "latest"])
def test_one_partition_has_the_keys_of_its_path(given):
    put("log/year=2024/month=02/0.parquet", paid=[1])
    Path("latest").symlink_to("log/year=2024/month=02")
    assert read(given) == read("log") == {"paid": [1], "year": [2024], "month": ["02"]}


def test_a_key_that_the_files_store_in_another_case_is_one_column():
    put("log/month=1/0.parquet", Month=[1], paid=[1])
    assert read("log/month=1") == read("log") == {"Month": [1], "paid": [1]}


def test_what_windows_and_pandas_add_to_a_folder_is_passed_over():
    put("log/month=1/0.parquet", paid=[1])
    put("log/month=2/0.parquet", paid=[2], __index_level_0__=[7])
    for name in "Thumbs.db", "desktop.ini", "0.parquet:Zone.Identifier":
        Path("log/month=1", name).write_text("[x]")
    assert read("log") == {"paid": [1, 2], "month": [1, 2]}


@pytest.mark.parametrize("copy", ["month=1 - Copy", "month=1 copy 2", "month=1 (1)"])
def test_a_partition_that_was_copied_beside_itself_is_refused(copy):
    for folder in "month=1", copy:
        put(f"log/{folder}/0.parquet", paid=[1, 2])
    with pytest.raises(InputError, match="would count twice"):
        read("log")
