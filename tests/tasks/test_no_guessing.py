"""Code above the tasks asks the task, and never tells it from a shape or a count of classes."""

import ast
import re
import tomllib

import pytest

from tests.workspace import PROJECT

(LAYERS,) = (
    contract["layers"]
    for contract in tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["importlinter"][
        "contracts"
    ]
    if "layers" in contract
)
ABOVE = [*LAYERS[: LAYERS.index("tasks")], "policy", "report", "evaluation"]

SIZE = re.compile(r"len\(.*(classes|\.shape|unique\(.*)\)|\.shape\[-?1\]|nunique\(|\by\.max\(\)")
TASK = re.compile(r"\b(CHURN|NEXT_PRODUCT|Churn|NextProduct)\b|(task|scoring)\.(key|name)")


def guesses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr == "ndim":
            yield ast.unparse(node)
        elif isinstance(node, ast.Compare):
            text, sides = ast.unparse(node), [node.left, *node.comparators]
            fixed = any(isinstance(side, ast.Constant | ast.Tuple) for side in sides)
            if (fixed and SIZE.search(text)) or TASK.search(text):
                yield text
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
            yield from TASK.findall(ast.unparse(node))


@pytest.mark.parametrize(
    "code",
    [
        "a if scores.ndim == 1 else b",
        "len(schema.classes) > 2",
        "2 == probabilities.shape[1]",
        "len(np.unique(y)) in (1, 2)",
        "task is CHURN",
        "model.task.key == 'churn'",
        "isinstance(task, NextProduct)",
    ],
)
def test_the_check_sees_a_guess(code):
    assert list(guesses(code))


@pytest.mark.parametrize("layer", ABOVE)
def test_no_layer_guesses_the_task(layer):
    home = PROJECT / "churnflow"
    files = [*home.glob(f"{layer}.py"), *(home / layer).rglob("*.py")]
    assert files
    assert [(file.name, guess) for file in files for guess in guesses(file.read_text())] == []
