"""Times sed_eval or sed_scores_eval on a folder from `scoring_data.py`.

Prints `{"seconds", "figures"}`. The time runs from reading the files to the last figure, so it
leaves out starting Python and the imports. `figures` maps JSON pointers into the output of
`sedge evaluate --json` to the peer's values.
"""

import argparse
import csv
import json
import os
import time
from pathlib import Path
from typing import Any

from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics
from sed_scores_eval import intersection_based, io, segment_based

from scoring_data import Event

PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_st": 1.0}
PSDS2 = {
    "dtc_threshold": 0.1,
    "gtc_threshold": 0.1,
    "cttc_threshold": 0.3,
    "alpha_ct": 0.5,
    "alpha_st": 1.0,
}


def read_events(path: Path) -> dict[str, list[Event]]:
    table: dict[str, list[Event]] = {}
    with path.open() as file:
        for filename, onset, offset, label in list(csv.reader(file, delimiter="\t"))[1:]:
            events = table.setdefault(filename, [])
            if label:
                events.append((float(onset), float(offset), label))
    return table


def sed_eval_results(
    reference: dict[str, list[Event]],
    detections: dict[str, list[Event]],
    segment_length: float,
    **collars: float | bool,
) -> dict[str, Any]:
    """Calls sed_eval as DCASE's baselines do."""
    classes = sorted(
        {e[2] for table in (reference, detections) for es in table.values() for e in es}
    )
    metrics = {
        "event": EventBasedMetrics(classes, empty_system_output_handling="zero_score", **collars),
        "segment": SegmentBasedMetrics(classes, time_resolution=segment_length),
    }
    for clip in reference:
        lists = [
            [
                {"filename": clip, "onset": onset, "offset": offset, "event_label": label}
                for onset, offset, label in table.get(clip, [])
            ]
            for table in (reference, detections)
        ]
        for metric in metrics.values():
            metric.evaluate(*lists)
    return {name: metric.results() for name, metric in metrics.items()}


def run_sed_eval(folder: Path) -> dict[str, float]:
    tables = read_events(folder / "reference.tsv"), read_events(folder / "events.tsv")
    results = sed_eval_results(*tables, 1.0, t_collar=0.2, percentage_of_length=0.2)
    return {
        f"/{name}/macro/f": result["class_wise_average"]["f_measure"]["f_measure"]
        for name, result in results.items()
    }


def run_sed_scores_eval(folder: Path, jobs: int) -> dict[str, float]:
    inputs = (
        {path.stem: io.read_sed_scores(path) for path in folder.glob("scores/*")},
        io.read_ground_truth_events(folder / "reference.tsv"),
        io.read_audio_durations(folder / "durations.tsv"),
    )
    best_f = segment_based.best_fscore(*inputs, segment_length=1.0, num_jobs=jobs)
    return {
        "/psds1/value": intersection_based.psds(*inputs, **PSDS1, num_jobs=jobs)[0],
        "/psds2/value": intersection_based.psds(*inputs, **PSDS2, num_jobs=jobs)[0],
        "/best_f/macro/f": best_f[0]["macro_average"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["sed_eval", "sed_scores_eval"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="for sed_scores_eval")
    arguments = parser.parse_args()
    start = time.perf_counter()
    if arguments.peer == "sed_eval":
        figures = run_sed_eval(arguments.folder)
    else:
        figures = run_sed_scores_eval(arguments.folder, arguments.jobs)
    print(json.dumps({"seconds": time.perf_counter() - start, "figures": figures}))


if __name__ == "__main__":
    main()
