"""One camera's picture by forward rendering. `ForwardRenderer.picture` is the order of its passes."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from diffshade.compiler.shaderlab import Pass
from diffshade.pipeline.common import cameras, lights, programs, sky
from diffshade.pipeline.common.bindings import Bindings, Invocation, Prepass, PrepassOrder
from diffshade.pipeline.common.environment import Environment
from diffshade.pipeline.common.finishing import finished
from diffshade.pipeline.common.full_screen import resolved
from diffshade.pipeline.common.planner import PassPlanner
from diffshade.pipeline.common.queues import RenderItem, Replacement, items_of
from diffshade.pipeline.common.recorder import Recorder
from diffshade.pipeline.common.render_pipeline import CameraSetup, Repainting
from diffshade.pipeline.common.sorting import FarToNear
from diffshade.rendering import BoundTexture, DrawItem, Target, UniformBlock
from diffshade.scene import Material

_UNNAMED_GRAB = "_GrabTexture"
_TOLERATED_DRAWS = 4  # of each object, on average, before halves of the batch are cheaper to draw
_FAR_AND_FACING = (0.5, 0.5, 1.0, 1.0)  # the depth-normals texture where nothing is drawn


@cache
def _depth_normals() -> Replacement:
    return Replacement(Material("Hidden/Internal-DepthNormalsTexture"), "RenderType")


class DrawCommand(NamedTuple):
    """A run of an item's passes."""

    item: RenderItem
    calls: list[Invocation]


class CopyCommand(NamedTuple):
    """Copies the picture so far into a texture, as a GrabPass does."""

    names: tuple[str, ...]
    again: bool = True  # even if an earlier command has filled it
    downsampling: int = 1


class SortCommand(NamedTuple):
    """Items of one shader and one pass, which are one draw in any order if they can be a batch."""

    order: FarToNear
    draws: list[DrawCommand]  # for each of the order's items
    plan: Planning  # gives the commands to fall back on


Command = DrawCommand | CopyCommand | SortCommand
Planning = Callable[[Iterable[RenderItem]], Iterable[Command]]


def draws_among(commands: Iterable[Command]) -> Iterator[DrawCommand]:
    for command in commands:
        if not isinstance(command, CopyCommand):
            yield from command.draws if isinstance(command, SortCommand) else [command]


class Commands(NamedTuple):
    """Those of one picture, by the part of the frame that they come in."""

    before_sky: Sequence[Command]
    after_sky: Sequence[Command]
    after_volume: Sequence[Command] = ()


def _copy(recorder: Recorder, target: Target, factor: int) -> BoundTexture:
    return recorder.frame.color_texture(recorder.once((target, factor), partial(resolved, recorder, target, factor)))


class ForwardRenderer(ABC):
    """What the `CameraRenderer`s of all pipelines share."""

    def __init__(self, recorder: Recorder, setup: CameraSetup, environment: Environment) -> None:
        self._recorder = recorder
        self._setup = setup
        self._environment = environment
        self._volume = recorder.scene.volume if setup.effects else None
        self._objects = [obj for obj in setup.objects if lights.in_mask(obj, setup.cameras[0].culling_mask)]
        self._visible = [obj for obj in self._objects if obj.cast_shadows != "shadows_only"]
        self._grabbed: dict[str, Callable[[], BoundTexture]] = {}
        self._copies: dict[int, Target] = {}  # by their count
        self._grab_count = 0

    @abstractmethod
    def _planner_of(self, item: RenderItem) -> PassPlanner[Any]: ...

    @abstractmethod
    def _prepasses(self) -> Bindings:
        """The camera's own textures, such as that of its depths."""

    @abstractmethod
    def _sun(self) -> Bindings:
        """The light that the sky is given."""

    def _planned(self, supersampling: int, output: int) -> Commands:
        plan = partial(self._commands, supersampling=supersampling, output=output)
        opaque = plan(item for item in self._items if item.is_opaque)
        return Commands(list(opaque), list(self._far_to_near(self._items, plan)))

    def _needs_hdr(self, commands: Commands) -> bool:
        """Whether the passes must not be clamped, even if the picture is."""
        return False

    def picture(self, output: int = 0, hdr: bool | None = None) -> Target:
        recorder, setup, factor = self._recorder, self._setup, self._setup.supersampling
        hdr = setup.hdr if hdr is None else hdr
        self._grabbed, self._grab_count = {}, 0

        # Which programs run decides which prepasses are needed. Planning records no draw.
        commands = self._planned(factor, output)
        skybox = self._sky() if output == 0 else None
        shadings = [(item.materials, calls) for item, calls in draws_among(itertools.chain(*commands))]
        recorder.run_prepasses([*shadings, skybox] if skybox else shadings)

        size = (setup.size[0] * factor, setup.size[1] * factor)
        target = recorder.target(size, setup.background, hdr or bool(self._volume) or self._needs_hdr(commands))
        is_encoded = (recorder.linear and not hdr) or setup.is_encoded
        # A draw can weigh its own edges for the encoding, unless a later layer changes the colours on their sides.
        has_layers = len(shadings) + bool(skybox) > 1 and any(draws_among(commands.after_sky))
        if self._volume or target.hdr != hdr or (is_encoded and has_layers):
            target = replace(target, encoded_samples=0, has_curve=True)
        elif is_encoded:
            target = replace(target, encoded_samples=factor)
        target = self._draw(target, commands.before_sky, factor)
        if skybox:
            target = sky.draw_sky(recorder, target, skybox[0], self._with_grabs(skybox[1]))
        target = self._draw(target, commands.after_sky, factor)
        target = finished(recorder, target, factor, self._volume, hdr, is_encoded)
        return self._draw(target, commands.after_volume) if commands.after_volume else target

    def surfaces(self, target: Target, supersampling: int, change: Repainting) -> Target:
        def plan(items: Iterable[RenderItem]) -> Iterator[Command]:
            for item in items:
                passes = [drawn for drawn in self._passes(item) if not self._planner_of(item).adds_light(drawn)]
                calls = self._calls(item, [drawn for drawn in passes if not drawn.grab], supersampling)
                yield DrawCommand(item, [change(item, call) for call in calls])

        commands = [*plan(item for item in self._items if item.is_opaque), *self._far_to_near(self._items, plan)]
        self._recorder.run_prepasses((item.materials, calls) for item, calls in draws_among(commands))
        return self._draw(target, commands)

    def bindings(self) -> Bindings:
        return self._recorder.once((self, "bindings"), self._camera_bindings) | self._grabbed

    def _camera_bindings(self) -> dict[str, Callable[[], Any]]:
        ambient = {"ambient": self._environment.irradiance()} if self._environment.light else {}
        # URP has no such texture, but many of its projects draw it with a feature of their own, in the same way.
        encoded = {"_CameraDepthNormalsTexture": Prepass(PrepassOrder.DEPTH_NORMALS, self._depth_normals_texture)}
        return {**self._depth_only_bindings(), **ambient, **encoded, **self._prepasses()}

    def _depth_normals_texture(self) -> BoundTexture:
        frame = self._recorder.frame
        target = frame.target(self._setup.size, frame.block({"color": _FAR_AND_FACING}))
        target = self._draw(target, self._commands(self._opaque_items(_depth_normals())))
        return frame.color_texture(target, filter="point", wrap="clamp")

    def _depth_only_bindings(self) -> dict[str, Callable[[], Any]]:
        return {
            **self._recorder.scene_bindings(),
            "time": self._setup.time,
            "camera": lambda: {"camera": self._camera()},
            "view": lambda: {"view": self._camera()},
        }

    def _camera(self) -> UniformBlock:
        return self._recorder.once((self, "camera"), self._camera_block)

    def _camera_block(self) -> UniformBlock:
        frame, setup = self._recorder.frame, self._setup
        fields = cameras.camera_fields(setup.cameras)
        fields |= {"pixels": setup.size, "aspect": setup.aspect or setup.size[1] / setup.size[0]}
        if setup.mirror is not None:
            fields["mirror"] = setup.mirror
        return frame.compute(cameras.camera_block, {"camera": frame.block(fields)})

    def _planner(self, kind: Callable[..., PassPlanner[Any]]) -> PassPlanner[Any]:
        """This camera's one of a class."""

        def make() -> PassPlanner[Any]:
            return kind(self._recorder, self._setup, self._environment, self._objects, self._depth_only_bindings())

        return self._recorder.once((self, kind), make)

    @cached_property
    def _items(self) -> list[RenderItem]:
        return items_of(self._visible, self._recorder.dialect, self._setup.replacement)

    def _opaque_items(self, replacement: Replacement | None = None) -> list[RenderItem]:
        return [item for item in items_of(self._visible, self._recorder.dialect, replacement) if item.is_opaque]

    def _far_to_near(self, items: Iterable[RenderItem], plan: Planning) -> Iterator[Command]:
        """The commands that `plan` gives for the transparent ones, with each rank sorted by distance."""
        transparent = (item for item in items if not item.is_opaque)
        for _, same_rank in itertools.groupby(transparent, key=lambda item: item.rank):
            first, *others = queue = list(same_rank)
            if all(item.object is first.object for item in others):
                yield from plan(queue)
                continue
            order = FarToNear(queue, self._setup, self._recorder.survey, _TOLERATED_DRAWS * len(self._items))
            commands = list(plan(queue)) if all(item.subshader is first.subshader for item in others) else []
            draws = [own for own in commands if isinstance(own, DrawCommand) and len(own.calls) == 1]
            is_alike = len(draws) == len(commands) == len(queue) and len({own.calls[0][:2] for own in draws}) == 1
            yield from [SortCommand(order, draws, plan)] if is_alike else plan(order.sequence())

    def _sky(self) -> tuple[tuple[Material], list[Invocation]] | None:
        if (material := self._setup.sky) is None:
            return None
        bindings = {**self.bindings(), **self._sun()}
        return (material,), sky.sky_calls(self._recorder, material, bindings, self._setup.supersampling)

    def _passes(self, item: RenderItem) -> list[Pass]:
        disabled = item.materials[-1].disabled_passes
        return [drawn for drawn in self._planner_of(item).passes(item) if drawn.light_mode not in disabled]

    def _commands(self, items: Iterable[RenderItem], supersampling: int = 1, output: int = 0) -> Iterator[Command]:
        """The passes of the items, split at their GrabPasses."""
        for item in items:
            for grab, run in itertools.groupby(self._passes(item), key=lambda drawn: drawn.grab):
                if grab:
                    yield CopyCommand((grab,), again=grab == _UNNAMED_GRAB)
                else:
                    yield DrawCommand(item, self._calls(item, run, supersampling, output))

    def _calls(self, item: RenderItem, passes: Iterable[Pass], supersampling: int, output: int = 0) -> list[Invocation]:
        recorder, planner = self._recorder, self._planner_of(item)
        bindings = {**self.bindings(), **recorder.object_bindings(item.object)}
        if item.shown:
            bindings["shown"] = recorder.group("shown", {"shown": item.shown})
        calls = [call.for_target(output) for drawn in passes for call in planner.calls(drawn, item, bindings)]
        calls = [call._replace(program=programs.supersampled(call.program, supersampling)) for call in calls]
        return [call._replace(program=programs.hideable(call.program)) for call in calls] if item.shown else calls

    def _with_grabs(self, calls: Sequence[Invocation]) -> Sequence[Invocation]:
        """With what has been copied so far."""
        if not self._grabbed:
            return calls
        return [call._replace(bindings={**call.bindings, **self._grabbed}) for call in calls]

    def _bound(self, command: DrawCommand) -> DrawItem:
        item, calls = command
        return DrawItem(item.object.mesh, self._recorder.bind(item.materials, self._with_grabs(calls)), item.submesh)

    def _draw(self, target: Target, commands: Iterable[Command], supersampling: int = 1) -> Target:
        """In as few draws as the copies allow. A copy is made only if a program reads it."""
        recorder, frame = self._recorder, self._recorder.frame
        waiting: list[DrawItem] = []
        for command in commands:
            if isinstance(command, DrawCommand):
                waiting += [self._bound(command)] if command.calls else []
            elif isinstance(command, SortCommand):
                target, waiting = frame.draw(target, *waiting), []
                batched = frame.draw_sorted(target, [*map(self._bound, command.draws)], command.order.places)
                target = batched or self._draw(target, command.plan(command.order.sequence()), supersampling)
            elif command.again or command.names[0] not in self._grabbed:
                target, waiting = frame.draw(target, *waiting), []
                self._grab_count += 1
                # The further render targets of a camera read the copies of its first.
                copy = self._copies.setdefault(self._grab_count, target)
                factor = supersampling * command.downsampling
                self._grabbed |= dict.fromkeys(command.names, partial(_copy, recorder, copy, factor))
        return frame.draw(target, *waiting)
