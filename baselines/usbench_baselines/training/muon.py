"""Muon (Jordan et al., 2024), which steps along the momentum made orthogonal."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from usbench_baselines.devices import has_fast_bfloat16

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_NEGLIGIBLE = 1e-9
"""Beside a matrix's norm. A dead unit's momentum decays to subnormal floats, which are slow."""
_ADAMW_STEP = 0.2
"""The root mean square of AdamW's steps at a rate of 1, so that one rate serves both."""


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with `match_rms_adamw`, but on all the matrices of one shape at once.

    Torch takes them one by one, and in bfloat16 even on a processor that must emulate it.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        for shape, matrices in by_shape.items():
            gradients = [matrix.grad for matrix in matrices]
            momenta = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            steps = _orthogonal(torch.stack(gradients).lerp_(torch.stack(momenta), _MOMENTUM))
            size = group["lr"] * _ADAMW_STEP * max(shape) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(matrices, steps.float().contiguous().unbind(), alpha=-size)


def _orthogonal(matrices: Tensor) -> Tensor:
    """With every singular value brought near 1, by Newton–Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    current = matrices.bfloat16() if has_fast_bfloat16(matrices.device) else matrices
    current = current / torch.linalg.matrix_norm(current, keepdim=True).clamp(min=1e-7)
    current = current.hardshrink(_NEGLIGIBLE)
    for _ in range(_ITERATIONS):
        gram = current @ current.mT
        factor = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        current = current.baddbmm(factor, current, beta=linear)
    return current
