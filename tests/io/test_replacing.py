"""An output replaces only what churnflow wrote, and nothing that others added to it."""

import shutil
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import churnflow
from churnflow.commands.output import list_output, snapshot_output
from churnflow.commands.reports import report_path, write_report
from churnflow.errors import InputError
from churnflow.io.checksum import with_checksum
from churnflow.options.databases import OutputOptions
from churnflow.options.files import FileOptions
from churnflow.options.reports import TrackingOptions
from churnflow.options.source import Database, Frame
from churnflow.options.studies import StudyOptions
from churnflow.report.content import ReportContent
from tests.io.databases import cells, execute
from tests.tables import churners

RELEASED = Path(__file__).parents[1] / "tracking/stored/project_format_3.zip"

LONG = pytest.mark.integration

TODAY = pd.DataFrame({"id": ["a", "b", "c"], "cutoff": "2025-01-01", "region": "N", "born": 1990})
INPUT = (Frame(TODAY, "today"), FileOptions())
LIST = TODAY[["id", "region"]].assign(
    probability=[0.9, 0.5, 0.1],
    rank=[1, 2, 3],
    call=[True, True, False],
    why_not_called=[None, None, "the budget is spent"],
    model="models:/m-1",
    scored_on="2025-01-01",
)
SNAPSHOT = TODAY[["id", "cutoff", "region"]].assign(
    days_since_born=9000, tickets_days_since_first=40, tickets_count=2, churn=0
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def options(where, overwrite=False):
    place = Database(where, "calls") if "://" in where else Path(where)
    return OutputOptions(output=place, overwrite=overwrite)


def a_list(where, overwrite=False, **more):
    return list_output(options(where, overwrite), INPUT, carried=["id"], **more)


def a_snapshot(where, overwrite=False):
    return snapshot_output(options(where, overwrite), "id", [INPUT])


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.parquet", "sqlite:///a.db"])
def test_each_kind_replaces_its_own_and_not_the_other(name):
    a_list(name).write([LIST])
    a_list(name).write([LIST.drop(columns="region").assign(reason_1="late")])
    with pytest.raises(InputError, match=r"not a snapshot.*--overwrite"):
        a_snapshot(name)
    a_snapshot(name, overwrite=True).write([SNAPSHOT])
    a_snapshot(name).write([SNAPSHOT.drop(columns=["churn", "region"])])
    with pytest.raises(InputError, match="not a list"):
        a_list(name)
    assert a_snapshot(name).existing().columns == list(SNAPSHOT.drop(columns=["churn", "region"]))


def test_what_the_release_wrote_is_known_wherever_it_is():
    zipfile.ZipFile(RELEASED).extractall()
    for name in ("plain.parquet", "uplift_list.csv", "next_list.csv"):
        a_list(shutil.move(name, f"moved_{name}"))
    for name in ("calls.csv", "calls.xlsx", "sqlite:///lists.db"):
        with pytest.raises(InputError, match="only record of a campaign's control group"):
            a_list(name)
        a_list(name, recorded=lambda old: len(old) > 100 and bool(old.find("control")))
        a_list(name, overwrite=True)
    customers = (Database("sqlite:///crm.db", "customers"), FileOptions())
    snapshot_output(options("snapshot.parquet"), "customer_id", [customers])
    assert report_path("run", TrackingOptions()).name == "churnflow-run.html"
    for name in ("history.csv", "today.csv"):
        with pytest.raises(InputError, match="not a snapshot"):
            a_snapshot(name)


@pytest.mark.parametrize(
    ("changed", "loss"),
    [
        (LIST.assign(notes=["rang", None, None]), "column 'notes'"),
        (LIST.assign(agent="Ann")[["agent", *LIST]], "column 'agent'"),
        (LIST.assign(born="asked"), "column 'born'"),
        (pd.concat([LIST, pd.DataFrame({"id": ["d"]})]), "rows"),
        (pd.concat([LIST, LIST[:1].assign(id="d")]), "rows"),
        (pd.concat([LIST, LIST.assign(scored_on="2025-02-01")]), "rows"),
        (LIST.assign(why_not_called="no answer"), "notes in its cells"),
        (LIST.assign(call="done"), "notes in its cells"),
        (LIST.assign(model="credit_v2"), "not a list"),
        (TODAY.assign(scored_on="2025-01-01", model="models:/m-1"), "not a list"),
        ("Called up to rank 2\n" + LIST.to_csv(index=False), "lines above"),
        (LIST.to_csv(index=False) + "Total,,1.5\n", "rows"),
        (LIST.to_csv(index=False) + "ring b again\n", "not a list"),
        ("The only copy of a letter\n", "not a list"),
        ("C1,C2,C3\n", "not a list"),
    ],
)
def test_a_file_with_something_of_others_stays(changed, loss, save):
    path = save(changed, "calls.csv")
    with pytest.raises(InputError, match=loss):
        a_list("calls.csv")
    a_list("calls.csv", overwrite=True).write([LIST])
    assert list(pd.read_csv(path)) == list(LIST)


@pytest.mark.parametrize(
    "content", ["", "\n", LIST[:0], LIST[1:], LIST[::-1], LIST.assign(call=False)], ids=range(6)
)
def test_an_empty_sorted_or_worked_off_list_is_replaced(content, save):
    path = save(content, "calls.csv")
    a_list("calls.csv").write([LIST])
    assert len(pd.read_csv(path)) == 3


@pytest.mark.parametrize("addition", ["another sheet", "comments", "coloured", "typed into"])
def test_a_workbook_holds_more_than_its_table(addition):
    with pd.ExcelWriter("calls.xlsx", engine="xlsxwriter") as book:
        LIST.to_excel(book, index=False)
        if addition == "comments":
            book.sheets["Sheet1"].write_comment("A2", "ring after six")
        elif addition == "coloured":
            book.sheets["Sheet1"].set_row(1, None, book.book.add_format({"bg_color": "green"}))
        elif addition == "another sheet":
            pd.DataFrame({"id": ["a"], "result": "stays"}).to_excel(book, sheet_name="Results")
    with pytest.raises(InputError, match=addition):
        a_list("calls.xlsx")


def test_a_workbook_that_was_only_sorted_is_replaced():
    LIST.drop(columns="region")[::-1].to_excel("calls.xlsx", index=False, engine="xlsxwriter")
    assert a_list("calls.xlsx").write([LIST]).endswith("calls.xlsx")


def test_a_column_that_was_added_to_a_snapshot_stays(save):
    for changed in (SNAPSHOT.assign(nps=9), SNAPSHOT.assign(nps=9)[["nps", *SNAPSHOT]]):
        save(changed, "history.csv")
        with pytest.raises(InputError, match="column 'nps'"):
            a_snapshot("history.csv")


LOG = pd.DataFrame(
    {
        "who": ["007", "=1", "it's, me", "12345678901234567", "1e5", "Ünal", "TRUE"] * 30,
        "day": pd.date_range("2024-01-01", periods=210),
        "paid": [1 / 3, 19.99, 2e9 + 1, 1e-7, 5] * 42,
        "shelf": ["+Plus", "N/A", "1.0"] * 70,
    }
)


def monthly(output, month, **options):
    roles = {"id": "who", "date": "day", "amount": "paid", "category": "shelf", "horizon": 30}
    churnflow.snapshot(LOG, **roles, cutoffs=f"2024-0{month}-01", output=output, **options)


@pytest.mark.parametrize(
    "name",
    ["a.csv", "a.parquet", pytest.param("a.xlsx", marks=LONG), pytest.param("a.delta", marks=LONG)],
)
def test_an_unchanged_snapshot_is_replaced(name):
    monthly(name, 5)
    monthly(name, 6)
    assert set(a_snapshot(name, overwrite=True).existing().columns) > {"snapshot_checksum"}


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("huge", [sys.float_info.max, float("inf")])
def test_a_number_that_a_format_cannot_keep_is_no_change(name, huge):
    table = SNAPSHOT.assign(label_definition="churn", tickets_sum=[huge, -huge, 1.5])
    a_snapshot(name).write(with_checksum(lambda: [table]))
    a_snapshot(name)


@LONG
def test_a_snapshot_in_a_database_is_replaced_until_somebody_changes_it(url):
    execute(url, "CREATE TABLE today (cutoff TIMESTAMP NULL, notes TEXT)")
    for month, label in (4, "churn"), (5, "none"), (6, "churn"):
        monthly(url, month, label=label, output_table="today")
    execute(url, "UPDATE today SET churn = 1 WHERE who = '007'")
    with pytest.raises(InputError, match="changed"):
        monthly(url, 6, output_table="today")


def test_a_snapshot_that_somebody_changed_stays():
    monthly("april.csv", 4)
    monthly("may.csv", 5)
    april, may = (
        pd.read_csv(name, dtype=str, na_filter=False) for name in ("april.csv", "may.csv")
    )
    first = may.index == 0
    changes = [
        pd.concat([may, april]),
        pd.concat([may, may[first].assign(who="new")]),
        pd.concat([may, may[first]]),
        may.assign(churn=may["churn"].mask(first, "1")),
        may.assign(general_spend=may["general_spend"].to_numpy()[::-1]),
        may.assign(label_definition=may["label_definition"].str.upper()),
        may.assign(general_notes="ring first"),
        may.drop(columns="snapshot_checksum", errors="ignore"),
        may[~first],
        pd.concat([may, pd.DataFrame({"who": ["Total"], "churn": ["0"]})]),
    ]
    for changed in changes:
        changed.to_csv("may.csv", index=False)
        with pytest.raises(InputError, match=r"changed.*--overwrite"):
            monthly("may.csv", 6)
    may[::-1].iloc[:, ::-1].to_csv("may.csv", index=False, sep=";")
    monthly("may.csv", 6)


def test_notes_that_are_made_during_the_scoring_stay(save):
    a_list("calls.csv").write([LIST])
    output = a_list("calls.csv")
    path = save(LIST.assign(notes="rang"), "calls.csv")
    with pytest.raises(InputError, match="column 'notes'"):
        output.write([LIST])
    assert "notes" in pd.read_csv(path)


def test_an_input_is_never_an_output(save):
    path = save(LIST, "calls.csv")
    with pytest.raises(InputError, match="would overwrite"):
        a_list("calls.csv", overwrite=True, other_sources=[path])
    page = save(TODAY, "today.html")
    with pytest.raises(InputError, match="would overwrite"):
        report_path("run", StudyOptions(data=page, report=page, overwrite=True))


@pytest.mark.parametrize(
    "columns", ["id INTEGER PRIMARY KEY, cutoff TEXT", "n INT, scored_on TEXT"]
)
def test_a_table_of_the_companys_stays(url, columns):
    execute(url, f"CREATE TABLE calls ({columns})", "INSERT INTO calls VALUES (1, '2025-01-01')")
    for output in (a_list, a_snapshot):
        with pytest.raises(InputError, match="--output-table, or replace it with --overwrite"):
            output(url)
    a_list(url, overwrite=True).write([LIST])
    assert list(cells(url, "calls")) == list(LIST)
    assert execute(url) == ["calls"]


def test_columns_that_others_added_to_a_table_stay(url):
    numbered = {"s": "INTEGER", "p": "SERIAL", "m": "INTEGER AUTO_INCREMENT"}.get(url[0])
    if numbered is None:
        execute(url, "CREATE SEQUENCE numbers")
        numbered = "INTEGER DEFAULT nextval('numbers')"
    theirs = (
        "notes TEXT, state VARCHAR(9) DEFAULT 'new', loaded TIMESTAMP DEFAULT CURRENT_TIMESTAMP"
    )
    execute(url, f"CREATE TABLE calls (n {numbered} PRIMARY KEY, {theirs})")
    a_list(url).write([LIST.drop(columns="region")])
    for column in ("notes", "state"):
        output = a_list(url)
        execute(url, f"UPDATE calls SET {column} = 'rang' WHERE id = 'a'")
        with pytest.raises(InputError, match=f"column '{column}'"):
            output.write([LIST])
        with pytest.raises(InputError, match=f"column '{column}'"):
            a_list(url)
        a_list(url, overwrite=True).write([LIST.drop(columns="region")])
    assert cells(url, "calls").items() >= {"notes": [None] * 3, "state": ["new"] * 3}.items()


def test_a_report_replaces_only_an_unchanged_report():
    content = ReportContent("Whom to call", "today.csv", ["Call 3 customers."], sections=[])
    page = write_report("run", TrackingOptions(), content).report.html
    path = report_path("run", TrackingOptions())
    path.write_bytes(page.replace("\n", "\r\n").encode())
    write_report("run", TrackingOptions(), content)
    for other in ("My site", page.replace("Call 3", "Ann says: call 3"), page + "<p>More</p>"):
        path.write_text(other)
        with pytest.raises(InputError, match="--overwrite"):
            report_path("run", TrackingOptions())
        write_report("run", TrackingOptions(overwrite=True), content)
        assert path.read_text() == page


def test_the_checksums_of_joined_snapshots_are_no_feature():
    table = churners(300).assign(snapshot_checksum=["ca", "cb"] * 150)
    kinds = churnflow.audit(table, target="churn").columns.set_index("name")["kind"]
    assert kinds["snapshot_checksum"] == "ignored"
