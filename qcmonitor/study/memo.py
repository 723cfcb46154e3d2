"""Keeps what is costly to work out, for a program that answers many requests."""

import threading
from collections.abc import Callable, Hashable


class Memo[T]:
    """The latest version of each named value. Threads that want the same one work it out once."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, T]] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, name: Hashable, version: object, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._kept or self._kept[name][0] != version:
                self._kept.pop(name, None)  # so that two versions are never in memory together
                self._kept[name] = version, compute()
            return self._kept[name][1]
