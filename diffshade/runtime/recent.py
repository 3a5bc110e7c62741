"""A few things that are dear to build, kept for as long as they are among the last used."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Recent:
    """Holds at most `capacity` things. Threads that ask for the same key get the same one."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._lock = capacity, threading.RLock()
        self._kept: dict[Hashable, Any] = {}  # the last used at the end

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gave for this key, which must name all that it depends on."""
        with self._lock:
            found: T = self._kept.pop(key) if key in self._kept else build()
            self._kept[key] = found
            if len(self._kept) > self._capacity:
                del self._kept[next(iter(self._kept))]
            return found
