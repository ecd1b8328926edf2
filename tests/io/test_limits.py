"""Input past the limits is refused before it fills the memory."""

import gzip
import tracemalloc

import pytest
import xlsxwriter

from churnflow.errors import InputError
from churnflow.io import limits
from churnflow.io.read import read_file
from churnflow.options.files import FileOptions

ROWS = b"a,churn\n" + b"1,0\n" * 200


def packed(start, unit, megabytes):
    return gzip.compress(start) + gzip.compress(unit * (10**6 // len(unit))) * megabytes


@pytest.mark.parametrize(
    ("start", "unit"), [(b"", b"x"), (ROWS, b"x"), (ROWS, b"1,"), (ROWS, "é".encode())]
)
def test_a_line_of_gigabytes(start, unit, save):
    # The damaged end shows if the file is read that far.
    path = save(packed(start, unit, 3000) + b"damaged", "line.csv.gz")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="a row of over 4,000,000 bytes"):
            read_file(path, FileOptions(), ["churn"])
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()


def test_a_row_whose_quoted_cells_never_end(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1000)
    with pytest.raises(InputError, match="a row of over"):
        read_file(save(ROWS + b'"x\n' + b'","x\n' * 1000), FileOptions(), ["churn"])


def test_a_long_cell_among_the_first_rows_is_named(save):
    with pytest.raises(InputError, match="line 2 has a cell of over"):
        read_file(save(f"a,churn\n{'x' * 200_000},1\n"), FileOptions(separator=","), ["churn"])


@pytest.mark.parametrize("start", [b'[{"a": "', b"@relation r\n", b"PAR1\x15", b"PK\x03\x04"])
def test_a_format_that_is_read_whole(start, save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WHOLE_BYTES", 2_000_000)
    with pytest.raises(InputError, match="must be read whole"):
        read_file(save(packed(start, b"x", 3), "whole.gz"), FileOptions(), [])


@pytest.mark.parametrize("corner", ["stray", None])
def test_a_cell_in_the_far_corner_of_a_sheet(corner, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["churn", 1, 0])
        sheet.write(20_000, 16_383, corner, book.add_format({"bold": True}))
    if corner:
        with pytest.raises(InputError, match="stray cell"):
            read_file(tmp_path / "a.xlsx", FileOptions(), [])
    else:
        assert len(read_file(tmp_path / "a.xlsx", FileOptions(), [])) == 2
