"""The methods that are networks. Torch is imported only when one is loaded or trained."""

import os
from pathlib import Path

from usbench.methods import Loaded, Method, Training
from usbench.tasks.task import Signal
from usbench_baselines.weights import weights_path


def _network(name: str, signal: Signal) -> Method:
    def load(weights: Path | None, device: str | None) -> Loaded:
        from usbench_baselines.trained import load_weights

        return load_weights(name, weights_path(name, weights), device)

    def train(request: Training) -> None:
        # Read when torch loads. Threads that spin for long slow a step tenfold on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        from usbench_baselines.training.trainer import train

        train(method, request)

    method = Method(name, load, signal, train)
    return method


RDSTN = _network("rdstn", Signal.IMAGE)
EDSR_LIIF = _network("edsr-liif", Signal.IMAGE)
RDN_LIIF = _network("rdn-liif", Signal.IMAGE)
UNET_LIIF = _network("unet-liif", Signal.IMAGE)
RESNET_LIIF = _network("resnet-liif", Signal.IMAGE)
TINY_VIT = _network("tiny-vit", Signal.RF)
TINY_VIT_MIXED = _network("tiny-vit-mixed", Signal.RF)
RF_UNET = _network("rf-unet", Signal.RF)
SWIFT_ZOOM = _network("swift-zoom", Signal.IMAGE)
SWIFT_RF = _network("swift-rf", Signal.RF)
