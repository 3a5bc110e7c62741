"""Notices that the Python shaders of a call have changed since it was flattened, as by a schedule of annealing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from diffshade.runtime import Held
from diffshade.scene.structure import Flat


class CodeWatch:
    """Watches the traces, their Python numbers, and which tensors they read. `tensors` are those.

    A caller that binds the tensors once, and does not read them in every run, passes `bound_except`: those that it
    does read afresh. The numbers in all the others are then watched too.
    """

    def __init__(self, flat: Flat, bound_except: Iterable[Any] | None = None) -> None:
        self._taken, self._take = flat.snapshots, flat.snapshot_of
        self.tensors = [value for _, (_, more) in self._taken for value in more.values() if isinstance(value, Held)]
        self._kinds, self._is_bound = self._kinds_now(), bound_except is not None
        unwatched = {*map(id, bound_except or ())}
        read = {id(value.tensor): value.tensor for _, taken in self._taken for value in _values(taken, Held)}
        bound = [tensor for key, tensor in read.items() if self._is_bound and key not in unwatched]
        self._copies = [(tensor, tensor.detach().clone()) for tensor in bound]

    def _kinds_now(self) -> list[Any]:
        return [(held.tensor.device, held.tensor.requires_grad) for held in self.tensors]

    def is_current(self) -> bool:
        """Code that is not traced has a new ticket in every snapshot, which only a caller that binds can do without."""
        for material, taken in self._taken:
            present = self._take(material)
            if present is not taken and not (self._is_bound and _code(present) == _code(taken)):
                return False
        return not self._taken or (self._kinds == self._kinds_now() and all(a.equal(b) for a, b in self._copies))


def _values(snapshot: Any, kind: type = object) -> list[Any]:
    """Those of a snapshot, but for its tickets."""
    shader, values = snapshot
    return [value for name, value in values.items() if name not in shader.tickets and isinstance(value, kind)]


def _code(snapshot: Any) -> list[Any]:
    return [snapshot[0], *(id(value.tensor) if isinstance(value, Held) else value for value in _values(snapshot))]
