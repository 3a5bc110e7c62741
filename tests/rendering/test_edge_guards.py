"""Few edges are one occluder's, so a walk over its mesh must stand behind a test. A stray operand can hoist it out."""

from unittest import mock

from diffshade.compiler.backends import emitter
from diffshade.compiler.backends.interpreter import TorchBackend
from tests.support import edge_scenes


def test_only_threads_at_an_edge_walk_the_mesh():
    with mock.patch.object(TorchBackend, "launch", autospec=True, side_effect=TorchBackend.launch) as launch:
        edge_scenes.reverse_slope("silhouette", 8, backend="torch", device="cpu")
    walker = next(call.args[1] for call in launch.call_args_list if call.args[1].name.startswith("contours"))
    lines = emitter.emit(walker).text.splitlines()

    def depths(word):
        return [len(line) - len(line.lstrip()) for line in lines if line.lstrip().startswith(word)]

    # Each of the kernels that were fused finds its pair in the list with two loops. No other loop is unguarded.
    searches, outermost = 2 * walker.name.count("_reverse"), min(depths("if ("))
    assert depths("ROLLED").count(outermost) == searches < len(depths("ROLLED"))
