import platform
import subprocess
import sys

import numpy as np
import pytest
import torch

import usbench
from stand_in_gpu import needs_cuda, stand_in_gpu
from support import TINY, speckle
from usbench.methods import get_method
from usbench.plumbing import hardware
from usbench.plumbing.errors import UsbenchError
from usbench_baselines.devices import pick_device
from usbench_baselines.trained import as_model, read_network
from usbench_baselines.training.cluster import join_cluster
from usbench_baselines.weights import weights_path

ZOOM = ["swift-zoom", "rdstn", "edsr-liif", "rdn-liif", "unet-liif", "resnet-liif"]
RF = ["swift-rf", "tiny-vit", "rf-unet"]
FRAME = np.cos(np.arange(320) * 1.5)[:, None] * (speckle(0, (320, 9)) / 80 - 1)


@pytest.mark.parametrize("method", ZOOM + RF)
def test_shipped_weights_give_on_a_gpu_what_they_do_on_the_cpu(method):
    input, shape = (FRAME, FRAME.shape) if method in RF else (speckle(0, (9, 11)), (45, 55))
    network = read_network(method, weights_path(method, None))[1].eval()
    expected = as_model(network, torch.device("cpu"))(input, shape=shape, condition="")
    with stand_in_gpu() as gpu:
        output = as_model(network.to(gpu), gpu)(input, shape=shape, condition="")
    assert np.abs(output - expected).max() < 1e-3 * expected.std()


@needs_cuda
@pytest.mark.parametrize("condition", ["", "x5", "snr30"])
@pytest.mark.parametrize("method", ZOOM + RF)
def test_shipped_weights_give_on_cuda_what_they_do_on_the_cpu(method, condition):
    input, shape = (FRAME, FRAME.shape) if method in RF else (speckle(0, (39, 51)), (195, 255))
    expected, output = (
        get_method(method).load(None, device)(input, shape=shape, condition=condition)
        for device in ("cpu", "cuda")
    )
    assert np.abs(output - expected).max() < 1e-3 * expected.std()


def test_a_gpu_whose_driver_is_too_old_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device(None).type == "cpu"
    with pytest.raises(UsbenchError, match="only: cpu"):
        pick_device("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert pick_device(None).type == "cuda"

    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(UsbenchError, match="no device 'cuda:1'"), join_cluster(None):
        pass


def test_the_generator_of_apples_gpu_is_seeded_for_each_row(built, monkeypatch):
    generator = torch.Generator()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "manual_seed", generator.manual_seed)
    monkeypatch.setattr(torch.mps, "get_rng_state", generator.get_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", generator.set_state)

    def noise(input, *, shape, condition):
        return 255 * torch.rand(shape, generator=generator)

    first = usbench.evaluate(noise, TINY, "lite")
    torch.rand(1, generator=generator)
    assert usbench.evaluate(noise, TINY, "lite").samples == first.samples


PRECISION = """
import operator, torch
from torch import backends
from usbench_baselines.trained import as_model

def switches():
    names = ["cuda.matmul", "cudnn.conv", "mkldnn.matmul", "mkldnn.conv"]
    names = [f"{name}.fp32_precision" for name in names]
    read = {}
    for name in [*names, "cuda.matmul.allow_tf32", "cudnn.allow_tf32"]:
        try:
            read[name] = operator.attrgetter(name)(backends)
        except (AttributeError, RuntimeError):
            read[name] = None
    return read

class Network:
    def predict(self, input, shape):
        assert not {True, "tf32", "bf16"} & set(switches().values()), switches()
        return input @ input

input = torch.randn(256, 256)
exact = (input.double() @ input.double()).numpy()
choices = ["pass", "backends.cuda.matmul.allow_tf32 = True"]
choices += ["torch.set_float32_matmul_precision('medium')"]
choices += ["torch.set_float32_matmul_precision('highest'); backends.fp32_precision = 'tf32'"]
choices += ["backends.cuda.matmul.fp32_precision = 'tf32'"]
choices += ["backends.cudnn.conv.fp32_precision = 'ieee'"]
choices += ["backends.mkldnn.fp32_precision = 'bf16'"]
for choice in choices:
    exec(choice)
    before = switches()
    with torch.autocast("cpu"):
        output = as_model(Network(), torch.device("cpu"))(input.numpy(), shape=None, condition="")
    assert abs(output - exact).max() < 1e-3, choice
    assert switches() == before, choice
"""


def test_a_callers_reduced_precision_is_set_aside_and_then_restored():
    """In a process of its own, since some of these switches cannot be unset."""
    subprocess.run([sys.executable, "-c", PRECISION], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
def test_cores_are_counted_within_the_affinity():
    script = (
        "import os, threading, time\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from usbench.plumbing import hardware, parallel\n"
        "work = lambda _: time.sleep(0.01) or threading.get_ident()\n"
        "print(len(set(parallel.parallel_map(work, range(8)))), hardware.describe_hardware())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.startswith("1 1 core of ")


@pytest.mark.parametrize(
    ("brand", "name"),
    [
        (" Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz", "Intel Xeon Gold 6248"),
        ("13th Gen Intel(R) Core(TM) i7-13700K", "13th Gen Intel Core i7-13700K"),
        ("AMD EPYC 7763 64-Core Processor   ", "AMD EPYC 7763"),
        ("AMD Ryzen 7 5800H with Radeon Graphics", "AMD Ryzen 7 5800H"),
        ("Apple M2 Pro\n", "Apple M2 Pro"),
        ("", platform.machine()),
    ],
)
def test_times_name_the_processor(brand, name, monkeypatch):
    monkeypatch.setattr(hardware, "_brand", lambda: brand)
    monkeypatch.setattr(hardware, "_processor", hardware._processor.__wrapped__)
    monkeypatch.setattr(hardware, "usable_cores", lambda: 4)
    assert hardware.describe_hardware() == f"4 cores of {name}"


def test_wiener_names_a_condition_that_it_has_no_filter_for():
    with pytest.raises(UsbenchError, match=r"condition 'snr10'.*Choose from: .*snr30"):
        get_method("wiener").load(None, None)(FRAME, shape=FRAME.shape, condition="snr10")
