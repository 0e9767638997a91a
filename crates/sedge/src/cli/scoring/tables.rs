//! One system's results as tables.

use sedge_eval::{
    Counting, Criteria, Figure, Interval, KLD_CLAMP, Pooling, Rates, Resolution, Scalar, Summary,
    Unit,
};
use sedge_report::Table;

use super::metrics::{Metric, Outcomes};
use super::options::Options;

/// A table for each metric of the F family, and one for all that are a single number.
pub fn of_system(outcomes: &Outcomes, options: &Options, interval: Option<Interval>) -> Vec<Table> {
    let outcomes = &outcomes.by_metric;
    let summaries = outcomes
        .iter()
        .filter_map(|(metric, it)| Some((*metric, it.summary()?)));
    let scalars: Vec<_> = outcomes
        .iter()
        .filter_map(|(metric, it)| Some((*metric, it.scalar()?)))
        .collect();
    let mut tables: Vec<_> = summaries
        .map(|(metric, summary)| summary_table(metric, summary, options, interval))
        .collect();
    if !scalars.is_empty() {
        tables.push(scalar_table(&scalars, options, interval));
    }
    tables
}

fn summary_table(
    metric: Metric,
    summary: &Summary,
    options: &Options,
    interval: Option<Interval>,
) -> Table {
    let mut table = Table::new(
        title(&[metric], options, interval),
        ["Class", "F", "Precision", "Recall"],
    );
    table
        .columns
        .extend(summary.micro.error_rate.map(|_| "Error rate".into()));
    table
        .columns
        .extend((metric == Metric::BestF).then(|| "Threshold".into()));
    let row = |name: &str, rates: &Rates, threshold: Option<f64>| {
        let figures = [rates.f, rates.precision, rates.recall]
            .into_iter()
            .chain(rates.error_rate);
        let cells = figures
            .map(|figure| cell(figure, interval))
            .chain(threshold.map(|it| number(Some(it))));
        std::iter::once(name.to_owned()).chain(cells).collect()
    };
    let macro_name = format!(
        "macro ({} of {} classes)",
        summary.classes_in_mean,
        summary.classes.len()
    );
    table
        .rows
        .push(row(&macro_name, &summary.macro_average, None));
    table.rows.push(row("micro", &summary.micro, None));
    table.rows.extend(
        summary
            .classes
            .iter()
            .map(|class| row(&class.name, &class.rates, class.threshold)),
    );
    table
}

fn scalar_table(
    scalars: &[(Metric, &Scalar)],
    options: &Options,
    interval: Option<Interval>,
) -> Table {
    let metrics: Vec<_> = scalars.iter().map(|&(metric, _)| metric).collect();
    let names: Vec<_> = metrics.iter().map(|metric| metric.name()).collect();
    let heading = if names.len() > 1 {
        names.join(", ") + "\n"
    } else {
        String::new()
    };
    let mut table = Table::new(heading + &title(&metrics, options, interval), ["Class"]);
    table.columns.extend(names);
    let row = |name: &str, figure: &dyn Fn(&Scalar) -> Figure| {
        let cells = scalars
            .iter()
            .map(|(_, scalar)| cell(figure(scalar), interval));
        std::iter::once(name.to_owned()).chain(cells).collect()
    };
    table.rows.push(row("overall", &|scalar| scalar.overall));
    for (index, (name, _)) in scalars[0].1.classes.iter().enumerate() {
        table
            .rows
            .push(row(name, &|scalar| scalar.classes[index].1));
    }
    table
}

pub fn number(value: Option<f64>) -> String {
    match value.filter(|value| !value.is_nan()) {
        // sed_eval's error rate of a class with no references is of this size.
        Some(value) if value.abs() >= 1e6 => format!("{value:.1e}"),
        Some(value) => format!("{value:.4}"),
        None => "-".into(),
    }
}

pub fn cell(figure: Figure, interval: Option<Interval>) -> String {
    let value = number(figure.value);
    match (figure.interval, interval) {
        (Some([low, high]), Some(Interval::Jackknife { .. })) => {
            format!("{value} ± {}", number(Some((high - low) / 2.0)))
        }
        (Some([low, high]), _) => {
            format!("{value} [{}, {}]", number(Some(low)), number(Some(high)))
        }
        (None, _) => value,
    }
}

/// A line for each metric that says how it was counted, and one for the intervals.
pub fn title(metrics: &[Metric], options: &Options, interval: Option<Interval>) -> String {
    let mut lines: Vec<_> = metrics
        .iter()
        .map(|&it| format!("{}: {}", it.name(), settings(it, options)))
        .collect();
    lines.extend(interval.map(|interval| match interval {
        Interval::Jackknife { unit, corrected } => {
            let has_segments = |metric: &Metric| match metric {
                Metric::BestF => matches!(options.counting(), Counting::Segments(_)),
                _ => matches!(
                    metric,
                    Metric::Segment | Metric::Soft | Metric::Mse | Metric::Kld
                ),
            };
            let left_out = match metrics
                .iter()
                .filter(|it| unit == Unit::Segment && has_segments(it))
                .count()
            {
                0 => "files",
                count if count == metrics.len() => "segments",
                _ => "segments or, where a metric cannot, files",
            };
            let estimate = if corrected {
                ", around bias-corrected estimates"
            } else {
                ""
            };
            format!("95% intervals from the jackknife over {left_out}{estimate}")
        }
        Interval::Bootstrap { samples, .. } => {
            format!("90% intervals from {samples} bootstrap samples")
        }
    }));
    lines.join("\n")
}

fn settings(metric: Metric, options: &Options) -> String {
    let resolution = match options.resolution() {
        Resolution::Segments {
            length,
            pooling: Pooling::Mean,
        } => format!("means of {length} s segments"),
        Resolution::Segments {
            length,
            pooling: Pooling::Max,
        } => format!("maxima of {length} s segments"),
        Resolution::Frames => "frames".into(),
    };
    match metric {
        Metric::Event => counted(Counting::Events(options.collars())),
        Metric::Segment => counted(Counting::Segments(options.segment_length)),
        Metric::Intersection => counted(Counting::Intersections(
            options.criteria(Criteria::default()),
        )),
        Metric::Tagging => "the classes in each recording".into(),
        Metric::Psds1 | Metric::Psds2 | Metric::Psds => {
            metric.psds_settings(options).map_or(String::new(), |it| {
                let cross = if it.alpha_ct > 0.0 {
                    format!(", CTTC {}, α_ct {}", it.cttc, it.alpha_ct)
                } else {
                    String::new()
                };
                format!(
                    "DTC {}, GTC {}{cross}, α_st {}, up to {} per hour",
                    it.criteria.dtc, it.criteria.gtc, it.alpha_st, it.max_efpr
                )
            })
        }
        Metric::BestF => format!(
            "each class's best threshold, on {}",
            counted(options.counting())
        ),
        Metric::Ap => format!("average precision on {}", counted(options.counting())),
        Metric::Mpauc => format!(
            "ROC of {} s segments, up to a false positive rate of {}",
            options.segment_length, options.max_fpr
        ),
        Metric::Soft | Metric::Mse => resolution,
        Metric::Kld => format!("{resolution}, with scores kept {KLD_CLAMP:e} from 0 and 1"),
    }
}

pub fn counted(counting: Counting) -> String {
    match counting {
        Counting::Segments(length) => format!("{length} s segments"),
        Counting::Intersections(Criteria { dtc, gtc }) => {
            format!("overlaps with DTC {dtc} and GTC {gtc}")
        }
        Counting::Events(collars) => {
            let onsets = collars
                .onset
                .map(|collar| format!("onsets within {collar} s"));
            let share = (collars.offset_share * 1e4).round() / 100.0;
            let offsets = collars
                .offset
                .map(|collar| format!("offsets within {collar} s or {share}%"));
            onsets
                .into_iter()
                .chain(offsets)
                .collect::<Vec<_>>()
                .join(", ")
        }
    }
}
