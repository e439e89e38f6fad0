import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn
from torch.nn import functional

import usbench
from support import TINY, cli, speckle
from usbench.methods.calling import call_model
from usbench.signals import Signal
from usbench.tasks import get_task

if TYPE_CHECKING:
    from torch import Tensor

pytestmark = pytest.mark.usefixtures("built")
INPUT = speckle(0, (13, 18))


def run(model, shape, input=INPUT, condition="x2"):
    return call_model(model, Signal.IMAGE, input, shape, condition).values


def repeated(input, times):
    return input.repeat(times, 0).repeat(times, 1)


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, batch):
        return self.function(batch)


def twice(batch):
    return functional.interpolate(batch, scale_factor=2)


def test_annotations_may_name_types_that_only_a_checker_imports():
    class Annotated(nn.Module):
        def forward(self, batch: Tensor) -> Tensor:
            return twice(batch)

    def function(input: Tensor, *, shape, condition):
        return repeated(input, 2)

    network, plain = (
        usbench.evaluate(model, TINY, "lite").conditions["x2"]["psnr"].mean
        for model in (usbench.from_torch(Annotated()), function)
    )
    assert network == pytest.approx(plain)


@pytest.mark.parametrize(("value_range", "channels"), [((0, 1), 1), ((-1, 1), 3), (None, 1)])
def test_values_and_channels(value_range, channels):
    class Nearest(torch.nn.Module):
        def forward(self, batch, shape):
            low, high = value_range or (0, 255)
            assert not self.training
            assert batch.shape[:2] == (1, channels)
            assert low <= batch.min() < (low + high) / 2 < batch.max() <= high
            return torch.nn.functional.interpolate(batch, shape)

    def nearest(input, *, shape, condition):
        return input.repeat(2, 0).repeat(2, 1)

    network = Nearest()
    wrapped = usbench.evaluate(usbench.from_torch(network, value_range, channels), TINY, "lite")
    expected = usbench.evaluate(nearest, TINY, "lite").conditions["x2"]["psnr"].mean
    assert wrapped.conditions["x2"]["psnr"].mean == pytest.approx(expected, abs=1e-4)
    assert network.training


class Conditioned(nn.Module):
    def forward(self, batch, shape: tuple[int, int], condition: str = ""):
        return functional.interpolate(batch, shape) + (7 if condition == "x2" else 0)


class Passing(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, batch, **options):
        return self.inner(batch, **options)


def compiled(module):
    return torch.compile(module, backend="eager")


@pytest.mark.parametrize(
    "wrap",
    [
        nn.DataParallel,
        compiled,
        lambda module: nn.DataParallel(compiled(module)),
        torch.optim.swa_utils.AveragedModel,
        Passing,
    ],
)
def test_a_wrapped_network_gets_its_arguments(wrap):
    output = run(usbench.from_torch(wrap(Conditioned())), (26, 36))
    assert np.array_equal(output, repeated(INPUT, 2) + 7.0)


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    return torch.export.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("keep", [lambda program: program, reloaded])
def test_an_exported_network_gives_what_the_plain_one_does(keep):
    network = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.PixelShuffle(2)).eval()
    batch = torch.tensor(INPUT, dtype=torch.float32)[None, None]
    exported = keep(torch.export.export(network, (batch,))).module()
    output = run(usbench.from_torch(exported), (26, 36))
    assert np.allclose(output, network(batch).detach()[0, 0], atol=1e-3)


def test_a_parameter_that_is_declared_a_tensor_gets_one():
    class Scaled(nn.Module):
        def forward(self, batch, scale: torch.Tensor):
            return twice(batch) + scale.to(batch)

    assert np.array_equal(run(usbench.from_torch(Scaled()), (26, 36)), repeated(INPUT, 2) + 2.0)


def test_enhance_takes_the_scale_of_a_fixed_scale_network():
    Image.fromarray(INPUT).save("in.png")
    usbench.enhance("in.png", "out.png", method=usbench.from_torch(nn.Upsample(None, 3), scale=3))
    assert np.array_equal(Image.open("out.png"), repeated(INPUT, 3))


def test_a_fixed_scale_network_runs_on_the_conditions_that_fit(monkeypatch):
    model = usbench.from_torch(nn.Upsample(scale_factor=2), scale=2)
    result = usbench.evaluate(model, TINY)
    fitting = [c.name for c in get_task(TINY).conditions("test") if c.scale == 2]
    assert list(result.conditions) == fitting
    assert {"x2", "x2-noise5"} <= set(fitting)
    usbench.predict(model, TINY, "out")
    assert {path.stem.rpartition("_")[2] for path in Path("out").rglob("*.npy")} == set(fitting)
    assert usbench.score("out", conditions=fitting)[0].samples == result.samples
    with pytest.raises(usbench.UsbenchError, match="scale 2 fits only x2, "):
        usbench.evaluate(model, TINY, conditions=["x2", "x6"])

    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("fixed.py").write_text(
        "import torch, usbench\nsix = usbench.from_torch(torch.nn.Upsample(None, 6), scale=6)"
    )
    assert "x6" in cli("evaluate", "fixed:six", TINY).stdout
    assert "no condition" in cli("evaluate", "fixed:six", TINY, "--split", "lite", ok=False).stderr


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 16), st.integers(1, 4))
def test_padding_to_a_multiple_moves_no_pixel(height, width, multiple, scale):
    network = nn.Sequential(nn.PixelUnshuffle(multiple), nn.PixelShuffle(multiple))
    network.append(nn.Upsample(scale_factor=scale))
    input = np.random.default_rng(0).integers(0, 255, (height, width))
    model = usbench.from_torch(network, scale=scale, multiple=multiple)
    assert np.array_equal(
        run(model, (height * scale, width * scale), input), repeated(input, scale)
    )


def test_a_network_that_refines_an_enlargement():
    network = nn.Sequential(nn.PixelUnshuffle(8), nn.PixelShuffle(8))
    output = run(usbench.from_torch(network, enlarge_first=True, multiple=8), (21, 29))
    expected = Image.fromarray(INPUT.astype(np.float32)).resize((29, 21), Image.Resampling.BICUBIC)
    assert np.array_equal(output, expected)


@pytest.mark.parametrize(
    ("returned", "output"),
    [
        (lambda x: (twice(x), twice(x) * 0, twice(x) * 0), None),
        (lambda x: [x, x.sum(), twice(x).repeat(1, 8, 1, 1), twice(x), None], None),
        (lambda x: {"loss": None, "reconstruction": twice(x)}, None),
        (lambda x: [twice(x) * 0, twice(x)], -1),
        (lambda x: {"error": twice(x) * 0, "image": twice(x)}, "image"),
    ],
)
def test_the_image_is_found_among_several_outputs(returned, output):
    model = usbench.from_torch(Lambda(returned), output=output)
    assert np.array_equal(run(model, (26, 36)), repeated(INPUT, 2))


class Liif(nn.Module):
    """With the methods of LIIF's published code, around a decoder whose answer is known."""

    def __init__(self, shift=0):
        super().__init__()
        self.shift, self.encodings, self.most_queries, self.cells = shift, 0, 0, set()

    def query_rgb(self, coord, cell=None):
        self.most_queries = max(self.most_queries, coord.shape[1])
        self.cells.add(tuple(cell[0, -1].tolist()))
        grid = coord.flip(-1)[:, None]
        values = functional.grid_sample(self.feat, grid, "bilinear", "border", False)
        return values[:, :, 0].permute(0, 2, 1)

    def forward(self, inp, coord, cell):
        self.feat, self.encodings = inp, self.encodings + 1
        return self.query_rgb(coord, cell) + self.shift


@pytest.mark.parametrize(("shift", "channels", "multiple"), [(0, 1, 1), (0, 3, 8), (9, 1, 1)])
def test_liif_is_queried_in_parts(shift, channels, multiple):
    network, shape = Liif(shift), (301, 417)
    output = run(usbench.from_torch(network, channels=channels, multiple=multiple), shape)
    batch = torch.tensor(INPUT, dtype=torch.float32)[None, None]
    expected = functional.interpolate(batch, shape, mode="bilinear")[0, 0] + shift
    assert np.allclose(output, expected, atol=1e-2)
    assert network.most_queries < output.size / 3
    assert (network.encodings == 1) == (shift == 0)
    if multiple == 1:
        assert [pytest.approx((2 / 301, 2 / 417))] == list(network.cells)


class Sized(nn.Module):
    def forward(self, batch, size):
        return functional.interpolate(batch, size)


@pytest.mark.parametrize(
    ("network", "options", "advice"),
    [
        (nn.Upsample(scale_factor=4), {}, "pass scale=4"),
        (nn.Identity(), {}, "pass enlarge_first=True"),
        (nn.Sequential(nn.MaxPool2d(4), nn.Upsample(None, 8)), {"scale": 2}, "as multiple="),
        (Conditioned(), {"multiple": 8}, "off the target's grid"),
        (Lambda(twice), {"scale": 2, "output": 0}, "leave out output=0"),
        (Lambda(lambda x: (twice(x),)), {"scale": 2, "output": 1}, "no output=1"),
        (Lambda(lambda x: None), {}, "no tensor"),
        (Sized(), {}, "needs `size`"),
        (nn.Identity().state_dict(), {}, "not a OrderedDict"),
        (nn.Identity(), {"scale": 0}, "at least 1"),
    ],
)
def test_a_misfit_says_what_to_pass(network, options, advice):
    with pytest.raises(usbench.UsbenchError, match=advice):
        usbench.evaluate(usbench.from_torch(network, **options), TINY)


def test_a_networks_own_error_says_what_it_was_given():
    with pytest.raises(RuntimeError, match=r"1 × 1 × 13 × 18\. .* channels="):
        run(usbench.from_torch(nn.Conv2d(3, 3, 1)), (13, 18))
