"""Code above the tasks asks the task, and never tells it from a shape or a count of classes."""

import ast
import re
import tomllib

import pytest

from churnflow import tasks
from churnflow.model.policies.base import Policy
from tests.workspace import PROJECT

(LAYERS,) = (
    contract["layers"]
    for contract in tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["importlinter"][
        "contracts"
    ]
    if "layers" in contract
)
HOME = PROJECT / "churnflow"

FOLDERS = [name for layer in LAYERS for name in layer.split(" | ")]
CHECKED = [name for name in FOLDERS[: FOLDERS.index("evaluation") + 1] if name != "tasks"]

KNOWN = {
    "campaigns/of_table.py": 1,
    "commands/call_decisions.py": 1,
    "commands/champion.py": 1,
    "commands/monitor.py": 1,
    "commands/past_campaigns.py": 2,
    "commands/run.py": 1,
    "commands/score.py": 1,
    "commands/scored_file.py": 1,
    "commands/study.py": 1,
    "evaluation/holdout.py": 1,
    "inspection/plausibility.py": 1,
    "model/deployable.py": 2,
    "model/gate.py": 3,
    "monitoring/followed.py": 1,
    "training/rivals.py": 1,
    "training/space.py": 1,
    "training/train.py": 1,
}
"""The switches that are left, by file. A number may only fall: put a new need on `Task`."""


def family_of(base):
    return {base.__name__}.union(*map(family_of, base.__subclasses__()))


CLASSES = (family_of(tasks.Task) | family_of(Policy)) - {"Task", "Policy"}
INSTANCES = {name for name in vars(tasks) if name.isupper()}

SIZE = re.compile(
    r"len\(.*(classes|schema\.cells|\.shape|unique\(.*)\)|(?<!cells)\.shape\[-?1\]"
    r"|\b(y|target|labels)\W*\.(nunique|max)\("
)
TASK = re.compile(rf"\b({'|'.join(CLASSES | INSTANCES)})\b|(task|scoring)\.(key|name)\b")
PROBE = re.compile(r"(hasattr|getattr|type)\([\w.]*\b(task|scoring|policy)[,)]")


def guesses(source):
    for node in ast.walk(ast.parse(source)):
        if is_a_guess(node):
            yield ast.unparse(node)


def is_a_guess(node):
    match node:
        case ast.Attribute(attr="ndim" | "randomised"):
            return True
        case ast.Compare(left=left, comparators=others):
            text = ast.unparse(node)
            fixed = any(isinstance(side, ast.Constant | ast.Tuple) for side in [left, *others])
            return (fixed and SIZE.search(text)) or TASK.search(text)
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kinds]):
            return TASK.search(ast.unparse(kinds))
        case ast.Call():
            return PROBE.match(ast.unparse(node))
        case ast.Subscript(value=ast.Dict(), slice=key):
            return TASK.search(ast.unparse(key))
        case ast.Match(subject=subject, cases=cases):
            parts = [subject, *(case.pattern for case in cases)]
            return any(TASK.search(ast.unparse(part)) for part in parts)
    return False


@pytest.mark.parametrize(
    "code",
    [
        "a if scores.ndim == 1 else b",
        "len(schema.classes) > 2",
        "len(schema.cells) == 4",
        "2 == probabilities.shape[1]",
        "len(np.unique(y)) in (1, 2)",
        "frame[target].nunique() > 2",
        "y.max() == 1",
        "task is CHURN",
        "task in UPLIFT.values()",
        "model.task.key == 'churn'",
        "isinstance(task, NextProduct)",
        "isinstance(task, Uplift)",
        "isinstance(model.task, tasks.Classification)",
        "isinstance(policy, EffectPolicy | TopThree)",
        "type(task).__name__",
        "hasattr(model.task, 'sign')",
        "{'churn': 1}[task.key]",
        "match task:\n    case Uplift(): pass",
        "match task.key:\n    case 'churn': pass",
        "if schema.randomised: pass",
        "judge(effects=model.schema.treatment.randomised)",
    ],
)
def test_the_check_sees_a_guess(code):
    assert list(guesses(code))


@pytest.mark.parametrize("code", ["task.summary(rows)", "TASKS[state['task']]", "len(a) == len(b)"])
def test_asking_the_task_is_no_guess(code):
    assert not list(guesses(code))


@pytest.mark.parametrize("layer", CHECKED)
def test_no_layer_guesses_the_task(layer):
    files = [*HOME.glob(f"{layer}.py"), *(HOME / layer).rglob("*.py")]
    assert files
    for file in files:
        name, found = file.relative_to(HOME).as_posix(), list(guesses(file.read_text()))
        assert len(found) == KNOWN.get(name, 0), f"{name}: {found}"


def test_no_known_switch_outlives_its_file():
    assert [name for name in KNOWN if not (HOME / name).exists()] == []
