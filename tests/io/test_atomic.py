"""A replaced file stays the same file to others, and a kill leaves no rows for good."""

import os
import stat
import struct
import subprocess
import sys

import pytest

from churnflow.errors import InputError
from churnflow.io.atomic import ACL, atomic, check_not_read, check_writable, scratch_folder


def write(path, text):
    check_writable(path)
    with atomic(path) as draft:
        draft.write_text(text)


def test_a_symbolic_link_is_written_through(tmp_path):
    (tmp_path / "share").mkdir()
    (link := tmp_path / "link.csv").symlink_to("share/list.csv")
    for month in ("January", "February"):
        write(link, month)
        assert link.is_symlink()
        assert (tmp_path / "share/list.csv").read_text() == month


def test_an_input_is_known_under_any_name(save, tmp_path):
    source = save("id\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("soft.csv", "hard.csv", f"../{tmp_path.name}/{source.name}"):
        with pytest.raises(InputError, match="would overwrite"):
            check_not_read(tmp_path / name, [source])
    with pytest.raises(InputError, match="would become part of"):
        check_not_read(tmp_path / "new.parquet", [tmp_path])


def test_owner_group_and_mode_stay(save):
    path = save("January")
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    before = path.stat()
    write(path, "February")
    after = path.stat()
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
    assert stat.S_IMODE(after.st_mode) == 0o640
    assert after.st_mtime > 0


def acl(reader):
    """The owner may write, and one other user may read."""
    entries = [(0x01, 6, -1), (0x02, 4, reader), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_an_acl_stays_and_none_is_gained(save, tmp_path):
    shared, private = save("January", "shared.csv"), save("January", "private.csv")
    try:
        os.setxattr(shared, ACL, acl(1234))
        os.setxattr(tmp_path, "system.posix_acl_default", acl(5678))
    except (OSError, AttributeError):
        pytest.skip("this file system has no ACLs")
    write(shared, "February")
    write(private, "February")
    assert os.getxattr(shared, ACL) == acl(1234)
    assert ACL not in os.listxattr(private)


def test_what_is_no_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    for name in ("pipe.csv", "loop.csv"):
        with pytest.raises(InputError, match="no ordinary file"):
            check_writable(tmp_path / name)


KILLED_WRITER = """
import os, sys
from churnflow.io.atomic import atomic

with atomic(sys.argv[1]) as draft:
    draft.write_text("customers")
    os.kill(os.getpid(), 9)
"""


def test_the_next_writer_removes_what_a_killed_one_left(save, tmp_path):
    path = save("January")
    (own := tmp_path / ".writing-chapters").mkdir()
    (own / "one.txt").touch()
    with scratch_folder(tmp_path) as in_use:
        (in_use / "rows").touch()
        subprocess.run([sys.executable, "-c", KILLED_WRITER, path], check=False)
        [left] = set(tmp_path.iterdir()) - {path, own, in_use}
        assert (stat.S_IMODE(left.stat().st_mode), path.read_text()) == (0o700, "January")
        write(tmp_path / "other.csv", "February")
        assert set(tmp_path.iterdir()) == {path, own, in_use, tmp_path / "other.csv"}
