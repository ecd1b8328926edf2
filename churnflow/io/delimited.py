"""CSV and its relatives, read block by block with every column as text."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from churnflow.errors import InputError
from churnflow.io import headers, limits
from churnflow.io.dialect import Block, Dialect
from churnflow.io.fixed_width import aligned_as_csv
from churnflow.io.formats import WESTERN, encoding_of, open_text, whole_text
from churnflow.io.formulas import unguarded
from churnflow.io.headers import Row
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.options.files import FileOptions

SAMPLE, HEAD, BLOCK = 1 << 16, 1 << 22, 1 << 24
"""The characters that are read to find the separator, to find the header, and at a time."""
SEPARATORS = (",", ";", "\t", "|")
SPACES = " "
DECLARED_SEPARATOR = re.compile(r'\A"?sep=([\t!#-/:-@|~^])?.*', re.IGNORECASE)
"""A first line such as sep=; is how a file tells Excel its separator."""


def read_delimited(path: Path, options: FileOptions, wanted: Collection[str]) -> Iterator[RawTable]:
    """Yield the rows below the header, in blocks. Blank rows may be among them."""
    encoding, notes = options.encoding or encoding_of(path), []
    if options.encoding is None and encoding == WESTERN:
        text = (
            f"{path.name} is not UTF-8, so it was read as cp1252 (Western European). "
            "If its letters look wrong, set --encoding."
        )
        notes.append(Notice("encoding_guessed", text))
    with open_text(path, encoding) as stream:
        head = _read_lines(stream, HEAD, path.name)
    dialect = Dialect(path.name, _separator(head, options, path.name))
    is_aligned = dialect.separator == SPACES
    if is_aligned:
        head, dialect = aligned_as_csv(whole_text(path, encoding), wanted), Dialect(path.name, ",")
    header = _header(head, dialect, wanted)
    names = headers.column_names(header.cells, f"{path.name}, line {header.line}")
    # A wrong guess at the encoding garbles the names that are not ASCII.
    may_be_garbled = notes and not "".join(wanted).isascii()
    hint = ", read without --encoding as cp1252," if may_be_garbled else ""
    headers.require(wanted, names, path.name + hint)
    with StringIO(head) if is_aligned else open_text(path, encoding) as stream:
        for block in _blocks(stream, dialect, header, names):
            table = pa.table(list(map(unguarded, block.table.columns)), names)
            cells, share = table.to_pandas(types_mapper=pd.ArrowDtype), _share_read(stream, path)
            yield RawTable(cells, path.name, block.lines, "line", tuple(notes), share_read=share)


def all_rows(path: Path) -> Iterator[Row]:
    """Yield every row that is not blank. Bytes that are not text become replacement characters."""
    text = whole_text(path, encoding_of(path), errors="replace")
    return Dialect(path.name, _separator(text, FileOptions(), path.name)).split(text)


def _separator(head: str, options: FileOptions, name: str) -> str:
    first_line = head[:SAMPLE].partition("\n")[0]
    if 4 * first_line.count("\0") > len(first_line):
        raise InputError(
            f"{name} is not a text table, or is UTF-16 without a byte-order mark: "
            "for that, set --encoding utf-16-le."
        )
    if options.separator is not None:
        words = {"tab": "\t", r"\t": "\t", "spaces": SPACES}
        separator = words.get(options.separator.lower(), options.separator)
        if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
            raise InputError(
                f"--separator is {options.separator!r}: give one character, 'tab' or 'spaces'."
            )
        return separator
    declared = DECLARED_SEPARATOR.match(head)
    if declared and declared[1]:
        return declared[1]
    sample = "".join(islice(StringIO(head[:SAMPLE]), headers.HEAD_ROWS)).replace("\0", "")
    if set(SEPARATORS).intersection(sample) <= {","}:
        return ","
    import clevercsv  # here, since most files leave no doubt, and need not wait for it

    detected = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    return str(detected.delimiter) if detected and detected.delimiter else ","


def _header(head: str, dialect: Dialect, wanted: Collection[str]) -> Row:
    rows = list(islice(dialect.split(DECLARED_SEPARATOR.sub("", head)), headers.HEAD_ROWS))
    if not rows:
        raise InputError(f"{dialect.name} is empty. Export it again.")
    line, cells = headers.header_among(rows, wanted)
    # Some programs end every row with a separator, but not the header.
    if {tuple(row.cells[len(cells) :]) for row in rows if row.line > line} == {("",)}:
        cells = [*cells, ""]
    return Row(line, unguarded(pa.array(cells, pa.string())).to_pylist())


def _blocks(stream: IO[str], dialect: Dialect, header: Row, names: list[str]) -> Iterator[Block]:
    line = header.line + "".join(header.cells).count("\n") + 1
    for _ in range(1, line):
        stream.readline()
    unfinished = ""
    while more := _read_lines(stream, BLOCK, dialect.name):
        text = unfinished + more
        block = dialect.parse(text, line, names)
        unfinished = block.unfinished
        line += text.count("\n") - unfinished.count("\n")
        limits.check_line(f"{dialect.name}, line {line},", len(unfinished))
        yield block
    dialect.check_quotes(unfinished, line)  # The file may end inside a quoted cell.


def _read_lines(stream: IO[str], size: int, name: str) -> str:
    """Read whole lines, of about `size` characters. An endless one must not fill the memory."""
    text, end = stream.read(size), stream.readline(limits.MAX_LINE_BYTES + 1)
    limits.check_line(name, len(end))
    text += end
    return text + "\n" if text and not text.endswith("\n") else text


def _share_read(stream: IO[str], path: Path) -> float:
    with suppress(OSError):  # Some decompressors do not show their file.
        return os.lseek(stream.fileno(), 0, os.SEEK_CUR) / path.stat().st_size
    return 0.0
