"""Keeps memory that has been freed from adding to a later peak. It matters most in a server."""

import ctypes
import os
import platform
lazy import resource  # which Windows lacks

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # in malloc.h
_NEVER = -1
_LARGE_PEAK = 1_000_000  # kB. A process below it has few arrays too large for the pool, and no room to spare.
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_may_pool_large_arrays = False


def use_one_pool() -> None:
    """Otherwise Arrow and each thread keep what they free. Call it before Arrow loads or a thread starts."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def pool_large_arrays() -> None:
    """Otherwise the kernel hands out and clears each one afresh. Call `empty_pool` when work stops."""
    global _may_pool_large_arrays
    _may_pool_large_arrays = True


def give_back() -> None:
    """Before a step that needs large arrays: empties the pool, or else lets them come from it."""
    if _glibc and _may_pool_large_arrays and _peak() > _LARGE_PEAK:
        _glibc.mallopt(_M_MMAP_MAX, 0)
        _glibc.mallopt(_M_TRIM_THRESHOLD, _NEVER)
    else:
        empty_pool()


def empty_pool() -> None:
    if _glibc:
        _glibc.malloc_trim(0)


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
