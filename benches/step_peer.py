"""Times a PyTorch training step of a sedge recipe, given as JSON, in each mode.

The inputs are ready beforehand: a data loader would add the teacher's noise and mix clips.

Prints `{mode: {"seconds", "peak_bytes"}}`, where `seconds` is the median step and `peak_bytes`
is the process's peak resident memory.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from torch.nn.functional import binary_cross_entropy, mse_loss

from crnn import MODES, from_recipe, set_mode
from ctl import ctl_loss
from timing import add_machine_options, median_seconds, peak_bytes

# The most that a generated clip has.
TOKENS = 8


def measure(mode: str, arguments: argparse.Namespace) -> dict[str, float]:
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    recipe, classes, device = arguments.recipe, arguments.classes, arguments.device
    clips, window = recipe["training"]["batch"], recipe["network"]["window_frames"]
    model, teacher = (from_recipe(recipe, classes).to(device) for _ in range(2))
    for network in (model, teacher):
        set_mode(network, mode)
    update_teacher = torch.optim.swa_utils.get_ema_multi_avg_fn(0.999)  # type: ignore[no-untyped-call]
    frame_loss = mse_loss if recipe["loss"]["frame"] == "mse" else binary_cross_entropy
    torch.backends.cudnn.benchmark = True
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    features = torch.randn(clips, window, recipe["features"]["bands"])
    frames = torch.full((clips,), window // model.time_pool, device=device)
    activity = (torch.rand(clips, int(frames[0]), classes, device=device) < 0.1).float()
    tags = activity[:, 0]
    tokens = torch.randint(1, 2 * classes + 1, (clips, TOKENS), device=device)
    lengths = torch.full((clips,), TOKENS, device=device)

    def step() -> None:
        optimiser.zero_grad()
        inputs = features.to(device)
        scores, clip_scores = model(inputs)
        if arguments.labels == "strong":
            loss = frame_loss(scores, activity)
        elif arguments.labels == "weak":
            loss = binary_cross_entropy(clip_scores, tags)
        elif arguments.labels == "sequential":
            loss = ctl_loss(scores, frames, tokens, lengths)
        else:
            with torch.no_grad():
                taught, taught_clips = teacher(inputs)
            strong, weak = slice(clips // 4), slice(clips // 4, clips // 2)
            loss = frame_loss(scores[strong], activity[strong])
            loss = loss + binary_cross_entropy(clip_scores[weak], tags[weak])
            loss = loss + mse_loss(scores, taught) + mse_loss(clip_scores, taught_clips)
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        if arguments.labels == "teacher":
            update_teacher(list(teacher.parameters()), list(model.parameters()), 0)
        loss.item()

    warm_up, repeats = (2, 3) if device == "cpu" else (10, 51)
    return {"seconds": median_seconds(step, warm_up, repeats), "peak_bytes": peak_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("recipe", type=json.loads)
    labels = ("strong", "weak", "sequential", "teacher")
    parser.add_argument("--labels", choices=labels, required=True)
    parser.add_argument("--classes", type=int, required=True)
    arguments = parser.parse_args()

    modes = {}
    for mode in arguments.modes:
        # A fresh process, so that the peak memory is this mode's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            modes[mode] = process.submit(measure, mode, arguments).result()
    print(json.dumps(modes))


if __name__ == "__main__":
    main()
