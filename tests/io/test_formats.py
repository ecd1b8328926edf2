import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import zipfile
from contextlib import closing

import pyarrow as pa
import pytest

from churnflow.data.loading import load_dataset
from churnflow.errors import InputError
from churnflow.io import limits
from churnflow.io.read import read_file
from churnflow.options.files import FileOptions, TableOptions
from churnflow.schema.ids import ids_of

PLAIN = FileOptions()
ROLES = TableOptions(target="churn", id="customer")


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def csv(table):
    return table.to_csv(index=False).encode()


def as_json(table, orient, **options):
    return table.to_json(orient=orient, date_format="iso", **options).encode()


def arff(table):
    header = "".join(f"@ATTRIBUTE '{name}' string\n" for name in table)
    rows = table.to_csv(index=False, header=False, quotechar="'", na_rep="?")
    return f"% A comment\n@relation customers\n{header}\n@data\n% Another\n{rows}"


FORMATS = {
    "text": csv,
    "bz2": lambda table: bz2.compress(csv(table)),
    "xz": lambda table: lzma.compress(csv(table)),
    "zstd": lambda table: pa.compress(csv(table), "zstd", asbytes=True),
    "zip": lambda table: zipped({"a/x.csv": csv(table), "__MACOSX/._x": "", "README.txt": "Hi"}),
    "zipped parquet": lambda table: zipped({"x.parquet": table.to_parquet()}),
    "xlsx": lambda table: written(table.to_excel, index=False, engine="xlsxwriter"),
    "zipped xlsx": lambda table: zipped({"x.xlsx": FORMATS["xlsx"](table)}),
    "feather": lambda table: written(table.to_feather),
    "stata": lambda table: written(table.to_stata, write_index=False),
    "stata 118": lambda table: written(table.to_stata, write_index=False, version=118),
    "records": lambda table: as_json(table, "records", indent=2),
    "wrapped records": lambda table: as_json(table, "table", index=False),
    "columns": lambda table: as_json(table, "columns"),
    "split": lambda table: as_json(table, "split"),
    "lines": lambda table: gzip.compress(as_json(table, "records", lines=True)),
    "arff": arff,
}


@pytest.fixture(scope="module")
def clean(clean_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "customers.csv"
    path.write_bytes(csv(clean_table))
    return load_dataset(path, ROLES)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_table_under_any_suffix(kind, table, save, clean):
    other = load_dataset(save(FORMATS[kind](table), "x.xls"), ROLES)
    assert other.digest == clean.digest
    assert other.id_hashes.tolist() == clean.id_hashes.tolist()


def test_json_keeps_long_ids_and_flattens_objects(save):
    rows = [{"id": 2**62 + 1, "plan": {"name": "Pro"}}, {"id": None}]
    raw = read_file(save("\n".join(map(json.dumps, rows))), PLAIN, ["plan.name"])
    assert ids_of(raw, "id").tolist() == [str(2**62 + 1), ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"a": [1]}), "pickle, which is never loaded"),
        (gzip.compress(b"X\n\0\0\0\x03"), "R data file"),
        (b"$FL2@(#) IBM SPSS", "SPSS"),
        (b"%PDF-1.7\n", "PDF"),
        (b"<html><table>", "HTML"),
        (zipped({"a.csv": "x", "b.csv": "y"}), "zip archive of 'a.csv', 'b.csv'"),
        (b'{"a": 1}\n{"a": ', "in JSON.*line 2"),
        (b"[[1, 2]]", "each row must be an object"),
        (b"<stata_dta><header>", "in Stata"),
        (bytes(12) + b"\xc2\xea\x81\x60", "in SAS"),
        (b"@relation r\n@attribute a real\n@data\n{0 1}", "sparse"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(content, message, save):
    with pytest.raises(InputError, match=message):
        read_file(save(content), PLAIN, [])


def test_an_unknown_encoding_is_named_for_json_too(save):
    with pytest.raises(InputError, match="--encoding nonsense is unknown"):
        read_file(save('[{"a": 1}]'), FileOptions(encoding="nonsense"), [])


def test_a_database_is_named(table, tmp_path):
    with closing(sqlite3.connect(tmp_path / "x.csv")) as database:
        table.to_sql("customers", database)
    with pytest.raises(InputError, match="is an SQLite database"):
        read_file(tmp_path / "x.csv", PLAIN, [])


@pytest.mark.parametrize("name", ["ORCID", "PAR1", "[id]", "{id}", "%share", "BZh", "<id>"])
def test_a_header_is_not_taken_for_a_format(name, save):
    assert list(read_file(save(f"{name},b\n1,2\n"), PLAIN, []).cells) == [name, "b"]


def test_an_oversized_parquet_file_is_refused_from_its_footer(table, save, monkeypatch):
    content = table.to_parquet()
    without_rows = save(content[:5] + bytes(500) + content[505:])
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    with pytest.raises(InputError, match="130 rows of 9 columns"):
        read_file(without_rows, PLAIN, [])
