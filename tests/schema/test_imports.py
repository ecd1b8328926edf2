"""A served model types its rows with `schema`, and has no files to read or write."""

import subprocess
import sys

LIST_MODULES = """
import importlib, pkgutil, sys
import churnflow.schema

for module in pkgutil.iter_modules(churnflow.schema.__path__):
    importlib.import_module(f"churnflow.schema.{module.name}")
print(*sys.modules)
"""
IN_MEMORY = {"formulas", "headers", "limits", "raw_column", "table"}
LIBRARIES = {"charset_normalizer", "clevercsv", "python_calamine", "sqlalchemy", "xlsxwriter"}


def test_the_schema_imports_no_reader_or_writer():
    loaded = subprocess.check_output([sys.executable, "-c", LIST_MODULES], text=True).split()
    of_io = {name.split(".")[2] for name in loaded if name.startswith("churnflow.io.")}
    assert of_io == IN_MEMORY
    assert LIBRARIES.isdisjoint(loaded)
