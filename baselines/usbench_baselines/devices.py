"""Choosing where a network runs, and in what precision."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import backends

from usbench.plumbing.errors import UsbenchError

_OPERATORS = ("matmul", "conv", "rnn")


def pick_device(name: str | None) -> torch.device:
    # `device_count` also counts a GPU whose driver is too old to use.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = ["cuda", *(f"cuda:{index}" for index in range(count))] if count else []
    present += ["mps", "cpu"] if backends.mps.is_available() else ["cpu"]
    if name not in (None, *present):
        raise UsbenchError(f"Torch can use no device '{name}' here, only: {', '.join(present)}.")
    return torch.device(name or present[0])


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """True float32, whatever the caller has allowed, so that every machine gives the same score.

    Torch has two sets of switches for TensorFloat-32 and bfloat16, which must agree. The older
    ones cannot be read once the caller has used the newer.
    """
    libraries = backends.cuda, backends.cudnn, backends.mkldnn
    operators: list[Any] = [getattr(each, name, None) for each in libraries for name in _OPERATORS]
    newer = [each for each in operators if hasattr(each, "fp32_precision")]
    with ExitStack() as stack:
        for operator in newer:
            stack.callback(_restore_precision, operator, operator.fp32_precision)
        with suppress(RuntimeError):
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            stack.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
            backends.cudnn.allow_tf32 = False
        for operator in newer:
            operator.fp32_precision = "ieee"
        stack.enter_context(torch.autocast(device.type, enabled=False))
        yield


def _restore_precision(operator: Any, precision: str) -> None:
    """As inherited, if that gives it, so that the caller's wider switches keep their effect."""
    operator.fp32_precision = "none"
    if operator.fp32_precision != precision:
        operator.fp32_precision = precision
