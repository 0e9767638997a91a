"""Writes small valid inputs for every target into fuzz/corpus."""

import struct
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = bytes(range(256)) * 2


def chunk(tag: bytes, body: bytes, order: str = "<") -> bytes:
    return tag + struct.pack(order + "I", len(body)) + body + b"\0" * (len(body) % 2)


def wav(
    kind: int,
    bits: int,
    block: int,
    extension: bytes = b"",
    before: bytes = b"",
    after: bytes = b"",
) -> bytes:
    layout = struct.pack("<HHIIHH", kind, 2, 8000, 8000 * block, block, bits) + extension
    parts = before + chunk(b"fmt ", layout) + chunk(b"data", SAMPLES) + after
    return chunk(b"RIFF", b"WAVE" + parts)


def audio() -> list[bytes]:
    comment = b"Recorded at 05:30:00 01/05/2024 (UTC-3:30) by AudioMoth"
    bext = bytes(320) + b"2024-05-0105:30:00" + struct.pack("<Q", 19801 * 8000)
    aiff = chunk(b"COMM", struct.pack(">HIHHQ", 2, 128, 16, 0x400B, 0xFA << 56), ">")
    files = [
        wav(1, 8, 2, after=chunk(b"guan", b"Timestamp: 2024-05-01T05:30:00.5+02:00\n")),
        wav(1, 16, 4, before=chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment))) * 2,
        wav(1, 24, 6, before=chunk(b"bext", bext)),
        wav(3, 32, 8, before=chunk(b"ds64", struct.pack("<QQQ", 580, 512, 64))),
        wav(7, 8, 2),
        wav(0x11, 4, 64, struct.pack("<HH", 2, 57)),
        wav(0xFFFE, 64, 16, struct.pack("<HHIH", 22, 64, 3, 3) + bytes(14)),
        chunk(b"FORM", b"AIFF" + aiff + chunk(b"SSND", bytes(8) + SAMPLES, ">"), ">"),
    ]
    fixtures = ROOT / "crates/feature/tests/feature/fixtures"
    files += [path.read_bytes() for path in sorted(fixtures.iterdir()) if path.suffix != ".sh"]
    names = [b"x", b"S1_20240501_053000(-0500)", b"2024-05-01T05-30-00.250Z"]
    return [b"\x20" + names[i % 3] + b"\n" + file for i, file in enumerate(files)]


def labels() -> list[str]:
    strong = "filename\tonset\toffset\tevent_label"
    raven = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies"
    audacity = "0.5\t2.0\tDog\n\\\t100.0\t900.0\n3\t3\t\n"
    return [
        f"{strong}\tconfidence\na.wav\t0.5\t2\tDog\t0.9\nb.wav\n",
        f"{strong}\tvalue\na.wav\t0\t1\tDog\t0.25\n",
        f"{strong}\tdecision\na.wav\t0\t1\tDog\taccepted\na.wav\t1\t2\tCat\trejected\n",
        'Title\r\n;event_label;filename;onset;offset\r\n0;"Dog; small";a.wav;0,5;2,0\r\n',
        'filename,event_labels\na.wav,"Dog,Cat"\n',
        "filename\tsequence\na.wav\tonset:Dog,offset:Dog\n",
        f"{raven}\n1\tWaveform 1\t1\t2\t0\t90\tDog\n1\tSpectrogram 1\t1\t2\t0\t90\tDog\n",
        f"{raven}\tBegin File\tFile Offset (s)\n1\tSpectrogram 1\t61\t62\t0\t90\tDog\tb.wav\t1\n",
        audacity,
        f"{audacity}\x1e{raven}\n",
    ]


def tables() -> list[str]:
    return [
        "filename\tduration\na.wav\t10.0\n",
        "filename;duration\r\na.wav;1,5\r\n",
        "filename\tonset\toffset\tvoter\tevent_labels\toffered\na.wav\t0\t10\tv1\tDog\tDog,Cat\n",
        "onset\toffset\tCat\tDog\n0.0\t0.1\t0.5\t1e-3\n0.1\t0.2\t0.25\t1\n",
        "b.tsv\tb.tsv\n\x1e0.5\t2.0\tDog\n",
    ]


def recipe() -> list[str]:
    overrides = "training.batch=8\nloss.frame = mse\nnetwork.channels=[8, 8, 24]"
    files = [path.read_text() for path in sorted((ROOT / "models").glob("d*.toml"))]
    return [*files, f"base = 'dcase2019'\n[features]\nhop = 256\n\x1e{overrides}"]


TARGETS: list[Callable[[], Sequence[bytes | str]]] = [audio, labels, tables, recipe]
for target in TARGETS:
    folder = ROOT / "fuzz/corpus" / target.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(target()):
        forms = [seed] if isinstance(seed, bytes) else [seed.encode(), seed.encode("utf-16")]
        for form, data in enumerate(forms):
            (folder / f"seed-{index}-{form}").write_bytes(data)
