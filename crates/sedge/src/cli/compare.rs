//! `sedge compare`: several systems against one reference, and how far the metrics agree on them.

use std::path::PathBuf;

use anyhow::Result;
use sedge_eval::{Decisions, Scored, Setup};
use sedge_labels::AtomicFile;
use sedge_report::{Page, Section, Timeline};

use super::console::{print_json, print_tables, usage};
use super::label_options::LabelArgs;
use super::scoring::metrics::{Metric, Outcome, Outcomes};
use super::scoring::options::{Method, Options};
use super::scoring::reader::Reader;
use super::scoring::reference::Labelled;
use super::scoring::standings::Standings;
use super::scoring::warnings::Warnings;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The true labels: a strong, soft, Raven or Audacity table, or a folder of them
    #[arg(long, value_name = "PATH")]
    reference: PathBuf,
    /// Each system's name and its folder of frame scores
    #[arg(value_name = "NAME=SCORES_DIR", required = true, value_parser = System::parse)]
    systems: Vec<System>,
    /// Add DCASE's ranking score: PSDS1 and PSDS2 relative to those of this system
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    labels: LabelArgs,
}

#[derive(Clone)]
struct System {
    name: String,
    folder: PathBuf,
}

impl System {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let parts = text
            .split_once('=')
            .filter(|(name, folder)| !name.is_empty() && !folder.is_empty());
        let (name, folder) = parts.ok_or("expected a name, then =, then a folder")?;
        Ok(Self {
            name: name.into(),
            folder: folder.into(),
        })
    }
}

impl Args {
    /// The baseline's place among the systems, whose names must differ.
    fn baseline(&self) -> Result<Option<usize>> {
        let place = |name: &String| self.systems.iter().position(|system| system.name == *name);
        if let Some((_, twin)) = self
            .systems
            .iter()
            .enumerate()
            .find(|(index, it)| place(&it.name) != Some(*index))
        {
            return Err(usage(format!("two systems are named {:?}", twin.name)));
        }
        let find = |name| {
            place(name)
                .ok_or_else(|| usage(format!("--baseline {name:?} is not among the systems")))
        };
        self.baseline.as_ref().map(find).transpose()
    }

    fn metrics(&self, reference: &Labelled) -> Result<Vec<Metric>> {
        use Metric::*;
        let others = if reference.soft.is_some() {
            [Mse, Kld]
        } else {
            [Psds1, Psds2]
        };
        let mut metrics = self.options.metrics([[BestF, Soft], others].concat())?;
        for needed in [Psds1, Psds2] {
            if self.baseline.is_some() && !metrics.contains(&needed) {
                metrics.push(needed);
            }
        }
        reference.check_fits(&metrics, &self.reference)?;
        Ok(metrics)
    }
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let options = &args.options;
    let (baseline, interval) = (args.baseline()?, options.interval(Method::Jackknife)?);
    let mut reader = Reader::new(args.labels.options());
    let reference = reader.reference(&args.reference)?;
    let metrics = args.metrics(&reference)?;
    let durations = reader.durations(options.durations.as_deref(), &reference)?;
    // Every system is scored on the same classes, whatever else it has columns for.
    let known = reference.classes();
    let classes = options
        .classes(|| known.clone())?
        .unwrap_or_else(|| known.clone());
    let setup = Setup {
        classes: Some(&classes),
        durations: durations.as_ref(),
        interval,
        ..Setup::default()
    };

    let mut warnings = Warnings::default();
    let mut timeline = (options.report.is_some() && reference.has_times).then(|| {
        Timeline::new(
            &reference.events,
            reference.soft.as_ref(),
            &classes,
            args.systems.len(),
        )
    });
    let mut results = Vec::new();
    for System { name, folder } in &args.systems {
        let scores = reader.scores(folder, &reference)?;
        let scored = reference.score(&scores, &setup, folder)?;
        let decisions = metrics
            .iter()
            .any(|metric| !metric.needs_scores())
            .then(|| {
                Decisions::new(
                    &reference.events,
                    &scored.detections(&vec![options.threshold; classes.len()]),
                    &setup,
                )
            });
        let outcomes = Outcomes::compute(&metrics, decisions.as_ref(), Some(&scored), options)?;
        warnings.about_scores(name, scored.notes(), &outcomes, options);
        let unknown: Vec<_> = scores
            .classes
            .iter()
            .filter(|class| !known.contains(class))
            .cloned()
            .collect();
        warnings.name(
            &format!("classes of {name} that the reference lacks are not scored"),
            &unknown,
        );
        if let Some(timeline) = &mut timeline {
            let detections = scored.detections(&thresholds(&scored, &outcomes, options));
            timeline.add(name, &detections, |clip, class| {
                Some(scored.frames(clip, class))
            });
        }
        results.push((name.clone(), outcomes));
    }
    reader.finish(&mut warnings);

    let standings = Standings::new(results, baseline);
    let tables = standings.tables(options, interval);
    if let Some(path) = &options.report {
        let threshold = if metrics.contains(&Metric::BestF) {
            "each class's best threshold".into()
        } else {
            options.threshold.to_string()
        };
        let mut notes = vec![
            reference.describe(&args.reference),
            format!("Detections in the timeline: the frames that score above {threshold}"),
        ];
        notes.extend(warnings.into_notes());
        let mut sections: Vec<_> = tables.iter().cloned().map(Section::Table).collect();
        sections.push(standings.figures());
        sections.extend(timeline.map(Section::Timeline));
        let page = Page {
            title: "Comparison of systems".into(),
            notes,
            sections,
        };
        AtomicFile::write_with(path, |file| page.write(file))?;
    }
    if json {
        print_json(&standings.json())
    } else {
        Ok(print_tables(&tables)?)
    }
}

/// Each class's best threshold if that was found, or else the one that was given.
fn thresholds(scored: &Scored, outcomes: &Outcomes, options: &Options) -> Vec<f64> {
    let best = outcomes.get(Metric::BestF).and_then(Outcome::summary);
    let of_class = |class: usize| {
        best?.classes[class]
            .threshold
            .filter(|threshold| !threshold.is_nan())
    };
    (0..scored.classes().len())
        .map(|class| of_class(class).unwrap_or(options.threshold))
        .collect()
}
