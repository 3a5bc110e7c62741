"""A small cache of executables, by the structure of a call."""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property

from torch import Tensor

from diffshade.pipeline.recording import Recorded, record_frame
from diffshade.pipeline.request import Mode
from diffshade.rendering.geometry.capacity import OutOfRoom, with_room
from diffshade.runtime import Arguments, autograd
from diffshade.runtime.executable import Executable
from diffshade.scene.structure import Flat

_MOST_EXECUTABLES = 32
_SHARE_OF_MEMORY = 16  # the part that all but the latest may hold between them
_RESTLESS_VARIANTS = 4  # of one structure, after which a loop is taken to draw its values at random
_FEWEST_ROWS = 1 << 10  # that a mesh whose size varies gets room for
_HEADROOM, _MOST_WASTE = 1.25, 3  # such a mesh gets this much more room than it needs, and uses it down to a third


class Structure:
    """A flattened call without its values. Hashing its key once lets a compiled frame skip that."""

    __slots__ = ("_hash", "declared", "key", "mode")

    def __init__(self, key: tuple[Hashable, ...], mode: Mode, declared: frozenset[int] | None = None) -> None:
        self.key, self.mode, self.declared = key, mode, declared
        self._hash = hash((key, mode, declared))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and (self.key, self.mode, self.declared) == (
            other.key,
            other.mode,
            other.declared,
        )


class Variant:
    """One recording of a structure. Others differ in their guards, or in the sizes of their meshes."""

    def __init__(self, structure: Structure, recorded: Recorded, sizes: list[int], padded: Collection[int]) -> None:
        self._structure, self.recorded, self.sizes = structure, recorded, sizes
        self.padded = padded  # those of `sizes` that are capacities

    @cached_property
    def executable(self) -> Executable:
        frame, outputs, _ = self.recorded
        return Executable(frame.plan, outputs, self._structure.mode.reverse, self._structure.declared)

    @property
    def held(self) -> list[Tensor]:
        return self.executable.held if "executable" in vars(self) else []

    def has_room_for(self, sizes: Sequence[int]) -> bool:
        return sizes == self.sizes or all(
            size == own or (index in self.padded and size < own <= max(size * _MOST_WASTE, _FEWEST_ROWS))
            for index, (size, own) in enumerate(zip(sizes, self.sizes, strict=True))
        )


def _capacity(size: int) -> int:
    """The next power of the square root of two beyond the headroom."""
    return max(math.ceil(2 ** (math.ceil(2 * math.log2(size * _HEADROOM)) / 2)), _FEWEST_ROWS)


class Executables:
    """The last used ones. They hold code and derived data, and none of a scene's tensors or records.

    With `splits`, recording may raise `ViewsDisagree`. One that `adapts` makes a plan more general once
    calls keep needing new ones: its meshes get room to spare, and its kernels test the range of lights.
    """

    def __init__(self, splits: bool = False, adapts: bool = True) -> None:
        self._splits, self._adapts = splits, adapts
        self._variants: dict[Structure, list[Variant]] = {}  # the last used at the end of the dict, and first in a list
        self._lock = threading.Lock()

    def clear(self) -> None:
        with self._lock:
            self._variants.clear()

    def find(self, structure: Structure, sizes: list[int], arguments: Arguments) -> tuple[Variant, autograd.Computed]:
        """One whose guards hold for `arguments`, recorded now if need be."""
        with self._lock:
            variants = self._variants.pop(structure, [])
            if variants:
                self._variants[structure] = variants
        for variant in variants:
            if (
                variant.has_room_for(sizes)
                and (computed := variant.recorded.frame.plan.guards.check(arguments)) is not None
            ):
                if variant is not variants[0]:
                    self._put_first(structure, variant)
                return variant, computed

        # A mesh that has had another size is likely to have a third. Its counts of vertices and triangles are a pair.
        resized = {index // 2 for other in variants for index, size in enumerate(sizes) if other.sizes[index] != size}
        padded = {2 * mesh + which for mesh in resized for which in (0, 1)}
        adapts = self._adapts and not structure.mode.is_deterministic
        padded, is_restless = padded if adapts else set(), adapts and len(variants) >= _RESTLESS_VARIANTS
        sizes = [_capacity(size) if index in padded else size for index, size in enumerate(sizes)]
        recorded = record_frame(structure.key, sizes, arguments, structure.mode, self._splits, is_restless)
        plan = recorded.frame.plan
        computed = plan.guards.computed()
        self._put_first(structure, variant := Variant(structure, recorded, sizes, padded))
        self._trim(plan.backend.memory // _SHARE_OF_MEMORY)
        return variant, computed

    def _put_first(self, structure: Structure, variant: Variant) -> None:
        with self._lock:
            others = [other for other in self._variants.pop(structure, []) if other is not variant]
            self._variants[structure] = [variant, *others]

    def _trim(self, room: int) -> None:
        with self._lock:
            kept: dict[Structure, list[Variant]] = {}
            counted: set[int] = set()  # executables share derived data
            count = 0
            for structure, variants in reversed(self._variants.items()):
                for variant in variants:
                    held = {id(tensor): tensor.nbytes for tensor in variant.held if id(tensor) not in counted}
                    if count < _MOST_EXECUTABLES and (count < 2 or sum(held.values()) <= room):
                        count, room = count + 1, room - sum(held.values())
                        counted.update(held)
                        kept.setdefault(structure, []).append(variant)
            self._variants = dict(reversed(kept.items()))

    def run(
        self, structure: Structure, sizes: list[int], arguments: Arguments, batched: autograd.BatchRule | None = None
    ) -> tuple[Sequence[Tensor], list[int]]:
        """The outputs of `Recorded`, with autograd, and its `persistent`."""
        persistent: list[int] = []

        def find(given: Arguments) -> tuple[Executable, autograd.Computed]:
            variant, computed = self.find(structure, sizes, given)
            persistent[:] = variant.recorded.persistent
            return variant.executable, computed

        try:
            return autograd.run(find, arguments, batched), persistent
        except OutOfRoom as error:
            needs = error.needs
        return with_room(lambda: autograd.run(find, arguments, batched), needs), persistent

    def record(self, flat: Flat, mode: Mode) -> tuple[Recorded, autograd.Computed]:
        """The frame of a call."""
        variant, computed = self.find(Structure(flat.key, mode), flat.sizes, flat.arguments)
        return variant.recorded, computed

    def outputs(
        self, flat: Flat, mode: Mode, declared: frozenset[int] | None = None, batched: autograd.BatchRule | None = None
    ) -> Sequence[Tensor]:
        """Those that a call asks for."""
        outputs, persistent = self.run(Structure(flat.key, mode, declared), flat.sizes, flat.arguments, batched)
        return keep_contents(flat, outputs, persistent)


def keep_contents(flat: Flat, outputs: Sequence[Tensor], persistent: Sequence[int]) -> Sequence[Tensor]:
    """The outputs that were asked for. Each persistent render texture keeps its content in the last view."""
    asked = len(outputs) - len(persistent)
    for place, content in zip(persistent, outputs[asked:], strict=True):
        vars(flat.render_textures[place])["data"] = content[-1].detach().clone()
    return outputs[:asked]
