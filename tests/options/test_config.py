from pathlib import Path

import pytest

from churnflow.errors import InputError
from churnflow.options.config import resolve
from churnflow.options.run import RunOptions
from churnflow.terms import Terms


def configured(tmp_path, text, **flags):
    (tmp_path / "study.yaml").write_text(text)
    return resolve(RunOptions, {"data": "customers.csv"} | flags, tmp_path / "study.yaml")


def test_flags_win_and_yaml_does_not_reinterpret_labels(tmp_path):
    text = "positive: Yes\nid: 007\nseed: 3\ntrees: 9\nfold-runs: true\ndrop: [no, 'a,b']\ngroup:"
    options = configured(tmp_path, text, trees="40", seed=None)
    assert (options.positive, options.id, options.drop) == ("Yes", "007", ("no", "a,b"))
    assert (options.seed, options.trees, options.fold_runs, options.group) == (3, 40, True, None)


def test_a_path_in_a_config_is_beside_the_config(tmp_path):
    options = configured(tmp_path, "test: later.csv")
    assert (options.test, options.data) == (tmp_path / "later.csv", Path("customers.csv"))


def test_the_value_is_a_figure_or_a_column_and_the_rest_are_placeholders(tmp_path):
    assert configured(tmp_path, "value: 350").value == 350
    options = configured(tmp_path, "value: margin", acceptance="0.3")
    assert options.value_columns == ("margin",)
    assert Terms.of(options).assumed == ("offer_cost", "contact_cost")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tress: 5", "no option 'tress'. Did you mean 'trees'"),
        ("trees: many", "--trees cannot be 'many'"),
        ("base_rate: 2", "--base-rate cannot be '2': it should be less than 1"),
        ("name: a/b", "--name cannot be 'a/b'"),
        ("- trees", "must hold one 'option: value' a line"),
        ("trees: [", "Cannot read the config file"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        configured(tmp_path, text)
