import gzip

import numpy as np
import pandas as pd
import pytest

from churnflow.data.later_tables import dataset_like, load_like
from churnflow.data.loading import dataset_from, load_dataset
from churnflow.errors import InputError
from churnflow.io import delimited, limits
from churnflow.io import read as reading
from churnflow.io.read import read_chunks, read_file
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions, TableOptions
from churnflow.schema.ids import ids_of

ROLES = {"target": "churn", "id": "customer"}
PLAIN = FileOptions()


def csv(table, **settings):
    return table.to_csv(index=False, **settings)


def respelled(table, **spellings):
    changed = {name: table[name].map(way, na_action="ignore") for name, way in spellings.items()}
    return table.assign(**changed)


def german(number):
    return f"{number:,}".translate(str.maketrans(".,", ",."))


def with_line(text, number, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


def dated(pattern):
    return lambda table: csv(table, date_format=pattern)


TWINS = {
    "semicolons": lambda t: csv(t, sep=";"),
    "tabs": lambda t: csv(t, sep="\t"),
    "pipes": lambda t: csv(t, sep="|"),
    "all quoted": lambda t: csv(t, quoting=1),
    "space before quotes": lambda t: csv(t, quoting=1).replace('","', '", "'),
    "padding": lambda t: csv(t, sep=";").replace(";", " ; "),
    "byte-order mark": lambda t: csv(t).encode("utf-8-sig"),
    "utf-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "utf-16 big-endian": lambda t: ("\ufeff" + csv(t)).encode("utf-16-be"),
    "cp1252": lambda t: csv(t).encode("cp1252"),
    "separate accents": lambda t: csv(t).replace("ü", "u\u0308"),
    "crlf": lambda t: csv(t, lineterminator="\r\n"),
    "cr": lambda t: csv(t, lineterminator="\r"),
    "no last line end": lambda t: csv(t).rstrip(),
    "decimal comma": lambda t: csv(t, sep=";", decimal=","),
    "thousands points": lambda t: csv(
        respelled(t, charge=german, visits=german), sep=";", decimal=","
    ),
    "thousands commas": lambda t: csv(respelled(t, charge="{:,}".format, visits="{:,}".format)),
    "dollars": lambda t: csv(respelled(t, charge="${:,.2f}".format)),
    "euros": lambda t: csv(respelled(t, balance=lambda v: german(v) + "\xa0€"), sep=";"),
    "accounting": lambda t: csv(respelled(t, balance=lambda v: f"({-v})" if v < 0 else str(v))),
    "percent": lambda t: csv(respelled(t, share="{:.1%}".format)),
    "whole floats": lambda t: csv(t.astype({"visits": float})),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dots": dated("%d.%m.%Y %H:%M"),
    "month names": dated("%d-%b-%y"),
    "long dates": dated("%A, %B %d, %Y 12:00 AM"),
    "question marks": lambda t: csv(t, na_rep="?"),
    "spaces for missing": lambda t: csv(t, na_rep=" "),
    "spreadsheet errors": lambda t: csv(t, na_rep="#N/A"),
    "mixed case": lambda t: csv(t).replace("Yes", "YES ", 5).replace("Basic", "basic", 5),
    "empty rows": lambda t: with_line(with_line(csv(t), 120, "  "), 3, "") + ",,,,,,,,\n\n",
    "trailing separators": lambda t: csv(t).replace("\n", ",\n"),
    "trailing separators below": lambda t: csv(t).replace("\n", ",\n").replace(",\n", "\n", 1),
    "title": lambda t: "Customers, as of May\n\nTarget,churn\n" + csv(t),
    "padded title": lambda t: "Customers;;;;;;;;\n;;;;;;;;\n" + csv(t, sep=";"),
    "sep line": lambda t: "sep=;\n" + csv(t, sep=";"),
    "totals": lambda t: csv(t) + "Total,,,,104512.5,190211,,,61\n",
    "short totals": lambda t: csv(t) + "Total:,130\n",
    "unlabelled row": lambda t: csv(t) + ",,,,about 100,,,,\n",
}


@pytest.fixture(scope="module")
def clean(clean_table):
    return dataset_from(RawTable.from_frame(clean_table), TableOptions(**ROLES))


def test_the_clean_file_has_the_right_values(table, save):
    data = load_dataset(save(table), TableOptions(**ROLES, as_of="2022-01-01"))
    assert data.X["plan"].tolist() == table["plan"].tolist()
    assert (
        data.X["signup"].tolist() == (pd.Timestamp("2022-01-01") - table["signup"]).dt.days.tolist()
    )
    for name in ("charge", "visits", "balance", "share"):
        np.testing.assert_array_equal(data.X[name], table[name])
    assert data.y.tolist() == (table["churn"] == "Yes").tolist()
    assert data.audit.warnings == []


@pytest.mark.parametrize("twin", TWINS)
def test_an_everyday_file_trains_and_scores_as_its_clean_twin(twin, table, save, clean):
    raw, options = read_file(save(TWINS[twin](table)), PLAIN, ["churn"]), TableOptions(**ROLES)
    for data in (dataset_from(raw, options), dataset_like(raw, clean.schema, PLAIN)):
        assert data.digest == clean.digest
        np.testing.assert_array_equal(data.id_hashes, clean.id_hashes)


def test_gzip_and_parquet(table, save, tmp_path, clean):
    narrow = table.astype({"share": "float32", "plan": "category"}).set_index("customer")
    narrow.to_parquet(tmp_path / "export.parquet")
    for path in (save(gzip.compress(csv(table).encode()), "x.CSV.GZ"), tmp_path / "export.parquet"):
        assert load_dataset(path, TableOptions(**ROLES)).digest == clean.digest
        assert load_like(path, clean.schema, PLAIN).digest == clean.digest


@pytest.mark.parametrize(
    "write",
    [
        lambda t: t.astype({"signup": str}).to_string(index=False, na_rep=""),
        lambda t: t.astype({"signup": str}).to_string(index=False, na_rep="?"),
        lambda t: f"Our customers\n{t.astype({'signup': str}).to_string(index=False)}\nTotal 130",
        lambda t: csv(t, sep=" ", na_rep="?").replace("0 ", "0    "),
        lambda t: "\n".join(
            "".join(f"{cell:<14}" for cell in line.split(";"))
            for line in csv(t, sep=";").splitlines()
        ),
    ],
)
def test_aligned_spaces(write, table, save, clean):
    path = save(write(table))
    assert load_dataset(path, TableOptions(**ROLES, separator="spaces")).digest == clean.digest


def test_a_ragged_line_among_aligned_ones_is_an_error(save):
    text = "a    b    c    churn\n1    2    3    Yes\n1 2 3 4 5      No\n"
    with pytest.raises(InputError, match="line 3"):
        read_file(save(text), FileOptions(separator="spaces"), ["churn"])


def test_spaces_are_suggested(save):
    with pytest.raises(InputError, match="--separator"):
        read_file(save("a   churn\n1   Yes\n"), PLAIN, ["churn"])


def test_the_table_is_found_in_a_workbook(table, tmp_path, clean):
    path = tmp_path / "export.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame({"Column": table.columns, "Meaning": "see the wiki"}).to_excel(book)
        book.book.add_worksheet("Nothing")
        table.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=2, na_rep="?")
        book.sheets["Data"].write(1, 2, "Customers in May")
    assert load_dataset(path, TableOptions(**ROLES)).digest == clean.digest
    raw = read_file(path, PLAIN, [])
    assert list(raw.cells) == list(table)
    assert raw.place(0) == "row 5"
    assert ids_of(raw, "customer")[7] == "00007"


def test_two_fitting_sheets_need_a_choice(table, tmp_path):
    path = tmp_path / "export.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        table.to_excel(book, sheet_name="May", index=False)
        table[:50].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read_file(path, PLAIN, ["churn"])
    assert len(read_file(path, FileOptions(sheet="june"), ["churn"])) == 50
    with pytest.raises(InputError, match="no sheet 'July'"):
        read_file(path, FileOptions(sheet="July"), ["churn"])


@pytest.mark.parametrize("line", [5, 120, 132])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,2,3", "3 cells"),
        ("1,2,3,4,5,6,7,8,9,10", "10 cells"),
        ('1,"Basic,3,4,5,6,7,8,No', "quote"),
        ('1,2,3,4,5,6,7,8,"No', "quote"),
    ],
)
def test_a_broken_row_is_named_by_its_line(line, row, cause, table, save):
    with pytest.raises(InputError, match=rf"line {line}\b.*{cause}"):
        read_file(save(with_line(csv(table), line, row).rstrip()), PLAIN, ["churn"])


@pytest.mark.parametrize("block", [40, 1000, 1 << 20])
def test_line_numbers_count_blank_lines_and_breaks_in_cells(block, save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    random = np.random.default_rng(block)
    text, expected = "line,note\n", []
    for _ in range(200):
        expected.append(text.count("\n") + 1)
        note = random.choice(["plain", '5" disk', '"two\n""lines"""', "gap\n"], p=[0.7, *[0.1] * 3])
        text += f"{expected[-1]},{note}\n"
    raw = read_file(save(text), PLAIN, ["note"])
    assert raw.lines.tolist() == expected == list(map(int, raw.cells["line"]))
    assert set(raw.cells["note"]) == {"plain", '5" disk', 'two\n"lines"', "gap"}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("\n\n", "a.csv", "is empty"),
        ("a,churn\n", "a.csv", "no rows"),
        ("Title\na,churn,a \n1,2,3\n", "a.csv", "line 2.*duplicate.*'a'"),
        ("a,chrun\n1,2\n", "a.csv", "no column 'churn'. Did you mean 'chrun'"),
        ("a,churn\n1,2\n".encode("utf-16-le"), "a.csv", "--encoding utf-16-le"),
        (b"a,churn\n1,2\n\x81\x8d\xff,3\n", "a.csv", "line 3.*--encoding"),
        (gzip.compress(b"a,churn\n1,2\n")[:-6], "a.csv.gz", "cannot be read"),
        (b"PK\x03\x04 cut short", "a.xlsx", "cannot be read"),
        (b"PAR1\x15 cut short", "a.parquet", "cannot be read"),
    ],
)
def test_an_unusable_file_says_why(content, name, message, save):
    with pytest.raises(InputError, match=message):
        read_file(save(content, name), PLAIN, ["churn"])


def test_a_missing_file_and_bad_options(save, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_file(tmp_path / "gone.csv", PLAIN, [])
    for option in ("encoding", "separator"):
        with pytest.raises(InputError, match=f"--{option}"):
            read_file(save("a,b\n1,2\n"), FileOptions(**{option: "nonsense"}), [])


def test_an_accent_late_in_the_file_decides_the_encoding(save):
    text = "city,churn\n" + "Bern,No\n" * 10_000 + "Zürich,Yes\n"
    for encoding, notes in (("utf-8", 0), ("cp1252", 1)):
        raw = read_file(save(text.encode(encoding)), PLAIN, ["churn"])
        assert raw.cells["city"].iloc[-1] == "Zürich"
        assert len(raw.notes) == notes
    assert "cp1252" in raw.notes[0]
    named = read_file(save("a,b\nŁódź,1\n".encode("cp1250")), FileOptions(encoding="cp1250"), [])
    assert named.cells["a"][0] == "Łódź"


@pytest.mark.parametrize(
    "cells", [["Genève", "Logroño"], ["12,50 €", "1\xa0234"], ["“a” \u2013 b…"], ["€", "€€€€"]]
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_western_letters_and_signs_need_no_option(cells, encoding, save):
    frame = pd.DataFrame({"note": cells * 20, "churn": "No"})
    raw = read_file(save(csv(frame).encode(encoding)), PLAIN, ["churn"])
    assert raw.cells["note"].tolist() == cells * 20


@pytest.mark.parametrize("line", [3, 125])
def test_two_stray_quotes_do_not_swallow_the_rows_between(line, save):
    rows = ["id,plan", *(f"{number},Basic" for number in range(130))]
    rows[line - 1], rows[line + 2] = '1,"Basic', '2,"Pro'
    with pytest.raises(InputError, match=rf"line {line}: a quote"):
        read_file(save("\n".join(rows)), PLAIN, ["plan"])


def test_the_header_is_told_from_titles_and_from_data(save):
    for title in ("Report, May", "Report, May, all, regions, north, south, east"):
        assert list(read_file(save(f"{title}\na,b,c\n1,2,3\n4,5,6\n"), PLAIN, []).cells) == [*"abc"]
    with pytest.raises(InputError, match=r"no column 'churn'.*'status'"):
        read_file(save("plan,status\n" + "a,churn\nb,stay\n" * 5), PLAIN, ["churn"])
    with pytest.raises(InputError, match="line 4 has 6 cells"):
        read_file(save("a,b\n1,2\n3,4\n1,2,3,4,5,6\n"), PLAIN, [])


def test_a_plan_called_total_is_no_totals_row(save):
    assert len(read_file(save("plan,charge\nTotal,1\nBasic,2\nTotal,3\n"), PLAIN, [])) == 3


@pytest.mark.integration
def test_the_separator_is_found_whatever_the_cells_hold(save):
    random = np.random.default_rng(0)
    kinds = [
        lambda: f"{random.integers(999)},{random.integers(99)}",
        lambda: str(random.integers(99)),
        lambda: f"{random.random():.2f}",
        lambda: random.choice(["a, b", "c; d", "it's", "x|y", ""]),
        lambda: random.choice(["Yes", "No"]),
    ]
    for _ in range(60):
        columns, rows = (
            random.integers(len(kinds), size=random.integers(1, 6)),
            random.integers(1, 20),
        )
        cells = {f"c{n}": [kinds[kind]() for _ in range(rows)] for n, kind in enumerate(columns)}
        frame = pd.DataFrame(cells | {"churn": "No"})
        text = csv(frame, sep=str(random.choice(delimited.SEPARATORS)))
        assert read_file(save(text), PLAIN, ["churn"]).cells.to_dict() == frame.to_dict(), text


def test_chunks_give_the_values_of_a_whole_read(table, save, clean, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 400)
    monkeypatch.setattr(reading, "CHUNK_CELLS", 20)
    # Only the last row shows that the day comes first, and only `share` that 1.234 is thousands.
    table["signup"] = ["01/02/2020"] * (len(table) - 1) + ["13/02/2020"]
    table = table.assign(visits="1.234", charge=1, balance=1, share=[1] * 129 + ["0,5"])
    path = save((csv(table, sep=";") + "Total;;;;130;;;;\n").encode("cp1252"))
    schema = clean.schema
    chunks = list(read_chunks(path, PLAIN, schema.features, ["customer", "absent"]))
    assert len(chunks) > 3
    assert list(chunks[0].cells) == [*schema.features, "customer"]
    assert sum(len(chunk.notes) for chunk in chunks) == 2
    joined = pd.concat([schema.features_of(chunk) for chunk in chunks], ignore_index=True)
    pd.testing.assert_frame_equal(joined, schema.features_of(read_file(path, PLAIN, [])))
    assert (joined["visits"] == 1234).all()
    assert joined["signup"][0] == (pd.Timestamp("2020-02-01") - pd.Timestamp(0)).days


def test_oversized_tables_are_refused(table, save, monkeypatch):
    with pytest.raises(InputError, match="limit is 10,000"):
        read_file(save(",".join(f"c{n}" for n in range(10_001))), FileOptions(separator=","), [])
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    with pytest.raises(InputError, match="limits are 50 rows"):
        read_file(save(table), PLAIN, [])


@pytest.mark.parametrize(
    "content",
    [
        "客户编号,是否流失\n1,0\n".encode("gbk"),
        "id,Odejście\n1,0\n".encode("cp1250"),
        "顧客番号,是否流失\n1,0\n".encode("shift_jis"),
        "plan,是否流失\n".encode() + "Zürich,1\n".encode() + "Genève,0\n".encode("cp1252"),
    ],
)
def test_text_that_is_not_western_is_not_garbled(content, save):
    with pytest.raises(InputError, match="--encoding"):
        read_file(save(content), FileOptions(), ["是否流失"])


def test_levels_in_another_script_or_in_two_encodings_are_not_garbled(save):
    mixed = "city,churn\nZürich,1\n".encode() + "Genève,0\n".encode("cp1252")
    for content in (b"city,churn\nBern,1\n" + "Москва,0".encode("cp1251"), mixed):
        with pytest.raises(InputError, match=r"line 3.*--encoding"):
            read_file(save(content), FileOptions(), ["churn"])


@pytest.mark.parametrize("rule", [",-,-", "--,----,-------"])
def test_a_row_of_dashes_is_no_customer(rule, save):
    path = save(f"id,plan,balance\n{rule}\nA1,Basic,4\n,-,-5\n")
    assert read_file(path, PLAIN, ["id"]).cells["balance"].tolist() == ["4", "-5"]
