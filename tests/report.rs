//! The HTML reports, opened in headless Chromium.

use serde_json::{Value, json};

use crate::browser::{Browser, HOSTILE};
use crate::support::{Project, succeed};

const PROBE: &str = r#"
    const lanes = () => all(".lane").map((lane) => [
      lane.querySelector("title").textContent,
      ...[".soft", ".reference", ".score", ".detection"].map((part) => lane.querySelectorAll(part).length),
    ]);
    const seen = {};"#;

/// Makes a report, opens it, takes the `steps`, and returns what they put into `seen`.
fn inspect(project: &Project, arguments: &str, steps: &str) -> Option<Value> {
    let mut browser = Browser::start(project)?;
    succeed(project.sedge(arguments).args(["--report", "report.html"]));
    browser.open(&project.path("report.html"));
    browser.assert_sound();
    let seen = browser.run(&format!("{PROBE} {steps} seen"));
    browser.assert_sound();
    Some(seen)
}

#[test]
fn one_systems_report_has_its_tables_curves_confusions_and_timeline() {
    let steps = r#"
        seen.names = texts(".table tbody th").slice(0, 4);
        seen.cells = texts(".table tbody td").slice(0, 4);
        seen.curves = all(".chart").map((chart) => chart.querySelectorAll("path.curve[d^=M]").length);
        seen.legend = texts(".chart .legend span").slice(0, 2);
        seen.confusions = texts(".matrix td");
        seen.files = texts("select#file option");
        seen.first = lanes();
        choose("file", "b.wav");
        seen.second = lanes();
        choose("from", "2");
        seen.zoomed = lanes();"#;
    for class in ["<script>", HOSTILE] {
        let arguments = "evaluate --reference reference.tsv --events events.tsv --scores fair";
        let Some(seen) = inspect(&Project::with_systems(class), arguments, steps) else {
            return;
        };
        assert_eq!(
            seen["names"],
            json!(["macro (2 of 2 classes)", "micro", class, "Dog"])
        );
        assert_eq!(
            seen["cells"],
            json!(["0.3333", "0.2500", "0.5000", "1.0000"])
        );
        assert_eq!(seen["curves"], json!([2, 3, 3]));
        assert_eq!(seen["legend"], json!([class, "Dog"]));
        assert_eq!(
            seen["confusions"],
            json!(["", "", "2", "", "1", "", "", "1", ""])
        );
        assert_eq!(seen["files"], json!(["a.wav", "b.wav"]));
        assert_eq!(
            seen["first"],
            json!([[class, 0, 1, 1, 0], ["Dog", 0, 1, 1, 1]])
        );
        assert_eq!(
            seen["second"],
            json!([[class, 0, 1, 1, 0], ["Dog", 0, 0, 1, 1]])
        );
        assert_eq!(seen["zoomed"][1], json!(["Dog", 0, 0, 1, 0]));
    }
}

#[test]
fn a_comparison_has_its_intervals_rank_plot_and_timeline() {
    let project = Project::with_systems("<script>");
    project.write(
        "reference.tsv",
        "a.wav\t0\t2\tDog\t0.9\na.wav\t2\t3\tDog\t0.2\nb.wav\t1\t4\t<script>\t0.7\n",
    );
    let steps = r#"
        seen.whiskers = count(".intervals .whisker");
        seen.order = texts(".intervals svg:first-child text.name");
        choose("up", "kld");
        seen.plot = [document.querySelector(".ranks svg").ariaLabel, count(".ranks .dot")];
        seen.classes = texts("select#class option");
        seen.first = lanes();
        choose("file", "b.wav");
        choose("class", "<script>");
        seen.second = lanes();"#;
    let Some(seen) = inspect(
        &project,
        "compare --reference reference.tsv poor=poor <img>=good",
        steps,
    ) else {
        return;
    };
    assert_eq!(seen["whiskers"], 2 * 4);
    assert_eq!(seen["order"], json!(["<img>", "poor"]));
    assert_eq!(
        seen["plot"],
        json!(["Rank by kld against rank by best_f", 2])
    );
    assert_eq!(seen["classes"], json!(["<script>", "Dog"]));
    assert_eq!(
        seen["first"],
        json!([["poor", 2, 1, 1, 1], ["<img>", 2, 1, 1, 1]])
    );
    assert_eq!(seen["second"][1], json!(["<img>", 1, 1, 1, 1]));
}
