"""The table that `score` or `snapshot` makes, which Python callers need not have written."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from uuid import UUID

import pandas as pd

from churnflow.commands.replacing import Contents, list_in, snapshot_in
from churnflow.errors import InputError
from churnflow.io.atomic import check_not_read
from churnflow.io.existing import Existing, existing_at
from churnflow.io.lake.folders import check_not_matched
from churnflow.io.read import NoRowsError, first_rows, read_chunks
from churnflow.io.selection import EVERYTHING
from churnflow.io.table import RawTable
from churnflow.io.write import check_output, write_table
from churnflow.lists.columns import EXPECTED_PROFIT, PROBABILITY
from churnflow.options.databases import OutputOptions
from churnflow.options.files import FileOptions
from churnflow.options.source import Database, Place, Source
from churnflow.schema.ids import with_type_of

NUMBER_FORMATS = {PROBABILITY: "0.0%", EXPECTED_PROFIT: "#,##0.00"}
"""How a workbook shows a list's figures."""

Input = tuple[Source, FileOptions]
"""A table that the command reads, and how."""


@dataclass(frozen=True, eq=False)
class Output:
    """Where a list or a snapshot goes. It replaces only an earlier one that nobody added to."""

    options: OutputOptions
    kind: str
    recognise: Callable[[Existing], Contents | None]

    def check(self, sources: Iterable[Source]) -> Contents | None:
        """Stop, before any work, unless the table may be written. Return what it will replace."""
        destination = self.options.output
        if isinstance(destination, Database):
            from churnflow.io.sql.destination import check_table  # SQLAlchemy is slow to import

            check_table(destination, [each for each in sources if isinstance(each, Database)])
        elif destination:
            places = [each for each in sources if isinstance(each, Place)]
            if isinstance(destination, Path):
                check_not_read(destination, [each for each in places if isinstance(each, Path)])
            check_not_matched(destination, places)
            check_output(destination)
        return self._replaceable()

    def write(self, chunks: Iterable[pd.DataFrame], jobs: int = 1) -> str | None:
        """Write the table, and return where it is: a full path, or a database and a table."""
        destination = self.options.output
        # The writers check once more at the end, since agents may have gone on working meanwhile.
        if destination is None:
            return None
        if isinstance(destination, Place):
            write_table(chunks, destination, self._replaceable, NUMBER_FORMATS, jobs)
            return str(destination.absolute())
        from churnflow.io.sql.write import write_database

        existing = self.existing()
        contents = existing and self.recognise(existing)
        write_database(
            chunks,
            destination,
            obsolete=contents.own_columns if contents else (),
            anew=self.options.overwrite and existing is not None and contents is None,
            last_check=self._replaceable,
        )
        return f"{destination} {destination.table}"

    def existing(self) -> Existing | None:
        if isinstance(self.options.output, Database):
            from churnflow.io.sql.destination import existing_table

            return existing_table(self.options.output)
        return existing_at(self.options.output) if self.options.output else None

    def refusal(self, problem: str) -> InputError:
        flag = "--output-table" if isinstance(self.options.output, Database) else "--output"
        return InputError(f"{problem} Name another {flag}, or replace it with --overwrite.")

    def _replaceable(self) -> Contents | None:
        """Return what the destination holds, and refuse it if anything would be lost."""
        existing = None if self.options.overwrite else self.existing()
        if existing is None:
            return None
        try:
            contents = self.recognise(existing)
        except InputError as error:
            raise self.refusal(f"{existing.name} is not as churnflow wrote it ({error})") from None
        if contents is None:
            raise self.refusal(f"{existing.name} is not a {self.kind} as churnflow writes them.")
        if contents.additions:
            raise self.refusal(
                f"{existing.name} is an earlier {self.kind} with additions that would be lost: "
                f"{'; '.join(contents.additions)}."
            )
        return contents


def list_output(
    options: OutputOptions,
    data: Input,
    other_sources: Iterable[Source] = (),
    carried: Collection[str] = (),
    recorded: Callable[[RawTable], bool] = lambda listed: False,
) -> Output:
    """Return the checked destination of a list of the customers in `data`.

    `carried` names the columns that it takes from there. `recorded` is given an earlier list that
    has controls, and says whether they are also kept elsewhere.
    """
    output = Output(options, "list", lambda old: list_in(old, carried, _columns([data])))
    contents = output.check([data[0], *other_sources])
    if contents and contents.has_controls and (old := output.existing()):
        cells = pd.concat(chunk.cells for chunk in old.read(old.columns))
        if not recorded(RawTable.from_frame(cells, old.name)):
            raise output.refusal(
                f"{old.name} is the only record of a campaign's control group, without which its "
                "effect cannot be measured."
            )
    return output


def snapshot_output(
    options: OutputOptions, id: str, tables: Sequence[Input], derived: Collection[str] = ()
) -> Output:
    """Return the checked destination of a snapshot. A recipe computes the `derived` columns."""
    output = Output(
        options, "snapshot", lambda old: snapshot_in(old, id, chain(derived, _columns(tables)))
    )
    output.check(source for source, _ in tables)
    return output


def _columns(tables: Iterable[Input]) -> Iterator[str]:
    """Yield the tables' column names. A table is read only once its turn has come."""
    for source, options in tables:
        with suppress(NoRowsError):
            yield from first_rows(source, options).cells


def own_ids(ids: pd.Series, source: Source, column: str) -> pd.Series:
    """Give ids, which are handled as text, the type that they had in a DataFrame or a database."""
    if isinstance(source, Place):
        return ids
    from churnflow.io.sql.read import fetched_with, holds_uuids

    selection = fetched_with(source, column) if isinstance(source, Database) else EVERYTHING
    chunks = read_chunks(source, FileOptions(), [column], selection=selection)
    own = pd.concat(chunk.cells.squeeze(axis="columns").drop_duplicates() for chunk in chunks)
    typed = pd.Series(with_type_of(own, ids), ids.index)
    is_uuid = isinstance(source, Database) and holds_uuids(source, column)
    return typed.astype(object).map(UUID, na_action="ignore") if is_uuid else typed
