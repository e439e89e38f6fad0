"""Time RDSTN on a 480 × 560 output, beside the textbook formulation that the tests hold it to."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

from measure import describe_machine, seconds, whole_process
from usbench_baselines.training.recipe import read_recipe, recipe_path
from usbench_baselines.weights import weights_path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from textbook import textbook_rdstn

SHAPE = (480, 560)


def time_one(formulation: str, scale: int) -> None:
    """In a process of its own, for the peak memory."""
    network = read_recipe(recipe_path("rdstn", "cpu")).network.build().eval().requires_grad_(False)
    # The decoder's time depends on how many of its units the weights and the image switch on.
    network.load_state_dict(load_file(weights_path("rdstn", None)))
    run = textbook_rdstn if formulation == "textbook" else type(network).predict
    run(network, torch.rand(28, 28), (56, 56))
    image = 255 * torch.rand(SHAPE[0] // scale, SHAPE[1] // scale)
    print(seconds(run, network, image, SHAPE, repeats=1 if formulation == "textbook" else 3))


def main() -> None:
    describe_machine()
    for scale in (2, 4):
        peer, ours = (
            whole_process(sys.executable, __file__, f, scale) for f in ("textbook", "ours")
        )
        print(
            f"×{scale}: textbook {float(peer.output):.1f} s, {peer.gigabytes:.2f} GB; "
            f"usbench {float(ours.output):.2f} s, {ours.gigabytes:.2f} GB; "
            f"{float(peer.output) / float(ours.output):.1f}× as fast"
        )


if __name__ == "__main__":
    time_one(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
