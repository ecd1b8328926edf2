"""The cache of machine code follows the source, in a small package beside a copy of `kernels`."""

import os
import shutil
import subprocess
import sys

import pytest

from churnflow import kernels

pytestmark = pytest.mark.integration

FILES = {
    "__init__.py": "",
    "plain.py": "SCALE = 10\nOTHER = 0\n",
    "deep.py": "from package.kernels import inlined\n@inlined\ndef one():\n    return 1\n",
    "helper.py": """
from package.deep import one
from package.kernels import lean_step
@lean_step
def step(x):
    return x + one()
""",
    "uses_helper.py": """
from package.helper import step
from package.kernels import lean_kernel
@lean_kernel
def run(x):
    return step(x)
""",
    "uses_constant.py": """
from package.kernels import kernel
from package.plain import SCALE
@kernel
def run(x):
    return x * SCALE
""",
}

PROGRAM = """
from package import uses_constant, uses_helper
for run in uses_helper.run, uses_constant.run:
    print(run(1), "cached" if run.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    folder.mkdir()
    shutil.copy(kernels.__file__, folder)
    for name, source in FILES.items():
        (folder / name).write_text(source)
    return folder


def run(package, **environment):
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=package.parent,
        env=os.environ | {"NUMBA_CACHE_DIR": ""} | environment,
        text=True,
    )
    return output.splitlines()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_recompiles_the_kernels_that_depend_on_it_and_no_others(package):
    assert run(package) == ["2 compiled", "10 compiled"]
    edit(package / "deep.py", "return 1", "return 2")
    edit(package / "plain.py", "OTHER = 0", "OTHER = 1")
    assert run(package) == ["3 compiled", "10 cached"]
    edit(package / "plain.py", "SCALE = 10", "SCALE = 20")
    assert run(package) == ["3 cached", "20 compiled"]
    edit(package / "kernels.py", "hot loops", "loops")
    assert run(package) == ["3 compiled", "20 compiled"]


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even root
    output = run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert output == ["2 compiled", "10 compiled"]


def test_an_upgrade_may_rename_the_type_of_a_cached_kernels_argument(package):
    source = "from collections import namedtuple\nfrom package.kernels import kernel\n"
    source += "Old = namedtuple('Old', 'x')\nfirst = kernel(lambda pair: pair.x)\nfirst(Old(1))\n"
    (package / "__init__.py").write_text("import package.typed")
    (package / "typed.py").write_text(source)
    run(package)
    edit(package / "typed.py", "Old", "New")
    assert run(package) == ["2 cached", "10 cached"]
