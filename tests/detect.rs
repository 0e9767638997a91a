//! `sedge detect`, and detection through the library.

use std::sync::LazyLock;

use sedge::{
    Detector,
    compute::check::noise,
    labels::{Durations, Event, StrongTable},
};

use crate::support::{Project, assert_contains, fail, succeed};

const RATE: f64 = 44_100.0;
pub const BEEP: f64 = 0.8;

/// Faint noise with a beep at each onset.
pub fn beeps(seconds: f64, onsets: &[f64], seed: u64) -> Vec<f32> {
    let mut samples = noise((seconds * RATE) as usize, 0.01, seed);
    for onset in onsets {
        let beep = samples
            .iter_mut()
            .skip((onset * RATE) as usize)
            .take((BEEP * RATE) as usize);
        beep.enumerate()
            .for_each(|(at, sample)| *sample += 0.3 * (at as f32 * 0.2).sin());
    }
    samples
}

/// A project whose `model` has learnt beeps from clips of 4 s.
pub fn beep_project() -> Project {
    static MODEL: LazyLock<Vec<u8>> =
        LazyLock::new(|| {
            let (project, mut labels) = (Project::new(1, 2.0), StrongTable::new());
            for clip in 0..40 {
                let (name, onset) = (format!("{clip}.wav"), clip as f64 * 0.1);
                let onsets = if onset + BEEP <= 4.0 {
                    vec![onset]
                } else {
                    vec![]
                };
                project.write_audio(&format!("audio/{name}"), &beeps(4.0, &onsets, clip));
                labels.insert(
                    &name,
                    onsets
                        .iter()
                        .map(|&onset| Event::new(onset, onset + BEEP, "beep"))
                        .collect(),
                );
            }
            labels
                .write(std::fs::File::create(project.path("beeps.tsv")).unwrap())
                .unwrap();
            succeed(&mut project.train(
                "--strong beeps.tsv --set training.learning_rate=0.005 --steps 200 --out run",
            ));
            project.read("run/model.safetensors")
        });
    let project = Project::new(1, 2.0);
    project.write("model", &*MODEL);
    project
}

fn detector(project: &Project) -> Detector {
    Detector::load(project.path("model")).unwrap()
}

#[test]
fn no_seam_splits_doubles_or_loses_an_event() {
    assert_finds_each_beep_once(&beep_project());
}

fn assert_finds_each_beep_once(project: &Project) {
    // At this spacing the beeps drift across the windows' seams, from the first window to the last.
    let onsets: Vec<_> = (0..40).map(|index| f64::from(index) * 4.13).collect();
    let seconds = onsets[39] + BEEP;
    let events = detector(project)
        .detect_samples(&beeps(seconds, &onsets, 99), 44_100)
        .unwrap()
        .events;
    assert_eq!(events.len(), onsets.len(), "{events:?}");
    for (event, onset) in events.iter().zip(onsets) {
        assert!(
            (event.onset - onset).abs() < 0.2 && (event.offset - onset - BEEP).abs() < 0.2,
            "{event:?} is not at {onset}"
        );
    }
}

#[test]
fn bounding_boxes_survive_the_seams_too() {
    let project = beep_project();
    let mut model =
        sedge::Model::load(&project.path("model"), sedge::Processor::cpu().device()).unwrap();
    model.description.decoding[0].boxes = Some(sedge::recipes::Boxes {
        step_frames: 3,
        merge_ratio: 2.0,
        merge_difference: 0.1,
        longest_frames: 44,
    });
    model.save(&project.path("model")).unwrap();
    assert_finds_each_beep_once(&project);
}

#[test]
fn scores_cover_each_recording_exactly() {
    let project = beep_project();
    let detector = detector(&project);
    let (frame, window) = (8 * 511, 44 * 8 * 511);
    for samples in [
        1,
        300,
        3 * frame,
        window - 1,
        window,
        window + 1,
        window + frame,
        85 * frame - 1,
        400_000,
    ] {
        project.write_audio("clip.wav", &noise(samples, 0.01, 1));
        let mut frames = Vec::new();
        let keep = |frame: sedge::detect::Frame| {
            frames.push((frame.onset, frame.offset));
            Ok(())
        };
        detector.score_file(project.path("clip.wav"), keep).unwrap();
        assert_eq!(frames.len(), samples.div_ceil(frame));
        assert!(frames.windows(2).all(|pair| pair[0].1 == pair[1].0));
        assert!(
            frames[0].0 == 0.0 && (frames[frames.len() - 1].1 - samples as f64 / RATE).abs() < 1e-6
        );
    }
}

#[test]
fn the_tables_of_a_folder_can_be_scored() {
    let project = beep_project();
    for (name, onsets) in [
        ("a/x.wav", &[1.0][..]),
        ("b/x.wav", &[2.0, 6.0]),
        ("quiet.wav", &[]),
    ] {
        project.write_audio(&format!("in/{name}"), &beeps(8.0, onsets, 7));
    }
    project.write("in/._quiet.wav", "hidden");
    project.write("truth.tsv", "filename\tonset\toffset\tevent_label\na/x.wav\t1\t1.8\tbeep\nb/x.wav\t2\t2.8\tbeep\nb/x.wav\t6\t6.8\tbeep\nquiet.wav\n");
    assert_contains(
        &succeed(&mut project.sedge("detect model in --out out --scores --device cpu")),
        "3 events in 3 recordings",
    );
    assert!(
        project
            .text("out/events.tsv")
            .starts_with("filename\tonset\toffset\tevent_label\tconfidence\n")
    );
    let scoring = "evaluate --json --reference truth.tsv --events out/events.tsv --scores out/scores --durations out/durations.tsv";
    let figures: serde_json::Value =
        serde_json::from_str(&succeed(&mut project.sedge(scoring))).unwrap();
    assert_eq!(figures["event"]["macro"]["f"], 1.0);
    assert_eq!(figures["psds2"]["value"], 1.0);

    // Two inputs whose files have one name.
    succeed(
        &mut project.sedge("detect model in/a in/b/x.wav in/b --out twins --scores --device cpu"),
    );
    let events = StrongTable::read(project.path("twins/events.tsv")).unwrap();
    assert_eq!(
        ["a/x.wav", "b/x.wav"].map(|name| events.get(name).unwrap().len()),
        [1, 2]
    );
    assert_eq!(
        project.text("twins/scores/b/x.tsv"),
        project.text("out/scores/b/x.tsv")
    );
}

#[test]
fn a_bad_recording_is_named_and_the_rest_go_on() {
    let project = beep_project();
    for name in ["in/1.wav", "in/4.wav"] {
        project.write_audio(name, &beeps(3.0, &[1.0], 7));
    }
    project.write("in/2.wav", "");
    project.write("in/3.flac", &project.read("in/1.wav")[..44]);
    let errors = fail(
        &mut project.sedge("detect model in --out out --scores --device cpu"),
        1,
    );
    ["2.wav", "3.flac", "2 of 4 recordings failed"]
        .iter()
        .for_each(|expected| assert_contains(&errors, expected));
    assert_eq!(
        Durations::read(project.path("out/durations.tsv"))
            .unwrap()
            .len(),
        2
    );
    assert_eq!(project.files("out/scores").len(), 2);
    let again = fail(
        &mut project.sedge("detect model in --out out --scores --device cpu"),
        1,
    );
    ["skipping 2 recordings", "2.wav", "3.flac"]
        .iter()
        .for_each(|expected| assert_contains(&again, expected));

    let before = project.text("out/events.tsv");
    fail(
        &mut project.sedge("detect model in/2.wav --out out --device cpu"),
        1,
    );
    assert_eq!(project.text("out/events.tsv"), before);
}

#[test]
fn a_clip_shorter_than_the_filter_and_a_run_with_no_events_give_valid_tables() {
    let project = beep_project();
    let mut model =
        sedge::Model::load(&project.path("model"), sedge::Processor::cpu().device()).unwrap();
    model.description.decoding[0].median_frames = 9;
    model.save(&project.path("model")).unwrap();
    project.write_audio("in/brief.wav", &beeps(0.27, &[0.0], 1));
    succeed(&mut project.sedge(
        "detect model in --scores --format raven,audacity --threshold 1 --device cpu --out out",
    ));
    assert_eq!(project.text("out/scores/brief.tsv").lines().count(), 4);
    for table in ["events.tsv", "raven", "audacity"] {
        let table = StrongTable::read(project.path("out").join(table)).unwrap();
        assert_eq!(table.get("brief"), Some(&Vec::new()));
    }
}

#[test]
fn a_damaged_model_is_refused() {
    let project = beep_project();
    let sound = project.read("model");
    let changed = |at: usize, byte: u8| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    let find = |text: &str| {
        sound
            .windows(text.len())
            .position(|bytes| bytes == text.as_bytes())
            .unwrap()
    };
    for (bytes, expected) in [
        (Vec::new(), "damaged"),
        (sound[..sound.len() / 2].to_vec(), "damaged"),
        (
            changed(sound.len() - 100, !sound[sound.len() - 100]),
            "checksum",
        ),
        (changed(find("beep"), b'd'), "checksum"),
        (
            changed(find("format_version") + 17, b'9'),
            "needs a newer sedge",
        ),
    ] {
        project.write("bad", bytes);
        let errors = fail(
            &mut project.sedge("detect bad audio --out out --device cpu"),
            1,
        );
        assert_contains(&errors, "bad: ");
        assert_contains(&errors, expected);
    }
}
