"""Which encoding a text file has, as far as its bytes can tell."""

import re
from math import inf
from pathlib import Path

import charset_normalizer

from churnflow.io.formats import open_bytes

SAMPLE = 1 << 16
UTF_8, WESTERN = "utf_8", "cp1252"
ENCODINGS = [UTF_8, "utf_16", WESTERN]
"""Given a free choice, the library takes a French or Spanish table for Central European."""

NOT_WESTERN = re.compile(rb"(?!(.)\1)[\x80-\xff]{4}|\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]")
"""Nearly any bytes are valid cp1252. These are a word in another script, or a letter in UTF-8."""


def encoding_of(path: Path) -> str:
    """Judge by the first stretch that is not ASCII, however late in the file it comes.

    A file in no known encoding is said to be UTF-8, so that reading it fails and asks for one.
    """
    with open_bytes(path) as stream:
        while (sample := stream.read(SAMPLE)) and sample.isascii():
            pass
        # Read on to the end of a character, two bytes at a time for the sake of UTF-16.
        while not sample[-1:].isascii() and len(sample) < 2 * SAMPLE and (more := stream.read(2)):
            sample += more
    # Its threshold is meant for prose, and would refuse a table with many signs in it.
    best = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=inf).best()
    if best is None or (best.encoding == WESTERN and NOT_WESTERN.search(sample)):
        return UTF_8
    return best.encoding
