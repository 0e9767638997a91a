//! The options that set how metrics count.

use std::path::PathBuf;

use anyhow::Result;
use sedge_eval::{Collars, Counting, Criteria, Interval, Pooling, PsdsSettings, Resolution, Unit};

use super::metrics::Metric;
use crate::cli::console::usage;

#[derive(clap::Args)]
pub struct Options {
    /// Each recording's length; without it, a recording ends with its last frame or event
    #[arg(long, value_name = "PATH")]
    pub durations: Option<PathBuf>,
    /// The metrics to compute [default: those that fit the inputs]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    metric: Vec<Metric>,
    /// Score only these classes
    #[arg(long, value_name = "NAME,...")]
    classes: Vec<String>,
    /// Write an HTML report that works offline
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Put an interval on every figure [default: none for evaluate, jackknife for compare]
    #[arg(long, value_name = "METHOD")]
    interval: Option<Method>,

    /// Seconds by which an event's onset and offset may be off
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 0.2,
        help_heading = "Tolerances"
    )]
    collar: f64,
    /// Another collar for offsets
    #[arg(long, value_name = "SECONDS", help_heading = "Tolerances")]
    offset_collar: Option<f64>,
    /// Widen the offset collar to this share of the reference's length
    #[arg(
        long,
        value_name = "SHARE",
        default_value_t = 0.2,
        help_heading = "Tolerances"
    )]
    offset_share: f64,
    /// The ends by which events are matched
    #[arg(
        long = "match",
        value_name = "ENDS",
        default_value = "both",
        help_heading = "Tolerances"
    )]
    ends: Ends,
    /// The length of a segment
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 1.0,
        help_heading = "Tolerances"
    )]
    pub segment_length: f64,
    /// The share of a detection that references must cover [default: 0.5; 0.7 for psds]
    #[arg(long, value_name = "SHARE", help_heading = "Tolerances")]
    dtc: Option<f64>,
    /// The share of a reference that detections must cover [default: 0.5; 0.7 for psds]
    #[arg(long, value_name = "SHARE", help_heading = "Tolerances")]
    gtc: Option<f64>,

    /// Make detections of the frames that score above this
    #[arg(
        long,
        value_name = "SCORE",
        default_value_t = 0.5,
        help_heading = "Scores"
    )]
    pub threshold: f64,
    /// What best_f and ap count
    #[arg(
        long,
        value_name = "WHAT",
        default_value = "segment",
        help_heading = "Scores"
    )]
    counting: Counted,
    /// What soft, mse and kld compare: each segment's mean or maximum, or each frame
    #[arg(
        long,
        value_name = "HOW",
        default_value = "mean",
        help_heading = "Scores"
    )]
    pooling: Pooled,
    /// The false positive rate up to which mpauc takes the area
    #[arg(
        long,
        value_name = "RATE",
        default_value_t = 0.1,
        help_heading = "Scores"
    )]
    pub max_fpr: f64,
    /// For psds, the share of a false detection that makes a cross-trigger [default: 0.3]
    #[arg(long, value_name = "SHARE", help_heading = "Scores")]
    cttc: Option<f64>,
    /// For psds, the cost of cross-triggers [default: 0]
    #[arg(long, value_name = "COST", help_heading = "Scores")]
    alpha_ct: Option<f64>,
    /// For psds, the cost of differences between classes [default: 1]
    #[arg(long, value_name = "COST", help_heading = "Scores")]
    alpha_st: Option<f64>,
    /// For psds, the false positives per hour up to which it takes the area [default: 100]
    #[arg(long, value_name = "RATE", help_heading = "Scores")]
    max_efpr: Option<f64>,

    /// What the jackknife leaves out; metrics without segments always leave out files
    #[arg(
        long,
        value_name = "UNIT",
        default_value = "segment",
        help_heading = "Intervals"
    )]
    leave_out: LeftOut,
    /// Report the jackknife's bias-corrected estimates in place of the plain figures
    #[arg(long, help_heading = "Intervals")]
    bias_corrected: bool,
    /// How many samples the bootstrap draws
    #[arg(
        long,
        value_name = "N",
        default_value_t = 100,
        help_heading = "Intervals"
    )]
    samples: usize,
    /// The bootstrap's seed
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        help_heading = "Intervals"
    )]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Method {
    Jackknife,
    Bootstrap,
    None,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Ends {
    Both,
    Onset,
    Offset,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Counted {
    Segment,
    Event,
    Intersection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pooled {
    Mean,
    Max,
    Frames,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LeftOut {
    Segment,
    File,
}

impl Options {
    /// The metrics that were named, or else the `fitting` ones, each once.
    pub fn metrics(&self, mut fitting: Vec<Metric>) -> Result<Vec<Metric>> {
        if self.threshold.is_nan() {
            return Err(usage("--threshold must be a number"));
        }
        let sets_psds = self
            .cttc
            .or(self.alpha_ct)
            .or(self.alpha_st)
            .or(self.max_efpr)
            .is_some();
        let sets_criteria = self.dtc.or(self.gtc).is_some();
        if (sets_psds || sets_criteria) && fitting.contains(&Metric::Psds1) {
            fitting.push(Metric::Psds);
        }
        let mut metrics = Vec::new();
        for &metric in if self.metric.is_empty() {
            &fitting
        } else {
            &self.metric
        } {
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        let uses_criteria =
            metrics.contains(&Metric::Intersection) || self.counting == Counted::Intersection;
        if !metrics.contains(&Metric::Psds) && (sets_psds || (sets_criteria && !uses_criteria)) {
            return Err(usage(
                "psds1 and psds2 have fixed settings; ask for --metric psds to use your own",
            ));
        }
        Ok(metrics)
    }

    /// The classes that `--classes` picks among the `known` ones, sorted, if it was given.
    pub fn classes(&self, known: impl FnOnce() -> Vec<String>) -> Result<Option<Vec<String>>> {
        if self.classes.is_empty() {
            return Ok(None);
        }
        let (known, mut picked) = (known(), Vec::new());
        for value in &self.classes {
            // A name may itself hold a comma.
            let names = if known.contains(value) {
                vec![value.as_str()]
            } else {
                value.split(',').map(str::trim).collect()
            };
            for name in names {
                if !known.iter().any(|class| class == name) {
                    return Err(usage(format!(
                        "--classes names {name:?}, but the classes are {}",
                        known.join(", ")
                    )));
                }
                picked.push(name.to_owned());
            }
        }
        picked.sort();
        picked.dedup();
        Ok(Some(picked))
    }

    pub fn interval(&self, default: Method) -> Result<Option<Interval>> {
        let unit = match self.leave_out {
            LeftOut::Segment => Unit::Segment,
            LeftOut::File => Unit::File,
        };
        match self.interval.unwrap_or(default) {
            Method::Jackknife => Ok(Some(Interval::Jackknife {
                unit,
                corrected: self.bias_corrected,
            })),
            _ if self.bias_corrected => Err(usage("--bias-corrected needs --interval jackknife")),
            Method::Bootstrap => Ok(Some(Interval::Bootstrap {
                samples: self.samples,
                seed: self.seed,
            })),
            Method::None => Ok(None),
        }
    }

    pub fn collars(&self) -> Collars {
        Collars {
            onset: (self.ends != Ends::Offset).then_some(self.collar),
            offset: (self.ends != Ends::Onset).then_some(self.offset_collar.unwrap_or(self.collar)),
            offset_share: self.offset_share,
        }
    }

    pub fn criteria(&self, default: Criteria) -> Criteria {
        Criteria {
            dtc: self.dtc.unwrap_or(default.dtc),
            gtc: self.gtc.unwrap_or(default.gtc),
        }
    }

    pub fn psds(&self) -> PsdsSettings {
        let default = PsdsSettings::PSDS1;
        PsdsSettings {
            criteria: self.criteria(default.criteria),
            cttc: self.cttc.unwrap_or(default.cttc),
            alpha_ct: self.alpha_ct.unwrap_or(default.alpha_ct),
            alpha_st: self.alpha_st.unwrap_or(default.alpha_st),
            max_efpr: self.max_efpr.unwrap_or(default.max_efpr),
        }
    }

    pub fn counting(&self) -> Counting {
        match self.counting {
            Counted::Segment => Counting::Segments(self.segment_length),
            Counted::Event => Counting::Events(self.collars()),
            Counted::Intersection => Counting::Intersections(self.criteria(Criteria::default())),
        }
    }

    pub fn resolution(&self) -> Resolution {
        let length = self.segment_length;
        match self.pooling {
            Pooled::Mean => Resolution::Segments {
                length,
                pooling: Pooling::Mean,
            },
            Pooled::Max => Resolution::Segments {
                length,
                pooling: Pooling::Max,
            },
            Pooled::Frames => Resolution::Frames,
        }
    }
}
