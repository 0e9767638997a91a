"""Runs a command that prints JSON several times, and measures the whole process.

Prints `{"seconds", "peak_bytes", "output"}` with the median time. A child's peak memory starts
at its parent's, so this script imports nothing large.
"""

import json
import resource
import shutil
import statistics
import subprocess
import sys
import time


def main() -> None:
    runs, *command = sys.argv[1:]
    seconds = []
    for _ in range(int(runs)):
        if "--out" in command:
            # A command may skip or refuse what an earlier run left.
            shutil.rmtree(command[command.index("--out") + 1], ignore_errors=True)
        start = time.perf_counter()
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        seconds.append(time.perf_counter() - start)
    unit = 1 if sys.platform == "darwin" else 1024
    measurement = {
        "seconds": statistics.median(seconds),
        "peak_bytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit,
        "output": json.loads(output),
    }
    print(json.dumps(measurement))


if __name__ == "__main__":
    main()
