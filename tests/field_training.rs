//! Training on what the field gives: Raven tables of long recordings, review decisions, and an
//! earlier model.

use sedge::{Detector, Model, Processor, compute::check::noise};

use crate::{
    detect::{beep_project, beeps},
    support::{Project, assert_contains, fail, notes, succeed},
    train::logged,
};

const RAVEN_HEADER: &str = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n";

/// Adds a tone of 0.8 s, at `pitch` radians a sample.
fn add_tone(samples: &mut [f32], onset: f64, pitch: f32) {
    let tone = samples[(onset * 44_100.0) as usize..][..35_280].iter_mut();
    tone.enumerate()
        .for_each(|(at, sample)| *sample += 0.3 * (at as f32 * pitch).sin());
}

fn found(project: &Project, model: &str, samples: &[f32]) -> Vec<(String, i64)> {
    let events = Detector::load(project.path(model))
        .unwrap()
        .detect_samples(samples, 44_100)
        .unwrap()
        .events;
    events
        .into_iter()
        .map(|event| (event.class, event.onset.round() as i64))
        .collect()
}

#[test]
fn a_rare_class_is_learnt_from_raven_tables_of_long_recordings() {
    let project = Project::empty();
    for (site, rare) in [("north", 1), ("south", 0)] {
        let (mut samples, mut table) = (
            noise(300 * 44_100, 0.01, rare as u64),
            RAVEN_HEADER.to_owned(),
        );
        for number in 0..20 + rare {
            let onset = 3.0 + 13.7 * f64::from(number);
            let (class, pitch) = [("wren", 0.2), ("Wren song", 0.2), ("owl", 0.5)]
                [if number == 20 { 2 } else { number as usize % 2 }];
            add_tone(&mut samples, onset, pitch);
            table += &format!(
                "{}\tSpectrogram 1\t1\t{onset}\t{}\t1000\t4000\t{class}\n",
                number + 1,
                onset + 0.8
            );
        }
        project.write_audio(&format!("audio/card/{site}.WAV"), &samples);
        project.write(
            &format!("tables/{site}.Table.1.selections.txt"),
            table + "99\tSpectrogram 1\t1\t1\t2\t0\t9\twind\n",
        );
    }
    project.write_audio("audio/card/unheard.WAV", &noise(44_100, 0.01, 5));
    project.write("tables/lost.Table.1.selections.txt", RAVEN_HEADER);

    let mut train = project.sedge(&format!("train --audio audio --strong tables --ignore wind {} --set network.window_frames=64 --steps 300 --device cpu --out run", Project::SMALL));
    let said = notes(train.args(["--rename", "Wren song=wren"]));
    for expected in [
        "2 recordings, 10.0 minutes",
        "have labels but no audio, and are not used: lost",
        "are not used: card/unheard.WAV",
        "from 666 to 5000 Hz",
    ] {
        assert_contains(&said, expected);
    }
    let rows: Vec<Vec<_>> = said
        .lines()
        .map(|line| line.split_whitespace().take(3).collect())
        .collect();
    assert!(
        rows.contains(&vec!["wren", "2", "40"]) && rows.contains(&vec!["owl", "1", "1"]),
        "{said}"
    );

    let mut test = noise(12 * 44_100, 0.01, 9);
    add_tone(&mut test, 2.0, 0.5);
    add_tone(&mut test, 8.0, 0.2);
    assert_eq!(
        found(&project, "run", &test),
        [("owl".into(), 2), ("wren".into(), 8)]
    );
}

#[test]
fn rejections_become_negatives_and_unreviewed_audio_does_not() {
    let project = beep_project();
    // The model has never heard a tone that is no beep. Unreviewed beeps outnumber accepted ones.
    let (mut table, is_beep) = (
        "filename,onset,offset,event_label,decision\n".to_owned(),
        |at: u32| !at.is_multiple_of(4),
    );
    let mut samples = noise(130 * 44_100, 0.01, 1);
    for at in 0..64 {
        let onset = 1.0 + 2.0 * f64::from(at);
        add_tone(&mut samples, onset, if is_beep(at) { 0.2 } else { 0.22 });
        if !is_beep(at) || at % 16 == 2 {
            let decision = if is_beep(at) { "accepted" } else { "rejected" };
            table += &format!(
                "long.wav,{},{},beep,{decision}\n",
                onset - 0.05,
                onset + 0.85
            );
        }
    }
    project.write_audio("audio/long.wav", &samples);
    project.write("decisions.csv", table);
    let mut labels = "filename\tonset\toffset\tevent_label\n".to_owned();
    for clip in 0..4 {
        project.write_audio(
            &format!("audio/{clip}.wav"),
            &beeps(4.0, &[clip as f64 * 0.9], clip),
        );
        labels += &format!(
            "{clip}.wav\t{}\t{}\tbeep\n",
            clip as f64 * 0.9,
            clip as f64 * 0.9 + 0.8
        );
    }
    project.write("labels.tsv", labels);
    let options =
        "--from model --set training.learning_rate=0.005 --set training.validation_share=0";
    succeed(&mut project.train(&format!(
        "--strong labels.tsv --reviewed decisions.csv {options} --steps 200 --out run"
    )));

    let test = &samples[..16 * 44_100];
    assert_eq!(found(&project, "model", test).len(), 8);
    let onsets: Vec<_> = found(&project, "run", test)
        .into_iter()
        .map(|(_, onset)| onset)
        .collect();
    assert_eq!(onsets, [3, 5, 7, 11, 13, 15]);

    let alone = notes(&mut project.train(&format!(
        "--strong decisions.csv {options} --steps 1 --out alone"
    )));
    assert_contains(&alone, "review decisions alone");
}

#[test]
fn a_model_goes_on_with_new_classes_and_keeps_its_own() {
    let project = beep_project();
    let mut samples = noise(4 * 44_100, 0.01, 1);
    add_tone(&mut samples, 1.0, 0.9);
    project.write_audio("audio/new.wav", &samples);
    project.write(
        "new.tsv",
        "filename\tonset\toffset\tevent_label\nnew.wav\t1\t1.8\talarm\n",
    );
    let train = |options: &str| {
        project.sedge(&format!(
            "train --audio audio --strong new.tsv --device cpu {options}"
        ))
    };
    let said = notes(&mut train(
        "--from model --set training.learning_rate=0 --steps 1 --out run",
    ));
    assert_contains(&said, "no table names beep");

    let [old, new] = ["model", "run"]
        .map(|path| Model::load(&project.path(path), Processor::cpu().device()).unwrap());
    assert_eq!(new.description.classes, ["alarm", "beep"]);
    assert_eq!(
        (&new.description.features, &new.standardiser),
        (&old.description.features, &old.standardiser)
    );
    let [old, new] = [old, new].map(|model| model.to_file().tensors);
    for (name, tensor) in old.iter().filter(|(name, _)| !name.contains("running")) {
        assert!(new[name].values.ends_with(&tensor.values), "{name}");
    }

    succeed(&mut train("--from run --ignore beep --steps 60 --out only"));
    let losses = logged(&project, "only", "loss");
    assert!(losses[59] < losses[0] / 2.0);
    assert_eq!(found(&project, "only", &samples), [("alarm".into(), 1)]);
    assert_contains(
        &fail(&mut train("--from new.tsv --out bad"), 1),
        "new.tsv: damaged",
    );
}

#[test]
fn a_further_round_takes_copies_as_one_recording_and_keeps_no_early_model() {
    let project = Project::new(10, 2.0);
    succeed(&mut project.train("--strong strong.tsv --steps 20 --out run"));
    for name in project.clips() {
        project.write(
            &format!("labelled/{name}"),
            project.read(&format!("audio/{name}")),
        );
    }
    // Nothing is learnt, so only luck makes a model the best, and the first that is not ends the run.
    let options = "--audio labelled --strong strong.tsv --from run --set training.learning_rate=0 --set training.stop_after=0";
    let outcome = succeed(&mut project.train(&format!("{options} --steps 200 --json --out next")));
    let outcome: serde_json::Value = serde_json::from_str(&outcome).unwrap();
    assert!(outcome["best_step"].as_u64().unwrap() >= 100, "{outcome}");
}

#[test]
fn the_chosen_channel_is_the_one_that_is_heard() {
    let project = beep_project();
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 44_100,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut wav = hound::WavWriter::create(project.path("audio/stereo.wav"), spec).unwrap();
    for (left, right) in beeps(4.0, &[], 1).into_iter().zip(beeps(4.0, &[2.0], 2)) {
        [left, right]
            .into_iter()
            .for_each(|sample| wav.write_sample(sample).unwrap());
    }
    wav.finalize().unwrap();
    project.write(
        "one.tsv",
        "filename\tonset\toffset\tevent_label\nstereo.wav\t2\t2.8\tbeep\n",
    );
    let mut losses = Vec::new();
    for (channel, events) in [(1, "0 events"), (2, "1 events")] {
        let detect =
            format!("detect model audio/stereo.wav --channel {channel} --device cpu --out found");
        assert_contains(&succeed(&mut project.sedge(&detect)), events);
        let run = format!("run{channel}");
        succeed(&mut project.train(&format!(
            "--strong one.tsv --from model --channel {channel} --cache cache --steps 1 --out {run}"
        )));
        losses.extend(logged(&project, &run, "loss"));
    }
    assert!(losses[1] < losses[0] / 2.0, "{losses:?}");
}
