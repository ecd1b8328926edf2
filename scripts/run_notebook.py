"""Run the example notebook in an empty folder. `make docs` saves its outputs."""

import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parent.parent / "docs" / "example.ipynb"


def executed():
    """The notebook's text, without the progress lines and the folder's name."""
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
    return nbformat.writes(notebook).replace(f"{folder}/", "") + "\n"


if __name__ == "__main__":
    NOTEBOOK.write_text(executed())
