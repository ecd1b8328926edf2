"""A served model, or a Spark executor, loads only what predicting needs."""

import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

SCRIPT = """
import sys
from pathlib import Path
from churnflow.model.deployable import Model
for folder in Path(sys.argv[1]).iterdir():
    (stored,) = folder.rglob("model.json")
    Model.load(stored.parent)
print(*sys.modules)
"""

ABOVE_THE_MODEL = ("data", "evaluation", "report", "tasks", "families", "inspection", "campaigns")
READERS = ("io.read", "io.delimited", "io.excel", "io.typed_files", "io.write", "io.sql")
LIBRARIES = ("clevercsv", "python_calamine", "xlsxwriter", "sqlalchemy")
OTHERS = ("duckdb", "matplotlib", "jinja2", "optuna", "lightgbm", "mlflow")


def test_loading_a_model_imports_no_reader_report_or_evaluation(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "format_4.zip") as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if "/code/" not in n])
    command = [sys.executable, "-c", SCRIPT, str(tmp_path)]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "churnflow.learners.uplift.meta" in loaded
    ours = {f"churnflow.{name}" for name in (*ABOVE_THE_MODEL, *READERS)}
    assert loaded & {*ours, *LIBRARIES, *OTHERS} == set()


def test_no_files_import_one_another_in_a_circle():
    """Imports inside functions, and those for type checkers, count too."""
    graph = grimp.build_graph("churnflow", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 300
