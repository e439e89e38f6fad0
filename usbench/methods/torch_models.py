"""Wrapping a user's network as a model."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from usbench.formats.arrays import ArrayError
from usbench.methods import Loaded, ModelInfo
from usbench.methods.signatures import signature
from usbench.methods.torch_modules import Forward, evaluating
from usbench.plumbing.errors import UsbenchError
from usbench.ultrasound.geometry import Shape
from usbench.ultrasound.grey import WHITE

_COORDINATES = ("coord", "coords", "coordinates")
_QUERIES_AT_ONCE = 32_768


def from_torch(
    module: torch.nn.Module,
    value_range: tuple[float, float] | None = None,
    channels: int = 1,
    *,
    scale: float | None = None,
    multiple: int = 1,
    enlarge_first: bool = False,
    output: int | str | None = None,
) -> Loaded:
    """A model that runs `module` on a 1 × `channels` × H × W batch, where its weights are.

    If `forward` has parameters named `shape`, `scale` or `condition`, it gets them. If it has
    `coord`, as LIIF's does, it gets the output's pixels a part at a time, with their `cell`.

    Args:
        value_range: what the network calls black and white. Leave it out for the task's own
            units, and for RF.
        channels: how many times the grey input is repeated, such as 3 for an RGB network.
        scale: the one scale of a fixed-scale network, which then runs on the conditions that fit.
        multiple: mirror the input's far edges until its sides are a multiple of this, and cut
            what that adds from the output.
        enlarge_first: give the network a bicubic enlargement to refine, as SRCNN and VDSR expect.
        output: the index or key of the image, if the network returns several things. By default
            it is the first of the right size.
    """
    if not isinstance(module, torch.nn.Module):
        raise UsbenchError(f"from_torch takes a torch.nn.Module, not a {type(module).__name__}.")
    black, white = value_range or (0, WHITE)
    if not black < white:
        raise UsbenchError(f"value_range must rise from black to white, unlike {value_range}.")
    for name, value in {"channels": channels, "multiple": multiple, "scale": scale}.items():
        if value is not None and not value >= 1:
            raise UsbenchError(f"{name} must be at least 1, not {value}.")
    gain = (white - black) / WHITE
    forward = Forward(module)
    queried = bool(forward.names.intersection(_COORDINATES))
    forward.check_needs_only({"shape", "scale", "condition", "cell", *_COORDINATES})
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))

    def model(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
        offered = {"scale": scale or shape[1] / input.shape[1], "condition": condition}
        if enlarge_first:
            input = np.asarray(Image.fromarray(input).resize(shape[::-1], Image.Resampling.BICUBIC))
        padded = np.pad(input, [(0, -side % multiple) for side in input.shape], "symmetric")
        sizes = _Sizes(input.shape, padded.shape, shape)
        batch = torch.tensor(padded * gain + black).to(like).repeat(1, channels, 1, 1)
        try:
            with evaluating(module):
                run = _query if queried else _enlarge
                image = run(forward, batch, offered, sizes, output)
        except RuntimeError as error:
            error.add_note(
                f"from_torch gave the network a batch of {_written(batch.shape)}. "
                "If it needs others, pass channels= or multiple=."
            )
            raise
        return (image.float().cpu().numpy() - black) / gain

    model.__name__ = getattr(module, "original_name", type(forward.module).__name__)
    parameters = sum(parameter.numel() for parameter in module.parameters())
    return Loaded(model, ModelInfo(parameters=parameters or None), str(like.device), scale)


@dataclass(frozen=True)
class _Sizes:
    input: tuple[int, ...]
    padded: tuple[int, ...]
    output: Shape

    @property
    def padded_output(self) -> tuple[float, ...]:
        """What `padded` becomes at the same scale, which may be no whole number of pixels."""
        sides = zip(self.input, self.padded, self.output, strict=True)
        return tuple(output * padded / input for input, padded, output in sides)


def _enlarge(
    forward: Forward, batch: Tensor, offered: dict[str, Any], sizes: _Sizes, key: int | str | None
) -> Tensor:
    """Run a network that returns a whole image."""
    wanted = tuple(map(round, sizes.padded_output))
    images = _tensors(forward(batch, offered | {"shape": wanted}), key)
    for image in images:
        grey_or_rgb = image.shape[:-2].numel() in (1, 3)
        if grey_or_rgb and image.shape[-2:] == wanted == sizes.padded_output:
            return image[..., : sizes.output[0], : sizes.output[1]]
    got = " and ".join(_written(image.shape) for image in images)
    raise ArrayError(
        f"the network made {got} of {_written(batch.shape)}, not {_written(wanted)}. "
        + _advice(images[0].shape[-2:], sizes)
    )


def _advice(got: tuple[int, ...], sizes: _Sizes) -> str:
    """What to pass to `from_torch`, given the height and width that the network returned."""
    factor = round(got[-1] / sizes.padded[1]) if got else 0
    if got == tuple(map(round, sizes.padded_output)):
        if got == sizes.padded_output:
            return "It must give one grey or RGB image: pass output= to choose another"
        return (
            "With multiple=, this scale puts its pixels off the target's grid: "
            "choose whole scales, or pad the features inside the network"
        )
    if factor == 1 and sizes.output != sizes.input:
        return "If it refines an image that is already enlarged, pass enlarge_first=True"
    if factor > 1 and factor * sizes.input[1] != sizes.output[1]:
        return f"If it always enlarges {factor} times, pass scale={factor}"
    return "If it needs sides that are a multiple of some number, pass that as multiple="


def _query(
    forward: Forward, batch: Tensor, offered: dict[str, Any], sizes: _Sizes, key: int | str | None
) -> Tensor:
    """Run a network that returns the values at coordinates, in bounded memory."""
    cell = 2 / torch.tensor(sizes.padded_output, dtype=torch.float64)
    columns, pixels = sizes.output[1], sizes.output[0] * sizes.output[1]
    parts: list[Tensor] = []
    encoded = False
    for start in range(0, pixels, _QUERIES_AT_ONCE):
        indices = torch.arange(start, min(pixels, start + _QUERIES_AT_ONCE))
        places = torch.stack([indices // columns, indices % columns], -1)[None]
        coord = ((places + 0.5) * cell - 1).to(batch)
        cells = cell.to(batch).repeat(1, len(indices), 1)
        if encoded:
            parts.append(forward.module.query_rgb(coord, cells))  # type: ignore[operator]
            continue
        queries = dict.fromkeys(_COORDINATES, coord) | {"cell": cells, "shape": sizes.output}
        parts.append(_values(_tensors(forward(batch, offered | queries), key), len(indices)))
        encoded = start == 0 and _keeps_features(forward.module, coord, cells, parts[0])
    return torch.cat(parts, 1).reshape(*sizes.output, -1).permute(2, 0, 1)


def _values(returned: list[Tensor], count: int) -> Tensor:
    for values in returned:
        if values.shape in ((1, count), (1, count, 1), (1, count, 3)):
            return values
    got = " and ".join(_written(values.shape) for values in returned)
    raise ArrayError(f"for {count} coordinates the network gave {got}, not 1 × {count} × channels")


def _keeps_features(module: Any, coord: Tensor, cell: Tensor, values: Tensor) -> bool:
    """Whether LIIF's `query_rgb` now gives what `forward` gave, so that one encoding will do."""
    query = getattr(module, "query_rgb", None)
    if not inspect.ismethod(query) or [*signature(query).parameters] != ["coord", "cell"]:
        return False
    again, expected = query(coord[:, ::64], cell[:, ::64]), values[:, ::64]
    if not isinstance(again, Tensor) or again.shape != expected.shape:
        return False
    return bool((again - expected).abs().max() <= 1e-5 * expected.abs().max())


def _tensors(returned: Any, key: int | str | None) -> list[Tensor]:
    """Those of a network's outputs that may be the prediction."""
    if key is not None:
        if isinstance(returned, Tensor):
            raise ArrayError(f"the network returns one tensor, so leave out output={key!r}")
        try:
            returned = returned[key]
        except (LookupError, TypeError) as error:
            raise ArrayError(f"the network returned no output={key!r}") from error
    several = returned.values() if isinstance(returned, Mapping) else returned
    items = several if isinstance(returned, Mapping | tuple | list) else [returned]
    if tensors := [item for item in items if isinstance(item, Tensor)]:
        return tensors
    raise ArrayError(f"the network returned a {type(returned).__name__} with no tensor")


def _written(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))
