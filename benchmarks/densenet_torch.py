"""DenseNet-201 in PyTorch, with the settings that train it fastest on a CPU."""

from collections.abc import Callable

import torch
from torch import nn


def _unit(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), conv]


class _Layer(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, super().forward(x)], dim=1)


def densenet(blocks: tuple[int, ...], growth: int = 32, outputs: int = 225) -> nn.Module:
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
