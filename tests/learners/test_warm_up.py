"""What is compiled ahead, in processes that start with an empty cache of machine code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

STORED = Path(__file__).parents[1] / "model" / "stored" / "format_2.zip"

COMPILED = """
from numba.core import event

def compiled(work):
    with event.install_recorder("numba:compile") as recorder:
        work()
    return bool(recorder.buffer)
"""


def output_of(program, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    command = [sys.executable, "-c", COMPILED + program]
    return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).split()


def test_the_forest_is_compiled_by_another_process_and_only_once(tmp_path):
    program = """
from churnflow.learners import RandomForest, warm_up
from churnflow.progress import SILENT

print(compiled(lambda: warm_up.compile_kernels(SILENT)))
print(compiled(lambda: RandomForest(3).fit([[1], [2], [3], [4]], [0, 0, 1, 1])))
"""
    assert output_of(program, tmp_path) == ["True", "False"]
    assert output_of(program, tmp_path) == ["False", "False"]


def test_a_served_model_compiles_before_its_first_request(tmp_path):
    shutil.unpack_archive(STORED, tmp_path / "stored")
    program = """
from pathlib import Path
from types import SimpleNamespace

from churnflow.model.profile import typical_rows
from churnflow.tracking.served import Served

served, folder = Served(), next(Path().rglob("model.json")).parent
print(compiled(lambda: served.load_context(SimpleNamespace(artifacts={"model": folder}))))
for rows in 1, 700:
    request = typical_rows(served.model.profiles, rows)
    print(compiled(lambda: served.model.ensemble.scores(request)))
"""
    assert output_of(program, tmp_path) == ["True", "False", "False"]
