"""usbench: the benchmark for ultrasound resolution enhancement."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from usbench.plumbing.errors import UsbenchError
from usbench.version import __version__

if TYPE_CHECKING:
    from usbench.data.build import download
    from usbench.data.export import export
    from usbench.data.load import load
    from usbench.data.pairs import training_pairs
    from usbench.enhancing.enhance import enhance
    from usbench.hub.fetch import download_from_hub
    from usbench.hub.publish import publish
    from usbench.leaderboard.submit import submit
    from usbench.methods import Loaded, Method, ModelInfo
    from usbench.methods.torch_models import from_torch
    from usbench.scoring.evaluate import evaluate
    from usbench.scoring.predict import predict
    from usbench.scoring.results import Result
    from usbench.scoring.score import score

__all__ = [
    "Loaded",
    "Method",
    "ModelInfo",
    "Result",
    "UsbenchError",
    "__version__",
    "download",
    "download_from_hub",
    "enhance",
    "evaluate",
    "export",
    "from_torch",
    "load",
    "predict",
    "publish",
    "score",
    "submit",
    "training_pairs",
]

# Imported on first use, so that a command pays only for what it needs.
_MODULES = {
    "Loaded": "methods",
    "Method": "methods",
    "ModelInfo": "methods",
    "Result": "scoring.results",
    "download": "data.build",
    "download_from_hub": "hub.fetch",
    "enhance": "enhancing.enhance",
    "evaluate": "scoring.evaluate",
    "export": "data.export",
    "from_torch": "methods.torch_models",
    "load": "data.load",
    "predict": "scoring.predict",
    "publish": "hub.publish",
    "score": "scoring.score",
    "submit": "leaderboard.submit",
    "training_pairs": "data.pairs",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'usbench' has no attribute '{name}'")
    return getattr(import_module(f"usbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
