//! `sedge evaluate`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, fail, python, sedge, shared, succeed};

pub const HEADER: &str = "filename\tonset\toffset\tevent_label\n";

impl Project {
    /// Two recordings of four seconds, with a reference, detections, and the scores of three
    /// systems: `good`, `fair` and `poor`. The classes are Dog and `other`.
    pub fn with_systems(other: &str) -> Self {
        let project = Self::empty();
        project.write(
            "reference.tsv",
            format!("{HEADER}a.wav\t0\t2\tDog\na.wav\t2\t3\t{other}\nb.wav\t1\t4\t{other}\n"),
        );
        project.write(
            "events.tsv",
            format!("{HEADER}a.wav\t0.1\t2\tDog\nb.wav\t0\t1\tDog\n"),
        );
        project.write("durations.tsv", "filename\tduration\na\t4\nb\t4\n");
        for (system, right, wrong, slip) in [
            ("good", 0.9, 0.1, 0.1),
            ("fair", 0.7, 0.2, 0.8),
            ("poor", 0.4, 0.5, 0.5),
        ] {
            let a = [
                [right, wrong],
                [right, wrong],
                [wrong, right],
                [wrong, wrong],
            ];
            let b = [
                [slip, wrong],
                [wrong, right],
                [wrong, right],
                [wrong, right],
            ];
            for (clip, frames) in [("a", a), ("b", b)] {
                let rows = frames
                    .iter()
                    .zip(0..)
                    .map(|([dog, other], at)| format!("{at}\t{}\t{dog}\t{other}\n", at + 1));
                project.write(
                    &format!("{system}/{clip}.tsv"),
                    format!("onset\toffset\tDog\t{other}\n{}", rows.collect::<String>()),
                );
            }
        }
        project
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&succeed(self.sedge(arguments).arg("--json"))).unwrap()
    }

    pub fn warnings(&self, arguments: &str) -> String {
        let output = self.sedge(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, arguments: &str, status: i32, cause: &str) {
        let message = fail(&mut self.sedge(arguments), status);
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

/// Everything in `expected` must be in `found`, with numbers equal to 1e-6.
#[track_caller]
pub fn assert_holds(found: &Value, expected: &Value) {
    fn check(found: Option<&Value>, expected: &Value, place: &str) {
        match (
            found.and_then(Value::as_f64).zip(expected.as_f64()),
            expected.as_object(),
        ) {
            (Some((a, b)), _) => assert!((a - b).abs() <= 1e-6, "{place} is {a}, not {b}"),
            (_, Some(fields)) => fields.iter().for_each(|(key, value)| {
                check(
                    found.and_then(|it| it.get(key)),
                    value,
                    &format!("{place}/{key}"),
                )
            }),
            _ => assert_eq!(found, Some(expected), "{place}"),
        }
    }
    check(Some(found), expected, "");
}

pub fn keys(value: &Value) -> String {
    let mut keys: Vec<_> = value
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    keys.sort_unstable();
    keys.join(" ")
}

#[test]
fn real_outputs_get_the_peers_figures() {
    for (folder, options) in [
        (
            "scoring/desed",
            ["--events=events.tsv", "--compat=sed_eval"],
        ),
        (
            "scoring/desed_frames",
            ["--scores=scores", "--metric=psds1,psds2,best_f"],
        ),
    ] {
        let Some(folder) = shared(folder) else { return };
        let inputs = [
            "evaluate",
            "--json",
            "--reference=reference.tsv",
            "--durations=durations.tsv",
        ];
        let found = succeed(sedge().current_dir(&folder).args(inputs).args(options));
        let expected = fs::read_to_string(folder.join("expected.json")).unwrap();
        assert_holds(
            &serde_json::from_str(&found).unwrap(),
            &serde_json::from_str(&expected).unwrap(),
        );
    }
}

#[test]
fn a_thousand_random_cases_agree_with_the_peers() {
    let Some(mut python) = python() else { return };
    let summary = succeed(python.arg("scoring_check.py").arg(sedge().get_program()));
    assert!(
        summary.starts_with("1000 cases") && summary.contains(", 0 differences"),
        "{summary}"
    );
}

#[test]
fn the_inputs_decide_the_metrics() {
    let project = Project::with_systems("Cat");
    project.write(
        "tags.tsv",
        "filename\tevent_labels\na.wav\tCat,Dog\nb.wav\tCat\n",
    );
    for (inputs, metrics) in [
        (
            "reference.tsv --events events.tsv",
            "event intersection segment tagging",
        ),
        (
            "reference.tsv --scores good",
            "ap best_f kld mpauc mse psds1 psds2 soft",
        ),
        (
            "reference.tsv --scores good --alpha-st 0",
            "ap best_f kld mpauc mse psds psds1 psds2 soft",
        ),
        ("reference.tsv --events tags.tsv", "tagging"),
        ("tags.tsv --scores good", "tagging"),
    ] {
        assert_eq!(
            keys(&project.json(&format!("evaluate --reference {inputs}"))),
            metrics
        );
    }
    assert_holds(
        &project.json("evaluate --reference tags.tsv --scores good"),
        &json!({"tagging": {"micro": {"f": 1}}}),
    );
}

#[test]
fn results_have_their_documented_shape() {
    let project = Project::with_systems("Cat");
    let inputs = "evaluate --reference reference.tsv --events events.tsv --scores fair --durations durations.tsv";
    let expected = json!({
        "event": {
            "macro": {"f": 1.0 / 3.0, "precision": 0.25, "recall": 0.5, "error_rate": 1},
            "micro": {"f": 0.4},
            "classes_in_mean": 2,
            "classes": {"Cat": {"f": 0}, "Dog": {"precision": 0.5}},
        },
        "best_f": {"classes": {"Dog": {"f": 0.8, "threshold": 0.45}}},
        "psds1": {"value": 0, "classes": {"Cat": {"value": 1}}},
    });
    assert_holds(&project.json(inputs), &expected);
    for method in ["jackknife", "bootstrap"] {
        let found = project.json(&format!("{inputs} --interval {method}"));
        assert_holds(&found, &expected);
        assert_eq!(
            keys(&found["soft"]["macro"]),
            "f f_interval precision precision_interval recall recall_interval"
        );
        assert!(
            found["mse"]["value_interval"][0].as_f64() < found["mse"]["value_interval"][1].as_f64()
        );
    }
    let text = succeed(&mut project.sedge(inputs));
    assert!(
        text.contains("macro (2 of 2 classes)  0.3333     0.2500  0.5000      1.0000\n"),
        "{text}"
    );
}

#[test]
fn options_change_what_counts() {
    let project = Project::with_systems("Cat");
    for (options, f) in [
        ("--events events.tsv --metric event", 2.0 / 3.0),
        ("--events events.tsv --metric event --collar 0.05", 0.0),
        (
            "--events events.tsv --metric event --collar 0.05 --match offset",
            2.0 / 3.0,
        ),
        ("--events events.tsv --metric intersection --gtc 0.99", 0.0),
        (
            "--events events.tsv --metric segment --segment-length 4",
            2.0 / 3.0,
        ),
        ("--scores fair --metric segment", 0.8),
        ("--scores fair --metric segment --threshold -1", 0.4),
        ("--scores fair --metric best_f --counting event", 2.0 / 3.0),
    ] {
        let found = project.json(&format!(
            "evaluate --reference reference.tsv --classes Dog {options}"
        ));
        assert_holds(&found[keys(&found)], &json!({"macro": {"f": f}}));
    }
}

#[test]
fn what_the_reference_lacks_is_named_and_a_quiet_recording_counts() {
    let project = Project::empty();
    project.write(
        "reference.tsv",
        format!("{HEADER}a.wav\t0\t1\tDog\na.wav\t1\t2\tDog\nquiet.wav\n"),
    );
    project.write(
        "events.tsv",
        format!("{HEADER}a.wav\t0\t1\tDog\nquiet.wav\t0\t1\tDog\nstray.wav\t0\t1\tOwl\n"),
    );
    let arguments = "evaluate --reference reference.tsv --events events.tsv";
    assert_holds(
        &project.json(arguments),
        &json!({"event": {"micro": {"precision": 0.5}, "classes": {"Owl": {"f": null}}}}),
    );
    let warnings = project.warnings(arguments);
    for expected in [
        "not scored: stray.wav\n",
        ": Owl\n",
        "overlap or touch, for intersection: 1\n",
    ] {
        assert!(warnings.contains(expected), "{warnings}");
    }
}

#[test]
fn maestro_folders_and_pair_lists_are_read_as_they_are() {
    let project = Project::empty();
    project.write(
        "soft/soft_labels_cafe/cafe_01.txt",
        "0\t1\tpeople talking\t0.8\n1\t2\tpeople talking\t0.2\n",
    );
    project.write(
        "scores/cafe_01.tsv",
        "onset\toffset\tpeople talking\n0\t1\t0.6\n1\t2\t0.4\n2\t3\t0.2\n",
    );
    let found = project.json("evaluate --reference soft --scores scores");
    assert_eq!(keys(&found), "ap best_f kld mpauc mse soft");
    assert_holds(
        &found,
        &json!({"soft": {"macro": {"f": 8.0 / 11.0}}, "best_f": {"macro": {"f": 1}}}),
    );

    project.write("lists/a.ann", "0\t1\tDog\n2\t3\tDog\n");
    project.write("lists/a.txt", "0\t1\tDog\n");
    project.write("lists/pairs.txt", "a.ann\ta.txt\n");
    assert_holds(
        &project.json("evaluate --pairs lists/pairs.txt"),
        &json!({"event": {"micro": {"recall": 0.5}}}),
    );
}

#[test]
fn curves_are_exported_as_tables() {
    let project = Project::with_systems("=Cat");
    succeed(
        &mut project
            .sedge("evaluate --reference reference.tsv --scores fair --metric psds1 --curves out"),
    );
    assert!(
        project
            .text("out/thresholds.tsv")
            .contains("Dog\t0.2\t2\t6\t2\t0.25\t1\t1\n")
    );
    assert_eq!(
        project.text("out/psds1.tsv"),
        "event_label\tefpr\ttpr\n\t0\t0\n'=Cat\t0\t1\nDog\t0\t0\n"
    );
}

#[test]
fn bad_input_and_wrong_usage_are_told_apart() {
    let project = Project::with_systems("Cat");
    project.write("backwards.tsv", format!("{HEADER}a.wav\t2\t1\tDog\n"));
    project.write("elsewhere.tsv", format!("{HEADER}audio/z.wav\t0\t1\tDog\n"));
    project.write("tags.tsv", "filename\tevent_labels\na.wav\tDog\n");
    project.write("nan/a.tsv", "onset\toffset\tDog\n0\t1\tNaN\n");
    project.write("gap/a.tsv", "onset\toffset\tDog\n0\t1\t0.5\n2\t3\t0.5\n");
    project.write("half/a.tsv", "onset\toffset\tDog\n0\t1\t0.5\n");
    for (options, status, cause) in [
        (
            "--events backwards.tsv",
            1,
            "backwards.tsv, line 2: the offset 1 is before the onset 2",
        ),
        ("--events missing.tsv", 1, "cannot read missing.tsv"),
        ("--events elsewhere.tsv", 1, "share no recording"),
        (
            "--scores nan",
            1,
            "a.tsv, line 2: the score \"NaN\" is not a number",
        ),
        ("--scores gap", 1, "a.tsv, line 3: a gap between frames"),
        (
            "--scores half",
            1,
            "no scores for 1 of the reference's recordings, the first being b.wav",
        ),
        (
            "--events events.tsv --report no/report.html",
            1,
            "cannot write no/report.html",
        ),
        ("", 2, "--events"),
        (
            "--events events.tsv --metric psds1",
            2,
            "psds1 needs --scores",
        ),
        (
            "--events tags.tsv --metric event",
            2,
            "event needs onsets and offsets",
        ),
        (
            "--events events.tsv --segment-length 0",
            2,
            "the segment length must be",
        ),
        (
            "--events events.tsv --collar NaN",
            2,
            "the onset collar must be",
        ),
        (
            "--events events.tsv --classes Dgo",
            2,
            "the classes are Cat, Dog",
        ),
        (
            "--scores good --metric psds1 --dtc 0.5",
            2,
            "fixed settings",
        ),
    ] {
        project.assert_fails(
            &format!("evaluate --reference reference.tsv {options}"),
            status,
            cause,
        );
    }
}

#[test]
fn raven_tables_meet_the_names_of_nested_audio() {
    let project = Project::empty();
    let table = "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\n1\t0\t1\tDog\n";
    project.write("raven/x.Table.1.selections.txt", table);
    project.write("events.tsv", format!("{HEADER}card/a/x.wav\t0\t1\tDog\n"));
    project.write("durations.tsv", "filename\tduration\ncard/a/x.wav\t2\n");
    project.write(
        "scores/card/a/x.tsv",
        "onset\toffset\tDog\n0\t1\t0.9\n1\t2\t0.1\n",
    );
    let perfect = json!({"event": {"micro": {"f": 1}}, "best_f": {"micro": {"f": 1}}});
    let inputs = "--events events.tsv --scores scores --durations durations.tsv";
    let command = format!("evaluate --reference raven {inputs}");
    assert_holds(&project.json(&command), &perfect);

    project.write(
        "events.tsv",
        format!("{HEADER}card/a/x.wav\t0\t1\tDog\ncard/b/x.wav\t1\t2\tDog\n"),
    );
    project.assert_fails(
        &command,
        1,
        "\"x\" could be \"card/a/x.wav\" or \"card/b/x.wav\"",
    );
    project.write("sites/a/x.Table.1.selections.txt", table);
    let command = format!("evaluate --reference sites {inputs}");
    assert_holds(&project.json(&command), &perfect);
    assert!(
        project
            .warnings(&command)
            .contains("not scored: card/b/x.wav")
    );
}

#[test]
fn renaming_applies_to_every_input() {
    let project = Project::with_systems("Cat");
    let options = "--reference reference.tsv --metric best_f,segment --rename Dog=Pet --rename Cat=Pet --ignore Cta";
    let command = format!("evaluate {options} --events events.tsv --scores good");
    let found = project.json(&command);
    assert_eq!(keys(&found["segment"]["classes"]), "Pet");
    assert_holds(&found["best_f"], &json!({"classes": {"Pet": {"f": 1}}}));
    let compare = format!("compare {options} G=good F=fair");
    assert_holds(
        &project.json(&compare)["systems"]["G"]["best_f"],
        &found["best_f"],
    );
    for command in [command, compare] {
        assert_eq!(
            project.warnings(&command).matches("no such class").count(),
            1
        );
    }
}
