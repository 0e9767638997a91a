//! Long batches: reruns, thresholds, other programs' formats, clock times and shards.

use sedge::labels::StrongTable;
use serde_json::Value;

use crate::{
    detect::{beep_project, beeps},
    support::{Project, assert_contains, fail, notes, succeed},
};

const DETECT: &str = "detect model in --device cpu";
const ALL: &str = "--scores --format raven,audacity,jsonl";

/// With five recordings in `in`, which hold six beeps.
fn project() -> Project {
    let project = beep_project();
    for (name, onsets) in [
        ("a/20240501_235958.WAV", &[1.0, 5.0][..]),
        ("a/x.wav", &[2.0]),
        ("b/x.wav", &[0.5, 4.0]),
        ("b/y.wav", &[3.0]),
        ("quiet.wav", &[]),
    ] {
        project.write_audio(&format!("in/{name}"), &beeps(7.0, onsets, 7));
    }
    project
}

fn detect(project: &Project, options: &str) -> String {
    notes(&mut project.sedge(&format!("{DETECT} {options}")))
}

fn confidences(project: &Project, folder: &str) -> Vec<f64> {
    let table = StrongTable::read(project.path(folder).join("events.tsv")).unwrap();
    let events = table
        .recordings()
        .iter()
        .flat_map(|recording| &recording.labels);
    events.map(|event| event.confidence.unwrap()).collect()
}

#[test]
fn a_rerun_reads_only_what_is_new_or_changed() {
    let project = project();
    detect(&project, &format!("{ALL} --out out"));
    project.write_audio("in/a/x.wav", &beeps(6.0, &[1.0, 3.0], 8));
    project.write_audio("in/new.wav", &beeps(3.0, &[1.0], 9));
    std::fs::remove_file(project.path("out/scores/b/y.tsv")).unwrap();
    assert_contains(
        &detect(&project, &format!("{ALL} --out out")),
        "skipping 3 recordings",
    );
    detect(&project, &format!("{ALL} --out fresh"));
    assert!(project.files("out") == project.files("fresh"));

    project.write("in/new.wav", "no longer audio");
    fail(&mut project.sedge(&format!("{DETECT} {ALL} --out out")), 1);
    assert!(
        project
            .files("out")
            .keys()
            .all(|name| !name.contains("new"))
    );
    assert!(!project.text("out/events.tsv").contains("new"));
}

#[test]
fn another_model_or_channel_leaves_nothing_of_the_earlier_run() {
    let project = project();
    let mut model =
        sedge::Model::load(&project.path("model"), sedge::Processor::cpu().device()).unwrap();
    model.description.classes = vec!["other".into()];
    model.save(&project.path("other")).unwrap();
    for (index, second) in [
        "detect other in/b --device cpu",
        "detect model in/b --channel 1 --device cpu",
    ]
    .iter()
    .enumerate()
    {
        detect(&project, &format!("{ALL} --out out{index}"));
        assert_contains(
            &notes(&mut project.sedge(&format!("{second} --out out{index}"))),
            "which this run replaces",
        );
        succeed(&mut project.sedge(&format!("{second} --out fresh{index}")));
        assert!(project.files(&format!("out{index}")) == project.files(&format!("fresh{index}")));
    }

    // Without its records, a folder's scores could be any model's.
    detect(&project, "--scores --out bare");
    std::fs::remove_dir_all(project.path("bare/.progress")).unwrap();
    succeed(&mut project.sedge("detect other in/b --device cpu --out bare"));
    assert!(project.files("bare") == project.files("fresh0"));
}

#[test]
fn another_threshold_needs_no_audio() {
    let project = project();
    let mut model =
        sedge::Model::load(&project.path("model"), sedge::Processor::cpu().device()).unwrap();
    // Every beep now stays under the model's own threshold.
    model.description.decoding[0].threshold = 1.0;
    model.save(&project.path("model")).unwrap();
    detect(&project, "--out out");
    assert!(confidences(&project, "out").is_empty());

    assert_contains(
        &detect(&project, "--out out --threshold 0.5"),
        "skipping 5 recordings",
    );
    let mut all = confidences(&project, "out");
    all.sort_by(f64::total_cmp);
    assert_eq!(all.len(), 6);
    std::fs::remove_dir_all(project.path("in")).unwrap();
    succeed(&mut project.sedge(&format!(
        "merge out --out out --threshold 0.2 --threshold beep={}",
        all[5]
    )));
    let highest = &all[all.partition_point(|&it| it < all[5])..];
    assert!(highest.len() < 6 && confidences(&project, "out") == highest);
    assert_contains(
        &fail(
            &mut project.sedge("merge out --out out --threshold bleep=0.5"),
            1,
        ),
        "its classes are beep",
    );
}

#[test]
fn every_format_holds_the_same_events() {
    let project = project();
    detect(&project, &format!("{ALL} --out out"));
    for table in ["raven", "audacity", "events.selections.txt"] {
        let scoring = format!(
            "evaluate --json --metric event --collar 0.0001 --reference out/events.tsv --events out/{table}"
        );
        let figures: Value = serde_json::from_str(&succeed(&mut project.sedge(&scoring))).unwrap();
        assert_eq!(figures["event"]["micro"]["f"], 1.0, "{table}");
    }
    let joined = project.numbers("out/events.audacity.txt");
    assert!(
        joined
            .iter()
            .any(|time| (time - (3.0 * 7.0 + 3.0)).abs() < 0.2),
        "{joined:?}"
    );

    let lines: Vec<Value> = project
        .text("out/events.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines.len(), 6);
    let after_midnight = format!(
        "2024-05-02T00:00:{:06.3}",
        lines[1]["onset"].as_f64().unwrap() - 2.0
    );
    assert_eq!(lines[1]["onset_clock"], after_midnight);
    assert!(lines[2]["onset_clock"].is_null());
    assert_contains(&project.text("out/events.tsv"), &after_midnight);
}

#[test]
fn a_table_that_someone_changed_is_never_replaced() {
    let project = project();
    let (table, foreign) = (
        "out/raven/a/x.Table.1.selections.txt",
        "out/raven/b/y.Table.1.selections.txt",
    );
    project.write(foreign, "my own selections");
    fail(
        &mut project.sedge(&format!("{DETECT} --format raven --out out")),
        1,
    );
    project.write(table, "corrected in Raven");
    assert_contains(
        &fail(
            &mut project.sedge(&format!("{DETECT} --format raven --out out")),
            1,
        ),
        "x.Table.1.selections.txt is not as sedge wrote it",
    );
    project
        .sedge(&format!("{DETECT} --channel 1 --out out"))
        .output()
        .unwrap();
    assert_eq!(
        [table, foreign].map(|file| project.text(file)),
        ["corrected in Raven", "my own selections"]
    );
}

#[test]
fn merged_shards_equal_one_run_and_a_missing_one_is_noticed() {
    let project = project();
    detect(&project, &format!("{ALL} --out whole"));
    let merge = "merge parts --format raven,audacity,jsonl --out merged";
    // The last of the six has no recordings.
    for number in [6, 1, 2, 4, 5] {
        detect(
            &project,
            &format!("--scores --shard {number}/6 --out parts/{number}"),
        );
    }
    assert_contains(
        &fail(&mut project.sedge(merge), 1),
        "missing 1 of 6 shards: 3/6",
    );
    for (odd, expected) in [
        (
            "detect model in --channel 1 --shard 3/6",
            "another model, channel",
        ),
        ("detect model in/b --shard 3/6", "other recordings"),
        ("detect model in --shard 3/5", "another number of shards"),
        ("detect model in --shard 2/6", "the same shard"),
    ] {
        succeed(&mut project.sedge(&format!("{odd} --device cpu --out parts/3")));
        assert_contains(&fail(&mut project.sedge(merge), 1), expected);
        std::fs::remove_dir_all(project.path("parts/3")).unwrap();
    }
    assert!(!project.path("merged").exists());
    assert_contains(
        &fail(
            &mut project.sedge(&format!("{DETECT} --shard 3/6 --out parts/2")),
            1,
        ),
        "it holds shard 2/6",
    );
    assert_contains(
        &fail(
            &mut project.sedge(&format!("{DETECT} --shard 0/6 --out parts/0")),
            2,
        ),
        "I from 1 to N",
    );

    detect(&project, "--scores --shard 3/6 --out parts/3");
    succeed(&mut project.sedge(merge));
    assert!(project.files("merged") == project.files("whole"));
    assert_contains(
        &detect(&project, "--scores --out merged"),
        "skipping 5 recordings",
    );
}

#[test]
fn a_merge_names_what_failed_in_a_shard() {
    let project = project();
    project.write("in/a/x.wav", "");
    detect(&project, "--shard 1/2 --out parts/1");
    fail(
        &mut project.sedge(&format!("{DETECT} --shard 2/2 --out parts/2")),
        1,
    );
    assert_contains(
        &fail(&mut project.sedge("merge parts/1 parts/2 --out parts"), 1),
        "a/x.wav failed",
    );
    assert_eq!(confidences(&project, "parts").len(), 5);
}

#[test]
fn completions_know_the_options() {
    let script = succeed(&mut Project::empty().sedge("completions bash"));
    ["--shard", "raven", "--reviewed"]
        .iter()
        .for_each(|word| assert_contains(&script, word));
}
