"""Prints PyTorch's version, and the best rate that it or NumPy reaches in a matrix product."""

import argparse
import json
import os

# A setting that holds OpenBLAS to an older CPU would understate the peak.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import torch

from timing import add_machine_options, median_seconds

SIDE = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    matrix = torch.rand(SIDE, SIDE, device=arguments.device)
    seconds = median_seconds(lambda: (matrix @ matrix)[0, 0].item(), warm_up=1, repeats=3)
    if arguments.device == "cpu":
        array = matrix.numpy()
        seconds = min(seconds, median_seconds(lambda: array @ array, warm_up=1, repeats=3))
    print(json.dumps({"torch": torch.__version__, "peak_flops": 2 * SIDE**3 / seconds}))


if __name__ == "__main__":
    main()
