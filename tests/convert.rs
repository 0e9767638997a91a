//! `sedge convert`.

use serde_json::{Value, json};

use crate::evaluate::{HEADER, assert_holds};
use crate::support::{Project, sedge, shared, succeed};

const SEQUENTIAL: &str = "filename\tevent_sequence\na.wav\tonset:Dog,offset:Dog,onset:door opens/closes,offset:door opens/closes\nb.wav\t\n";
const WEAK: &str = "filename\tevent_labels\na.wav\tDog,door opens/closes\nb.wav\t\n";

fn project() -> Project {
    let project = Project::empty();
    project.write("sheet.csv", "File;Label;Start;End\r\na.wav;door opens/closes;2;2,5\r\na.wav;Dog;0;1\r\na.wav;Dog;1;2\r\nb.wav;;;\r\n");
    project
}

#[test]
fn a_spreadsheet_becomes_each_kind_of_table() {
    let strong = format!(
        "{HEADER}a.wav\t2.0\t2.5\tdoor opens/closes\na.wav\t0.0\t1.0\tDog\na.wav\t1.0\t2.0\tDog\nb.wav\t\t\t\n"
    );
    for (kind, expected) in [
        ("strong", &*strong),
        ("sequential", SEQUENTIAL),
        ("weak", WEAK),
    ] {
        assert_eq!(
            succeed(&mut project().sedge(&format!("convert sheet.csv --to {kind}"))),
            expected
        );
    }
    let tags = json!([{"filename": "a.wav", "labels": ["Dog", "door opens/closes"]}, {"filename": "b.wav", "labels": []}]);
    assert_eq!(project().json("convert sheet.csv --to weak"), tags);
}

#[test]
fn labels_only_get_poorer_and_a_failure_keeps_the_old_file() {
    let project = project();
    assert_eq!(
        succeed(&mut project.sedge("convert sheet.csv --to sequential --out out.tsv")),
        ""
    );
    assert_eq!(
        succeed(&mut project.sedge("convert out.tsv --to weak")),
        WEAK
    );
    project.assert_fails(
        "convert out.tsv --to strong --out out.tsv",
        1,
        "do not give the times",
    );
    assert_eq!(project.text("out.tsv"), SEQUENTIAL);
}

#[test]
fn durations_cut_sequences() {
    let project = project();
    project.write("durations.tsv", "filename\tduration\na.wav\t1.5\n");
    let found = project.json("convert sheet.csv --to sequential --durations durations.tsv");
    assert_eq!(found[0]["labels"], json!(["onset:Dog", "offset:Dog"]));
    project.assert_fails(
        "convert sheet.csv --to weak --durations durations.tsv",
        2,
        "only with --to sequential",
    );
}

#[test]
fn the_tables_of_other_programs_are_read_whole() {
    let Some(folder) = shared("formats") else {
        return;
    };
    let mut expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    // Three rows name a class twice, which is one tag.
    expected["tables/weak.tsv"]["tags"] =
        json!(expected["tables/weak.tsv"]["tags"].as_u64().unwrap() - 3);
    let expected = expected.as_object().unwrap();
    let names: Vec<_> = expected
        .keys()
        .filter(|name| name.starts_with("tables/") || name.starts_with("labels/"))
        .collect();
    assert_eq!(names.len(), 11);
    for name in names {
        let (kind, count) = if name.contains("weak") {
            ("weak", "tags")
        } else {
            ("strong", "events")
        };
        let found = succeed(
            sedge()
                .args(["convert", "--json", "--to", kind])
                .arg(folder.join(name)),
        );
        let recordings: Vec<Value> = serde_json::from_str(&found).unwrap();
        let labels: Vec<_> = recordings
            .iter()
            .flat_map(|it| it["labels"].as_array().unwrap())
            .collect();
        let classes: std::collections::BTreeSet<_> = labels
            .iter()
            .map(|it| it.get("event_label").unwrap_or(it).as_str())
            .collect();
        let seconds: f64 = labels
            .iter()
            .filter_map(|it| Some(it["offset"].as_f64()? - it["onset"].as_f64()?))
            .sum();
        let found = json!({"files": recordings.len(), count: labels.len(), "classes": classes.len(), "seconds": (seconds * 1e3).round() / 1e3});
        assert_holds(&found, &expected[name]);
    }
}

#[test]
fn a_folder_gets_one_raven_or_audacity_file_per_recording() {
    let project = Project::empty();
    project.write(
        "in.tsv",
        format!("{HEADER}a/x.wav\t0.5\t1\tDog\nb/x.wav\t2\t3\tCat\nquiet.wav\n"),
    );
    for (kind, file) in [
        ("raven", "a/x.Table.1.selections.txt"),
        ("audacity", "a/x.audacity.txt"),
    ] {
        succeed(&mut project.sedge(&format!("convert in.tsv --to {kind} --out {kind}/")));
        assert!(project.text(&format!("{kind}/{file}")).contains("Dog"));
        assert_eq!(
            succeed(&mut project.sedge(&format!("convert {kind} --to strong"))),
            format!("{HEADER}a/x\t0.5\t1.0\tDog\nb/x\t2.0\t3.0\tCat\nquiet\t\t\t\n")
        );
    }
}

#[test]
fn one_file_for_several_recordings_needs_their_durations() {
    let project = Project::empty();
    project.write(
        "in.tsv",
        format!("{HEADER}x.wav\t0.5\t1\tDog\ny.wav\t2\t3\tCat\n"),
    );
    project.write(
        "durations.tsv",
        "filename\tduration\nsite/x.wav\t60\nsite/y.wav\t60\n",
    );
    project.assert_fails(
        "convert in.tsv --to raven",
        1,
        "give --durations, or --out FOLDER/",
    );
    assert_eq!(
        succeed(&mut project.sedge("convert in.tsv --to audacity --durations durations.tsv")),
        "0.500000\t1.000000\tDog\n62.000000\t63.000000\tCat\n"
    );
    succeed(
        &mut project.sedge("convert in.tsv --to raven --durations durations.tsv --out all.txt"),
    );
    assert_eq!(
        project.json("convert all.txt --to strong"),
        project.json("convert in.tsv --to strong")
    );
}

#[test]
fn a_review_gives_its_accepted_events_and_is_no_reference() {
    let project = project();
    project.write("review.csv", "filename,onset,offset,event_label,decision\na.wav,0,1,Dog,rejected\na.wav,0,1,Fox,accepted\nb.wav,0,1,Dog,rejected\n");
    let command = "convert review.csv --to strong";
    assert_eq!(
        succeed(&mut project.sedge(command)),
        format!("{HEADER}a.wav\t0.0\t1.0\tFox\n")
    );
    assert!(
        project
            .warnings(command)
            .contains("not a complete labelling")
    );
    project.assert_fails("convert review.csv --to weak", 1, "review decisions");
    project.assert_fails(
        "evaluate --reference review.csv --events sheet.csv",
        1,
        "nobody reviewed",
    );
    project.assert_fails(
        "evaluate --reference sheet.csv --events review.csv",
        1,
        "review decisions",
    );
}

#[test]
fn classes_are_renamed_and_a_misspelt_one_is_named() {
    let command = "convert sheet.csv --to weak --rename Dog=Canid --ignore Dgo";
    assert_eq!(
        succeed(&mut project().sedge(command)),
        WEAK.replace("Dog", "Canid")
    );
    assert!(
        project()
            .warnings(command)
            .contains("--ignore names \"Dgo\"")
    );
    project().assert_fails(
        "convert sheet.csv --to weak --rename Dog",
        2,
        "then its new name",
    );
}
