"""CTL with one boundary a position in PyTorch, batched over clips and states.

Run as a program, it prints the median seconds of a forward and backward pass as JSON.
"""

import argparse
import json

import torch
from torch import Tensor
from torch.nn.functional import pad

from timing import add_machine_options, median_seconds

FLOOR = 1e-7
# Stands for the logarithm of 0, whose gradient would be NaN.
IMPOSSIBLE = -1e30


def ctl_loss(scores: Tensor, frames: Tensor, tokens: Tensor, lengths: Tensor) -> Tensor:
    """`scores` is [clips, frames, classes]; a clip has `frames` of them and `lengths` tokens."""
    clips, positions = len(scores), scores.shape[1] + 1
    real = torch.arange(positions, device=scores.device) <= frames[:, None]
    clamped = torch.where(real[:, 1:, None], scores.clamp(FLOOR, 1 - FLOOR), FLOOR)
    rises = pad(clamped, (0, 0, 1, 1), value=FLOOR).diff(dim=1)
    boundaries = torch.stack([rises, -rises], dim=3).flatten(2).clamp(min=FLOOR)
    log_rest = torch.log1p(-boundaries)
    columns = (tokens - 1).clamp(min=0)[:, None].expand(-1, positions, -1)
    log_odds = (boundaries.log() - log_rest).gather(2, columns)
    log_odds = torch.where(real[:, :, None], log_odds, IMPOSSIBLE)

    alpha = pad(scores.new_zeros(clips, 1), (0, tokens.shape[1]), value=IMPOSSIBLE)
    for position in log_odds.unbind(1):
        alpha = torch.logaddexp(alpha, pad(alpha[:, :-1] + position, (1, 0), value=IMPOSSIBLE))
    total = alpha.gather(1, lengths[:, None]).sum() + (log_rest.sum(2) * real).sum()
    return -total / real.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    for name in ("clips", "frames", "classes", "longest"):
        parser.add_argument(f"--{name}", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_default_device(arguments.device)
    clips, classes, longest = arguments.clips, arguments.classes, arguments.longest
    scores = torch.rand(clips, arguments.frames, classes, requires_grad=True)
    frames = torch.full((clips,), arguments.frames)
    tokens = torch.randint(1, 2 * classes + 1, (clips, longest))
    lengths = longest - torch.arange(clips) % longest

    def both_passes() -> None:
        torch.autograd.grad(ctl_loss(scores, frames, tokens, lengths), scores)[0].sum().item()

    print(json.dumps({"seconds": median_seconds(both_passes, warm_up=5, repeats=101)}))


if __name__ == "__main__":
    main()
