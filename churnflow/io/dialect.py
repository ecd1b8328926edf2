"""Cutting delimited text into rows that know their line numbers, for error messages."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.io.headers import Row
from churnflow.io.limits import check_size
from churnflow.io.totals import is_totals

OPEN_CELL = r'"(?:[^"]++|"")*+'
"""A quoted cell, up to its closing quote."""


class Block(NamedTuple):
    """The rows in some lines of a table's body."""

    table: pa.Table
    lines: Ints
    """The line on which each row starts."""
    unfinished: str
    """The start of a row that has a line break in a cell, and goes on in the next block."""


@dataclass(frozen=True)
class Dialect:
    """How the file of this name writes its rows."""

    name: str
    separator: str

    def split(self, text: str) -> Iterator[Row]:
        """Yield the rows that are not blank, of any length. It is for titles and short lists."""
        lines = StringIO(self._unpadded(text) + "\n").readlines()
        reader, start = csv.reader(lines, delimiter=self.separator), 0
        try:
            for cells in reader:
                if "\n" in "".join(cells):
                    self.check_quotes("".join(lines[start : reader.line_num]), start + 1)
                if "".join(cells).strip():
                    check_size(self.name, 0, len(cells))
                    yield Row(start + 1, cells)
                start = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {start + 1} has a cell of over {csv.field_size_limit():,} "
                "characters. Close its quote, or export the table without that column."
            ) from error

    def parse(self, text: str, first_line: int, names: list[str]) -> Block:
        """Parse whole lines of a table's body. Arrow is twenty times as fast as `split`."""
        misfits: dict[int, str] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            misfits[row.number - 1] = row.text
            return "skip"

        # With an empty line added, the last row is never one to keep. It is either that line, or
        # a row whose open quote has swallowed it.
        text = self._unpadded(text)
        content = (text + "\n").encode()
        table = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content)),
            pa.csv.ParseOptions(
                delimiter=self.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        fits = ~np.isin(np.arange(len(table) + len(misfits)), list(misfits))
        starts, unfinished = np.arange(len(fits)), ""
        # Arrow counts rows and not lines. The two differ by the line breaks inside cells.
        if len(fits) < content.count(b"\n"):
            breaks, texts = np.zeros_like(starts), text.split("\n")
            breaks[fits] = sum(pc.count_substring(each, "\n").to_numpy() for each in table.columns)
            breaks[~fits] = [row.count("\n") for row in misfits.values()]
            starts += breaks.cumsum() - breaks
            for row in np.flatnonzero(breaks[:-1]).tolist():
                whole = "\n".join(texts[starts[row] : starts[row + 1]])
                self.check_quotes(whole, first_line + starts[row])
            unfinished = "\n".join(texts[starts[-1] :])
        misfits.pop(len(fits) - 1, None)
        lines = first_line + starts[:-1][fits[:-1]]
        block = Block(table[: len(lines)], lines, unfinished)
        for row, misfit in misfits.items():
            block = self._with_misfit(block, misfit, first_line + starts[row], text)
        return block

    def check_quotes(self, row: str, line: int) -> None:
        """Refuse a row of several lines unless each of its quotes closes at the end of a cell.

        Parsers are lenient here, and would make one cell of all rows between two stray quotes.
        """
        separator = re.escape(self.separator)
        cell = rf'(?:{OPEN_CELL}" *|(?!")[^{separator}\n]*+)'
        if not re.fullmatch(rf"{cell}(?:{separator}{cell})*+\n?", row):
            raise InputError(
                f"{self.name}, line {line}: a quote opens and is not closed. "
                'Close it, or write a quote inside a quoted cell as "".'
            )

    def _with_misfit(self, block: Block, misfit: str, line: int, text: str) -> Block:
        """Only a blank row, or closing totals, may have another length than the header."""
        row, names = next(self.split(misfit), None), block.table.column_names
        if row is None:
            return block
        missing, filler = len(names) - len(row.cells), f"{self.separator} \t\n"
        is_last = text.rstrip(filler).endswith(misfit.rstrip(filler))
        if not (is_last and missing > 0 and is_totals(row.cells)):
            raise InputError(
                f"{self.name}, line {line} has {len(row.cells)} cells where the header has "
                f"{len(names)}. Correct the ragged row, put quotes around a cell that holds "
                "the separator, or set --separator."
            )
        totals = pa.table([[cell] for cell in row.cells + [""] * missing], names)
        table = pa.concat_tables([block.table, totals])
        return Block(table, np.append(block.lines, line), block.unfinished)

    def _unpadded(self, text: str) -> str:
        """Take out the spaces after separators, where they would hide a cell's opening quote."""
        separator = re.escape(self.separator)
        if '"' not in text or not re.search(f'{separator} +"', text):
            return text
        # Quoted cells are matched too, so that the spaces inside them are passed over.
        return re.sub(rf'(?<![^{separator}\n])(?: *({OPEN_CELL}"?)| +)', r"\1", text)
