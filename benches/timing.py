"""What the timed peers share."""

import argparse
import resource
import statistics
import sys
import time
from collections.abc import Callable


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")


def median_seconds(work: Callable[[], object], warm_up: int, repeats: int) -> float:
    """`work` must wait for its device, as reading a result does."""
    seconds = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[warm_up:])


def peak_bytes() -> int:
    """This process's peak resident memory."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
