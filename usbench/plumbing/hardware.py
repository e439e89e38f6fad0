"""Naming the hardware that a time was measured on."""

import os
import platform
import sys


def describe_hardware(device: str = "cpu") -> str:
    if device.startswith("cuda"):
        return str(sys.modules["torch"].cuda.get_device_name(device))
    if device.startswith("mps"):
        return "Apple GPU"
    return f"{os.cpu_count()} {platform.machine()} cores"
