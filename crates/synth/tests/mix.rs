use std::f64::consts::TAU;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use sedge_labels::{Durations, StrongTable};
use sedge_synth::{Error, Mix, Mixed, Progress, mix, write_wav};
use tempfile::TempDir;

fn tone(period: f64, length: usize) -> Vec<f32> {
    (0..length)
        .map(|i| 0.3 * (TAU * i as f64 / period).sin() as f32)
        .collect()
}

fn decibels(samples: &[f32]) -> f32 {
    10.0 * (samples.iter().map(|x| x * x).sum::<f32>() / samples.len() as f32).log10()
}

struct Folders(TempDir);

impl Folders {
    /// Two classes of 1,000 samples amid silence, and a low background of 3,050 samples.
    fn new(rate: u32) -> Self {
        let folders = Self(TempDir::new().unwrap());
        for (class, period) in [("high", 5.0), ("low", 10.0)] {
            let samples = [vec![0.0; 700], tone(period, 1000), vec![0.0; 2000]].concat();
            folders.write(&format!("events/{class}/a.wav"), &samples, rate);
        }
        folders.write("backgrounds/hum.wav", &tone(200.0, 3050), rate);
        folders
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn write(&self, relative: &str, samples: &[f32], rate: u32) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        write_wav(&self.path(relative), samples, rate).unwrap();
    }

    /// Mixes 8 clips of 2 s into `out`, unless `change` says otherwise. Also gives the messages.
    fn try_mix(&self, change: impl FnOnce(&mut Mix)) -> (Result<Mixed, Error>, String) {
        let mut settings = Mix::new(self.path("events"), self.path("backgrounds"), 8);
        settings.seconds = 2.0;
        change(&mut settings);
        let messages = Mutex::new(Vec::new());
        let result = mix(&self.path("out"), &settings, |progress| match progress {
            Progress::Warning(text) => messages.lock().unwrap().push(text),
            Progress::Skipped(error) => messages.lock().unwrap().push(error.to_string()),
            _ => {}
        });
        (
            result,
            messages.into_inner().unwrap().join("\n").replace('\\', "/"),
        )
    }

    fn mix(&self, change: impl FnOnce(&mut Mix)) -> Mixed {
        self.try_mix(change).0.unwrap()
    }

    fn refusal(&self, change: impl FnOnce(&mut Mix)) -> String {
        self.try_mix(change).0.unwrap_err().to_string()
    }

    fn clips(&self) -> Vec<Vec<f32>> {
        let files = sedge_feature::list_audio(&self.path("out/audio")).unwrap();
        let read = |file: &sedge_feature::AudioFile| {
            let samples = hound::WavReader::open(&file.path)
                .unwrap()
                .into_samples::<i16>();
            samples.map(|it| f32::from(it.unwrap())).collect()
        };
        files.iter().map(read).collect()
    }
}

#[test]
fn labels_fit_the_sound_at_its_level_from_whales_to_bats() {
    for (rate, seconds) in [(1000, 20.0), (16_000, 2.0), (384_000, 0.1)] {
        let folders = Folders::new(rate);
        let mixed =
            folders.mix(|it| (it.seconds, it.per_clip, it.level) = (seconds, 1..=1, 20.0..=20.0));
        assert_eq!(mixed.sample_rate, rate);
        let strong = StrongTable::read(folders.path("out/strong.tsv")).unwrap();
        let durations = Durations::read(folders.path("out/durations.tsv")).unwrap();
        assert_eq!(
            (strong.len(), durations.get("scene_0_0007.wav")),
            (8, Some(&seconds))
        );
        for (clip, samples) in strong.recordings().iter().zip(folders.clips()) {
            let event = &clip.labels[0];
            let [start, end] =
                [event.onset, event.offset].map(|it| (it * f64::from(rate)).round() as usize);
            assert!((995..=1200).contains(&(end - start)), "{event:?}");
            let rest = [&samples[..start], &samples[end..]].concat();
            let level = decibels(&samples[start..end]) - decibels(&rest);
            assert!((level - 20.0).abs() < 0.3, "{level} dB at {rate} Hz");
        }
    }
}

#[test]
fn recordings_at_other_rates_keep_their_length() {
    let folders = Folders::new(8000);
    folders.write("events/low/b.wav", &tone(60.0, 6000), 48_000);
    let (mixed, messages) = folders.try_mix(|_| ());
    assert_eq!(mixed.unwrap().sample_rate, 8000);
    assert!(messages.starts_with("1 of 3 event recordings lose what is above 4000 Hz"));
    let mixed = folders.mix(|it| (it.sample_rate, it.replace) = (Some(22_050), true));
    assert_eq!(folders.clips()[0].len(), 44_100);
    for event in mixed.labels.recordings().iter().flat_map(|it| &it.labels) {
        assert!(
            (0.124..0.145).contains(&(event.offset - event.onset)),
            "{event:?}"
        );
    }
}

#[test]
fn only_the_seed_decides_the_files() {
    let folders = Folders::new(8000);
    folders.write("backgrounds/long.wav", &tone(77.7, 400_000), 8000);
    let run = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| folders.mix(|it| (it.seed, it.replace) = (seed, true)));
        (
            folders.clips(),
            fs::read(folders.path("out/strong.tsv")).unwrap(),
        )
    };
    let first = run(1, 5);
    assert!(first == run(4, 5) && first.0 != run(4, 6).0);
}

#[test]
fn overlap_bounds_the_events_at_once_and_the_rest_are_counted() {
    let folders = Folders::new(8000);
    folders.write("events/third/a.wav", &tone(7.0, 3000), 8000);
    for most in [1, 2, 3] {
        let mixed =
            folders.mix(|it| (it.per_clip, it.overlap, it.replace) = (20..=20, Some(most), true));
        let (mut peak, mut placed) = (0, 0);
        for clip in mixed.labels.recordings() {
            for event in &clip.labels {
                let at_once = clip
                    .labels
                    .iter()
                    .filter(|it| (it.onset..it.offset).contains(&event.onset));
                (peak, placed) = (at_once.count().max(peak), placed + 1);
            }
        }
        assert_eq!((peak, placed + mixed.left_out), (most as usize, 160));
    }
}

#[test]
fn an_event_longer_than_the_clip_is_cut() {
    let mixed = Folders::new(1000).mix(|it| (it.seconds, it.per_clip) = (0.5, 1..=1));
    for clip in mixed.labels.recordings() {
        assert_eq!((clip.labels[0].onset, clip.labels[0].offset), (0.0, 0.5));
    }
}

#[test]
fn a_short_background_loops_without_a_click() {
    let folders = Folders::new(8000);
    folders.mix(|it| it.per_clip = 0..=0);
    for samples in folders.clips() {
        let peak = samples.iter().copied().fold(0.0, f32::max);
        assert_eq!(samples.len(), 16_000);
        assert!(
            samples
                .windows(2)
                .all(|it| (it[1] - it[0]).abs() < 0.06 * peak)
        );
    }
}

#[test]
fn clips_come_from_all_over_a_long_background() {
    let folders = Folders::new(1000);
    let halves = [tone(100.0, 300_000), tone(4.0, 300_000)].concat();
    folders.write("backgrounds/hum.wav", &halves, 1000);
    folders.mix(|it| (it.count, it.per_clip) = (30, 0..=0));
    let is_high = |clip: &&Vec<f32>| {
        clip.windows(2)
            .filter(|it| (it[0] > 9.0) != (it[1] > 9.0))
            .count()
            > 500
    };
    assert!((6..=24).contains(&folders.clips().iter().filter(is_high).count()));
}

#[test]
fn bad_files_are_named_and_the_others_used() {
    let folders = Folders::new(8000);
    folders.write("events/low/quiet.wav", &[0.1; 500], 8000);
    folders.write("events/loose.wav", &tone(5.0, 500), 8000);
    fs::create_dir(folders.path("events/owl")).unwrap();
    fs::write(folders.path("backgrounds/empty.wav"), "").unwrap();
    let (mixed, messages) = folders.try_mix(|_| ());
    assert_eq!(mixed.unwrap().labels.classes(), ["high", "low"]);
    for expected in [
        "low/quiet.wav: it is silent",
        "loose.wav: it has no class",
        "owl: found no events",
        "empty.wav: the file is empty",
    ] {
        assert!(messages.contains(expected), "{messages}");
    }
    folders.write("backgrounds/hum.wav", &[0.0; 500], 8000);
    assert!(
        folders
            .refusal(|it| it.replace = true)
            .ends_with("backgrounds: found no usable recording")
    );
    assert_eq!(folders.clips().len(), 8);
}

#[test]
fn only_an_earlier_set_is_replaced_and_only_on_request() {
    let folders = Folders::new(8000);
    folders.mix(|_| ());
    assert!(folders.refusal(|_| ()).ends_with("it holds an earlier set"));
    folders.mix(|it| (it.count, it.replace) = (3, true));
    assert_eq!(folders.clips().len(), 3);

    for own in ["out/audio/dawn.wav", "out/notes.wav", "out/strong.tsv"] {
        fs::remove_dir_all(folders.path("out")).unwrap();
        folders.write(own, &[0.5], 8000);
        assert!(
            folders
                .refusal(|it| it.replace = true)
                .contains("it holds other files")
        );
        assert!(folders.path(own).exists());
    }
}

#[test]
fn wrong_settings_are_refused_before_anything_is_written() {
    let folders = Folders::new(384_000);
    for (error, expected) in [
        (
            folders.refusal(|it| it.count = 0),
            "the number of clips is 0",
        ),
        (
            folders.refusal(|it| it.seconds = f64::NAN),
            "in seconds is NaN",
        ),
        (
            folders.refusal(|it| it.seconds = 100.0),
            "in samples is 38400000",
        ),
        (folders.refusal(|it| it.sample_rate = Some(0)), "rate is 0"),
        (
            folders.refusal(|it| it.level = 9.0..=3.0),
            "level is 3, but must be from 9",
        ),
        (folders.refusal(|it| it.overlap = Some(0)), "overlap is 0"),
        (
            folders.refusal(|it| it.events.push("low")),
            "one subfolder of recordings per class",
        ),
        (
            folders.refusal(|it| it.backgrounds = it.events.join("low")),
            "must be outside",
        ),
    ] {
        assert!(error.contains(expected), "{error}");
    }
    assert!(!folders.path("out").exists());
}
