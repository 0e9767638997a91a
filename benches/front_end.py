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
        """A file's mel magnitudes as [frames, bands], and its duration in seconds."""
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
        return np.ascontiguousarray(mel.T, dtype=np.float32), duration

    def compress(self, mel: Features) -> Features:
        """Compresses the frames of one window."""
        settings = self.config["compression"]
        if settings["kind"] == "decibels":
            mel = librosa.amplitude_to_db(
                mel, amin=settings["min_magnitude"], top_db=settings.get("range")
            )
            mel = np.minimum(mel, 20 * np.log10(settings.get("max_magnitude", np.inf)))
            if share := settings.get("background"):
                mel = mel - share * background(mel)
        elif settings["kind"] == "pcen":
            mel, smoothing = np.maximum(mel, settings["min_magnitude"]), settings["smoothing"]
            start = (1 - smoothing) * background(mel)[None]
            mel = librosa.pcen(
                mel, gain=1, bias=settings["bias"], eps=1e-20, b=smoothing, axis=0, zi=start
            )
        return np.asarray(mel, np.float32)


def background(features: Features) -> Features:
    """Each band's mean over its values up to their mean."""
    quiet = features <= np.maximum(features.mean(0), features.min(0))
    return np.asarray((features * quiet).sum(0) / quiet.sum(0), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print log-mel features as JSON.")
    parser.add_argument("audio", type=Path, nargs="+")
    parser.add_argument("--config", type=json.loads, default=DCASE2019)
    arguments = parser.parse_args()
    front_end = FrontEnd(arguments.config)
    features = [front_end.compress(front_end.read(path)[0]) for path in arguments.audio]
    print(json.dumps([frames.tolist() for frames in features]))


if __name__ == "__main__":
    main()
