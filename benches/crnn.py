"""The networks of the recipes in PyTorch: the peers for speed, parity and accuracy."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

MODES = ("eager", "channels-last", "compile")


class GatedBlock(nn.Module):
    """3x3 convolution, batch norm, gate, dropout and average pooling."""

    def __init__(self, inputs: int, channels: int, pool: tuple[int, int], dropout: float) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, channels, 3, padding=1)
        self.norm = nn.BatchNorm2d(channels, eps=1e-3, momentum=0.99)
        self.gate = nn.Linear(channels, channels)
        self.dropout = nn.Dropout(dropout)
        self.pool = nn.AvgPool2d(pool)

    def forward(self, maps: Tensor) -> Tensor:
        normalised = self.norm(self.conv(maps))
        mixed = self.gate(normalised.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        pooled: Tensor = self.pool(self.dropout(mixed * torch.sigmoid(normalised)))
        return pooled


class ReluBlock(nn.Module):
    """3x3 convolution, batch norm, ReLU, max pooling and dropout."""

    def __init__(self, inputs: int, channels: int, pool: tuple[int, int], dropout: float) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, channels, 3, padding=1)
        self.norm = nn.BatchNorm2d(channels)
        self.pool = nn.MaxPool2d(pool)
        self.dropout = nn.Dropout(dropout)

    def forward(self, maps: Tensor) -> Tensor:
        pooled: Tensor = self.dropout(self.pool(self.norm(self.conv(maps)).relu()))
        return pooled


class SoftCrnn(nn.Module):
    """The network of `dcase2023-4b`: ReLU blocks, one GRU layer, and two linear layers."""

    def __init__(self, classes: int, bands: int, network: dict[str, Any]) -> None:
        super().__init__()
        channels, pools = network["channels"], [tuple(pool) for pool in network["pools"]]
        self.time_pool = math.prod(time for time, _ in pools)
        inputs, outputs = [1, *channels[:-1]], channels
        dropouts = [network["dropout"]] * len(pools)
        self.blocks = nn.Sequential(*map(ReluBlock, inputs, outputs, pools, dropouts))
        width = channels[-1] * (bands // math.prod(frequency for _, frequency in pools))
        self.gru = nn.GRU(width, network["gru_units"], batch_first=True, bidirectional=True)
        self.hidden = nn.Linear(2 * network["gru_units"], network["hidden_units"])
        self.frame_head = nn.Linear(network["hidden_units"], classes)

    def forward(self, features: Tensor, valid: Tensor | None = None) -> tuple[Tensor, None]:
        maps = self.blocks(features.unsqueeze(1))
        sequence, _ = self.gru(maps.permute(0, 2, 1, 3).flatten(2))
        return self.frame_head(self.hidden(sequence)), None


class Crnn(nn.Module):
    """Gated blocks, a bidirectional GRU, and frame and attention heads.

    Each pool is (time, frequency). The defaults are the `dcase2019` recipe's.
    """

    def __init__(
        self,
        classes: int = 10,
        bands: int = 64,
        channels: Sequence[int] = (64, 64, 64),
        pools: Sequence[tuple[int, int]] = ((2, 4), (2, 4), (2, 4)),
        gru_size: int = 64,
        gru_layers: int = 2,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.time_pool = math.prod(time for time, _ in pools)
        pooled_bands = bands // math.prod(frequency for _, frequency in pools)
        shapes = zip([1, *channels[:-1]], channels, pools, strict=True)
        self.blocks = nn.Sequential(*(GatedBlock(*shape, dropout) for shape in shapes))
        self.gru = nn.GRU(
            channels[-1] * pooled_bands, gru_size, gru_layers, batch_first=True, bidirectional=True
        )
        self.dropout = nn.Dropout(dropout)
        self.frame_head = nn.Linear(2 * gru_size, classes)
        self.attention_head = nn.Linear(2 * gru_size, classes)
        self.apply(initialise)

    def forward(self, features: Tensor, valid: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Maps [clips, frames, bands] to [clips, output frames, classes] and [clips, classes].

        `valid` is [clips, output frames], and false where a frame is padding.
        """
        maps = self.blocks(features.unsqueeze(1))
        sequence, _ = self.gru(maps.permute(0, 2, 1, 3).flatten(2))
        sequence = self.dropout(sequence)
        frames = torch.sigmoid(self.frame_head(sequence))
        attention = torch.softmax(self.attention_head(sequence), dim=-1).clamp(1e-7, 1)
        if valid is not None:
            attention = attention * valid.unsqueeze(-1)
        return frames, (frames * attention).sum(1) / attention.sum(1)


def from_recipe(recipe: dict[str, Any], classes: int) -> Crnn | SoftCrnn:
    """`recipe` has the keys of a sedge recipe."""
    network, bands = recipe["network"], recipe["features"]["bands"]
    if network["block"] == "relu":
        return SoftCrnn(classes, bands, network)
    pools = [tuple(pool) for pool in network["pools"]]
    sizes = network["gru_units"], network["gru_layers"]
    model = Crnn(classes, bands, network["channels"], pools, *sizes, network["dropout"])
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = network["norm_momentum"]
    return model


def initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.GRU):
        for parameter in layer.parameters():
            if parameter.dim() == 2:
                nn.init.orthogonal_(parameter)
    elif isinstance(layer, nn.Conv2d | nn.BatchNorm2d | nn.Linear):
        if isinstance(layer, nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight, gain=math.sqrt(2))
        elif isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.weight, 1, 0.02)
        else:
            nn.init.normal_(layer.weight, 0, 0.01)
        assert layer.bias is not None
        nn.init.zeros_(layer.bias)


def set_mode(model: Crnn | SoftCrnn, mode: str) -> None:
    """Makes `model` run in one of `MODES`; "compile" is channels-last too."""
    if mode != "eager":
        model.to(memory_format=torch.channels_last)
    if mode == "compile":
        # The compiler leaves a GRU to the eager kernel, so the blocks are all that it can fuse.
        model.blocks.compile()


def train_step(
    model: Crnn, optimiser: torch.optim.Optimizer, features: Tensor, targets: Tensor, valid: Tensor
) -> float:
    """One update on the frame BCE, averaged over valid frames and classes. Returns the loss."""
    optimiser.zero_grad()
    frames, _ = model(features, valid)
    loss = nn.functional.binary_cross_entropy(frames[valid], targets[valid])
    loss.backward()  # type: ignore[no-untyped-call]
    optimiser.step()
    return loss.item()
