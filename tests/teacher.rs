//! Training with a mean teacher, with CTC, and on soft labels.

use sedge::{
    Model, Processor,
    compute::check::relative_error,
    labels::{SoftLabel, StrongTable},
    model::{NamedTensors, TensorFile},
    synth::{Settings, generate},
};
use serde_json::Value;

use crate::{
    devices::has_gpu,
    support::{Project, assert_contains, fail, succeed},
    train::{assert_falls, assert_resumes_exactly, logged},
};

const TEACHER: &str = "--strong strong.tsv --unlabelled more --recipe dcase2019-sequential";

const LABELLING: &str = "--strong strong.tsv --unlabelled more --recipe default";

fn project() -> Project {
    let project = Project::new(20, 3.0);
    generate(
        &project.path("more"),
        &Settings {
            count: 12,
            seconds: 3.0,
            sample_rate: 16_000,
            seed: 2,
        },
    )
    .unwrap();
    project
}

fn tensors(project: &Project, file: &str) -> NamedTensors {
    TensorFile::<Value>::read(&project.path(file))
        .unwrap()
        .tensors
}

#[test]
fn the_teacher_averages_the_student_and_owns_its_statistics() {
    let project = project();
    let mut states = Vec::new();
    for steps in 1..=4 {
        succeed(&mut project.train(&format!(
            "{TEACHER} --set teacher.decay=0.7 --steps {steps} --resume --out run"
        )));
        states.push(tensors(&project, "run/checkpoint.safetensors"));
    }
    // The decay is 1 - 1 / (updates + 1) until it reaches the recipe's.
    for (pair, decay) in states.windows(2).zip([2.0 / 3.0, 0.7, 0.7]) {
        for name in [
            "blocks.1.conv.weight",
            "gru.bias_hh_l1_reverse",
            "blocks.1.norm.running_mean",
        ] {
            let [before, after] =
                [0, 1].map(|which| &pair[which][&format!("teacher.{name}")].values);
            let student = &pair[1][name].values;
            let average: Vec<_> = before
                .iter()
                .zip(student)
                .map(|(old, new)| decay * old + (1.0 - decay) * new)
                .collect();
            assert_eq!(
                relative_error(after, &average) < 1e-6,
                !name.contains("running"),
                "{name}"
            );
            assert_ne!(after, student);
        }
    }

    succeed(&mut project.train(&format!("{TEACHER} --steps 3 --out kept")));
    let (model, checkpoint) = (
        tensors(&project, "kept/model.safetensors"),
        tensors(&project, "kept/checkpoint.safetensors"),
    );
    assert_eq!(
        model["frame_head.weight"],
        checkpoint["teacher.frame_head.weight"]
    );
}

#[test]
fn consistency_ramps_up_and_switches_at_half_time() {
    let project = project();
    succeed(&mut project.train(&format!(
        "{TEACHER} --set teacher.weight=3 --steps 10 --out run"
    )));
    let column = |name| logged(&project, "run", name);
    let (sequence, frames) = (column("teacher_sequence"), column("teacher_frames"));
    assert_eq!((sequence.len(), frames.len()), (5, 5));
    let consistency = [sequence, frames].concat();
    for (step, consistency) in consistency.iter().enumerate() {
        let ramp = (-5.0 * (1.0 - step as f64 / 5.0).max(0.0).powi(2)).exp();
        let expected = column("strong")[step]
            + 0.25 * column("sequential")[step]
            + 3.0 * ramp * (column("teacher_clips")[step] + consistency);
        assert!(
            (column("loss")[step] / expected - 1.0).abs() < 1e-6,
            "step {step}"
        );
    }
    succeed(&mut project.train(&format!(
        "{TEACHER} --set teacher.pause_strong=true --steps 10 --out paused"
    )));
    assert_eq!(logged(&project, "paused", "strong").len(), 5);
}

#[test]
fn a_resumed_teacher_equals_an_unbroken_one() {
    assert_resumes_exactly(
        &project(),
        &format!("{TEACHER} --set training.mixup=0.5 --set loss.derive=[]"),
    );
}

#[test]
fn a_teacher_that_gives_labels_starts_late_and_resumes_exactly() {
    let project = project();
    assert_resumes_exactly(
        &project,
        &format!("{LABELLING} --set training.stop_after=1"),
    );
    let column = |name| logged(&project, "whole", name);
    let (frames, clips) = (column("teacher_frames"), column("teacher_clips"));
    assert_eq!(
        (column("strong").len(), frames.len(), clips.len()),
        (300, 210, 210)
    );
    let expected = column("strong")[299] + frames[209] + 0.25 * clips[209];
    assert!((column("loss")[299] / expected - 1.0).abs() < 1e-6);
}

#[test]
fn every_system_trains_on_the_gpu_as_on_the_cpu() {
    if !has_gpu() {
        return;
    }
    let project = project();
    for (name, arguments) in [
        ("teacher", TEACHER),
        ("labelling", LABELLING),
        ("ctc", "--strong strong.tsv --recipe dcase2019-ctc"),
        (
            "2023",
            "--strong strong.tsv --unlabelled more --recipe dcase2023",
        ),
        ("4b", "--strong strong.tsv --recipe dcase2023-4b"),
    ] {
        let [gpu, cpu] = ["gpu", "cpu"].map(|device| {
            let out = format!("{name}-{device}");
            succeed(&mut project.sedge(&format!("train --audio audio {arguments} --set training.batch=4 --steps 4 --device {device} --out {out}")));
            succeed(&mut project.sedge(&format!("detect {out} more --device {device} --out {out}")));
            logged(&project, &out, "loss")
        });
        assert_eq!(gpu.len(), 4);
        assert!(
            gpu.iter()
                .zip(&cpu)
                .all(|(a, b)| (a / b - 1.0).abs() < 0.05),
            "{name}: {gpu:?} {cpu:?}"
        );
    }
    assert_eq!(logged(&project, "teacher-gpu", "teacher_sequence").len(), 2);
}

#[test]
fn ctc_trains_alone_and_beside_the_frame_loss() {
    let project = project();
    let beside = "--set network.head=attention_and_ctc --set loss.strong=1";
    for (out, settings, strong_steps) in [("alone", "", 0), ("beside", beside, 40)] {
        succeed(&mut project.train(&format!(
            "--strong strong.tsv --recipe dcase2019-ctc {settings} --steps 40 --out {out}"
        )));
        assert_falls(&logged(&project, out, "sequential"));
        assert_eq!(logged(&project, out, "strong").len(), strong_steps);
        let model = Model::load(
            &project.path(&format!("{out}/model.safetensors")),
            Processor::cpu().device(),
        )
        .unwrap();
        assert_eq!(model.to_file().tensors["ctc_head.bias"].shape, [11]);
    }
    let refused = fail(
        &mut project
            .train("--strong strong.tsv --recipe dcase2019-ctc --unlabelled more --out run"),
        1,
    );
    assert_contains(&refused, "needs frame scores");
}

#[test]
fn soft_labels_are_learnt_as_values() {
    let project = Project::new(60, 6.0);
    let strong = StrongTable::read(project.path("strong.tsv")).unwrap();
    let soft = strong.map(|recording| {
        let events = recording
            .labels
            .iter()
            .filter(|event| event.class == "hiss");
        let mut labels = vec![SoftLabel {
            onset: 0.0,
            offset: 6.0,
            class: "air".into(),
            value: 0.3,
        }];
        labels.extend(events.map(|event| SoftLabel {
            onset: event.onset,
            offset: event.offset,
            class: "hiss".into(),
            value: 0.8,
        }));
        labels
    });
    soft.write(std::fs::File::create(project.path("soft.tsv")).unwrap())
        .unwrap();
    project.write(
        "held.tsv",
        format!("filename\n{}\n", project.clips()[..7].join("\n")),
    );
    let arguments = "--soft soft.tsv --hold-out held.tsv --recipe dcase2023-4b --set network.window_frames=15 --set training.learning_rate=0.003";
    assert_contains(
        &fail(
            &mut project.train(&format!("{arguments} --steps 400 --out run")),
            0,
        ),
        "106 clips to train on and 14 to",
    );
    succeed(&mut project.sedge("detect run audio --scores --device cpu --out found"));
    let figures = succeed(
        &mut project
            .sedge("evaluate --reference soft.tsv --scores found/scores --metric soft --json"),
    );
    let figures: Value = serde_json::from_str(&figures).unwrap();
    let f = |class: &str| figures["soft"]["classes"][class]["f"].as_f64().unwrap();
    assert!(f("air") > 0.95 && f("hiss") > 0.5, "{figures}");
}

#[test]
fn a_plateau_cuts_the_rate_and_then_ends_the_run() {
    let project = Project::new(2, 2.0);
    project.write("held.tsv", format!("filename\n{}\n", project.clips()[0]));
    // With no rate and the same statistics in each step, the first model stays the best.
    let still = "--hold-out held.tsv --set training.learning_rate=0 --set network.norm_momentum=1 --set network.dropout=0";
    let schedule = "--recipe dcase2023-4b --set training.cut_rate_after=0.15 --set training.stop_after=0.45 --steps 100 --resume";
    let run = || {
        succeed(&mut project.train(&format!(
            "--strong strong.tsv {still} {schedule} --json --out run"
        )))
    };
    let outcome: Value = serde_json::from_str(&run()).unwrap();
    let (best, steps) = (
        outcome["best_step"].as_u64().unwrap(),
        outcome["steps"].as_u64().unwrap(),
    );
    assert_eq!((best, steps), (10, 60));
    let checkpoint =
        TensorFile::<Value>::read(&project.path("run/checkpoint.safetensors")).unwrap();
    assert_eq!(
        checkpoint.description["state"]["rate_cuts"],
        serde_json::json!([30, 50])
    );
    assert_eq!(serde_json::from_str::<Value>(&run()).unwrap(), outcome);
}
