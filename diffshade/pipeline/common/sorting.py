"""The order of transparent objects: from far to near, in each view on its own.

Wherever it can, the order is data and not structure, so that a plan serves any cameras.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from diffshade.pipeline.common import placement
from diffshade.pipeline.common.queues import RenderItem
from diffshade.pipeline.common.render_pipeline import CameraSetup
from diffshade.scene import Camera, Object, PerView, Value

Orders: TypeAlias = Callable[[], list[list[int]]]  # gives the items of each view, from far to near
_FEW = 3  # items, of which a sequence that holds every order is still short


class ViewsDisagree(Exception):
    """The views sort transparent objects so differently that halves of the batch are cheaper to draw."""


class FarToNear:
    """The order of `items` of one rank. With more than `most_draws`, a call that may be split is."""

    def __init__(
        self, items: Sequence[RenderItem], setup: CameraSetup, survey: placement.Survey, most_draws: int
    ) -> None:
        self.items, self._guards, self._views = items, survey.guards, survey.views
        self._most_draws = most_draws if setup.may_split else None
        objects = [item.object for item in items]
        self._orders = partial(self._guards.decide, partial(_orders, survey, objects, setup.cameras, setup.mirror))

    def places(self) -> PerView:
        """That of each item. It guards nothing."""
        places: Value = self._guards.compute(partial(_places, self._orders), (self._views, len(self.items)))
        return PerView(places)

    def sequence(self) -> list[RenderItem]:
        """The items in a guarded order. Where views disagree, an item comes more than once, `shown` in some of them."""
        count = len(self.items)
        if count <= _FEW and not self._guards.decide(_all_agree, self._orders):
            # Going round and round the items meets any order. So only whether each is shown depends on the views.
            turns = [turn % count for turn in range(count * (count - 1) + 1)]
            flags: Value = self._guards.compute(partial(_shown_in, turns, self._orders), (len(turns), self._views))
            return [self.items[index]._replace(shown=PerView(flags[turn])) for turn, index in enumerate(turns)]
        sequence = []
        for index, shown in _merged(self._orders()):
            sequence.append(self.items[index] if all(shown) else self.items[index]._replace(shown=PerView(shown)))
            if self._most_draws is not None and len(sequence) > self._most_draws:
                raise ViewsDisagree
        return sequence


def _places(orders: Orders) -> list[float]:
    return np.argsort(orders(), axis=1).ravel().astype(float).tolist()


def _all_agree(orders: Orders) -> bool:
    first, *others = orders()
    return all(other == first for other in others)


def _shown_in(turns: Sequence[int], orders: Orders) -> list[float]:
    """[turns, views]: each view takes the first turn of its next item."""
    waiting, flags = [list(order) for order in orders()], []
    for index in turns:
        for left in waiting:
            flags.append(float(is_next := left[:1] == [index]))
            del left[:is_next]
    return flags


def _middles(survey: placement.Survey, *objects: Object) -> np.ndarray:
    middles = np.empty((survey.views, len(objects), 3))
    for index, obj in enumerate(objects):
        middles[:, index] = [box.middle for box in survey.boxes(obj)]
    return middles


def _mirrored(points: np.ndarray, mirror: Value, view: int) -> np.ndarray:
    origin, normal = np.reshape(placement.numbers(mirror, view), (2, 3))
    return points - np.outer((points - origin) @ normal, normal * (2 / (normal @ normal)))


def _orders(
    survey: placement.Survey, objects: Sequence[Object], cameras: Sequence[Camera], mirror: Value | None
) -> list[list[int]]:
    """For each view, the objects from far to near."""
    middles = survey.guards.decide(_middles, survey, *objects)
    if mirror is not None:
        middles = np.stack([_mirrored(points, mirror, view) for view, points in enumerate(middles)])
    distances = [_distances(points, cameras[view % len(cameras)], view) for view, points in enumerate(middles)]
    return np.argsort(-np.array(distances), axis=1, kind="stable").tolist()


def _distances(points: np.ndarray, camera: Camera, view: int) -> np.ndarray:
    eye, forward = placement.line_of_sight(camera, view)
    return (points - eye) @ forward if camera.lens == "orthographic" else np.linalg.norm(points - eye, axis=1)


def _merged(orders: list[list[int]]) -> Iterator[tuple[int, tuple[bool, ...]]]:
    """A short sequence that holds each view's order: always the entry that most remaining work is waiting for."""
    waiting = {order: list(order[::-1]) for order in map(tuple, orders)}
    of_view = [waiting[tuple(order)] for order in orders]
    while True:
        votes: Counter[int] = Counter()
        for stack in filter(None, waiting.values()):
            votes[stack[-1]] += len(stack)
        if not votes:
            return
        chosen = votes.most_common(1)[0][0]
        yield chosen, tuple(bool(stack) and stack[-1] == chosen for stack in of_view)
        for stack in waiting.values():
            if stack and stack[-1] == chosen:
                stack.pop()
