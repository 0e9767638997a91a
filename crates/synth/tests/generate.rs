use std::fs;

use sedge_labels::{Durations, StrongTable};
use sedge_synth::{Settings, generate};

const SETTINGS: Settings = Settings {
    count: 40,
    seconds: 5.0,
    sample_rate: 8000,
    seed: 3,
};

#[test]
fn the_files_and_tables_describe_the_same_clips() {
    let folder = tempfile::tempdir().unwrap();
    let strong = generate(folder.path(), &SETTINGS).unwrap();
    let written = StrongTable::read(folder.path().join("strong.tsv")).unwrap();
    let durations = Durations::read(folder.path().join("durations.tsv")).unwrap();
    assert_eq!(
        strong.classes(),
        ["bell", "chirps", "hiss", "hum", "whistle"]
    );
    assert_eq!(
        fs::read_dir(folder.path().join("audio")).unwrap().count(),
        40
    );
    assert_eq!(strong.len(), 40);

    for clip in strong.recordings() {
        let wav = hound::WavReader::open(folder.path().join("audio").join(&clip.filename)).unwrap();
        assert_eq!((wav.duration(), wav.spec().sample_rate), (40_000, 8000));
        assert_eq!(durations.get(&clip.filename), Some(&5.0));
        assert_eq!(
            written.get(&clip.filename).unwrap().len(),
            clip.labels.len()
        );
        assert!(clip.labels.len() <= 4);

        let samples: Vec<f64> = wav
            .into_samples::<i16>()
            .map(|x| x.unwrap().into())
            .collect();
        let power = |from: f64, to: f64| {
            let span = &samples[(from * 8e3) as usize..(to * 8e3) as usize];
            span.iter().map(|x| x * x).sum::<f64>() / span.len() as f64
        };
        let quietest = (0..24)
            .map(|i| f64::from(i) * 0.2)
            .map(|time| power(time, time + 0.2));
        let quietest = quietest.fold(f64::MAX, f64::min);
        for (index, event) in clip.labels.iter().enumerate() {
            assert!((0.399..=2.001).contains(&(event.offset - event.onset)) && event.offset <= 5.0);
            assert!(
                power(event.onset, event.onset + 0.05) > 1.5 * quietest,
                "{event:?}"
            );
            assert!(
                power(event.offset - 0.05, event.offset) > 1.5 * quietest,
                "{event:?}"
            );
            let mut later = clip.labels[index + 1..].iter();
            assert!(
                later.all(|next| next.class != event.class || next.onset >= event.offset + 0.6)
            );
        }
    }
}

#[test]
fn the_seed_decides_the_audio() {
    let last_clip = |seed| {
        let folder = tempfile::tempdir().unwrap();
        let strong = generate(
            folder.path(),
            &Settings {
                count: 3,
                seed,
                ..SETTINGS
            },
        )
        .unwrap();
        fs::read(
            folder
                .path()
                .join("audio")
                .join(&strong.recordings()[2].filename),
        )
        .unwrap()
    };
    assert!(last_clip(1) == last_clip(1) && last_clip(1) != last_clip(2));
}

#[test]
fn settings_past_the_limits_are_refused_before_anything_is_written() {
    let folder = tempfile::tempdir().unwrap();
    for (settings, message) in [
        (
            Settings {
                count: 0,
                ..SETTINGS
            },
            "the number of clips is 0, but must be from 1 to 1000000",
        ),
        (
            Settings {
                seconds: f64::NAN,
                ..SETTINGS
            },
            "the clip length in seconds is NaN",
        ),
        (
            Settings {
                sample_rate: 4000,
                ..SETTINGS
            },
            "the sample rate is 4000",
        ),
    ] {
        let error = generate(folder.path(), &settings).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
