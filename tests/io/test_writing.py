import errno

import numpy as np
import pandas as pd
import pytest

from churnflow.errors import InputError, StorageError
from churnflow.io import write as writing
from churnflow.io.atomic import atomic
from churnflow.io.read import read_file
from churnflow.io.write import check_output, write_table
from churnflow.options.files import FileOptions
from churnflow.schema.columns import numbers_of
from churnflow.schema.ids import id_keys, ids_of
from churnflow.schema.levels import Levels

SUFFIXES = [".csv", ".csv.gz", ".xlsx", ".parquet"]
HARMLESS = ["007", "-5", "-1.5e-3", "+44 (20) 7946-0018", 'Zoë, "Z"', "http://x.example", "{=1}"]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "\t=1", "-A1", "-1\n+A1"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_chunks_come_back_and_join_by_id(suffix, tmp_path):
    ids = HARMLESS + FORMULAS
    scores = np.append(np.linspace(-1, 1, len(ids) - 1).round(6), np.nan)
    table = pd.DataFrame({"id": ids, "score": scores, "reason": [None] * 4 + ["late"] * 10})
    path = tmp_path / f"calls{suffix}"
    write_table([table[:4].astype({"reason": object}), table[4:]], path)
    raw = read_file(path, FileOptions(), ["id"])
    assert ids_of(raw, "id")[: len(HARMLESS)].tolist() == HARMLESS
    assert id_keys(ids_of(raw, "id")).tolist() == id_keys(ids).tolist()
    np.testing.assert_array_equal(numbers_of(raw, "score", FileOptions()), scores)
    assert list(tmp_path.iterdir()) == [path]


def test_formulas_stay_text(tmp_path):
    table = pd.DataFrame({"=name": pd.Categorical(FORMULAS), "n": 1})
    write_table([table], tmp_path / "calls.csv")
    assert pd.read_csv(tmp_path / "calls.csv")["'=name"].tolist() == [f"'{x}" for x in FORMULAS]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_text_comes_back_as_it_was(suffix, tmp_path):
    random = np.random.default_rng(0)
    made_up = ["".join(random.choice([*"'+-=@a1e."], 4)) + "x" for _ in range(500)]
    texts = [*HARMLESS, *FORMULAS, "+Plus", "'+Plus", "''@Home", "'t Hooft", "'-5", *made_up]
    write_table([pd.DataFrame({"=name": texts, "n": 1})], tmp_path / f"calls{suffix}")
    raw = read_file(tmp_path / f"calls{suffix}", FileOptions(), ["n"])
    assert raw.cells["=name"].tolist() == texts


def test_a_level_that_was_learned_with_its_guard_is_still_known():
    assert Levels(["Basic", "'+Plus"]).position("+Plus") == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_existing_file_survives_a_failure(suffix, save, tmp_path):
    def chunks():
        yield pd.DataFrame({"id": ["a"]})
        raise InputError("a bad row")

    path = save("last month", f"calls{suffix}")
    with pytest.raises(InputError, match="a bad row"):
        write_table(chunks(), path)
    assert path.read_text() == "last month"
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_is_a_storage_error(tmp_path):
    with pytest.raises(StorageError, match="No space left"), atomic(tmp_path / "calls.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_too_many_rows_for_excel(tmp_path):
    with pytest.raises(InputError, match="1,048,575 rows"):
        write_table([pd.DataFrame({"n": range(writing.EXCEL_ROWS)})], tmp_path / "calls.xlsx")


@pytest.mark.parametrize(
    ("name", "message"), [("calls.txt", "must end in"), ("gone/calls.csv", "does not exist")]
)
def test_a_bad_path_is_refused_early(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)


def test_excel_gets_as_text_what_it_would_round_or_cannot_hold(tmp_path):
    noon = pd.Timestamp("2024-01-31 12:00")
    row = {"sim": 8949020000012345678, "seen": noon.tz_localize("CET"), "tags": [1, 2], "n": 3}
    write_table([pd.DataFrame([row])], tmp_path / "list.xlsx")
    back = pd.read_excel(tmp_path / "list.xlsx", engine="calamine", dtype=object)
    assert back.iloc[0].tolist() == ["8949020000012345678", noon, "[1, 2]", 3]
