"""Each id of a do-not-call table is honoured, or the command stops."""

import uuid

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from churnflow.errors import InputError
from churnflow.lists.exclusions import Exclusions
from churnflow.options.source import Frame

CUSTOMERS = [f"C{number:06d}" for number in range(1, 1201)]
BARRED = CUSTOMERS[100:220]
FIRST, LAST = BARRED[:60], BARRED[60:]


def lines(*rows):
    return "\n".join(rows) + "\n"


def excluded(source, customers=CUSTOMERS):
    """Whom it bars, and the codes of its notices. The customers come in two batches."""
    exclusions, keys = Exclusions([source], "id"), pd.Series(customers, dtype="str")
    found = np.concatenate([exclusions.among(keys[:150]), exclusions.among(keys[150:])])
    return keys[found].tolist(), [notice.code for notice in exclusions.check()]


@pytest.fixture
def workbook(tmp_path):
    def workbook(*sheets):
        with xlsxwriter.Workbook(tmp_path / "barred.xlsx") as book:
            for rows in sheets:
                sheet = book.add_worksheet()
                for number, row in enumerate(rows):
                    sheet.write_row(number + 1, 1, row if isinstance(row, list) else [row])
        return tmp_path / "barred.xlsx"

    return workbook


HONOURED = {
    "plain": lines("id", *BARRED),
    "no heading": lines(*BARRED),
    "another heading": lines("Do not call in 2025", "Customer", *BARRED),
    "one line": ",".join(BARRED),
    "several to a line": lines("id", *FIRST, ",".join(LAST)),
    "lower case and padding": lines("ID", *(f"{id.lower()}\xa0" for id in BARRED)),
    "two files joined": lines("id", *FIRST, "\ufeffid", *LAST),
    "joined in another order": lines(
        "id,why", *(f"{id},x" for id in BARRED[1:]), "why,id", f"x,{BARRED[0]}"
    ),
    "one in the wrong column": lines("id,why", *(f"{id},x" for id in BARRED[1:]), f",{BARRED[0]}"),
    "above the heading": lines(*FIRST, "id", *LAST),
    "bare ids appended": lines("why,id", *(f"asked,{id}" for id in FIRST), *LAST),
    "two columns of ids": lines("id;id", *map(";".join, zip(FIRST, LAST, strict=True))),
    "with some who left": lines("id", *BARRED, "C900001", "test"),
    "of other regions too": lines("id", *BARRED, *(f"S{number:06d}" for number in range(900))),
    "names in Cyrillic": lines("id,name", *(f"{id},Иванов" for id in BARRED)).encode("cp1251"),
}

REFUSED = {
    "no bytes": "",
    "no prefix": lines("id", *(id[1:] for id in BARRED[:3])),
    "another prefix": lines("id", "K000101", "K000102"),
    "one without its prefix": lines("id", *BARRED, "500"),
    "one with a dash": lines("id", *BARRED, "C-000500"),
    "one without its zeros": lines("id", *BARRED, "C500"),
    "two in a cell": lines("id", *BARRED, "C000500 C000501"),
    "one with a remark": lines("id", *BARRED, "C000500 (asked on 3 May)"),
    "e-mail addresses": lines("email", "ann@example.org", "bob@example.org"),
    "one address among ids": lines("id", *BARRED, "ann@example.org"),
    "phone numbers": lines("+44 20 7946 0018", "+44 20 7946 0019"),
    "names": lines("name", "Ann Lee", "Bob Ray"),
    "no column of that name": lines("who,why", *(f"{id},asked" for id in BARRED)),
    "its own row numbers": lines("id,who", *(f"{n},{id}" for n, id in enumerate(BARRED))),
    "many, and none is a customer": lines("id", *(f"C9{number:05d}" for number in range(100))),
}


@pytest.mark.parametrize("case", HONOURED)
def test_every_id_is_honoured(case, save):
    assert excluded(save(HONOURED[case])) == (BARRED, [])


@pytest.mark.parametrize("case", REFUSED)
def test_a_table_that_may_mean_others_is_refused(case, save):
    with pytest.raises(InputError, match="--exclude"):
        excluded(save(REFUSED[case]))


def test_every_sheet_counts(workbook):
    wide = [["why", "id"], *(["asked", id] for id in FIRST)]
    assert excluded(workbook(wide, [], ["Customer", *LAST])) == (BARRED, [])
    assert excluded(workbook(["id", *FIRST], ["id", *LAST], ["id", "C900001"])) == (BARRED, [])
    for unusable in ([["who", "why"], [LAST[0], "asked"]], ["phone", 2079460018]):
        with pytest.raises(InputError, match="Sheet2"):
            excluded(workbook(wide, unusable))


@pytest.mark.parametrize(
    "make_id",
    [
        lambda n: f"C{n:06d}",
        lambda n: str(3 * n + 9000),
        lambda n: str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))),
        lambda n: f"{n * 7 % 9973:04d}-{''.join(chr(65 + n * k % 26) for k in (1, 3, 5))}",
        lambda n: f"user{n}@example.org",
    ],
)
def test_a_few_who_have_all_left_are_ordinary(make_id, save):
    customers = [make_id(number) for number in range(20, 1200)]
    gone = lines("id,reason", *(f"{make_id(number)},{number % 2}" for number in (1, 2, 13, 1500)))
    assert excluded(save(gone), customers) == ([], ["nobody_excluded"])
    assert excluded(save("id\n"), customers) == ([], ["nobody_excluded"])


def test_numbers_that_are_not_the_customers(save):
    customers = list(map(str, range(1000, 3000)))
    assert excluded(save("id\n001005\n"), customers) == (["1005"], [])
    with pytest.raises(InputError, match="not written as"):
        excluded(save("2079460018\n"), customers)
    own_keys = pd.DataFrame({"id": range(990, 1010), "customer": range(2000, 2020)}).head(14)
    with pytest.raises(InputError, match="ids in 'customer'"):
        excluded(Frame(own_keys, "barred"), customers)
