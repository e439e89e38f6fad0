import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support import speckle, stirred
from textbook import textbook_rdstn
from usbench.methods import get_method
from usbench.tasks import get_task
from usbench_baselines.networks import liif
from usbench_baselines.networks.settings import LiifSettings, Rdn, Rdstn, Residual, Unet
from usbench_baselines.training.recipe import RECIPES, read_recipe, recipe_path

PAPER_SIZES = {
    "rdstn": 3.2e6,
    "edsr-liif": 496.4e3,
    "rdn-liif": 5.8e6,
    "unet-liif": 31.4e6,
    "resnet-liif": 4.1e6,
}
SMALL = {
    "rdstn": Rdstn(width=12, stages=2, blocks=2, heads=2, drop_path=0),
    "residual": Residual(2),
    "rdn": Rdn(2, 2, 4),
    "unet": Unet((8, 8)),
}


def recipe(method, name):
    return read_recipe(recipe_path(method, name))


def size(settings):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in settings.build().parameters())


def small(encoder, **options):
    return stirred(LiifSettings(encoder, channels=8, decoder_width=16, **options))


def image(shape):
    return torch.tensor(speckle(0, shape), dtype=torch.float32)


@pytest.mark.parametrize("method", PAPER_SIZES)
def test_sizes_are_the_papers(method):
    assert size(recipe(method, "paper").network) == pytest.approx(PAPER_SIZES[method], rel=0.05)
    if method != "unet-liif":
        assert size(recipe(method, "cpu").network) == size(recipe(method, "paper").network)


@pytest.mark.parametrize(
    "path", sorted(RECIPES.glob("*/*.toml")), ids=lambda p: f"{p.parent.name} {p.stem}"
)
def test_each_shipped_recipe_suits_its_method_and_task(path):
    shipped = read_recipe(path)
    task = get_task(shipped.task)
    assert get_method(path.parent.name).signal is shipped.network.signal is task.signal
    assert task.conditions("validation", shipped.validation.conditions)
    assert task.sampler_for(shipped.sampler_options)
    assert size(shipped.network) > 0


def test_the_ablations_remove_the_fusion_layers():
    s1, s2, s3, s4 = (
        size(LiifSettings(Rdstn(local_fusion=local, global_fusion=overall)))
        for local in (False, True)
        for overall in (False, True)
    )
    assert s4 - s2 == s3 - s1 == 4 * (192 * 96 + 96)
    assert s4 - s3 == s2 - s1 == 4 * 96 * 64


@pytest.mark.parametrize("name", ["paper", "cpu"])
@pytest.mark.parametrize("shape", [(38, 52), (76, 104), (32, 44), (190, 260)])
def test_rdstn_agrees_with_the_textbook_formulation(name, shape):
    network, input = stirred(recipe("rdstn", name).network), image((19, 26))
    expected = textbook_rdstn(network, input, shape)
    assert expected.std() > 1
    # On the 0…1 scale that the textbook works in.
    assert (network.predict(input, shape) - expected).abs().max() / 255 < 1e-4


@given(st.integers(1, 30), st.integers(1, 30), st.floats(1, 5), st.booleans(), st.booleans())
def test_any_size_scale_and_ablation_agrees_too(height, width, scale, local, overall):
    encoder = msgspec.structs.replace(SMALL["rdstn"], local_fusion=local, global_fusion=overall)
    network, input = small(encoder), image((height, width))
    shape = round(height * scale), round(width * scale)
    assert (
        network.predict(input, shape) - textbook_rdstn(network, input, shape)
    ).abs().max() < 0.02


@pytest.mark.parametrize("encoder", SMALL)
def test_tiles_leave_no_seams(encoder, monkeypatch):
    network, input = small(SMALL[encoder], bicubic_skip=True), image((131, 150))
    whole = network.predict(input, (223, 255))
    monkeypatch.setattr(liif, "TILE", 100)
    seen = []
    network.stem.register_forward_pre_hook(lambda _, batch: seen.append(max(batch[0].shape)))
    assert (network.predict(input, (223, 255)) - whole).abs().max() < 2e-3
    assert len(seen) >= 4
    assert max(seen) <= 100


@pytest.mark.parametrize("encoder", SMALL)
def test_training_and_inference_compute_the_same_function(encoder):
    network = small(SMALL[encoder], bicubic_skip=True, detail_gain=8)
    inputs = torch.stack([image((28, 28)), image((28, 28)).T])
    expected = torch.stack([network.predict(input, (70, 70)).flatten() for input in inputs])
    centres = (2 * torch.arange(70) + 1) / 70 - 1
    batch = {
        "input": inputs[:, None],
        "coordinates": torch.cartesian_prod(centres, centres).expand(2, -1, -1),
        "scale": torch.full((2,), 2.5),
    }
    assert (network.train()(batch) - expected).abs().max() < 0.02


@given(st.integers(1, 70), st.integers(1, 4), st.integers(1, 3000), st.floats(-2, 2))
def test_skipping_idle_units_changes_nothing(width, layers, queries, shift):
    torch.manual_seed(0)
    decoder = liif.LiifDecoder(1, width, layers).requires_grad_(False)
    for layer in decoder.hidden:
        layer.bias += shift  # from every unit off to every unit on
    inputs = torch.randn(2, 3, 5, width), 6 * torch.rand(2, queries, 2) - 1, torch.rand(2, 2)
    torch.testing.assert_close(decoder.eval()(*inputs), decoder.train()(*inputs))


def test_the_decoder_does_not_hide_nan():
    decoder = liif.LiifDecoder(1, 8, 3).requires_grad_(False).eval()
    codes = torch.zeros(1, 1, 8, 8)
    codes[0, 0, 0, 3] = torch.nan
    values = decoder(codes, torch.tensor([[[0, 0.5], [0, 5.5]]]), torch.ones(1, 2))
    assert values.isnan().tolist() == [[True, False]]


def test_the_paper_schedule_halves_at_epochs_200_to_800():
    schedule = recipe("rdstn", "paper").schedule
    epochs = np.array([0, 199, 200, 399, 400, 600, 800, 999])
    rates = [schedule.rate(step) for step in epochs * (556 * 20 // 16)]
    assert rates == pytest.approx(1e-4 / np.array([1, 1, 2, 2, 4, 8, 16, 16]))
