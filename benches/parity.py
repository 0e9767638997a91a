"""Writes what the PyTorch network computes for seeded weights, for `tests/parity.rs`.

usage: parity.py OUT CLIPS FRAMES CLASSES RECIPE

RECIPE is a sedge recipe as JSON. The arithmetic is in 64 bits, so the
rounding of a long sum here is not mistaken for an error in sedge.
"""

import json
import sys

import torch
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy, mse_loss

from crnn import from_recipe
from ctl import ctl_loss


def main() -> None:
    out, recipe = sys.argv[1], json.loads(sys.argv[5])
    clips, frames, classes = map(int, sys.argv[2:5])
    torch.manual_seed(0)
    model = from_recipe(recipe, classes)
    # The recipe's initial weights give scores of 0.5 everywhere, which would hide an error.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    tensors = {f"weights.{name}": value.clone() for name, value in model.state_dict().items()}
    model.double()

    features = torch.randn(clips, frames, recipe["features"]["bands"]).double() + 0.5
    lengths = frames // model.time_pool - torch.arange(clips)
    valid = torch.arange(frames // model.time_pool) < lengths[:, None]
    activity = (torch.rand(*valid.shape, classes) < 0.2).double()
    tags = (torch.rand(clips, classes) < 0.5).double()
    tokens = torch.randint(1, 2 * classes + 1, (clips, 4))

    scores, clip_scores = model(features, valid)
    if clip_scores is None:
        loss = mse_loss(scores[valid], activity[valid])
    else:
        loss = binary_cross_entropy(scores[valid], activity[valid])
        loss = loss + binary_cross_entropy(clip_scores, tags)
        tensors["clip_scores"] = clip_scores
    loss.backward()  # type: ignore[no-untyped-call]
    for name, parameter in model.named_parameters():
        assert parameter.grad is not None
        tensors[f"gradients.{name}"] = parameter.grad
    tensors |= {f"running.{name}": value for name, value in model.named_buffers()}

    free_scores = torch.rand(scores.shape).double().requires_grad_()
    ctl = ctl_loss(free_scores, lengths, tokens, torch.full((clips,), 4))
    tensors |= {
        "features": features,
        "activity": activity,
        "tags": tags,
        "tokens": tokens,
        "scores": scores,
        "ctl_scores": free_scores,
        "loss": loss,
        "ctl": ctl,
        "ctl_gradient": torch.autograd.grad(ctl, free_scores)[0],
        "inference": model.eval()(features)[0],
    }
    save_file({name: value.detach().float().contiguous() for name, value in tensors.items()}, out)


if __name__ == "__main__":
    main()
