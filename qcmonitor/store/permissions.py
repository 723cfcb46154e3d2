"""Who may open a SQLite database, which holds the names of items and the hashes of passwords."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_OWNER = stat.S_IRUSR | stat.S_IWUSR
_GROUP = stat.S_IRGRP | stat.S_IWGRP


def create_private(file: Path) -> None:
    """Creates an empty file unless there is one. SQLite gives its -wal and -shm files the same mode."""
    with suppress(OSError):  # it exists, or else opening it will give the better message
        file.touch(_OWNER, exist_ok=False)
        make_private(file)


def make_private(file: Path) -> None:
    """Leaves a file to its owner and, where its folder is shared with a group, to that group.

    A folder counts as shared if its group may write to it, or if it hands its group down (setgid). Being
    readable by the group is not enough: nearly every folder is, and on some systems all users share a group.
    """
    folder, mode = file.parent.stat(), _OWNER
    # Some file systems have no modes, and only a member of a group can give it a file.
    with suppress(OSError):
        if os.name == "posix" and folder.st_mode & (stat.S_IWGRP | stat.S_ISGID):
            if file.stat().st_gid != folder.st_gid:
                os.chown(file, -1, folder.st_gid)
            mode |= folder.st_mode & _GROUP
    with suppress(OSError):
        file.chmod(mode)
