"""What to fit, by which measure, and how. Plain dataclasses that also serve as config schemas."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

from diffshade.errors import DiffshadeError, require_choice

LOSSES = ("l2", "l1", "huber", "relative", "ssim", "statistics")
METHODS = ("auto", "lm", "adam")


@dataclass
class Parameter:
    """A free value, where its name alone does not say enough.

    `name` is a property (`_Color`), a pattern (`_Rim*`), components (`_Color.rg`, `_MainTex_ST.zw`), a
    keyword, or a path into the scene (`lights[0].intensity`, `camera.position`, `objects[1]._Color`,
    `object.vertices`, `time`, `exposure`).
    """

    name: str
    low: float | None = None  # bounds; by default those of the property's Range or type
    high: float | None = None
    per_view: bool = False  # one value for each view
    size: int | None = None  # of a fitted texture's longer side; by default it keeps its size

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise DiffshadeError(f"a parameter is given by its name, not by {self.name!r}")
        if not all(bound is None or isinstance(bound, Real) for bound in (self.low, self.high)):
            raise DiffshadeError(f"the bounds of '{self.name}' must be numbers, not {self.low!r} and {self.high!r}")
        if self.low is not None and self.high is not None and not self.low < self.high:
            raise DiffshadeError(f"the bounds of '{self.name}' are empty: {self.low} to {self.high}")
        _require_positive(self, "size")


@dataclass
class Loss:
    """How a render is compared with its reference."""

    name: str = "l2"  # one of LOSSES
    scale: float = 0.02  # huber: the error at which it turns linear; relative: the floor under the divisor
    function: Any = None  # instead of `name`: (rendered, references), both [N, H, W, C], to a scalar tensor

    def __post_init__(self) -> None:
        require_choice("loss", self.name, LOSSES)
        _require_positive(self, "scale")


@dataclass
class Solver:
    """How the minimum is found. The defaults need no tuning."""

    method: str = "auto"  # auto: Levenberg-Marquardt for scalars, Adam for textures and vertices
    steps: int | None = None  # the most steps of the whole fit; for Adam also the length of its schedule
    starts: int | None = None  # of the search that follows a local fit which leaves more than noise; 1 turns it off
    rounds: int = 24  # the most batches of starts
    tolerance: float = 1e-4  # a step that gains less than this share of the loss ends a local fit
    learning_rate: float | None = None  # Adam's first rate, as a share of each value's range
    optimizer: Any = None  # instead of Adam: a callable from a list of tensors to a torch optimiser
    smoothness: float = 1.0  # strength of the prior on textures and vertices; 0 turns it off
    batch_views: int | None = None  # views held in memory at once; by default as many as fit

    def __post_init__(self) -> None:
        require_choice("solver method", self.method, METHODS)
        _require_positive(self, "starts", "rounds", "tolerance", "learning_rate", "batch_views")
        for name in ("steps", "smoothness"):
            if not (getattr(self, name) or 0) >= 0:
                raise DiffshadeError(f"{name} cannot be negative, and is {getattr(self, name)}")


def _require_positive(options: object, *names: str) -> None:
    for name in names:
        value = getattr(options, name)
        if value is not None and not value > 0:
            raise DiffshadeError(f"{name} must be positive, not {value}")
