"""Times detection from files to events with librosa, and PyTorch or ONNX Runtime.

usage: detect_peer.py MODEL ENGINE FOLDER... --threads N

MODEL is a sedge model with gated blocks. Its bounding boxes, if any, are left out, which spares
the peer some work. The engine `features` stops after librosa.
Each FOLDER gets an event table beside it. Prints `[{"seconds", "peak_bytes"}]`, one per folder,
timed after imports, compilation and a first file unless `--cold` is given.

librosa runs on one thread, so a folder of files goes to one process per thread, which is its
fastest arrangement. A single file has all threads for its network.
"""

import argparse
import json
import math
import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.ndimage
import threadpoolctl
from safetensors import safe_open
from safetensors.numpy import load_file

from front_end import Features, FrontEnd
from timing import add_machine_options, peak_bytes

ENGINES = ("features", "channels-last", "compile", "onnx")
GPU_BATCH = 32

Network = Callable[[Features], Features]


def describe(model: Path) -> dict[str, Any]:
    with safe_open(model, "numpy") as file:
        return dict(json.loads(file.metadata()["sedge"])["description"])


def load_network(model: Path, engine: str, threads: int, device: str) -> Network:
    exported = model.with_suffix(".onnx")
    if engine == "onnx" and exported.exists():
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(exported, options)
        return lambda windows: np.asarray(session.run(["scores"], {"features": windows})[0])

    # Imported here, so that ONNX Runtime's start-up does not pay for it.
    import torch

    from crnn import from_recipe, set_mode

    torch.set_num_threads(threads)
    weights = {name: torch.from_numpy(array) for name, array in load_file(model).items()}
    description = describe(model)
    network = from_recipe(description, len(description["classes"])).eval()
    network.load_state_dict(weights, strict=False)
    if engine == "onnx":
        shape = description["network"]["window_frames"], description["features"]["bands"]
        example = (torch.zeros(1, *shape),)
        outputs = ["scores", "clip_scores"]
        torch.onnx.export(
            network, example, exported, input_names=["features"], output_names=outputs, dynamo=False
        )
        return load_network(model, engine, threads, device)
    set_mode(network.to(device), engine)

    def run(windows: Features) -> Features:
        with torch.inference_mode():
            return np.asarray(network(torch.from_numpy(windows).to(device))[0].cpu())

    return run


class Pipeline:
    def __init__(self, model: Path, engine: str, threads: int, device: str) -> None:
        threadpoolctl.threadpool_limits(1, "blas")
        description = describe(model)
        features, network = description["features"], description["network"]
        self.front_end = FrontEnd(features)
        self.pool = math.prod(frames for frames, _ in network["pools"])
        self.window = network["window_frames"] // self.pool
        self.frame_seconds = self.pool * features["hop"] / features["sample_rate"]
        self.decoding = description["decoding"]
        tensors = load_file(model)
        self.mean, self.deviation = tensors["input.mean"], tensors["input.deviation"]
        # On a CPU one window stays in cache, and is faster than a batch.
        self.batch = 1 if device == "cpu" else GPU_BATCH
        self.network = None
        if engine != "features":
            self.network = load_network(model, engine, threads, device)

    def scores(self, network: Network, features: Features) -> Features:
        """Overlapping windows, of which the middles are kept, as in sedge."""
        window, margin, pool = self.window, self.window // 24, self.pool
        frames = -(-len(features) // pool)
        last = max(0, frames - window)
        starts = [*range(0, last, window - 2 * margin), last]

        def inputs(start: int) -> Features:
            part = self.front_end.compress(features[start * pool :][: window * pool])
            padded = np.pad(part, ((0, window * pool - len(part)), (0, 0)))
            return np.asarray((padded - self.mean) / self.deviation)

        outputs: list[Features] = []
        for first in range(0, len(starts), self.batch):
            batch = starts[first : first + self.batch]
            outputs.extend(network(np.stack([inputs(start) for start in batch])))
        joined = np.empty((last + window, outputs[0].shape[1]), np.float32)
        for start, output in zip(starts, outputs, strict=True):
            skipped = margin if start else 0
            joined[start + skipped : start + window] = output[skipped:]
        return joined[:frames]

    def rows(self, path: Path) -> list[str]:
        features, duration = self.front_end.read(path)
        if self.network is None:
            self.front_end.compress(features)
            return []
        active = [
            scipy.ndimage.median_filter(track, decoding["median_frames"]) >= decoding["threshold"]
            for track, decoding in zip(
                self.scores(self.network, features).T, self.decoding, strict=True
            )
        ]
        return [
            f"{path.name}\t{onset:.6f}\t{min(offset, duration):.6f}\t{label}\n"
            for label, track in enumerate(active)
            for onset, offset in self.frame_seconds
            * np.flatnonzero(np.diff(track, prepend=False, append=False)).reshape(-1, 2)
            if onset < duration
        ]


pipeline: Pipeline


def start(arguments: argparse.Namespace, threads: int, warm_up: list[Path]) -> None:
    global pipeline
    pipeline = Pipeline(arguments.model, arguments.engine, threads, arguments.device)
    for path in warm_up:
        pipeline.rows(path)


def detect(path: Path) -> tuple[list[str], int]:
    return pipeline.rows(path), peak_bytes()


def pause(seconds: float) -> int:
    time.sleep(seconds)
    return multiprocessing.current_process().pid or 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the Python detection peers.")
    add_machine_options(parser)
    parser.add_argument("model", type=Path)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    listed = [sorted(folder.iterdir()) for folder in arguments.folders]
    warm_up = [] if arguments.cold else [paths[0] for paths in listed]
    is_single = all(len(paths) == 1 for paths in listed)
    processes = 1 if is_single else arguments.threads

    def measure(
        run: Callable[[list[Path]], list[tuple[list[str], int]]],
    ) -> list[dict[str, float]]:
        results = []
        for folder, paths in zip(arguments.folders, listed, strict=True):
            began = time.perf_counter()
            tables, peaks = zip(*run(paths), strict=True)
            rows = [row for table in tables for row in table]
            header = "filename\tonset\toffset\tevent_label\n"
            folder.with_suffix(".tsv").write_text("".join([header, *rows]))
            seconds = time.perf_counter() - began
            results.append({"seconds": seconds, "peak_bytes": processes * max(peaks)})
        return results

    if is_single:
        start(arguments, arguments.threads, warm_up)
        results = measure(lambda paths: [detect(path) for path in paths])
    else:
        context = multiprocessing.get_context("spawn")
        with context.Pool(processes, start, (arguments, 1, warm_up)) as pool:
            # Wait until every process has warmed up.
            while len(set(pool.map(pause, [0.1] * processes, 1))) < processes:
                pass
            results = measure(lambda paths: pool.map(detect, paths, 4))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
