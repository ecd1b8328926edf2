"""The apostrophe that keeps a spreadsheet from running a CSV's text as a formula.

It is added on writing and taken off on reading, so a text comes back as it was.
"""

import pyarrow as pa
import pyarrow.compute as pc

FORMULA = r"\s*(?:[=@]|[-+].*[^\d\s().,/-])"
"""What a spreadsheet would execute. A sign before mere figures, as in a phone number, is safe."""
EXPONENT = r"[-+][\d.]+[eE][-+]?\d+"
GUARDED = rf"(?s)^'('*{FORMULA})"


def guarded(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each formula. A text that has one gets another, and so keeps it.

    >>> guarded(pa.array(["+Plus", "-1.5e3", "'=1", "'t Hooft"])).to_pylist()
    ["'+Plus", '-1.5e3', "''=1", "'t Hooft"]
    """
    runs = pc.match_substring_regex(texts, rf"(?s)^'*{FORMULA}")
    if not pc.any(runs).as_py():
        return texts
    runs = pc.and_not(runs, pc.match_substring_regex(texts, f"^{EXPONENT}$"))
    return pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    """Take off the apostrophes that `guarded` put on."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():  # This is far quicker than the pattern.
        return texts
    return pc.replace_substring_regex(texts, GUARDED, r"\1")
