"""What a task's arrays are: `Signal.IMAGE` or `Signal.RF`."""

from usbench.signals.base import Signal
from usbench.signals.image import ImageSignal
from usbench.signals.rf import RfSignal

Signal.IMAGE, Signal.RF = ImageSignal("image"), RfSignal("rf")

__all__ = ["Signal"]
