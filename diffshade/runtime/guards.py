"""Guards: the choices that recording made from a call's values, which must come out the same for a plan to run again.

A value reaches the host only through `Guards`, so no read can be forgotten. Read on its own, the value itself is the
guard. Read inside `decide`, only the decision is, so that a light can move as long as it stays the brightest.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from diffshade.runtime.arguments import Arguments, Source
from diffshade.runtime.ownership import Bounds

T = TypeVar("T")


@dataclass(frozen=True, eq=False, slots=True)
class Leaf:
    """A handle on a source, or on a row of it. It has a shape and no value: `read` gives that, and records a guard."""

    source: Source
    shape: tuple[int, ...]
    guards: Guards
    offset: int = 0

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, row: int) -> Leaf:
        if not 0 <= row < self.shape[0]:
            raise IndexError(row)
        return replace(self, shape=self.shape[1:], offset=self.offset + row * math.prod(self.shape[1:]))

    def read(self) -> list[float]:
        """Its numbers, flattened."""
        return self.guards.numbers(self.source)[self.offset : self.offset + math.prod(self.shape)]


class _Memo:
    """The answer of a function, valid until one of the `reads` behind it changes. A read is a memo without any."""

    __slots__ = ("answer", "function", "is_valid", "reads", "users")

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function, self.is_valid = function, False
        self.answer: Any = None
        self.reads: set[_Memo] = set()
        self.users: set[_Memo] = set()


class Guards:
    """Those of one recording. The functions that it is given are kept, and may depend on values through leaves only."""

    def __init__(self, arguments: Arguments) -> None:
        self._arguments: Arguments | None = arguments
        self._numbers = arguments.numbers
        self._memos: dict[Hashable, _Memo] = {}
        self._running: list[_Memo] = []
        self._expected: dict[_Memo, Any] = {}
        self._doubted: set[_Memo] = set()  # the guards whose reads have changed since they last held
        self._computed: list[_Memo] = []
        self._tensor_reads: list[_Memo] = []  # made again in every call
        self.tensors_read: set[int] = set()
        self._number_reads: dict[int, _Memo] = {}  # by their places among the numbers
        self._watched = np.zeros(0, dtype=np.int64)
        self._lock = threading.Lock()
        self.often_fail = False  # in earlier plans of this structure, so a kernel should decide whatever it can
        self._tests: list[Callable[[], bool]] = []

    def numbers(self, source: Source) -> list[float]:
        """All of a source's numbers."""
        if source.is_computed:
            return self._answer(self._computed[source.index])
        return self._read(source, self._numbers_now)

    def bounds(self, leaf: Leaf) -> Bounds:
        """Of the rows of a tensor."""
        return self._read(leaf.source, self._bounds_now)

    def _numbers_now(self, source: Source) -> list[float]:
        assert self._arguments
        if source.tensor is None:
            return self._arguments.numbers[source.index : source.index + source.count].tolist()
        return self._arguments.tensors[source.index].tensor.detach().reshape(-1).double().tolist()

    def _bounds_now(self, source: Source) -> Bounds:
        assert self._arguments
        return self._arguments.tensors[source.index].bounds()

    def _read(self, source: Source, read: Callable[[Source], T]) -> T:
        if (memo := self._memos.get((source, read))) is None:
            memo = self._memos[source, read] = _Memo(partial(read, source))
            memo.answer, memo.is_valid, memo.reads, memo.users = read(source), True, {memo}, set()
            if source.tensor is None:
                self._number_reads |= dict.fromkeys(range(source.index, source.index + source.count), memo)
            else:
                self._tensor_reads.append(memo)
                self.tensors_read.add(source.index)
        return self._answer(memo)

    def _evaluate(self, memo: _Memo) -> Any:
        if not memo.is_valid:
            self._running.append(memo)
            try:
                memo.answer, memo.is_valid = memo.function(), True
            finally:
                self._running.pop()
            for read in memo.reads:
                read.users.add(memo)
        return memo.answer

    def _answer(self, memo: _Memo) -> Any:
        """Passes the memo's reads on to the one that asked. If none did, the answer shapes the plan: it is a guard."""
        answer = self._evaluate(memo)
        if self._running:
            self._running[-1].reads |= memo.reads
        elif memo.reads:
            self._expected[memo] = answer
        return answer

    def decide(self, function: Callable[..., T], *subjects: Hashable) -> T:
        """`function(*subjects)`, computed once. Its answers must compare with `==`."""
        if (memo := self._memos.get((function, *subjects))) is None:
            memo = self._memos[function, *subjects] = _Memo(partial(function, *subjects))
        return self._answer(memo)

    def compute(self, function: Callable[[], list[float]], shape: tuple[int, ...]) -> Leaf:
        """Numbers that the host derives from leaves for each call. They go to kernels, and so guard nothing."""
        self._computed.append(memo := _Memo(function))
        source = Source(
            "a value that follows from the scene", len(self._computed) - 1, len(self._evaluate(memo)), is_computed=True
        )
        return Leaf(source, shape, self)

    def computed(self) -> list[list[float]]:
        """The numbers of each `compute`, for the values that were recorded or last checked."""
        return [memo.answer for memo in self._computed]

    @property
    def arguments(self) -> Arguments:
        """Those being recorded, for sizes that the plan itself checks whenever it runs."""
        assert self._arguments
        return self._arguments

    def require(self, test: Callable[[], bool]) -> None:
        """A guard that depends on none of a call's values."""
        self._tests.append(test)

    def finish(self) -> None:
        """Ends the recording, and lets go of its values."""
        self._arguments = None

    def check(self, arguments: Arguments) -> list[list[float]] | None:
        """None if the plan does not suit these values. Else the numbers of each `compute`."""
        if self._tests and not all(test() for test in self._tests):
            return None
        if not self._tensor_reads and not self._number_reads:
            return self.computed()
        with self._lock:
            self._arguments = arguments
            try:
                self._refresh(arguments.numbers)
                for guard in list(self._doubted):
                    if self._evaluate(guard) != self._expected[guard]:
                        return None
                    self._doubted.remove(guard)
                return [self._evaluate(memo) for memo in self._computed]
            finally:
                self._arguments = None

    def _refresh(self, numbers: np.ndarray) -> None:
        """Reads again whatever may have changed, and doubts all that followed from what has."""
        if len(self._watched) < len(self._number_reads):
            self._watched = np.fromiter(self._number_reads, np.int64)
        moved = self._watched[numbers[self._watched] != self._numbers[self._watched]]
        self._numbers = numbers
        for read in {*map(self._number_reads.__getitem__, moved.tolist()), *self._tensor_reads}:
            if (answer := read.function()) != read.answer:
                read.answer = answer
                for user in read.users:
                    user.is_valid = False
                self._doubted |= self._expected.keys() & {read, *read.users}
