"""Saving a trained network, and loading it as a model."""

import inspect
from pathlib import Path
from typing import Any

import msgspec
import torch
from numpy.typing import NDArray
from torch import nn

from usbench.methods import Loaded, Model, ModelInfo
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import sha256_of
from usbench.ultrasound.geometry import Shape
from usbench_baselines.devices import full_precision, pick_device
from usbench_baselines.networks.settings import NetworkSettings
from usbench_baselines.tensor_files import read_tensors, write_tensors
from usbench_baselines.weights import check_method


class WeightsHeader(msgspec.Struct, frozen=True):
    method: str
    network: NetworkSettings
    info: ModelInfo


def save_weights(path: Path, header: WeightsHeader, network: nn.Module) -> None:
    state = {k: v.half() if v.is_floating_point() else v for k, v in network.state_dict().items()}
    write_tensors(path, header, {name: value.numpy(force=True) for name, value in state.items()})


def read_network(method: str, path: Path) -> tuple[WeightsHeader, nn.Module]:
    header, tensors = read_tensors(path, WeightsHeader, "a weights file")
    check_method(path, header.method, method)
    # Building draws initial weights, which should not move the caller's random stream.
    with torch.random.fork_rng([]):
        network = header.network.build()
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in tensors.items()})
    except RuntimeError as error:
        raise UsbenchError(f"{path} does not fit the network that it describes.") from error
    return header, network


def load_weights(method: str, path: Path, device_name: str | None) -> Loaded:
    device = pick_device(device_name)
    header, network = read_network(method, path)
    info = msgspec.structs.replace(header.info, weights_sha256=sha256_of(path))
    return Loaded(as_model(network.to(device).eval(), device), info, str(device))


def as_model(network: Any, device: torch.device) -> Model:
    """The network is told the condition's name if its `predict` has a place for it."""
    asks = "condition" in inspect.signature(network.predict).parameters

    def model(input: NDArray, *, shape: Shape, condition: str) -> NDArray:
        with torch.no_grad(), full_precision(device):
            degraded = torch.tensor(input, dtype=torch.float32, device=device)
            told = {"condition": condition} if asks else {}
            return network.predict(degraded, shape, **told).cpu().numpy()

    return model
