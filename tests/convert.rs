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
fn the_tables_of_desed_and_maestro_are_read_whole() {
    let Some(folder) = shared("formats") else {
        return;
    };
    let mut expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    // Three rows name a class twice, which is one tag.
    expected["tables/weak.tsv"]["tags"] =
        json!(expected["tables/weak.tsv"]["tags"].as_u64().unwrap() - 3);
    for name in [
        "tables/gt_dev.csv",
        "tables/public.tsv",
        "tables/synthetic.tsv",
        "tables/weak.tsv",
    ] {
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
