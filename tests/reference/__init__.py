"""Answers from outside implementations. Each JSON file names its source and its tolerance."""

import json
from pathlib import Path

import pytest


def reference(name):
    return json.loads((Path(__file__).parent / f"{name}.json").read_text())


def each_case(name, section="cases"):
    """Run the decorated test once for each `case` of a reference file."""
    cases = reference(name)[section]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])
