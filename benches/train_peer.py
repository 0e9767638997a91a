"""Trains the `dcase2019` recipe in PyTorch on strong labels, and scores it on a test set.

usage: train_peer.py TRAIN TEST --out DIR

TRAIN and TEST each hold `audio/` and `strong.tsv`. DIR gets the best weights (`model.pt`), the
test set's `events.tsv` and `scores/`, and `result.json`, which is also printed. Progress goes to
stderr.
"""

import argparse
import csv
import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.ndimage
import sed_eval
import torch
from torch import Tensor

from crnn import MODES, Crnn, set_mode, train_step
from front_end import DCASE2019, Features, FrontEnd

BATCH = 24
LONGEST_WINDOW = 864
TIME_POOL = 8
FRAME_SECONDS = TIME_POOL * DCASE2019["hop"] / DCASE2019["sample_rate"]
HELD_OUT = 0.2
THRESHOLD = 0.5
MEDIAN_FRAMES = 5

Event = tuple[float, float, str]


@dataclass
class Clip:
    name: str
    features: Features
    duration: float
    events: list[Event]

    @property
    def output_frames(self) -> int:
        return math.ceil(len(self.features) / TIME_POOL)


def read_clips(folder: Path, front_end: FrontEnd) -> list[Clip]:
    events: dict[str, list[Event]] = {}
    with (folder / "strong.tsv").open(newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            listed = events.setdefault(row["filename"], [])
            if row["event_label"]:
                listed.append((float(row["onset"]), float(row["offset"]), row["event_label"]))
    clips = []
    for name in sorted(events):
        mel, duration = front_end.read(folder / "audio" / name)
        clips.append(Clip(name, front_end.compress(mel), duration, events[name]))
    return clips


def padded(clips: Sequence[Clip], frames: int) -> Features:
    """The clips' features, cut or padded with 0 dB to one length."""
    stack = np.zeros((len(clips), frames, DCASE2019["bands"]), np.float32)
    for row, clip in zip(stack, clips, strict=True):
        row[: len(clip.features)] = clip.features[:frames]
    return stack


def longest(clips: Sequence[Clip]) -> int:
    return TIME_POOL * max(clip.output_frames for clip in clips)


class Detector:
    """The network with its class names, window and input statistics."""

    def __init__(self, classes: list[str], training: Sequence[Clip]) -> None:
        self.classes = classes
        self.model = Crnn(len(classes))
        self.window = min(LONGEST_WINDOW, longest(training))
        features = padded(training, self.window)
        self.mean = features.mean((0, 1), dtype=np.float64).astype(np.float32)
        self.deviation = features.std((0, 1), dtype=np.float64).astype(np.float32)

    def inputs(self, clips: Sequence[Clip], frames: int) -> Tensor:
        return torch.from_numpy((padded(clips, frames) - self.mean) / self.deviation)

    def batch(self, clips: Sequence[Clip]) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs, frame targets and the mask of valid frames."""
        frames = min(self.window, longest(clips))
        targets = torch.zeros(len(clips), frames // TIME_POOL, len(self.classes))
        valid = torch.zeros(targets.shape[:2], dtype=torch.bool)
        for index, clip in enumerate(clips):
            valid[index, : clip.output_frames] = True
            for onset, offset, label in clip.events:
                span = slice(int(onset / FRAME_SECONDS), int(offset / FRAME_SECONDS))
                targets[index, span, self.classes.index(label)] = 1
        return self.inputs(clips, frames), targets, valid

    def scores(self, clips: Sequence[Clip]) -> list[Features]:
        """Each clip's median-filtered scores, as [output frames, classes]."""
        self.model.eval()
        filtered = []
        # One clip stays in cache, and eager mode spares a second compilation.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            for clip in clips:
                scores, _ = self.model(self.inputs([clip], max(self.window, longest([clip]))))
                raw = scores[0, : clip.output_frames].numpy()
                filtered.append(scipy.ndimage.median_filter(raw, (MEDIAN_FRAMES, 1)))
        self.model.train()
        return filtered

    def detect(self, clips: Sequence[Clip]) -> list[list[Event]]:
        scored = zip(clips, self.scores(clips), strict=True)
        return [self.decode(scores, clip.duration) for clip, scores in scored]

    def decode(self, scores: Features, duration: float) -> list[Event]:
        events = []
        for label, track in zip(self.classes, scores.T, strict=True):
            active = (track >= THRESHOLD).astype(int)
            edges = np.flatnonzero(np.diff(active, prepend=0, append=0)) * FRAME_SECONDS
            for onset, offset in edges.reshape(-1, 2).tolist():
                if onset < duration:
                    events.append((onset, min(offset, duration), label))
        return sorted(events)


def macro_f(
    metrics: sed_eval.sound_event.SoundEventMetrics,
    clips: Sequence[Clip],
    detections: Sequence[list[Event]],
) -> float:
    """The mean F of the classes that have references; one with no detections scores 0."""
    for clip, detected in zip(clips, detections, strict=True):
        reference, estimate = (
            [
                {"filename": clip.name, "onset": onset, "offset": offset, "event_label": label}
                for onset, offset, label in events
            ]
            for events in (clip.events, detected)
        )
        metrics.evaluate(reference, estimate)
    counts = [count for count in metrics.class_wise.values() if count["Nref"] > 0]
    return float(np.mean([2 * c["Ntp"] / (c["Nref"] + c["Nsys"]) for c in counts]))


def event_f(classes: list[str], clips: Sequence[Clip], detections: Sequence[list[Event]]) -> float:
    metrics = sed_eval.sound_event.EventBasedMetrics(
        classes, t_collar=0.2, percentage_of_length=0.2
    )
    return macro_f(metrics, clips, detections)


def batches(clips: Sequence[Clip], random: np.random.Generator) -> Iterator[list[Clip]]:
    """Reshuffles every epoch, and drops the remainder."""
    while True:
        order = random.permutation(len(clips))
        for start in range(0, len(clips) - BATCH + 1, BATCH):
            yield [clips[index] for index in order[start : start + BATCH]]


def train(clips: list[Clip], steps: int, seed: int, mode: str, checkpoint: Path) -> Detector:
    """Returns the detector with the weights that scored best on the held-out clips."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    shuffled = [clips[index] for index in random.permutation(len(clips))]
    held_out = round(HELD_OUT * len(clips))
    validation, training = shuffled[:held_out], shuffled[held_out:]
    if len(training) < BATCH:
        sys.exit(f"{len(training)} training clips do not fill a batch of {BATCH}")

    detector = Detector(sorted({event[2] for clip in clips for event in clip.events}), training)
    set_mode(detector.model, mode)
    optimiser = torch.optim.Adam(detector.model.parameters(), lr=1e-3)
    best, start = -1.0, time.monotonic()
    for step, batch in zip(range(1, steps + 1), batches(training, random), strict=False):
        loss = train_step(detector.model, optimiser, *detector.batch(batch))
        progress = f"step {step}/{steps}  loss {loss:.4f}  {time.monotonic() - start:.0f} s"
        if step % (len(training) // BATCH) == 0 or step == steps:
            score = event_f(detector.classes, validation, detector.detect(validation))
            progress += f"  validation event F {score:.4f}"
            if score >= best:
                best = score
                saved = {
                    "weights": detector.model.state_dict(),
                    "classes": detector.classes,
                    "window": detector.window,
                    "mean": torch.from_numpy(detector.mean),
                    "deviation": torch.from_numpy(detector.deviation),
                    "step": step,
                }
                torch.save(saved, checkpoint)
        print(progress, file=sys.stderr, flush=True)
    detector.model.load_state_dict(torch.load(checkpoint)["weights"])
    return detector


def write_events(path: Path, clips: Sequence[Clip], detections: Sequence[list[Event]]) -> None:
    rows = [
        f"{clip.name}\t{onset:.6f}\t{offset:.6f}\t{label}\n"
        for clip, events in zip(clips, detections, strict=True)
        for onset, offset, label in events
    ]
    path.write_text("".join(["filename\tonset\toffset\tevent_label\n", *rows]))


def write_scores(folder: Path, detector: Detector, clips: Sequence[Clip]) -> None:
    folder.mkdir(exist_ok=True)
    header = "\t".join(["onset", "offset", *detector.classes])
    for clip, scores in zip(clips, detector.scores(clips), strict=True):
        edges = np.minimum(np.arange(len(scores) + 1) * FRAME_SECONDS, clip.duration)
        rows = np.column_stack([edges[:-1], edges[1:], scores])[edges[:-1] < edges[1:]]
        path = folder / Path(clip.name).with_suffix(".tsv")
        np.savetxt(path, rows, "%.9g", "\t", header=header, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and score the PyTorch peer.")
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=750)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--mode", choices=MODES, default="compile")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    out: Path = arguments.out
    out.mkdir(parents=True, exist_ok=True)

    front_end = FrontEnd()
    clips, test = read_clips(arguments.train, front_end), read_clips(arguments.test, front_end)
    detector = train(clips, arguments.steps, arguments.seed, arguments.mode, out / "model.pt")
    detections = detector.detect(test)
    write_events(out / "events.tsv", test, detections)
    write_scores(out / "scores", detector, test)

    classes = sorted({*detector.classes, *(event[2] for clip in test for event in clip.events)})
    segments = sed_eval.sound_event.SegmentBasedMetrics(classes, time_resolution=1.0)
    result = {
        "event_f": event_f(classes, test, detections),
        "segment_f": macro_f(segments, test, detections),
    }
    (out / "result.json").write_text(json.dumps(result) + "\n")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
