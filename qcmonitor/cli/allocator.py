"""Keeps a long-running command as small as its largest job."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # in glibc's malloc.h


def share_memory_between_threads() -> None:
    """Otherwise each thread keeps what it has freed, and the peaks of successive jobs add up.

    Call it before any thread starts and before Arrow is imported.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
