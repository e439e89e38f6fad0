"""A device that computes on the CPU, and refuses what Apple's GPUs or NVIDIA's cannot do.

Its tensors say that they are on `meta`, which every build of torch knows. Which operators MPS has
is read from torch's own table.
"""

import sys
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.resources import files

import pytest
import torch
import yaml
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("meta")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
_TAKE_CPU_TENSORS = ("copy_", "index.", "index_put", "_index_put")


@cache
def _operators():
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_text(encoding="utf-8"), yaml.CSafeLoader)
    return {entry["func"].partition("(")[0]: entry for entry in entries}


def _has_mps_kernel(name):
    entry = _operators()[name]
    backends, delegate = " ".join(entry.get("dispatch", ())), entry.get("structured_delegate")
    if "MPS" in backends or "Composite" in backends:
        return True
    return _has_mps_kernel(delegate) if delegate else not backends


def _check(name, arguments):
    """Limits that the kernels have, though the table lists them."""
    assert _has_mps_kernel(name), f"MPS has no {name}"
    if name == "_adaptive_avg_pool2d":
        sides = zip(arguments[0].shape[-2:], arguments[1], strict=True)
        assert not any(side % pooled for side, pooled in sides), "MPS pools only by whole factors"
    if name == "grid_sampler_2d":
        assert arguments[2] != 2 and arguments[3] != 1, "old MPS has no bicubic or border mode"
    if name == "_fft_c2r":
        ends = arguments[0][..., [0, -1]]
        assert ends.imag.abs().max() <= 1e-5 * ends.abs().max(), "cuFFT needs real end bins"


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_mps = True

    def __new__(cls, held):
        assert held.dtype not in (torch.float64, torch.complex128), "MPS has no float64"
        self = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=GPU
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), options=None):
        return _run(operator, arguments, options or {})

    def tolist(self):
        return self.held.tolist()

    def numpy(self, force=False):
        assert force, "only a CPU tensor becomes an array"
        return self.held.numpy(force=True)


def _run(operator, arguments, options):
    name = operator.name().removeprefix("aten::")
    tensors = [each for each in tree_leaves((arguments, options)) if torch.is_tensor(each)]
    from_gpu = any(isinstance(each, OnGpu) for each in tensors)
    to_gpu = options["device"] == GPU if options.get("device") else from_gpu
    if not (from_gpu or to_gpu):
        return operator(*arguments, **options)
    if from_gpu and not name.startswith(_TAKE_CPU_TENSORS):
        assert all(isinstance(t, OnGpu) or not t.ndim for t in tensors), f"{name} mixes devices"
    plain, plain_options = tree_map_only(OnGpu, lambda each: each.held, (arguments, options))
    _check(name, plain)
    result = operator(*plain, **plain_options | ({"device": "cpu"} if "device" in options else {}))
    if name.partition(".")[0].endswith("_") and not isinstance(arguments[0], OnGpu):
        return result
    if not to_gpu:
        return result
    wrapped = tree_map_only(torch.Tensor, OnGpu, result)
    return return_and_correct_aliasing(operator, arguments, options, wrapped)


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        return _run(operator, arguments, options or {})


class _Literals(TorchFunctionMode):
    """On `meta`, torch would drop the values of a new tensor before any operator sees them."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        if function is torch.tensor and options.get("device") == GPU:
            return torch.tensor(*arguments, **options | {"device": "cpu"}).to(GPU)
        if function is torch.Tensor.new_tensor and isinstance(arguments[0], OnGpu):
            return torch.tensor(arguments[1], dtype=arguments[0].dtype).to(GPU)
        return function(*arguments, **options)


@contextmanager
def stand_in_gpu():
    with pytest.MonkeyPatch.context() as patch, _Literals(), _Operators():
        # Both exist on MPS, but not on `meta`.
        patch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())
        optimisers = sys.modules["torch.optim.optimizer"]
        patch.setattr(optimisers, "_get_fused_kernels_supported_devices", lambda: ["meta"])
        yield GPU
