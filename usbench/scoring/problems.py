"""Gathering everything that is wrong with a submission into one message."""

from collections import defaultdict

from usbench.plumbing.errors import UsbenchError, some


class Problems:
    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._items: dict[str, list[str]] = defaultdict(list)

    def add(self, cause: str, name: str, detail: str = "") -> None:
        self._items[cause].append(f"{name} ({detail})" if detail else name)

    def raise_any(self) -> None:
        if self._items:
            lines = (
                f"\n  {cause} [{len(names)}]:\n    {some(names, 10)}"
                for cause, names in self._items.items()
            )
            raise UsbenchError(f"{self._subject} cannot be scored:{''.join(lines)}")
