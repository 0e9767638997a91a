//! The metrics by name, and computing a list of them for one system.

use anyhow::Result;
use clap::ValueEnum;
use sedge_eval::{
    Counting, Criteria, Decisions, Error, Figure, Psds, PsdsSettings, Scalar, Scored, Summary,
};
use serde::{Serialize, Serializer};

use super::options::Options;
use crate::cli::console::usage;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Metric {
    /// F and error rate of events matched within a collar
    Event,
    /// F and error rate of segments
    Segment,
    /// F and error rate of events matched by overlap
    Intersection,
    /// F and error rate of the classes in each recording
    Tagging,
    /// PSDS for exact timing
    Psds1,
    /// PSDS for telling classes apart
    Psds2,
    /// PSDS with your own settings
    Psds,
    /// F at each class's best threshold
    #[value(alias = "best-f")]
    BestF,
    /// Average precision
    Ap,
    /// Mean partial area under the segment ROC
    Mpauc,
    /// Soft precision, recall and F
    Soft,
    /// Mean squared error
    Mse,
    /// Kullback-Leibler divergence
    Kld,
}

impl Metric {
    pub const OF_DECISIONS: [Self; 4] = [
        Self::Event,
        Self::Segment,
        Self::Intersection,
        Self::Tagging,
    ];

    pub fn name(self) -> String {
        self.to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    pub fn needs_scores(self) -> bool {
        !Self::OF_DECISIONS.contains(&self)
    }

    pub fn is_higher_better(self) -> bool {
        !matches!(self, Self::Mse | Self::Kld)
    }

    /// Whether joining references that overlap or touch can change the figure.
    pub fn merges_references(self, options: &Options) -> bool {
        match self {
            Self::BestF | Self::Ap => !matches!(options.counting(), Counting::Segments(_)),
            _ => self == Self::Intersection || self.psds_settings(options).is_some(),
        }
    }

    pub fn psds_settings(self, options: &Options) -> Option<PsdsSettings> {
        match self {
            Self::Psds1 => Some(PsdsSettings::PSDS1),
            Self::Psds2 => Some(PsdsSettings::PSDS2),
            Self::Psds => Some(options.psds()),
            _ => None,
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Summary(Box<Summary>),
    Scalar(Scalar),
    Psds(#[serde(serialize_with = "score_only")] Psds),
}

fn score_only<S: Serializer>(psds: &Psds, serializer: S) -> Result<S::Ok, S::Error> {
    psds.score.serialize(serializer)
}

impl From<Summary> for Outcome {
    fn from(summary: Summary) -> Self {
        Self::Summary(Box::new(summary))
    }
}

impl Outcome {
    pub fn summary(&self) -> Option<&Summary> {
        if let Self::Summary(summary) = self {
            Some(summary)
        } else {
            None
        }
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        match self {
            Self::Summary(_) => None,
            Self::Scalar(scalar) | Self::Psds(Psds { score: scalar, .. }) => Some(scalar),
        }
    }

    /// The figure by which systems are ranked.
    pub fn headline(&self) -> Figure {
        match self {
            Self::Summary(summary) => summary.macro_average.f,
            Self::Scalar(scalar) | Self::Psds(Psds { score: scalar, .. }) => scalar.overall,
        }
    }
}

/// One system's results, in the order asked for. As JSON, it has one key per metric.
pub struct Outcomes {
    pub by_metric: Vec<(Metric, Outcome)>,
    /// How many scores the soft metrics clamped to the range from 0 to 1.
    pub clamped: usize,
}

impl Serialize for Outcomes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.by_metric
                .iter()
                .map(|(metric, outcome)| (metric.name(), outcome)),
        )
    }
}

impl Outcomes {
    pub fn compute(
        metrics: &[Metric],
        decisions: Option<&Decisions>,
        scored: Option<&Scored>,
        options: &Options,
    ) -> Result<Self> {
        let needs_soft = metrics
            .iter()
            .any(|metric| matches!(metric, Metric::Soft | Metric::Mse | Metric::Kld));
        let soft = scored
            .filter(|_| needs_soft)
            .map(|scored| scored.soft(options.resolution()))
            .transpose()
            .map_err(explain)?;
        let outcome = |metric: Metric| -> Option<sedge_eval::Result<Outcome>> {
            Some(match metric {
                Metric::Event => decisions?.event(&options.collars()).map(Outcome::from),
                Metric::Segment => decisions?
                    .segment(options.segment_length)
                    .map(Outcome::from),
                Metric::Intersection => decisions?
                    .intersection(&options.criteria(Criteria::default()))
                    .map(Outcome::from),
                Metric::Tagging => decisions?.tagging().map(Outcome::from),
                Metric::Psds1 | Metric::Psds2 | Metric::Psds => scored?
                    .psds(&metric.psds_settings(options)?)
                    .map(Outcome::Psds),
                Metric::BestF => scored?.best_f(&options.counting()).map(Outcome::from),
                Metric::Ap => scored?
                    .average_precision(&options.counting())
                    .map(Outcome::Scalar),
                Metric::Mpauc => scored?
                    .partial_auc(options.segment_length, options.max_fpr)
                    .map(Outcome::Scalar),
                Metric::Soft => Ok(soft.as_ref()?.soft.clone().into()),
                Metric::Mse => Ok(Outcome::Scalar(soft.as_ref()?.mse.clone())),
                Metric::Kld => Ok(Outcome::Scalar(soft.as_ref()?.kld.clone())),
            })
        };
        let mut by_metric = Vec::new();
        for &metric in metrics {
            let outcome = outcome(metric)
                .ok_or_else(|| usage(format!("{} needs --scores", metric.name())))?;
            by_metric.push((metric, outcome.map_err(explain)?));
        }
        Ok(Self {
            by_metric,
            clamped: soft.map_or(0, |soft| soft.clamped),
        })
    }

    pub fn get(&self, metric: Metric) -> Option<&Outcome> {
        self.by_metric
            .iter()
            .find(|(known, _)| *known == metric)
            .map(|(_, outcome)| outcome)
    }
}

/// An error of the metrics in the terms of the command line.
pub fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Setting { .. } | Error::NoCollar => usage(error),
        Error::NoColumn(_) => anyhow::anyhow!("{error}; --classes picks the classes to score"),
        _ => error.into(),
    }
}
