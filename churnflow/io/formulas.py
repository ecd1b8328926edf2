"""The apostrophe that keeps a spreadsheet from running a CSV's text as a formula.

It is added on writing and taken off on reading, so a text comes back as it was.
"""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

FORMULA = r"\s*(?:[=@]|[-+].*[^\d\s().,/-])"
"""What a spreadsheet would execute. A sign before mere figures, as in a phone number, is safe."""
EXPONENT = r"[-+][\d.]+[eE][-+]?\d+"
GUARDED = rf"(?s)^'('*{FORMULA})"


def guarded(texts: pd.Series) -> pd.Series:
    """Put an apostrophe before each formula. A text that has one gets another, and so keeps it.

    >>> guarded(pd.Series(["+Plus", "-1.5e3", "'=1", "'t Hooft"])).tolist()
    ["'+Plus", '-1.5e3', "''=1", "'t Hooft"]
    """
    runs = texts.str.contains(rf"(?s)^'*{FORMULA}") & ~texts.str.fullmatch(EXPONENT)
    return texts.mask(runs, "'" + texts)


def unguarded(texts: pa.Array) -> pa.Array:
    """Take off the apostrophes that `guarded` put on."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():  # This is far quicker than the pattern.
        return texts
    return pc.replace_substring_regex(texts, GUARDED, r"\1")
