"""Times a PyTorch training step of the `dcase2019` network in each of its modes.

Prints `{"torch": version, "threads": n, "modes": {mode: {"seconds", "peak_bytes"}}}`, where
`seconds` is the median step and `peak_bytes` is the process's peak resident memory.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from crnn import MODES, Crnn, set_mode, train_step


def measure(mode: str, arguments: argparse.Namespace) -> dict[str, float]:
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    model = Crnn(arguments.classes, arguments.bands, [arguments.channels] * 3)
    set_mode(model, mode)
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    features = torch.randn(arguments.batch, arguments.frames, arguments.bands)
    valid = torch.ones(arguments.batch, arguments.frames // model.time_pool, dtype=torch.bool)
    targets = (torch.rand(*valid.shape, arguments.classes) < 0.1).float()

    seconds = []
    for _ in range(arguments.warm_up + arguments.steps):
        start = time.perf_counter()
        train_step(model, optimiser, features, targets, valid)
        seconds.append(time.perf_counter() - start)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return {
        "seconds": statistics.median(seconds[arguments.warm_up :]),
        "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--batch", type=int, default=24)
    parser.add_argument("--frames", type=int, default=864)
    parser.add_argument("--bands", type=int, default=64)
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--warm-up", type=int, default=2)
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()

    modes = {}
    for mode in arguments.modes:
        # A fresh process, so that the peak memory is this mode's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            modes[mode] = process.submit(measure, mode, arguments).result()
    print(json.dumps({"torch": torch.__version__, "threads": arguments.threads, "modes": modes}))


if __name__ == "__main__":
    main()
