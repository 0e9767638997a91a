//! The figures of one system's report.

use anyhow::Result;
use sedge_eval::{Decisions, Psds, Scored};
use sedge_report::{Chart, Matrix, Section, Series};

use super::metrics::{Outcome, Outcomes, explain};
use super::options::Options;
use super::tables::counted;

pub fn precision_recall(scored: &Scored, options: &Options) -> Result<Section> {
    let mut series = Vec::new();
    for (class, name) in scored.classes().iter().enumerate() {
        let curve = scored.curve(class, &options.counting()).map_err(explain)?;
        if curve[0].references > 0.0 {
            series.push(Series::new(
                name,
                curve
                    .iter()
                    .map(|point| [point.recall(), point.precision()]),
                1.0,
            ));
        }
    }
    Ok(Section::Chart(Chart {
        title: format!("Precision and recall: {}", counted(options.counting())),
        x_label: "Recall".into(),
        y_label: "Precision".into(),
        x_max: 1.0,
        stepped: false,
        series,
        overall: None,
    }))
}

/// A chart for each PSDS among the outcomes.
pub fn psd_rocs(outcomes: &Outcomes, options: &Options) -> Vec<Section> {
    let chart = |name: String, psds: &Psds, x_max: f64| {
        let curves = psds
            .score
            .classes
            .iter()
            .zip(&psds.class_curves)
            .filter(|(_, curve)| !curve.is_empty());
        Section::Chart(Chart {
            title: format!("PSD-ROC of {name}"),
            x_label: "Effective false positives per hour".into(),
            y_label: "True positive rate".into(),
            x_max,
            stepped: true,
            series: curves
                .map(|((class, _), curve)| Series::new(class, curve.iter().copied(), x_max))
                .collect(),
            overall: Some(Series::new(
                "overall",
                psds.joint_curve.iter().copied(),
                x_max,
            )),
        })
    };
    let charts = outcomes
        .by_metric
        .iter()
        .filter_map(|(metric, outcome)| match outcome {
            Outcome::Psds(psds) => Some(chart(
                metric.name(),
                psds,
                metric.psds_settings(options)?.max_efpr,
            )),
            _ => None,
        });
    charts.collect()
}

pub fn confusions(decisions: &Decisions) -> Section {
    let classes = decisions.classes();
    let place = |class: Option<usize>| class.unwrap_or(classes.len());
    let cells = decisions
        .confusions()
        .into_iter()
        .map(|it| [place(it.reference), place(it.detected), it.count]);
    Section::Matrix(Matrix {
        title: "Confusions".into(),
        caption: "A detection counts under its own class if it overlaps a reference of it, or else under the class \
                  that covers most of it. The last column counts references that no detection of their class overlaps."
            .into(),
        names: classes.iter().cloned().chain(["(nothing)".into()]).collect(),
        cells: cells.collect(),
    })
}
