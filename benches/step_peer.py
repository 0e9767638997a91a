"""Times a PyTorch training step of the `dcase2019` network in each of its modes.

Prints `{mode: {"seconds", "peak_bytes"}}`, where `seconds` is the median step and `peak_bytes`
is the process's peak resident memory.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from torch.nn.functional import binary_cross_entropy

from crnn import MODES, Crnn, set_mode
from ctl import ctl_loss
from timing import add_machine_options, median_seconds, peak_bytes

# The most that a generated clip has.
TOKENS = 8


def measure(mode: str, arguments: argparse.Namespace) -> dict[str, float]:
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    clips, classes, device = arguments.batch, arguments.classes, arguments.device
    model = Crnn(classes, arguments.bands, [arguments.channels] * 3).to(device)
    set_mode(model, mode)
    torch.backends.cudnn.benchmark = True
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    features = torch.randn(clips, arguments.frames, arguments.bands)
    frames = torch.full((clips,), arguments.frames // model.time_pool, device=device)
    activity = (torch.rand(clips, int(frames[0]), classes, device=device) < 0.1).float()
    tags = activity[:, 0]
    tokens = torch.randint(1, 2 * classes + 1, (clips, TOKENS), device=device)
    lengths = torch.full((clips,), TOKENS, device=device)

    def step() -> None:
        optimiser.zero_grad()
        scores, clip_scores = model(features.to(device))
        if arguments.labels == "strong":
            loss = binary_cross_entropy(scores, activity)
        elif arguments.labels == "weak":
            loss = binary_cross_entropy(clip_scores, tags)
        else:
            loss = ctl_loss(scores, frames, tokens, lengths)
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        loss.item()

    warm_up, repeats = (2, 3) if device == "cpu" else (10, 51)
    return {"seconds": median_seconds(step, warm_up, repeats), "peak_bytes": peak_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--labels", choices=("strong", "weak", "sequential"), required=True)
    for name in ("batch", "frames", "bands", "channels", "classes"):
        parser.add_argument(f"--{name}", type=int, required=True)
    arguments = parser.parse_args()

    modes = {}
    for mode in arguments.modes:
        # A fresh process, so that the peak memory is this mode's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            modes[mode] = process.submit(measure, mode, arguments).result()
    print(json.dumps(modes))


if __name__ == "__main__":
    main()
