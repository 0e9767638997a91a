//! `sedge synth`

use sedge::labels::StrongTable;
use serde_json::Value;

use crate::support::{Project, assert_contains, fail, succeed};

const SYNTH: &str =
    "synth --events events --backgrounds backgrounds --count 3 --seconds 1 --out set";

fn recordings() -> Project {
    let project = Project::empty();
    let tone = |step: f32| Vec::from_iter((0..4410).map(|i| (step * i as f32).sin()));
    project.write_audio("events/beep/a.wav", &tone(0.3));
    project.write_audio("backgrounds/hum.wav", &tone(0.02));
    project
}

#[test]
fn it_writes_a_set_and_describes_it() {
    let project = recordings();
    let mut command = project.sedge(&format!("{SYNTH} --per-clip 2 --level -6..3 --json"));
    let result: Value = serde_json::from_str(&succeed(&mut command)).unwrap();
    assert_eq!(result["sample_rate"], 44_100);
    assert_eq!(result["classes"]["beep"]["events"], 6);
    let strong = StrongTable::read(project.path("set/strong.tsv")).unwrap();
    assert_eq!(strong.len(), 3);

    assert_contains(&fail(&mut command, 1), "add --replace");
    assert_contains(
        &succeed(&mut project.sedge(&format!("{SYNTH} --replace"))),
        "clips: 3, each 1 s at 44100 Hz",
    );
}

#[test]
fn a_limit_is_wrong_usage_and_a_bad_file_fails_alone() {
    let project = recordings();
    let errors = fail(&mut project.sedge(&format!("{SYNTH} --per-clip 4..2")), 2);
    assert_contains(&errors, "is 2, but must be from 4 to 200");

    project.write("events/beep/b.wav", "");
    assert_contains(
        &fail(&mut project.sedge(SYNTH), 1),
        "b.wav: the file is empty",
    );
    assert!(project.path("set/strong.tsv").exists());
}
