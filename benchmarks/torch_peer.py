"""The papers' networks in PyTorch, with the settings that run them fastest on a CPU."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn


def _unit(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), conv]


class _Layer(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, super().forward(x)], dim=1)


def densenet(
    blocks: tuple[int, ...] = (6, 12, 48, 32), growth: int = 32, outputs: int = 225
) -> nn.Module:
    """The same network as `acjax.models.DenseNet201`, also pooling before each transition."""
    width = 2 * growth
    stem = nn.Conv2d(1, width, 7, 2, 3, bias=False)
    parts = [stem, nn.BatchNorm2d(width), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for number, layers in enumerate(blocks, 1):
        for _ in range(layers):
            parts.append(_Layer(*_unit(width, 4 * growth, 1), *_unit(4 * growth, growth, 3)))
            width += growth
        *activation, conv = _unit(width, width // 2, 1)
        parts += activation
        if number < len(blocks):
            parts += [nn.AvgPool2d(2), conv]
            width //= 2
    return nn.Sequential(*parts, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, outputs))


def make_step(model: nn.Module, batch: int, precision: str, compiled: bool) -> Callable[[], float]:
    """One update by fused Adam on a batch that is already in memory, channels last."""
    model = model.to(memory_format=torch.channels_last)
    images = torch.randn(batch, 1, 64, 64).contiguous(memory_format=torch.channels_last)
    truth = (torch.rand(batch, 225) < 6 / 225).float()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    forward = torch.compile(model) if compiled else model

    def step() -> float:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            outputs = forward(images)
        loss = nn.functional.binary_cross_entropy_with_logits(outputs.float(), truth)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


class _Ensemble(nn.Module):
    """As `acjax.models.MLPEnsemble.predict`, also with one product for all first layers."""

    def __init__(self, first: tuple[int, ...], widths: tuple[int, ...], outputs: list[int]) -> None:
        super().__init__()
        self.sizes, self.first = list(first), nn.Linear(64**2, sum(first))
        chains = (
            pairwise([start, *widths, end]) for start, end in zip(first, outputs, strict=True)
        )
        self.rest = nn.ModuleList(
            nn.Sequential(*(part for pair in chain for part in (nn.ReLU(), nn.Linear(*pair))))
            for chain in chains
        )

    def forward(self, real: torch.Tensor, imag: torch.Tensor) -> tuple[torch.Tensor, ...]:
        packed = (real.triu(1) + imag.triu(1).mT).flatten(1)
        parts = self.first(nn.functional.layer_norm(packed, [64**2])).split(self.sizes, dim=1)
        return tuple(rest(part) for rest, part in zip(self.rest, parts, strict=True))


def predictors(inputs: np.ndarray, *ensemble: Any) -> Iterator[Callable[[], object]]:
    """Calls that run DenseNet-201, or an `_Ensemble`: as it is, frozen, and optimised by oneDNN."""
    tensor = torch.from_numpy(inputs)
    if ensemble:
        model, arguments = _Ensemble(*ensemble).eval(), [tensor.real, tensor.imag]
    else:
        model = densenet().to(memory_format=torch.channels_last).eval()
        arguments = [tensor[:, None].contiguous(memory_format=torch.channels_last)]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        for finish in (None, torch.jit.freeze, torch.jit.optimize_for_inference):
            variant = (
                finish(torch.jit.trace(model, arguments, check_trace=False)) if finish else model
            )
            for _ in range(3):  # TorchScript optimises during its first calls.
                variant(*arguments)
            yield partial(variant, *arguments)
