//! `sedge train` and `sedge demo`.

use std::{
    process::{Child, Stdio},
    time::Duration,
};

use sedge::{
    Model, Processor,
    compute::check::noise,
    labels::{SequentialTable, StrongTable, Table, WeakTable},
};
use serde_json::Value;

use crate::support::{Project, assert_contains, fail, succeed};

/// The cells of one column of a run's log that are not empty.
pub fn logged(project: &Project, run: &str, column: &str) -> Vec<f64> {
    let log = project.text(&format!("{run}/log.tsv"));
    let mut rows = log.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let index = rows
        .next()
        .unwrap()
        .iter()
        .position(|name| *name == column)
        .unwrap();
    rows.filter(|row| !row[index].is_empty())
        .map(|row| row[index].parse().unwrap())
        .collect()
}

pub fn assert_falls(losses: &[f64]) {
    let [first, last] =
        [&losses[..10], &losses[losses.len() - 10..]].map(|part| part.iter().sum::<f64>());
    assert!(last < 0.95 * first, "{losses:?}");
}

#[test]
fn the_demo_detects_unseen_events() {
    let project = Project::new(1, 2.0);
    let result: Value =
        serde_json::from_str(&succeed(&mut project.sedge("demo --device cpu --json"))).unwrap();
    assert!(
        result["event"]["macro"]["f"].as_f64().unwrap() >= 0.5,
        "{result}"
    );
    let [reference, events] =
        ["reference", "events"].map(|name| result["files"][name].as_str().unwrap());
    let scored = succeed(&mut project.sedge(&format!(
        "evaluate --json --reference {reference} --events {events}"
    )));
    assert_eq!(
        serde_json::from_str::<Value>(&scored).unwrap()["event"],
        result["event"]
    );
    assert_contains(
        &fail(&mut project.sedge("demo --device cpu --out audio"), 1),
        "it holds other files",
    );
}

#[test]
fn one_seed_gives_one_result_on_any_number_of_threads() {
    let project = Project::new(20, 3.0);
    let run = |out: &str, seed: u32, threads: &str| {
        let arguments = format!(
            "--strong strong.tsv --recipe dcase2019-sequential --steps 12 --seed {seed} --out {out}"
        );
        succeed(project.train(&arguments).env("RAYON_NUM_THREADS", threads));
        project.read(&format!("{out}/model.safetensors"))
    };
    let first = run("a", 1, "1");
    assert!(first == run("b", 1, "5"));
    assert!(first != run("c", 2, "1"));
}

#[test]
fn each_kind_of_label_trains_alone_and_they_mix() {
    fn third<T: Clone + Default>(table: &Table<T>, which: usize) -> Table<T> {
        let recordings = table.recordings().iter().skip(which).step_by(3);
        recordings
            .map(|recording| (&recording.filename, recording.labels.clone()))
            .collect()
    }

    let project = Project::new(45, 3.0);
    let kinds = ["strong", "weak", "sequential"];
    for kind in kinds {
        succeed(&mut project.sedge(&format!(
            "convert strong.tsv --to {kind} --out only-{kind}.tsv"
        )));
        succeed(&mut project.train(&format!("--{kind} only-{kind}.tsv --steps 80 --out {kind}")));
        for other in kinds {
            assert_eq!(
                logged(&project, kind, other).len(),
                if other == kind { 80 } else { 0 }
            );
        }
        assert_falls(&logged(&project, kind, "loss"));
        assert_eq!(logged(&project, kind, "validation_loss").len(), 8);
        assert_eq!(
            logged(&project, kind, "event_f").is_empty(),
            kind != "strong"
        );
        assert_eq!(
            logged(&project, kind, "tagging_f").is_empty(),
            kind != "weak"
        );
    }

    let strong = project.path("strong.tsv");
    let file = |name| std::fs::File::create(project.path(name)).unwrap();
    third(&StrongTable::read(&strong).unwrap(), 0)
        .write(file("a.tsv"))
        .unwrap();
    third(&WeakTable::read(&strong).unwrap(), 1)
        .write(file("b.tsv"))
        .unwrap();
    third(&SequentialTable::read(&strong).unwrap(), 2)
        .write(file("c.tsv"))
        .unwrap();
    succeed(
        &mut project.train("--strong a.tsv --weak b.tsv --sequential c.tsv --steps 20 --out mixed"),
    );
    let [strong, weak, sequential, total] =
        ["strong", "weak", "sequential", "loss"].map(|name| logged(&project, "mixed", name));
    for step in 0..20 {
        assert!((strong[step] + weak[step] + 0.25 * sequential[step] - total[step]).abs() < 1e-5);
    }
}

#[test]
fn the_kept_model_is_the_best_on_validation() {
    let project = Project::new(30, 3.0);
    succeed(&mut project.sedge("convert strong.tsv --to sequential --out order.tsv"));
    let run = |steps: u64, out: &str| -> Value {
        let arguments = format!(
            "--sequential order.tsv --set training.learning_rate=0.05 --steps {steps} --out {out} --json"
        );
        serde_json::from_str(&succeed(&mut project.train(&arguments))).unwrap()
    };
    let best_step = run(100, "long")["best_step"].as_u64().unwrap();
    let losses = logged(&project, "long", "validation_loss");
    assert!(
        losses
            .iter()
            .all(|&loss| loss >= losses[best_step as usize / 10 - 1])
    );
    run(best_step, "short");
    assert!(project.read("long/model.safetensors") == project.read("short/model.safetensors"));
}

#[test]
fn clips_of_unequal_length_and_long_recordings_train() {
    let project = Project::new(1, 2.0);
    for (name, samples) in [("tiny", 300), ("short", 30_000), ("long", 25 * 44_100)] {
        project.write_audio(&format!("audio/site/{name}.wav"), &noise(samples, 0.1, 1));
    }
    project.write("labels.tsv", "filename\tonset\toffset\tevent_label\ntiny\t\t\t\nsite\\short.wav\t0.1\t0.5\tx\nlong.wav\t23\t24\ty\n");
    let notes = fail(
        &mut project.train("--strong labels.tsv --recipe dcase2019-sequential --steps 3 --out run"),
        0,
    );
    assert_contains(&notes, "1 audio files are in no label table");
    // The long recording is three clips, and no class may be held out whole.
    assert_contains(&notes, "4 clips to train on and 1 to validate on");
    let model = Model::load(
        &project.path("run/model.safetensors"),
        Processor::cpu().device(),
    )
    .unwrap();
    assert_eq!(model.description.classes, ["x", "y"]);
}

fn start_and_wait_for_steps(project: &Project, arguments: &str, steps: usize) -> Child {
    let mut child = project
        .train(arguments)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while std::fs::read_to_string(project.path("broken/log.tsv"))
        .map_or(0, |log| log.lines().count())
        <= steps
    {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    assert_resumes_exactly(
        &Project::new(30, 3.0),
        "--strong strong.tsv --recipe dcase2019-sequential",
    );
}

/// Interrupts a run, kills it, and lets it finish.
pub fn assert_resumes_exactly(project: &Project, arguments: &str) {
    let common = format!("{arguments} --steps 300");
    succeed(&mut project.train(&format!("{common} --out whole")));
    let resume = format!("{common} --out broken --resume");
    if cfg!(unix) {
        let child = start_and_wait_for_steps(project, &resume, 15);
        succeed(
            std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]),
        );
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_contains(&String::from_utf8_lossy(&output.stderr), "add --resume");
    }
    let mut child = start_and_wait_for_steps(project, &resume, 120);
    child.kill().unwrap();
    child.wait().unwrap();
    succeed(&mut project.train(&resume));
    for file in ["model.safetensors", "checkpoint.safetensors", "log.tsv"] {
        assert!(
            project.read(&format!("whole/{file}")) == project.read(&format!("broken/{file}")),
            "{file}"
        );
    }
}

#[test]
fn a_run_is_neither_overwritten_nor_resumed_with_other_settings() {
    let project = Project::new(10, 2.0);
    succeed(&mut project.train("--strong strong.tsv --steps 2 --out run"));
    let before = [
        "run/model.safetensors",
        "run/checkpoint.safetensors",
        "run/log.tsv",
    ]
    .map(|file| project.read(file));
    project.write(
        "other.tsv",
        project.text("strong.tsv").replace("hum", "drone"),
    );
    for (arguments, expected) in [
        ("--strong strong.tsv", "add --resume"),
        ("--strong strong.tsv --resume --seed 4", "has the seed 0"),
        (
            "--strong strong.tsv --resume --set network.dropout=0.1",
            "another recipe",
        ),
        ("--strong other.tsv --resume", "other recordings or labels"),
    ] {
        assert_contains(
            &fail(
                &mut project.train(&format!("{arguments} --steps 4 --out run")),
                1,
            ),
            expected,
        );
    }
    assert!(
        before
            == [
                "run/model.safetensors",
                "run/checkpoint.safetensors",
                "run/log.tsv"
            ]
            .map(|file| project.read(file))
    );
}

#[test]
fn a_users_own_files_are_not_overwritten() {
    let project = Project::new(3, 2.0);
    for (name, text) in [
        ("a/recipe.toml", "base = 'dcase2019' # mine"),
        ("b/log.tsv", "field notes"),
    ] {
        project.write(name, text);
        let refused = fail(
            &mut project.train(&format!(
                "--strong strong.tsv --steps 1 --out {}",
                &name[..1]
            )),
            1,
        );
        assert_contains(&refused, "would overwrite");
        assert_eq!(project.text(name), text);
    }
}

#[test]
fn the_feature_cache_changes_no_result_and_notices_changes() {
    let project = Project::new(10, 2.0);
    let entries = || {
        std::fs::read_dir(project.path("cache"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let assert_as_without_cache = |name: &str, settings: &str| {
        let [plain, cached] = [("plain", ""), ("cached", "--cache cache")].map(|(out, option)| {
            succeed(&mut project.train(&format!(
                "--strong strong.tsv --steps 2 {settings} {option} --out {name}-{out}"
            )));
            project.read(&format!("{name}-{out}/model.safetensors"))
        });
        assert!(plain == cached, "{name}");
        entries().count()
    };
    assert_eq!(assert_as_without_cache("empty", ""), 10);
    let written = || {
        entries()
            .map(|path| path.metadata().unwrap().modified().unwrap())
            .max()
    };
    let before = written();
    assert_eq!(assert_as_without_cache("full", "--seed 1"), 10);
    assert_eq!(written(), before);
    std::fs::write(entries().next().unwrap(), "cut short").unwrap();
    assert_eq!(assert_as_without_cache("damaged", ""), 10);
    project.write_audio(
        &format!("audio/{}", project.clips()[0]),
        &noise(88_200, 0.1, 1),
    );
    assert_eq!(assert_as_without_cache("file", ""), 11);
    assert_eq!(
        assert_as_without_cache("recipe", "--set features.hop=500"),
        21
    );
}

#[test]
fn bad_input_is_named() {
    let project = Project::new(10, 2.0);
    let with_row = |name, row: &str| {
        project.write(
            name,
            format!(
                "filename\tonset\toffset\tevent_label\n{}\t0\t1\tx\n{row}\n",
                project.clips()[0]
            ),
        )
    };
    with_row("backwards.tsv", "b.wav\t2\t1\tx");
    with_row("missing.tsv", "nowhere.wav\t0\t1\tx");
    with_row("damaged.tsv", "z.wav\t0\t1\tx");
    with_row("ambiguous.tsv", "twin.wav\t0\t1\tx");
    for name in ["audio/z.wav", "audio/x/twin.wav", "audio/y/twin.wav"] {
        project.write(name, format!("{name} is not audio"));
    }
    project.write("recipe.toml", "base = 'dcase2019'\n[loss]\nstrength = 2\n");
    for (arguments, status, expected) in [
        ("--strong backwards.tsv", 1, "backwards.tsv, line 3"),
        (
            "--strong missing.tsv",
            1,
            "missing.tsv, line 3: \"nowhere.wav\" is in none",
        ),
        ("--strong ambiguous.tsv", 1, "\"twin.wav\" could be"),
        ("--strong damaged.tsv", 1, "z.wav"),
        ("--strong absent.tsv", 1, "cannot read absent.tsv"),
        (
            "--strong strong.tsv --recipe recipe.toml",
            1,
            "recipe.toml:3: unknown field `strength`",
        ),
        (
            "--strong strong.tsv --recipe dcase1999",
            1,
            "the built-in recipes are",
        ),
        (
            "--strong strong.tsv --set loss.strong=0",
            1,
            "a weight of 0",
        ),
        ("--strong strong.tsv --steps 0", 2, "--steps"),
        ("", 2, "--strong"),
    ] {
        assert_contains(
            &fail(
                &mut project.train(&format!("{arguments} --out run")),
                status,
            ),
            expected,
        );
    }
}

#[test]
fn a_nan_loss_ends_the_run_and_leaves_its_files_sound() {
    let project = Project::new(10, 2.0);
    let arguments = "--strong strong.tsv --set training.learning_rate=1e30 --steps 30 --out run";
    assert_contains(
        &fail(&mut project.train(arguments), 1),
        "NaN or infinite at step",
    );
    assert!(!project.path("run/model.safetensors").exists());
    let checkpoint =
        sedge::model::TensorFile::<Value>::read(&project.path("run/checkpoint.safetensors"))
            .unwrap();
    assert!(
        checkpoint
            .tensors
            .values()
            .flat_map(|tensor| &tensor.values)
            .all(|value| value.is_finite())
    );
    succeed(&mut project.train("--strong strong.tsv --steps 2 --out run"));
}
