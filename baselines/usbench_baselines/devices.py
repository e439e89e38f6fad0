"""Choosing where a network runs, and in what precision it trains."""

import torch

from usbench.plumbing.errors import UsbenchError


def pick_device(name: str | None) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cuda"] * bool(gpus) + gpus + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name not in (None, *present):
        raise UsbenchError(f"This machine has no device '{name}'. It has: {', '.join(present)}.")
    return torch.device(name or present[0])


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
