"""What a back end is."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence

import torch

from diffshade import ir
from diffshade.errors import DiffshadeError, Location

_HOST_MEMORY = 10 << 30  # what caches take their shares of on the CPU


class Backend(abc.ABC):
    """Runs kernels on one device."""

    name: str

    def __init__(self, device: torch.device) -> None:
        self.device = device
        on_gpu = device.type == "cuda"
        self.memory = torch.cuda.get_device_properties(device).total_memory if on_gpu else _HOST_MEMORY  # bytes
        self.loops_ran = False  # since the last `check_loops`

    @abc.abstractmethod
    def launch(self, kernel: ir.Kernel, batches: int, lanes: int, arguments: Mapping[str, torch.Tensor | int]) -> None:
        """Runs `kernel`. `arguments` holds its parameters and buffers by name.

        Buffers are contiguous tensors of any shape on this device, 16-byte aligned if their
        channels are a multiple of four.
        """

    def prepare(self, kernels: Sequence[ir.Kernel]) -> None:  # noqa: B027
        """Compiles kernels side by side, ahead of their first launch."""

    def check_loops(self) -> None:  # noqa: B027
        """Raises if a loop of the launches so far ran past its limit."""


def endless_loop(location: Location | None) -> DiffshadeError:
    return DiffshadeError(
        f"this loop does not end within the limit of {ir.LOOP_LIMIT:,} iterations "
        f"({ir.TOTAL_LOOP_LIMIT:,} for all loops of one vertex or pixel)",
        location,
    )
