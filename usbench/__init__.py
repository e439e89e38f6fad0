"""usbench: the benchmark for ultrasound resolution enhancement."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that a command pays only for its own.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
