"""Writes the WAV files of a folder again in another format, or joined into one recording."""

import argparse
from pathlib import Path

import numpy as np
import soundfile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--format", default="wav")
    parser.add_argument("--join", action="store_true")
    arguments = parser.parse_args()
    arguments.target.mkdir(parents=True, exist_ok=True)
    clips = {path.stem: soundfile.read(path) for path in sorted(arguments.source.glob("*.wav"))}
    if arguments.join:
        parts, rates = zip(*clips.values(), strict=True)
        clips = {"joined": (np.concatenate(parts), rates[0])}
    for name, (samples, rate) in clips.items():
        soundfile.write(arguments.target / f"{name}.{arguments.format}", samples, rate)


if __name__ == "__main__":
    main()
