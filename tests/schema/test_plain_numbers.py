"""The quick way to read a later file's numbers gives what the careful way does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.numbers import plain_numbers
from tests.tables import dataset

USUAL = ["1.5", "-2.25", "7", "", "0", "-0", "1.234", "12.000", "0.125", "1e3", "007", "+4", ".5"]
ODD = ["1,5", "1,234", " 3", "nan", "inf", "-Infinity", "1e999", "NA", "5%", "0x10", "1_0", "5."]

TRAINED_ON = {"points": ["1.5", "2.25"], "commas": ["1,5", "2,25"], "whole": ["1", "2"]}


def outcome(read):
    try:
        return [repr(value) for value in read().tolist()]
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("trained_on", TRAINED_ON)
@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_both_give_the_same_values_or_the_same_error(trained_on, decimal):
    table = pd.DataFrame({"fee": TRAINED_ON[trained_on] * 20, "churn": [0, 0, 1, 1] * 10})
    (column,), options = dataset(table).schema.columns, FileOptions(decimal=decimal)
    random, quick = np.random.default_rng(0), 0
    for case in range(60):
        cells = pd.Series([*random.choice(USUAL, 3), *random.choice(ODD, case % 2)], dtype="str")
        raw = RawTable.from_frame(cells.to_frame("fee"))
        careful = outcome(lambda raw=raw: column.read(RawColumn(raw, "fee"), options))
        assert outcome(lambda raw=raw: column.read_from(raw, options)) == careful, cells.tolist()
        quick += plain_numbers(cells) is not None
    assert quick > 10


@pytest.mark.parametrize("odd", [2.5, None, -0.0, np.inf, -999.0])
def test_typed_numbers_train_as_their_text_does_and_clean_ones_are_not_copied(odd):
    fees = [*np.linspace(1.25, 50, 59).round(2), odd]
    typed = pd.DataFrame({"fee": pd.array(fees, "double[pyarrow]"), "churn": [0, 1, 0] * 20})
    text = typed.assign(fee=["" if fee is None else str(fee) for fee in fees])
    one, other = (dataset(each, target="churn").X["fee"].to_numpy() for each in (typed, text))
    assert list(map(repr, one)) == list(map(repr, other))
    source = np.asarray(pa.array(typed["fee"]))
    assert np.shares_memory(one, source) == (odd == 2.5)
