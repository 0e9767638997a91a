//! `sedge aggregate`

use sedge_crowd::SimulatedCrowd;
use sedge_labels::{Event, SoftTable, StrongTable, VoteTable};
use serde_json::Value;

use crate::support::{Project, assert_contains, fail, succeed};

const HEADER: &str = "filename\tonset\toffset\tvoter\tevent_labels\n";

fn with_votes(text: impl AsRef<[u8]>) -> Project {
    let project = Project::empty();
    project.write("votes.tsv", text);
    project
}

fn aggregate(project: &Project, options: &str) -> Value {
    let command = format!("aggregate votes.tsv --out out.tsv --json {options}");
    serde_json::from_str(&succeed(&mut project.sedge(&command))).unwrap()
}

#[test]
fn shares_and_thresholds_are_those_worked_by_hand() {
    let rows = "a.wav\t0\t2\tv1\tdog,cat\na.wav\t0\t2\tv2\tdog\na.wav\t1\t3\tv1\t\na.wav\t1\t3\tv3\tNA\nb.wav\t4\t5\tv1\t\n";
    let project = with_votes(format!("{HEADER}{rows}"));
    assert_eq!(
        aggregate(&project, "--equal-weights")["unheard_seconds"],
        4.0
    );
    assert_eq!(
        project.text("out.tsv"),
        "filename\tonset\toffset\tevent_label\tvalue\n\
         a.wav\t0.0\t1.0\tcat\t0.5\n\
         a.wav\t0.0\t1.0\tdog\t1.0\n\
         a.wav\t1.0\t2.0\tcat\t0.25\n\
         a.wav\t1.0\t2.0\tdog\t0.5\n\
         b.wav\t\t\t\t\n"
    );
    assert_eq!(SoftTable::read(project.path("out.tsv")).unwrap().len(), 2);

    let [cat, dog] = ["cat", "dog"].map(|class| Event::new(0.0, 1.0, class));
    for (hard, threshold, events) in [
        ("0.5", 0.5, vec![dog.clone()]),
        ("mid-range", 0.25, vec![cat, dog]),
    ] {
        let result = aggregate(&project, &format!("--equal-weights --hard {hard}"));
        assert_eq!(result["thresholds"]["cat"], threshold);
        let expected = StrongTable::from_iter([("a.wav", events), ("b.wav", Vec::new())]);
        assert_eq!(
            StrongTable::read(project.path("out.tsv")).unwrap(),
            expected
        );
    }
}

#[test]
fn a_class_that_was_not_offered_gets_no_opinion() {
    let project = with_votes(
        "filename,onset,offset,voter,event_labels,offered\na.wav,0,1,v1,dog,\"cat,dog\"\na.wav,0,1,v2,,cat\n",
    );
    aggregate(&project, "--equal-weights");
    assert!(
        project
            .text("out.tsv")
            .ends_with("value\na.wav\t0.0\t1.0\tdog\t1.0\n")
    );

    let votes = VoteTable::read(project.path("votes.tsv")).unwrap();
    votes
        .write(std::fs::File::create(project.path("copy.tsv")).unwrap())
        .unwrap();
    assert_eq!(VoteTable::read(project.path("copy.tsv")).unwrap(), votes);
}

#[test]
fn simulated_guessers_are_found_out() {
    let events = vec![
        Event::new(30.0, 70.0, "dog"),
        Event::new(50.0, 120.0, "rain"),
    ];
    let truth = StrongTable::from_iter([("a.wav", events)]);
    let crowd = SimulatedCrowd::new(vec![1.0, 1.0, 0.0, 0.0, 0.0], 1);
    let mut text = Vec::new();
    crowd
        .vote(&truth, &truth.map(|_| 200.0))
        .unwrap()
        .write(&mut text)
        .unwrap();
    let project = with_votes(text);
    let result = aggregate(&project, "--hard 0.5");
    for (planted, number) in crowd.competences.iter().zip(1..) {
        let found = result["voters"][format!("simulated-{number}")]["competence"]
            .as_f64()
            .unwrap();
        assert!((found - planted).abs() < 0.15, "{result}");
    }
    // Half of a 10 s window's votes reach 4 to 5 s beyond an event.
    let found = StrongTable::read(project.path("out.tsv")).unwrap();
    let (found, truth) = (found.get("a.wav").unwrap(), truth.get("a.wav").unwrap());
    assert_eq!(found.len(), truth.len());
    for (found, truth) in found.iter().zip(truth) {
        assert!(
            (4.0..=5.0).contains(&(truth.onset - found.onset)),
            "{found:?}"
        );
        assert!(
            (4.0..=5.0).contains(&(found.offset - truth.offset)),
            "{found:?}"
        );
    }
}

#[test]
fn bad_votes_are_refused_with_their_line() {
    let many_classes: String = (0..10_001)
        .map(|it| format!("a.wav\t0\t1\tv{it}\tc{it}\n"))
        .collect();
    for (rows, cause) in [
        ("", "votes.tsv: it holds no votes"),
        ("a.wav\t0\t1\tv1\t\n", "votes.tsv: no vote names a class"),
        ("a.wav\t0\t1\t\tdog\n", "line 2: the voter is missing"),
        (
            "a.wav\t1\t1\tv1\tdog\n",
            "line 2: the offset 1 is not after",
        ),
        (
            "a.wav\t0\t1\tv1\tdog\na.wav\t0.0\t1\tv1\tcat\n",
            "line 3: \"v1\" already voted on this window in line 2",
        ),
        (&many_classes, "past the limit"),
    ] {
        let project = with_votes(format!("{HEADER}{rows}"));
        assert_contains(
            &fail(&mut project.sedge("aggregate votes.tsv --out out.tsv"), 1),
            cause,
        );
        assert!(!project.path("out.tsv").exists());
    }
    let project = with_votes(
        "filename\tonset\toffset\tvoter\tevent_labels\toffered\na.wav\t0\t1\tv1\tdog\tcat\n",
    );
    let refusal = fail(&mut project.sedge("aggregate votes.tsv --out out.tsv"), 1);
    assert_contains(&refusal, "line 2: \"dog\" is ticked, but was not offered");
    assert_contains(
        &fail(
            &mut project.sedge("aggregate votes.tsv --out ./votes.tsv"),
            2,
        ),
        "overwrite",
    );
}
