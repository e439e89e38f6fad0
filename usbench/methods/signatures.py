"""Reading what a user's function takes."""

import inspect
from annotationlib import Format
from collections.abc import Callable


def signature(function: Callable[..., object]) -> inspect.Signature:
    """Its annotations may name types that are imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
