//! `sedge compare`.

use serde_json::json;

use crate::evaluate::{assert_holds, keys};
use crate::support::{Project, succeed};

const COMPARE: &str =
    "compare --reference reference.tsv --durations durations.tsv P=poor G=good F=fair";

#[test]
fn systems_are_ranked_by_the_figures_that_evaluate_gives() {
    let project = Project::with_systems("Cat");
    let found = project.json(COMPARE);
    let alone = "evaluate --reference reference.tsv --scores fair --interval jackknife --metric best_f,soft,psds1,psds2";
    assert_holds(&found["systems"]["F"], &project.json(alone));
    let expected = json!({
        "systems": {
            "G": {"soft": {"rank": 1, "star": false}, "best_f": {"rank": 1}},
            "F": {"soft": {"rank": 2}, "psds1": {"rank": 2.5}},
            "P": {"soft": {"rank": 3, "star": false}},
        },
        "spearman": {"soft": {"best_f": 1, "psds1": 0.75_f64.sqrt()}},
    });
    assert_holds(&found, &expected);
    let text = succeed(&mut project.sedge("compare --reference reference.tsv P=poor G=good"));
    assert!(
        text.lines()
            .any(|line| line.starts_with("G ") && line.contains(" ± ") && line.contains(" * ")),
        "{text}"
    );
    assert!(text.contains("Spearman"));
}

#[test]
fn soft_references_rank_by_error_too_and_the_lowest_wins() {
    let project = Project::with_systems("Cat");
    project.write("reference.tsv", "filename\tonset\toffset\tevent_label\tvalue\na.wav\t0\t2\tDog\t0.9\nb.wav\t0\t1\tDog\t0.1\n");
    let found = project.json(COMPARE);
    assert_eq!(keys(&found["spearman"]), "best_f kld mse soft");
    assert_holds(
        &found["systems"]["G"],
        &json!({"mse": {"rank": 1}, "kld": {"rank": 1}}),
    );
    assert!(
        project
            .warnings(COMPARE)
            .contains("classes of G that the reference lacks are not scored: Cat")
    );
}

#[test]
fn a_baseline_adds_the_ranking_score() {
    let project = Project::with_systems("Cat");
    let found = project.json(&format!("{COMPARE} --metric soft --baseline G"));
    assert_eq!(keys(&found["spearman"]), "psds1 psds2 ranking_score soft");
    assert_holds(
        &found["systems"],
        &json!({"G": {"ranking_score": {"value": 1, "rank": 1}}, "F": {"ranking_score": {"value": 0}}}),
    );
    let against_zero = project.json(&format!("{COMPARE} --baseline F"));
    assert_holds(
        &against_zero["systems"]["G"],
        &json!({"ranking_score": {"value": null, "rank": null}}),
    );
}

#[test]
fn unclear_names_are_wrong_usage() {
    let project = Project::with_systems("Cat");
    project.assert_fails(
        &format!("{COMPARE} G=fair"),
        2,
        "two systems are named \"G\"",
    );
    project.assert_fails(
        &format!("{COMPARE} --baseline X"),
        2,
        "not among the systems",
    );
    project.assert_fails(&format!("{COMPARE} good"), 2, "expected a name");
    project.assert_fails(&format!("{COMPARE} X=missing"), 1, "cannot read missing");
}
