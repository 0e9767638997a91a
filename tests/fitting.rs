//! The recipe `default` learns, with no option set, from little data and far from the usual band.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use sedge::{
    Recipe,
    compute::check::noise,
    feature::Compression,
    labels::{Event, StrongTable},
    synth::write_wav,
};
use serde_json::Value;

use crate::{
    support::{Project, assert_contains, notes, succeed},
    train::logged,
};

/// Two kinds of call, one rising and one falling, in clips that are 40 calls long.
struct Animal {
    sample_rate: u32,
    band: [f64; 2],
    call_seconds: f64,
}

impl Animal {
    fn write(&self, project: &Project, folder: &str, clips: u64, seed: u64) {
        let (rate, mut labels) = (f64::from(self.sample_rate), StrongTable::new());
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        std::fs::create_dir_all(project.path(folder)).unwrap();
        for clip in 0..clips {
            let mut samples = noise(
                (40.0 * self.call_seconds * rate) as usize,
                0.02,
                seed + clip,
            );
            for slot in 0..4 {
                let onset =
                    self.call_seconds * (10.0 * f64::from(slot) + random.random_range(0.0..7.0));
                let seconds = self.call_seconds * random.random_range(0.8..1.3);
                let ([low, high], level) = (self.band, random.random_range(0.03..0.2));
                let (class, from, to) = if random.random() {
                    ("up", low, high)
                } else {
                    ("down", high, low)
                };
                let call =
                    samples[(onset * rate) as usize..][..(seconds * rate) as usize].iter_mut();
                for (at, sample) in call.enumerate() {
                    let time = at as f64 / rate;
                    *sample += (level
                        * (TAU * time * (from + (to - from) * time / seconds / 2.0)).sin())
                        as f32;
                }
                labels.entry(&format!("{clip}.wav")).push(Event::new(
                    onset,
                    onset + seconds,
                    class,
                ));
            }
            write_wav(
                &project.path(folder).join(format!("{clip}.wav")),
                &samples,
                self.sample_rate,
            )
            .unwrap();
        }
        labels
            .write(std::fs::File::create(project.path(&format!("{folder}.tsv"))).unwrap())
            .unwrap();
    }

    /// Trains on 20 clips, tests on others, and returns the fitted recipe.
    fn assert_is_learnt(&self) -> Recipe {
        let project = Project::empty();
        self.write(&project, "train", 20, 100);
        self.write(&project, "test", 10, 200);
        succeed(
            &mut project.sedge("train --audio train --strong train.tsv --device cpu --out run"),
        );
        succeed(&mut project.sedge("detect run test --device cpu --out found"));
        let scoring = format!(
            "evaluate --json --metric event --collar {} --reference test.tsv --events found/events.tsv",
            self.call_seconds / 3.0
        );
        let figures: Value = serde_json::from_str(&succeed(&mut project.sedge(&scoring))).unwrap();
        assert!(
            figures["event"]["macro"]["f"].as_f64().unwrap() > 0.85,
            "{figures}"
        );
        Recipe::from_toml(&project.text("run/recipe.toml")).unwrap()
    }
}

#[test]
fn bats_are_learnt() {
    let bats = Animal {
        sample_rate: 384_000,
        band: [60e3, 110e3],
        call_seconds: 0.006,
    };
    let features = bats.assert_is_learnt().features;
    assert!(
        features.min_frequency > 15e3 && features.max_frequency > 110e3,
        "{features:?}"
    );
}

#[test]
fn whales_are_learnt() {
    let whales = Animal {
        sample_rate: 8_000,
        band: [40.0, 160.0],
        call_seconds: 1.5,
    };
    let features = whales.assert_is_learnt().features;
    assert!(
        features.sample_rate == 1_000 && features.max_frequency < 400.0,
        "{features:?}"
    );
}

#[test]
fn the_choices_are_told_and_written_as_a_recipe_that_repeats_the_run() {
    let project = Project::new(20, 3.0);
    let first = &project.clips()[0];
    project.write(
        "labels.tsv",
        project.text("strong.tsv") + &format!("{first}\t0.1\t0.9\trarity\n"),
    );
    let train = |options: &str| {
        notes(&mut project.sedge(&format!(
            "train --audio audio --strong labels.tsv --steps 12 --device cpu {options}"
        )))
    };
    let said = train("--out run");
    for expected in [
        "chose a band from",
        "chose output frames of",
        "chose a window of",
        "chose PCEN",
        "too few validation events",
        "rarity (0)",
    ] {
        assert_contains(&said, expected);
    }
    assert!(!train("--recipe run/recipe.toml --out again").contains("chose a band"));
    assert!(project.read("run/model.safetensors") == project.read("again/model.safetensors"));

    train("--set features.sample_rate=8000 --set features.hop=100 --out given");
    let features = Recipe::from_toml(&project.text("given/recipe.toml"))
        .unwrap()
        .features;
    assert_eq!(
        (features.sample_rate, features.hop, features.max_frequency),
        (8000, 100, 4000.0)
    );
}

#[test]
fn it_uses_every_kind_of_label_at_once() {
    let project = Project::new(24, 3.0);
    let table = StrongTable::read(project.path("strong.tsv")).unwrap();
    for (part, kind) in table
        .recordings()
        .chunks(5)
        .zip(["strong", "weak", "sequential", "soft"])
    {
        let part: StrongTable = part
            .iter()
            .map(|it| (&it.filename, it.labels.clone()))
            .collect();
        part.write(std::fs::File::create(project.path(kind)).unwrap())
            .unwrap();
    }
    let rows = project.text("soft");
    let soft = rows
        .lines()
        .skip(1)
        .filter(|row| !row.ends_with('\t'))
        .map(|row| format!("{row}\t0.8\n"));
    project.write(
        "soft",
        "filename\tonset\toffset\tevent_label\tvalue\n".to_owned() + &soft.collect::<String>(),
    );
    let labels =
        "--strong strong --weak weak --sequential sequential --soft soft --unlabelled audio";
    succeed(&mut project.sedge(&format!(
        "train --audio audio {labels} --steps 3 --device cpu --out run"
    )));
    // After the first step, the teacher's labels take the place of the tags.
    for (term, steps) in [
        ("strong", 3),
        ("weak", 1),
        ("sequential", 3),
        ("teacher_frames", 2),
    ] {
        assert_eq!(logged(&project, "run", term).len(), steps, "{term}");
    }
}

#[test]
fn a_teacher_gives_labels_only_where_every_class_has_times() {
    let project = Project::new(24, 3.0);
    let table = StrongTable::read(project.path("strong.tsv")).unwrap();
    let (timed, tagged) = table.recordings().split_at(20);
    let timed: StrongTable = timed
        .iter()
        .map(|it| (&it.filename, it.labels.clone()))
        .collect();
    timed
        .write(std::fs::File::create(project.path("timed.tsv")).unwrap())
        .unwrap();
    for (class, gives_labels) in [("hum", true), ("rarity", false)] {
        let rows: String = tagged
            .iter()
            .map(|it| format!("{}\t{class}\n", it.filename))
            .collect();
        project.write("weak.tsv", "filename\tevent_labels\n".to_owned() + &rows);
        succeed(&mut project.train(&format!(
            "--strong timed.tsv --weak weak.tsv --recipe default --steps 3 --out {class}"
        )));
        assert_eq!(
            !logged(&project, class, "teacher_frames").is_empty(),
            gives_labels
        );
    }
}

#[test]
fn pcen_adapts_slowly_enough_for_long_events_beside_brief_ones() {
    let project = Project::new(6, 6.0);
    let rows = project
        .clips()
        .into_iter()
        .map(|clip| format!("{clip}\t0.5\t0.54\ttick\n{clip}\t2\t5\tdrone\n"));
    project.write(
        "labels.tsv",
        "filename\tonset\toffset\tevent_label\n".to_owned() + &rows.collect::<String>(),
    );
    succeed(&mut project.train("--strong labels.tsv --recipe default --steps 1 --out run"));
    let features = Recipe::from_toml(&project.text("run/recipe.toml"))
        .unwrap()
        .features;
    let Compression::Pcen { smoothing, .. } = features.compression else {
        panic!("{features:?}")
    };
    let seconds = features.hop as f64 / f64::from(features.sample_rate) / smoothing;
    assert!((seconds - 0.6).abs() < 0.01, "{seconds}");
}
