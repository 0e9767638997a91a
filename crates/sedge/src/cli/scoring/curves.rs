//! Curves as tables, for plotting elsewhere.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use sedge_eval::{Counting, Scored};
use sedge_labels::{AtomicFile, text_cell};

use super::metrics::{Outcome, Outcomes, explain};

/// Writes `thresholds.tsv`, and the PSD-ROC of each PSDS as `<metric>.tsv`.
pub fn export(
    folder: &Path,
    scored: &Scored,
    counting: Counting,
    outcomes: &Outcomes,
) -> Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    let mut file = AtomicFile::create(folder.join("thresholds.tsv"))?;
    writeln!(
        file,
        "event_label\tscore\thits\tfalse_alarms\treferences\tprecision\trecall\tfpr"
    )?;
    for (class, name) in scored.classes().iter().enumerate() {
        let curve = scored.curve(class, &counting).map_err(explain)?;
        // Only segments have true negatives.
        let negatives = curve
            .last()
            .filter(|_| matches!(counting, Counting::Segments(_)))
            .map(|it| it.false_alarms);
        for point in &curve {
            let fpr = point.false_alarms / negatives.unwrap_or(f64::NAN);
            let numbers = [
                point.score,
                point.hits,
                point.false_alarms,
                point.references,
                point.precision(),
                point.recall(),
                fpr,
            ];
            let cells = numbers.map(|number| {
                if number.is_nan() {
                    String::new()
                } else {
                    number.to_string()
                }
            });
            writeln!(file, "{}\t{}", text_cell(name), cells.join("\t"))?;
        }
    }
    file.commit()?;

    for (metric, outcome) in &outcomes.by_metric {
        let Outcome::Psds(psds) = outcome else {
            continue;
        };
        let mut file = AtomicFile::create(folder.join(format!("{}.tsv", metric.name())))?;
        writeln!(file, "event_label\tefpr\ttpr")?;
        let classes = scored
            .classes()
            .iter()
            .map(String::as_str)
            .zip(&psds.class_curves);
        for (name, curve) in std::iter::once(("", &psds.joint_curve)).chain(classes) {
            for [efpr, tpr] in curve {
                writeln!(file, "{}\t{efpr}\t{tpr}", text_cell(name))?;
            }
        }
        file.commit()?;
    }
    Ok(())
}
