import pickle

import numpy as np
import pandas as pd
import pytest

from churnflow.data.build import build_table
from churnflow.data.hashing import combine, float_bits
from churnflow.data.later_tables import dataset_like
from churnflow.data.loading import audit_file, dataset_from, load_dataset
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions, TableOptions
from churnflow.tasks import CHURN, NEXT_PRODUCT
from experiments.benchmarks.synthetic import customers, next_product


def loaded(table, extra=(), task=CHURN, **options):
    options = TableOptions(**{"target": "churn"} | options)
    return dataset_from(RawTable.from_frame(table), options, extra, task.read_target)


def relabelled(table, labels):
    return table.assign(churn=np.resize(np.array(labels, dtype=object), len(table)))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Yes", "No"], ("No", "Yes")),
        ([True, False], ("False", "True")),
        ([1.0, 0.0, np.nan], ("0", "1")),
        (["1", "-1"], ("-1", "1")),
        (["Yes", "No", "Y", "NA", "yes", "Yes"], ("No", "Yes")),
        (["Yes", "No", "Unknown"], ("No", "Yes")),
        ([0, 1, "2+"], ("0", "1", "2+")),
        (["1", "0", "-1"], ("-1", "0", "1")),
        (["TV", "Phone", "None"], ("None", "Phone", "TV")),
    ],
)
def test_labels_that_need_no_option(labels, classes, table):
    data = loaded(relabelled(table, labels))
    assert data.schema.classes == classes
    assert data.audit.positives == (data.y.sum() if len(classes) == 2 else None)


def test_an_unknown_outcome_is_no_label(table):
    data = loaded(relabelled(table, ["Left", "Stayed", "unknown"]), positive="Left")
    assert len(data) == 87
    assert data.audit.warnings[0].startswith("43 rows have no label")


def test_other_labels_need_positive(table):
    table = relabelled(table, ["Left", "Stayed"])
    with pytest.raises(InputError, match=r"'Left', 'Stayed'.*--positive"):
        loaded(table)
    assert loaded(table, positive="left").schema.classes == ("Stayed", "Left")
    assert loaded(table, task=NEXT_PRODUCT).schema.classes == ("Left", "Stayed")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "b", "c"], {"positive": "a"}, "3 labels"),
        (["Left", "Stayed"], {"positive": "Lefft"}, "Did you mean 'Left'"),
        (["Yes", "No", "Maybe"], {}, r"row 3.*'Maybe' is neither yes nor no.*43 in all"),
        (["Y", "N", "U", "U", "U"], {"positive": "Y"}, "'U' is neither yes nor no"),
        ([1, 0, 99], {}, "'99' is neither yes nor no"),
        (["a", "b"] * 20 + ["c", "d"], {}, "'c': 3, the first on row 41; or 'd': 3,"),
        (["No"], {}, "only the label 'No'"),
        ([None], {}, "no labels"),
        (["No"] * 30 + ["Yes"], {}, "too few rows have the label 'Yes'.*: 4,"),
        ([0, 1], {"target": "charge"}, "limit is 100 classes"),
        ([0, 1], {"target": None}, "--target"),
        ([0, 1], {"drop": "plans"}, "Did you mean 'plan'"),
        ([0, 1], {"id": "churn"}, "both --target and --id"),
        ([0, 1], {"time": "balance"}, "belongs to no period"),
        ([0, 1], {"time": "plan"}, "is not a date"),
        ([0, 1], {"drop": "plan,city,signup,charge,visits,balance,share"}, "no column to learn"),
    ],
)
def test_one_clear_message_before_training(labels, options, message, table):
    with pytest.raises(InputError, match=message):
        loaded(relabelled(table, labels), **options)


LEAKS = {
    "copy": lambda y, random: np.where(y, "gone", "here"),
    "score": lambda y, random: y + random.normal(0, 0.2, len(y)),
    "middle band": lambda y, random: (
        random.random(len(y)) + np.where(y, 0, random.choice([-2, 2], len(y)))
    ),
    "filled for churners": lambda y, random: np.where(y, random.random(len(y)), np.nan),
    "blank for churners": lambda y, random: np.where(y, np.nan, random.random(len(y))),
    "reason": lambda y, random: np.where(y, random.choice(list("abcdefgh"), len(y)), ""),
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize(("rows", "rate"), [(300, 0.3), (3000, 0.02)])
def test_a_leak_stops_the_study_until_dropped_or_kept(leak, rows, rate):
    table = customers(rows, 3, rate)
    table["tell"] = LEAKS[leak](table["churn"].to_numpy(), np.random.default_rng(0))
    with pytest.raises(InputError, match=r"Alone, 'tell' gives.*--drop.*--keep"):
        loaded(table)
    assert "tell" not in loaded(table, drop="tell").X
    kept = loaded(table, keep="tell")
    assert "tell" in kept.X
    assert any("Leak" in warning for warning in kept.audit.warnings)


def test_a_column_that_reveals_one_of_many_classes_is_a_leak():
    table = next_product(1500, 3)
    table["bought_on"] = np.where(table["next_product"] == "p4", "2024-01-05", "")
    with pytest.raises(InputError, match="'bought_on'"):
        loaded(table, target="next_product")


PARTIAL_LEAKS = {
    "date": lambda some, random: np.where(some, "2024-02-16", ""),
    "refund": lambda some, random: some * random.gamma(2, 20, len(some)).round(2),
    "reason": lambda some, random: np.where(some, random.choice(list("abcdef"), len(some)), "none"),
    "status": lambda some, random: random.integers(3, size=len(some)) + 3 * some,
    "wiped": lambda some, random: np.where(some, np.nan, random.random(len(some))),
}


@pytest.mark.parametrize("leak", PARTIAL_LEAKS)
@pytest.mark.parametrize(("label", "share"), [(1, 0.75), (1, 0.33), (0, 0.6)])
def test_a_value_that_only_part_of_one_class_has_is_a_leak(leak, label, share):
    table, random = customers(2500, 3, 0.25), np.random.default_rng(0)
    some = (table["churn"] == label) & (random.random(len(table)) < share)
    table["tell"] = PARTIAL_LEAKS[leak](some.to_numpy(), random)
    with pytest.raises(InputError, match="Alone, 'tell' gives"):
        loaded(table)


def test_weaker_evidence_of_a_partial_leak_is_a_warning():
    table = customers(300, 3, 0.3)
    table["notice"] = table["churn"] * (table["churn"].cumsum() <= 40)
    for rows in (table, pd.concat([table.assign(id=range(300))] * 9)):
        [warning] = [text for text in loaded(rows).audit.warnings if "'notice'" in text]
        assert "suspiciously" in warning
        assert "100.0% are '1'" in warning


def test_a_cancellation_date_joined_onto_every_month_is_a_leak():
    person, month = np.divmod(np.arange(2400), 6)
    table = pd.DataFrame({"who": person, "month": month, "x": np.sin(np.arange(2400))})
    table["churn"] = (person % 4 == 0) & (month == 5)
    table["cancelled"] = np.where(person % 4 == 0, "2024-07-01", "")
    with pytest.raises(InputError, match="Alone, 'cancelled' gives"):
        loaded(table, id="who", time="month")


def outcomes(rows, rate=0.2, months=1):
    """A table in which each row is a customer, with a column of chances to choose rows by."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"month": np.arange(rows) % months, "chance": random.random(rows)})
    return table.assign(churn=random.random(rows) < rate)


def found_in(table, **options):
    audit = build_table(
        RawTable.from_frame(table), TableOptions(target="churn", **options), ("False", "True")
    ).audit
    return {each.code: each for each in audit.warnings if "'tell'" in each}


@pytest.mark.parametrize("leak", PARTIAL_LEAKS)
def test_hundreds_of_churners_and_hardly_a_stayer_are_a_leak_at_a_small_share(leak):
    table = outcomes(50_000)
    some = table["chance"] < np.where(table["churn"], 0.04, 0.00005)
    table["tell"] = PARTIAL_LEAKS[leak](some.to_numpy(), np.random.default_rng(1))
    assert "leak" in found_in(table)


@pytest.mark.parametrize(("share", "codes"), [(0.015, []), (0.025, ["leak"])])
def test_a_leak_too_small_to_matter_passes(share, codes):
    table = outcomes(50_000, 0.4)
    table["tell"] = table["churn"] & (table["chance"] < share)
    assert list(found_in(table)) == codes


def test_a_leak_is_measured_from_the_period_in_which_it_began():
    table = outcomes(24_000, months=24)
    table["tell"] = table["churn"] & (table["month"] == 23) & (table["chance"] < 0.4)
    assert not found_in(table)
    assert "% of that class in the latest periods" in found_in(table, time="month")["leak"]


@pytest.mark.parametrize("churned", [True, False])
def test_sound_earlier_periods_do_not_hide_a_leak(churned):
    table = outcomes(48_000, months=24)
    sound = table["month"] < 22
    table["tell"] = (table["chance"] < 0.6) & (sound | (table["churn"] == churned))
    assert "leak" in found_in(table, time="month")


@pytest.mark.parametrize(
    ("churners", "stayers"), [(0.03, 0.001), (0.3, 0.008), (0.1, 0.0013), (0, 0.05)]
)
def test_a_rare_value_on_which_88_to_95_percent_leave_or_nobody_is_no_leak(churners, stayers):
    table = outcomes(50_000, months=100)
    table["tell"] = table["chance"] < np.where(table["churn"], churners, stayers)
    assert "leak" not in found_in(table, time="month")


def test_a_flag_on_which_a_few_dozen_all_left_in_the_last_period_is_no_leak():
    table = outcomes(12_000, 0.1, months=12)
    stayers = np.where(table["month"] < 11, 0.006, 0)
    table["tell"] = table["chance"] < np.where(table["churn"], 0.4, stayers)
    assert "leak" not in found_in(table, time="month")


def test_the_far_end_of_a_count_is_no_leak():
    table = outcomes(50_000)
    table["tell"] = np.random.default_rng(1).poisson(0.5 + 1.5 * table["churn"])
    assert "leak" not in found_in(table)


def test_many_rows_of_a_few_customers_are_weak_evidence():
    table = outcomes(30_000).assign(who=range(30_000))
    table["tell"] = table["churn"] & (table["chance"] < 0.05)
    table.loc[table["tell"], "who"] %= 10
    assert not found_in(table, id="who")


def test_a_discontinued_column_is_no_leak_though_only_leavers_have_it_throughout():
    person, month = np.divmod(np.arange(24_000), 6)
    table = pd.DataFrame({"who": person, "month": month, "churn": month == person % 12})
    table["tell"] = np.where(month < 2, np.sin(person), np.nan)
    assert not found_in(table[month <= person % 12], id="who", time="month")


def test_a_strong_honest_flag_and_a_snapshots_own_columns_are_no_leak():
    table, random = customers(5000, 3, 0.2), np.random.default_rng(0)
    table["complained"] = random.random(5000) < np.where(table["churn"], 0.4, 0.02)
    table["general_visits"] = np.where(table["churn"] & (table.index % 3 == 0), 0, 1)
    audit = loaded(table.assign(label_end="2024-01-01")).audit
    assert not [text for text in audit.warnings if "AUC" in text]


def test_many_levels_and_repeated_customers_are_no_leak():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"customer": range(200), "churn": random.integers(2, size=200)})
    people["street"] = [f"s{number}" for number in range(200)]
    assert loaded(people, keep="street").audit.warnings[-1].startswith("Left out as id-like")
    assert loaded(pd.concat([people] * 6), id="customer", keep="street").audit.leaks == ()


def test_the_audit_describes_every_column(table, save):
    table = table.assign(nothing="", same=1, tell=table["churn"], serial=range(len(table)))
    path = save(pd.concat([table, table[:2], table[2:5].assign(churn="")]))
    audit = audit_file(path, TableOptions(target="churn", id="customer", drop="city"))
    assert [column.kind for column in audit.columns] == [
        *("id", "category", "ignored", "date", "number", "number", "number", "number", "target"),
        *("ignored", "ignored", "category", "id"),
    ]
    assert (audit.rows, audit.leaks) == (132, ("tell",))
    assert audit.columns[6].missing == pd.concat([table, table[:2]])["balance"].isna().sum()
    text = " ".join(audit.warnings)
    assert [each.code for each in audit.warnings] == ["unlabelled", "repeated_ids", "leak"]
    assert [column.note for column in audit.columns[9:11]] == ["empty", "constant"]
    assert "0000" not in text
    untargeted = audit_file(path, TableOptions())
    assert (untargeted.rows, untargeted.positives, untargeted.leaks) == (135, None, ())


def test_names_that_differ_only_in_punctuation_are_different_columns(table, save):
    table = table.rename(columns={"charge": "a:b", "visits": "a,b", "share": "a_b"})
    data = load_dataset(save(table), TableOptions(target="churn"))
    assert {"a:b", "a,b", "a_b"} <= set(data.X)
    assert "a,b" not in load_dataset(save(table), TableOptions(target="churn", drop='"a,b"')).X


def test_groups_join_households_that_share_a_customer(table):
    assert loaded(table, id="customer").groups is None
    table["home"] = np.arange(len(table)) // 2
    table.loc[2, "customer"] = " 00001"
    assert loaded(table, id="customer").groups[:4].tolist() == [0, 1, 1, 2]
    data = loaded(table, id="customer", group="home")
    assert data.groups[:6].tolist() == [0, 0, 0, 0, 1, 1]
    assert len(set(data.customer_hashes[:4])) == 1
    assert "home" not in data.X


def test_blank_ids_are_not_one_customer(table):
    table.loc[:9, "customer"] = ""
    assert loaded(table, id="customer").groups is None


@pytest.mark.parametrize(
    ("months", "times"),
    [
        (["1970-01", "1970-02"], [0, 31]),
        ([197001, 197002], [0, 31]),
        (["19700101", "19700201"], [0, 31]),
        (["Jan 1970", "Feb 1970"], [0, 31]),
        ([45_658, 45_689], [20_089, 20_120]),
        ([0, 0], [0, 0]),
        ([9, 10], [9, 10]),
    ],
)
def test_periods(months, times, table):
    data = loaded(table.assign(month=months * 65), time="month", horizon=45)
    assert data.times[:2].tolist() == times
    assert (data.label_ends == data.times + 45).all()
    assert "month" not in data.X


def test_a_snapshots_window_is_never_a_feature(table):
    table = table.assign(cutoff=table["signup"], label_end=table["signup"] + pd.Timedelta(days=9))
    assert not {"cutoff", "label_end"} & set(loaded(table).X)
    data = loaded(table, time="cutoff")
    assert (data.label_ends == data.times + 9).all()


def hashes(data):
    """Of each row and its period."""
    own = data.row_hashes
    return own if data.times is None else combine(own, float_bits(data.times))


def test_fingerprints_never_change():
    """Stored models hold these, to recognise their training rows in later files."""
    table = pd.DataFrame(
        {"id": "17850", "month": 3, "plan": ["a", "b"] * 12, "x": [0.5, None] * 12}
    )
    table["churn"] = [0, 0, 1, 1] * 6
    roles = [{"id": "id"}, {"id": "id", "time": "month"}, {}]
    stored = [1073825730085349662, 1164171176593956957, 1505775150971002065]
    assert [int(hashes(loaded(table, **role))[0]) for role in roles] == stored


def test_fingerprints_recognise_rows_in_another_file(table):
    for roles in ({}, {"id": "customer"}, {"id": "customer", "time": "signup"}):
        data = loaded(table, **roles)
        later = dataset_like(
            RawTable.from_frame(table.iloc[:4:-1, ::-1]), data.schema, FileOptions()
        )
        np.testing.assert_array_equal(hashes(later), hashes(data)[:4:-1])
        assert len(set(hashes(data))) == len(data)
    moved = table.assign(signup=table["signup"] + pd.Timedelta(days=1))
    assert not set(hashes(loaded(moved, **roles))) & set(hashes(data))
    nameless = RawTable.from_frame(table.drop(columns="customer"))
    assert (
        "lacks 'customer'" in dataset_like(nameless, data.schema, FileOptions()).audit.warnings[0]
    )


def test_take_keeps_every_array_in_step(table):
    data = loaded(table, ["charge"], group="city", time="signup", horizon=1, drop="charge")
    part = pickle.loads(pickle.dumps(data.take(np.array([5, 2]))))
    assert len(part) == 2
    assert part.extra_columns["charge"].tolist() == table["charge"][[5, 2]].tolist()
    for name in ("y", "groups", "customer_hashes", "times", "label_ends", "row_hashes"):
        np.testing.assert_array_equal(getattr(part, name), getattr(data, name)[[5, 2]])
    assert part.digest != data.digest == data.take(np.ones(len(data), dtype=bool)).digest


def test_the_digest_sees_one_changed_cell(table):
    before = loaded(table).digest
    for column in ("plan", "signup", "charge", "churn"):
        changed = table.copy()
        changed.loc[129, column] = next(v for v in table[column] if v != table.loc[129, column])
        assert loaded(changed).digest != before, column


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options", "shape"),
    [
        ("iranian_churn.csv", {"target": "Churn"}, (3150, 13)),
        ("telco_ibm.csv", {"target": "Churn", "id": "customerID"}, (7043, 19)),
        ("cell2cell_train.csv.gz", {"target": "Churn", "id": "CustomerID"}, (51047, 56)),
        ("kdd09_churn_16vars.csv.gz", {"target": "churn"}, (50000, 16)),
        ("bank_additional_full.csv.gz", {"target": "y", "drop": "duration"}, (41188, 19)),
        ("ecommerce_churn.xlsx", {"target": "Churn", "id": "CustomerID"}, (5630, 18)),
        ("splice.csv", {"target": "Class"}, (3190, 60)),
        ("yogurt.csv", {"target": "choice", "group": "id", "drop": "rownames"}, (2412, 8)),
    ],
)
def test_real_files(file, options, shape, shared_data):
    assert load_dataset(shared_data / file, TableOptions(**options)).X.shape == shape


@pytest.mark.integration
def test_the_real_leak_is_found(shared_data):
    options = TableOptions(target="Attrition_Flag", positive="Attrited Customer")
    audit = audit_file(shared_data / "bank_churners.csv.gz", options)
    assert [name[:11] for name in audit.leaks] == ["Naive_Bayes"] * 2
    assert audit.columns[0].kind == "id"
