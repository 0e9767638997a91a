"""Writes a seeded stand-in for a system's output on DESED: ten-second clips of 156 frames.

The folder gets `reference.tsv`, `durations.tsv`, `events.tsv` and `scores/`.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

Event = tuple[float, float, str]
Floats = NDArray[np.float64]

SECONDS = 10.0
EDGES = np.round(np.arange(157) * 0.064, 3)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [header, *rows]))


def write_events(path: Path, table: dict[str, list[Event]]) -> None:
    rows: list[Sequence[object]] = []
    for clip, events in table.items():
        rows += [(f"{clip}.wav", *event) for event in events] or [(f"{clip}.wav", "", "", "")]
    write_table(path, ["filename", "onset", "offset", "event_label"], rows)


def write_durations(path: Path, durations: dict[str, float]) -> None:
    rows = [(f"{clip}.wav", seconds) for clip, seconds in durations.items()]
    write_table(path, ["filename", "duration"], rows)


def write_scores(path: Path, classes: list[str], scores: Floats, digits: int) -> None:
    """Formats all the numbers at once: Python would need minutes for the largest set."""
    whole = (scores * 10**digits).astype(np.int64)
    cells = np.empty((*scores.shape, 3 + digits), dtype=np.uint8)
    cells[..., :3] = list(b"\t0.")
    cells[..., 3:] = whole[..., None] // 10 ** np.arange(digits)[::-1] % 10 + ord("0")
    rows = [
        (EDGES[frame], f"{EDGES[frame + 1]}{row.tobytes().decode()}")
        for frame, row in enumerate(cells)
    ]
    write_table(path, ["onset", "offset", *classes], rows)


def reference_events(random: np.random.Generator, classes: list[str], first: int) -> list[Event]:
    """About 3.6 events of one or two classes, as in DESED's validation set."""
    events = []
    for index in dict.fromkeys([first, *random.integers(len(classes), size=random.integers(2))]):
        ticks = random.choice(int(1000 * SECONDS), 2 * random.integers(1, 5), replace=False)
        times = (np.sort(ticks) / 1000).reshape(-1, 2).tolist()
        events += [(onset, offset, classes[index]) for onset, offset in times]
    return events


def frame_scores(random: np.random.Generator, classes: list[str], events: list[Event]) -> Floats:
    """Slow noise, raised during each event for its own class and a little for the next."""
    logits = random.normal(0, 3, (len(EDGES) - 1, len(classes))) + random.normal(-5, 1)
    for onset, offset, name in events:
        frames = (EDGES[:-1] >= onset) & (EDGES[:-1] < offset)
        logits[frames, classes.index(name)] += random.normal(7, 2)
        logits[frames, (classes.index(name) + 1) % len(classes)] += random.normal(2, 1)
    smooth: Floats = gaussian_filter1d(logits, 1.5, axis=0)
    return np.asarray(0.999999 / (1 + np.exp(-smooth)), dtype=np.float64)


def detections(classes: list[str], scores: Floats) -> list[Event]:
    changes = np.diff(scores.T > 0.5, prepend=False, append=False)
    indices, frames = np.nonzero(changes)
    runs = zip(indices[::2], EDGES[frames[::2]].tolist(), EDGES[frames[1::2]].tolist(), strict=True)
    return [(onset, offset, classes[index]) for index, onset, offset in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=1168)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--digits", type=int, default=16, help="decimals of each score")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    classes = [f"class_{index:03}" for index in range(arguments.classes)]
    (arguments.folder / "scores").mkdir(parents=True, exist_ok=True)
    reference, detected = {}, {}
    for number in range(arguments.clips):
        clip = f"clip_{number:05}"
        reference[clip] = reference_events(random, classes, number % len(classes))
        scores = frame_scores(random, classes, reference[clip])
        detected[clip] = detections(classes, scores)
        write_scores(arguments.folder / "scores" / f"{clip}.tsv", classes, scores, arguments.digits)
    write_events(arguments.folder / "reference.tsv", reference)
    write_events(arguments.folder / "events.tsv", detected)
    write_durations(arguments.folder / "durations.tsv", dict.fromkeys(reference, SECONDS))


if __name__ == "__main__":
    main()
