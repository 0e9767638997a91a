"""Log-mel features from librosa: the reference for sedge's front end.

usage: front_end.py AUDIO... [--config JSON]

Prints a JSON list with each file's features as [frames][bands]. The settings have the keys
of a recipe's `[features]` table, and default to those of `dcase2019`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import scipy.signal
from numpy.typing import NDArray

Features = NDArray[np.float32]

DCASE2019: dict[str, Any] = {
    "sample_rate": 44100,
    "fft_size": 2048,
    "hop": 511,
    "window": "hamming",
    "padding": "reflect",
    "bands": 64,
    "min_frequency": 0.0,
    "max_frequency": 22050.0,
    "mel_scale": "slaney",
    "normalise_area": False,
    "compression": {"kind": "decibels", "min_magnitude": 1e-5, "range": 80.0},
}


class FrontEnd:
    """Holds the window and the mel filters, so that they are built once."""

    def __init__(self, config: dict[str, Any] = DCASE2019) -> None:
        self.config = config
        self.window = scipy.signal.get_window(
            config["window"], config["fft_size"], fftbins=config["window"] == "hann"
        )
        self.filters = librosa.filters.mel(
            sr=config["sample_rate"],
            n_fft=config["fft_size"],
            n_mels=config["bands"],
            fmin=config["min_frequency"],
            fmax=config["max_frequency"],
            htk=config["mel_scale"] == "htk",
            norm="slaney" if config["normalise_area"] else None,
        )

    def read(self, path: Path) -> tuple[Features, float]:
        """A file's features as [frames, bands], and its duration in seconds."""
        samples, rate = librosa.load(path, sr=None)
        duration = len(samples) / rate
        samples = librosa.resample(samples, orig_sr=rate, target_sr=self.config["sample_rate"])
        spectrum = librosa.stft(
            samples,
            n_fft=self.config["fft_size"],
            hop_length=self.config["hop"],
            window=self.window,
            pad_mode="reflect" if self.config["padding"] == "reflect" else "constant",
        )
        mel = self.filters @ np.abs(spectrum)
        compression = self.config["compression"]
        if compression["kind"] == "decibels":
            mel = librosa.amplitude_to_db(
                mel, amin=compression["min_magnitude"], top_db=compression.get("range")
            )
            mel = np.minimum(mel, 20 * np.log10(compression.get("max_magnitude", np.inf)))
        features = np.ascontiguousarray(mel.T, dtype=np.float32)
        return without_background(features, compression.get("background", 0.0)), duration


def without_background(features: Features, share: float) -> Features:
    """Subtracts a share of each band's mean over its values up to their mean."""
    if not share:
        return features
    quiet = features <= np.maximum(features.mean(0), features.min(0))
    return np.asarray(features - share * (features * quiet).sum(0) / quiet.sum(0), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print log-mel features as JSON.")
    parser.add_argument("audio", type=Path, nargs="+")
    parser.add_argument("--config", type=json.loads, default=DCASE2019)
    arguments = parser.parse_args()
    front_end = FrontEnd(arguments.config)
    print(json.dumps([front_end.read(path)[0].tolist() for path in arguments.audio]))


if __name__ == "__main__":
    main()
