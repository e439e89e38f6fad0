"""Random streams that are the same on every machine and in every NumPy release."""

import hashlib

import numpy as np


def stream(*key: str | int) -> np.random.RandomState:
    """The stream named by `key`. NumPy freezes `RandomState`, but not `Generator`."""
    digest = hashlib.sha256("/".join(map(str, key)).encode()).digest()
    return np.random.RandomState(np.frombuffer(digest, "<u4"))


def seed_of(*key: str | int) -> int:
    """A 31-bit seed, for libraries with generators of their own."""
    return int(stream(*key).randint(2**31 - 1))
