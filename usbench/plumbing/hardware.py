"""The cores that this process may use, and the name of the hardware that a time was measured on."""

import platform
import re
import subprocess
import sys
from functools import cache
from pathlib import Path


@cache
def usable_cores() -> int:
    """Within the CPU affinity and the container's quota, as a cluster's scheduler sets them."""
    import joblib

    return int(joblib.cpu_count())


def describe_hardware(device: str = "cpu") -> str:
    """Such as `8 cores of AMD EPYC 7763`, or a GPU's name."""
    if device.startswith("cuda"):
        return str(sys.modules["torch"].cuda.get_device_name(device))
    if device.startswith("mps"):
        return f"{_processor()} GPU"
    cores = usable_cores()
    return f"{cores} {'core' if cores == 1 else 'cores'} of {_processor()}"


@cache
def _processor() -> str:
    """Without the trademarks and sales words of a name like `Intel(R) Xeon(R) CPU @ 2.20GHz`."""
    words = re.sub(r"\((R|TM)\)|\d+-Cores?|\b(CPU|Processor)\b|@.*| with .*", "", _brand())
    return " ".join(words.split()) or platform.machine()


def _brand() -> str:
    """`platform.processor` gives only the architecture, and py-cpuinfo takes a second."""
    if sys.platform == "win32":
        import winreg

        first = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, first) as key:
            return winreg.QueryValueEx(key, "ProcessorNameString")[0]
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True).stdout
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"^model name\s*:(.*)", listing.read_text(), re.M)
    return named[1] if named else ""
