"""Random streams that are the same on every machine and in every NumPy release."""

import hashlib

import numpy as np


def stream(*key: str | int) -> np.random.RandomState:
    """The stream named by `key`. NumPy freezes `RandomState`, but not `Generator`."""
    digest = hashlib.sha256("/".join(map(str, key)).encode()).digest()
    return np.random.RandomState(np.frombuffer(digest, "<u4"))
