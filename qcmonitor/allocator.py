"""Keeps memory that has been freed from adding to a later peak. It matters most in a server."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # in malloc.h
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_pool() -> None:
    """Otherwise Arrow and each thread keep what they free. Call it before Arrow loads or a thread starts."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Before a step that needs large arrays, which are mapped afresh and never reuse the pool."""
    if _glibc:
        _glibc.malloc_trim(0)
