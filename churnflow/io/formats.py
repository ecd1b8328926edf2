"""A file's format, compression and encoding. Its bytes decide, since a suffix may mislead."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO, TextIOWrapper
from math import inf
from pathlib import Path
from typing import IO

import charset_normalizer
import pyarrow as pa
from python_calamine import CalamineError

from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.io.limits import check_line, check_whole

HEAD = 1 << 16
TEXT, WORKBOOK = "text", "workbook"

DECOMPRESSORS: dict[bytes, Callable[..., IO[bytes]]] = {
    rb"\x1f\x8b": gzip.open,  # type: ignore[dict-item]
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(path, "zstd", HEAD),
}
ZIP = b"PK\x03\x04"
OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}
"""A zip archive with one of these is a workbook."""
NO_TABLE = re.compile(r"(^|/)(__MACOSX/|\.|read_?me|licen[cs]e)|(/|\.md|\.pdf|\.docx?)$", re.I)
"""What comes along with the table in a zip archive."""

START = rb"(\xef\xbb\xbf)?\s*"
READABLE = {
    "Parquet": rb"PAR1[\x00-\x08\x15]",
    "Feather": rb"ARROW1\0",
    WORKBOOK: ZIP + rb"|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "JSON": START + rb'(\[\s*[\[\]{]|\{\s*")',
    "ARFF": START + rb"(%[^\n]*+\s*+)*+(?i:@relation)\s",
}
DATABASES = {
    "sqlite": ("an SQLite database", rb"SQLite format 3\0"),
    "duckdb": ("a DuckDB database", rb".{8}DUCK..\0\0"),
}
UNREADABLE = {
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE)",
    "an SPSS file": rb"\$FL[23]",
    "a SAS transport file": rb"HEADER RECORD\*{7}|\*\*COMPRESSED\*\*",
    "an R data file": rb"RD[XAB][23]\n|[XB]\n\0\0\0",
    "a Python pickle, which is never loaded because that can run code": rb"\x80[\x02-\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an HDF5 file": rb"\x89HDF",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\0-\x08\n\x0e-\x1f]",
    "an Arrow stream or a version 1 Feather file": rb"\xff{4}|FEA1.?\0",
    "a dBase file": rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f]...\0",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an HTML or XML document": START + rb"<(?i:\?xml|!doctype|html|table)[\s>]",
    "a 7z, RAR or tar archive": rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar(\0|  \0)",
    "compressed twice": b"|".join(DECOMPRESSORS),
}
"""Formats that are refused by name, which says more than that they are not text."""

UTF_8, WESTERN = "utf_8", "cp1252"
ENCODINGS = [UTF_8, "utf_16", WESTERN]
"""Given a free choice, the library takes a French or Spanish table for Central European."""

NOT_WESTERN = re.compile(rb"(?!(.)\1)[\x80-\xff]{4}|\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]")
"""Nearly any bytes are valid cp1252. These are a word in another script, or a letter in UTF-8."""

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Raise each library's error for a damaged file as ours."""
    try:
        yield
    except (*DAMAGE, CalamineError, pa.ArrowInvalid) as error:
        raise damaged(name, str(error)) from error


def damaged(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} cannot be read ({cause}). Check that it is complete, readable, and holds a table."
    )


def format_of(path: Path) -> str:
    """Return a key of `READABLE`, or `TEXT`."""
    with open_bytes(path) as stream:
        head = stream.read(HEAD)
    for scheme, (what, start) in DATABASES.items():
        if re.match(start, head, re.DOTALL):
            raise InputError(f"{path.name} is {what}. Give it as {scheme}:///{path}, with --table.")
    formats = READABLE | UNREADABLE
    name = next((name for name in formats if re.match(formats[name], head, re.DOTALL)), TEXT)
    if name in UNREADABLE:
        raise InputError(f"{path.name} is {name}. Export the table as CSV, xlsx or Parquet.")
    return name


def encoding_of(path: Path) -> str:
    """Judge by the first stretch that is not ASCII, however late in the file it comes.

    A file in no known encoding is said to be UTF-8, so that reading it fails at the line to blame.
    """
    with open_bytes(path) as stream:
        line = 0
        while (sample := stream.read(HEAD)) and sample.isascii():
            # A file that is one endless line is refused now, and not once it has all been read.
            line = 0 if b"\n" in sample or b"\r" in sample else line + len(sample)
            check_line(path.name, line)
        # Read on to the end of a character, two bytes at a time for the sake of UTF-16.
        while not sample[-1:].isascii() and len(sample) < 2 * HEAD and (more := stream.read(2)):
            sample += more
    # Its threshold is meant for prose, and would refuse a table with many signs in it.
    best = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=inf).best()
    if best is None or (best.encoding == WESTERN and NOT_WESTERN.search(sample)):
        return UTF_8
    return best.encoding


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file's content, taken out of its compression or archive."""
    return _unpacked(path) or path.open("rb")


@contextmanager
def open_text(path: Path, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
    """Open it as text, without a byte-order mark. Every kind of line end reads as a line feed."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is unknown. Try utf-8 or cp1250.") from error
    try:
        with TextIOWrapper(open_bytes(path), codec, errors) as stream:
            yield stream
    except UnicodeError as error:
        raise InputError(
            f"{path.name}, line {_undecodable_line(path, codec)}, is not {encoding} text. "
            "Name the file's encoding with --encoding."
        ) from error


def whole_text(path: Path, encoding: str, errors: str = "strict") -> str:
    """Return all of a file's text, unless that is too much to hold."""
    _check_unpacked_size(path)
    with open_text(path, encoding, errors) as stream:
        return stream.read()


def seekable(path: Path) -> Path | BytesIO:
    """Return the content for a reader that jumps about. A packed file is unpacked into memory."""
    stream = _unpacked(path)
    if stream is None:
        return path
    with stream:
        _check_unpacked_size(path)
        return BytesIO(stream.read())


def _undecodable_line(path: Path, codec: str) -> int:
    """Find the line to blame. A decoder's error only tells the place within its own buffer."""
    # UTF-16 without a byte-order mark fails at its start, however lenient the decoder is.
    with suppress(UnicodeError), TextIOWrapper(open_bytes(path), codec, "replace") as stream:
        return next((number for number, line in enumerate(stream, 1) if "\ufffd" in line), 1)
    return 1


def _check_unpacked_size(path: Path) -> None:
    """Refuse a file that is too large to hold, without holding it."""
    size = 0
    with open_bytes(path) as stream:
        while block := stream.read(16 * HEAD):
            size += len(block)
            check_whole(path.name, size)


def _unpacked(path: Path) -> IO[bytes] | None:
    with path.open("rb") as file:
        head = file.read(8)
    for pattern, opener in DECOMPRESSORS.items():
        if re.match(pattern, head):
            return opener(path)
    return _only_member(path) if head.startswith(ZIP) else None


def _only_member(path: Path) -> IO[bytes] | None:
    """Open the one table in a zip archive. Returns None if the archive is itself a workbook."""
    with zipfile.ZipFile(path) as archive:
        if OFFICE_PARTS.intersection(archive.namelist()):
            return None
        names = [name for name in archive.namelist() if not NO_TABLE.search(name)]
        if len(names) != 1:
            raise InputError(
                f"{path.name} is a zip archive of {listing(names) or 'no table'}. "
                "Unpack it, and give the one table."
            )
        try:
            return archive.open(names[0])  # It stays open after the archive is closed.
        except RuntimeError as error:
            raise InputError(
                f"{path.name} is a zip archive with a password or an unusual compression. "
                "Unpack it, and give the table."
            ) from error
