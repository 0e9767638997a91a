"""Holds `sedge evaluate` against sed_eval and sed_scores_eval on seeded random cases.

Times lie on a coarse grid and scores take few values, so the cases are full of ties, touching
events, distances of exactly one collar, and empty files. Exits with 1 if a figure differs.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sed_scores_eval import collar_based, intersection_based, segment_based
from sed_scores_eval.base_modules.precision_recall import (
    average_precision_from_intermediate_statistics,
    best_fscore_from_intermediate_statistics,
    single_fscore_from_intermediate_statistics,
)
from sed_scores_eval.base_modules.roc import roc_curve_from_intermediate_statistics
from sed_scores_eval.base_modules.scores import create_score_dataframe

from scoring_data import Event, Floats, write_durations, write_events
from scoring_peer import sed_eval_results

TOLERANCE = 1e-6
RATES = ["f", "precision", "recall"]

# What is compared, sedge's figure and the peer's.
Pairs = Iterator[tuple[str, float | None, float]]


class Case:
    """A reference with detections and scores for it, in memory and in a folder."""

    def __init__(self, seed: int, sedge: Path, folder: Path) -> None:
        self.random = random = Random(seed)
        self.sedge, self.folder = sedge, folder
        self.classes = ["Cat", "Dog", "door opens"][: random.randint(1, 3)]
        self.durations = {
            f"c.{n}": random.choice([4.0, 5.5, 6.0]) for n in range(random.randint(2, 5))
        }
        self.reference = {clip: self.events(random.choice([0, 2, 6])) for clip in self.durations}
        # sed_scores_eval refuses a class with no reference.
        self.reference["c.0"] += [(*self.span(), name) for name in self.classes]
        self.detections = {clip: self.detect(events) for clip, events in self.reference.items()}
        self.detections["c.0"].append((*self.span(), random.choice([*self.classes, "Owl"])))
        self.scores = {clip: self.score(events) for clip, events in self.reference.items()}
        write_events(folder / "reference.tsv", self.reference)
        write_events(folder / "events.tsv", self.detections)
        write_durations(folder / "durations.tsv", self.durations)
        (folder / "scores").mkdir()
        for clip, frames in self.scores.items():
            frames.to_csv(folder / "scores" / f"{clip}.tsv", sep="\t", index=False)

    def span(self) -> tuple[float, float]:
        onset = self.random.randrange(35)
        return onset / 10, (onset + self.random.choice([1, 2, 3, 5, 10, 20])) / 10

    def events(self, count: int) -> list[Event]:
        return [(*self.span(), self.random.choice(self.classes)) for _ in range(count)]

    def detect(self, reference: list[Event]) -> list[Event]:
        detections = self.events(self.random.choice([0, 0, 2]))
        for event in reference * self.random.choice([0, 1, 1, 2]):
            times = (round(abs(time + self.random.randint(-3, 3) / 10), 1) for time in event[:2])
            onset, offset = sorted(times)
            name = self.random.choice([event[2], event[2], *self.classes])
            detections.append((onset, offset, name))
        self.random.shuffle(detections)
        return detections

    def score(self, reference: list[Event]) -> pd.DataFrame:
        steps = self.random.choice([[0.1], [0.25], [0.064, 0.128], [0.1, 0.2, 0.7]])
        edges = np.cumsum([0, *self.random.choices(steps, k=self.random.randint(1, 50))]).round(3)
        scores = np.array([[self.random.random() for _ in self.classes] for _ in edges[1:]])
        for onset, offset, name in reference:
            inside = (edges[:-1] >= onset) & (edges[:-1] < offset)
            scores[inside, self.classes.index(name)] += self.random.choice([0, 0.5, 1])
        scores = np.minimum(scores / 2, 1).round(self.random.choice([1, 1, 2, 8]))
        return create_score_dataframe(scores, edges, self.classes)

    def merged_reference(self) -> dict[str, list[Event]]:
        merged: dict[str, list[Event]] = {clip: [] for clip in self.reference}
        for clip, kept in merged.items():
            for onset, offset, name in sorted(self.reference[clip], key=lambda e: (e[2], e[0])):
                if kept and kept[-1][2] == name and onset <= kept[-1][1]:
                    kept[-1] = (kept[-1][0], max(kept[-1][1], offset), name)
                else:
                    kept.append((onset, offset, name))
        return merged

    def evaluate(self, **options: object) -> dict[str, Any]:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        command = [str(self.sedge), "evaluate", "--json", "--reference=reference.tsv", *flags]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"{command}: {run.stderr}")
        return dict(json.loads(run.stdout))


def has_one_best_matching(case: Case, collar: float, share: float, ends: str) -> bool:
    """Whether every pair of the largest matching is needed for its size."""

    def fits(reference: Event, detection: Event) -> bool:
        offset_collar = max(collar, share * (reference[1] - reference[0]))
        return (
            reference[2] == detection[2]
            and (ends == "offset" or abs(reference[0] - detection[0]) <= collar)
            and (ends == "onset" or abs(reference[1] - detection[1]) <= offset_collar)
        )

    def largest(graph: NDArray[np.bool_]) -> list[tuple[int, int]]:
        pairs = zip(*linear_sum_assignment(graph, maximize=True), strict=True)
        return [pair for pair in pairs if graph[pair]]

    for clip, references in case.reference.items():
        graph = np.array([[fits(r, d) for d in case.detections[clip]] for r in references], ndmin=2)
        matching = largest(graph)
        for pair in matching:
            without = graph.copy()
            without[pair] = False
            if len(largest(without)) == len(matching):
                return False
    return True


def against_sed_eval(case: Case) -> Pairs:
    collar, share = case.random.choice([0.1, 0.2, 0.25]), case.random.choice([0.0, 0.2, 0.5])
    ends = case.random.choice(["both", "both", "onset", "offset"])
    length = case.random.choice([1.0, 1.0, 0.1, 0.3])
    ours = case.evaluate(
        events="events.tsv",
        compat="sed_eval",
        collar=collar,
        offset_share=share,
        match=ends,
        segment_length=length,
    )
    theirs = sed_eval_results(
        case.reference,
        case.detections,
        length,
        t_collar=collar,
        percentage_of_length=share,
        evaluate_onset=ends != "offset",
        evaluate_offset=ends != "onset",
    )
    is_unique = has_one_best_matching(case, collar, share, ends)
    for metric, result in theirs.items():
        rows = {"macro": result["class_wise_average"], "micro": result["overall"]}
        for name, row in (rows | result["class_wise"]).items():
            our_row = (ours[metric] | ours[metric]["classes"])[name]
            for rate, key in zip(RATES, ["f_measure", "precision", "recall"], strict=True):
                yield f"{metric} {name} {rate}", our_row[rate], row["f_measure"][key]
            if is_unique or (metric, name) != ("event", "micro"):
                error_rate = row["error_rate"]["error_rate"]
                yield f"{metric} {name} error rate", our_row["error_rate"], error_rate


def same_rates(what: str, ours: dict[str, Any], theirs: list[dict[str, float]]) -> Pairs:
    """With no detections, sed_scores_eval's precision is 1 and sedge's is 0."""
    for name, row in (ours["classes"] | {"micro_average": ours["micro"]}).items():
        for rate, values in zip(RATES, theirs, strict=False):
            if rate != "precision" or row["recall"]:
                yield f"{what} {name} {rate}", row[rate], values[name]
    yield f"{what} macro f", ours["macro"]["f"], theirs[0]["macro_average"]


def partial_auc(tpr: Floats, fpr: Floats, limit: float) -> float:
    """sed_scores_eval 0.0.4 takes a staircase under this curve, and DCASE 2024 straight lines."""
    inside = np.searchsorted(fpr, limit)
    cut = np.interp(limit, fpr[inside - 1 : inside + 1], tpr[inside - 1 : inside + 1])
    return float(np.trapezoid([*tpr[:inside], cut], [*fpr[:inside], limit]) / limit)


def against_sed_scores_eval(case: Case) -> Pairs:
    choose = case.random.choice
    dtc, gtc, cttc = (choose([0.1, 0.3, 0.5, 0.7, 1.0]) for _ in range(3))
    alpha_ct = choose([0.0, 0.5, 1.0]) if len(case.classes) > 1 else 0.0
    costs = {"alpha_ct": alpha_ct, "alpha_st": choose([0.0, 1.0]), "max_efpr": choose([100.0, 3e3])}
    counting, length = choose(["segment", "event", "intersection"]), choose([1.0, 0.5, 0.3])
    threshold, max_fpr = choose([0.3, 0.5]), choose([0.1, 1.0])
    ours = case.evaluate(
        scores="scores",
        durations="durations.tsv",
        metric="intersection,psds,best_f,ap,mpauc",
        counting=counting,
        segment_length=length,
        threshold=threshold,
        max_fpr=max_fpr,
        dtc=dtc,
        gtc=gtc,
        cttc=cttc,
        **costs,
    )

    inputs = case.scores, case.merged_reference()
    criteria = {"dtc_threshold": dtc, "gtc_threshold": gtc}
    cross = {"cttc_threshold": cttc} if alpha_ct else {}
    psds, of_classes, *_ = intersection_based.psds(
        *inputs, case.durations, **criteria, **cross, **costs
    )
    yield "psds", ours["psds"]["value"], psds
    for name in case.classes:
        yield f"psds {name}", ours["psds"]["classes"][name]["value"], of_classes[name]

    overlaps, _ = intersection_based.accumulated_intermediate_statistics(*inputs, **criteria)
    at_threshold = single_fscore_from_intermediate_statistics(overlaps, threshold)
    yield from same_rates("intersection", ours["intersection"], at_threshold)

    if counting == "segment":
        counts, _ = segment_based.accumulated_intermediate_statistics(
            *inputs, case.durations, segment_length=length
        )
        for name, (tpr, fpr, *_) in roc_curve_from_intermediate_statistics(counts).items():
            area = math.nan if np.isnan(fpr).any() else partial_auc(tpr, fpr, max_fpr)
            yield f"mpauc {name}", ours["mpauc"]["classes"][name]["value"], area
    elif counting == "event":
        counts, _ = collar_based.accumulated_intermediate_statistics(
            *inputs, onset_collar=0.2, offset_collar=0.2, offset_collar_rate=0.2
        )
    else:
        counts = overlaps
    yield (
        "ap",
        ours["ap"]["value"],
        average_precision_from_intermediate_statistics(counts)[0]["mean"],
    )
    best = best_fscore_from_intermediate_statistics(counts)[0]
    yield "best_f", ours["best_f"]["macro"]["f"], best["macro_average"]
    # Rounding breaks the peer's ties at random, so it is asked for its figures at our thresholds.
    thresholds = {
        name: (-math.inf if row["f"] else math.inf)
        if row["threshold"] is None
        else row["threshold"]
        for name, row in ours["best_f"]["classes"].items()
    }
    at_best = single_fscore_from_intermediate_statistics(counts, thresholds)
    yield from same_rates(f"best_f by {counting}", ours["best_f"], at_best)


def check(sedge: Path, seed: int) -> tuple[int, list[str]]:
    """How many figures a case compared, and those that differed."""
    warnings.simplefilter("ignore", RuntimeWarning)  # The peers divide 0 by 0.
    with tempfile.TemporaryDirectory() as folder:
        case = Case(seed, sedge, Path(folder))
        pairs = [*against_sed_eval(case), *against_sed_scores_eval(case)]
    differences = [
        f"case {seed}, {what}: sedge {ours}, peer {theirs}"
        for what, ours, theirs in pairs
        if not (
            math.isnan(theirs)
            if ours is None
            else math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=TOLERANCE)
        )
    ]
    return len(pairs), differences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sedge", type=Path, help="the binary")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first case's")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.cases)
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(check, arguments.sedge.resolve()), seeds, chunksize=10))
    differences = [difference for _, found in results for difference in found]
    figures = sum(count for count, _ in results)
    print(f"{len(results)} cases, {figures} figures, {len(differences)} differences")
    if differences:
        sys.exit("\n".join(differences[:40]))


if __name__ == "__main__":
    main()
