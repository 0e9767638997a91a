//! `sedge evaluate`: one system against a reference.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sedge_eval::{Compat, Decisions, Scored, Setup};
use sedge_labels::{AtomicFile, Durations, ScoreSet, StrongTable};
use sedge_report::{Page, Section, Timeline};

use super::console::{print_json, print_tables, usage};
use super::label_options::LabelArgs;
use super::scoring::metrics::{Metric, Outcomes};
use super::scoring::options::{Method, Options};
use super::scoring::reader::Reader;
use super::scoring::reference::Labelled;
use super::scoring::warnings::Warnings;
use super::scoring::{curves, figures, tables};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The true labels: a strong, soft, weak, Raven or Audacity table, or a folder of them
    #[arg(long, value_name = "PATH", required_unless_present = "pairs")]
    reference: Option<PathBuf>,
    /// The system's detected events
    #[arg(long, value_name = "PATH", required_unless_present_any = ["scores", "pairs"])]
    events: Option<PathBuf>,
    /// The system's frame scores: a folder with one table per recording
    #[arg(long, value_name = "DIR")]
    scores: Option<PathBuf>,
    /// sed_eval's list of reference and estimate files, in place of --reference and --events
    #[arg(long, value_name = "FILE", conflicts_with_all = ["reference", "events", "scores", "label_column"])]
    pairs: Option<PathBuf>,
    /// Give another tool's event and segment figures, quirks included
    #[arg(long, value_name = "TOOL")]
    compat: Option<Tool>,
    /// Write the precision-recall, ROC and PSD-ROC curves to this folder as tables
    #[arg(long, value_name = "DIR", requires = "scores")]
    curves: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    labels: LabelArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tool {
    /// As DCASE's baselines call it
    #[value(name = "sed_eval")]
    SedEval,
}

/// The files of one evaluation, read.
struct Inputs<'a> {
    reference: Labelled,
    reference_path: &'a Path,
    events: Option<(Labelled, &'a Path)>,
    scores: Option<(ScoreSet, &'a Path)>,
    durations: Option<Durations>,
}

impl<'a> Inputs<'a> {
    fn read(args: &'a Args, warnings: &mut Warnings) -> Result<Self> {
        let mut reader = Reader::new(args.labels.options());
        let reference_path = args
            .pairs
            .as_deref()
            .or(args.reference.as_deref())
            .context("no reference")?;
        let (reference, events) = if args.pairs.is_some() {
            let [reference, events] = reader.pairs(reference_path)?;
            (reference, Some((events, reference_path)))
        } else {
            let reference = reader.reference(reference_path)?;
            let events = args
                .events
                .as_deref()
                .map(|path| reader.events(path, &reference).map(|it| (it, path)))
                .transpose()?;
            (reference, events)
        };
        let durations = reader.durations(args.options.durations.as_deref(), &reference)?;
        let scores = args
            .scores
            .as_deref()
            .map(|path| reader.scores(path, &reference).map(|it| (it, path)))
            .transpose()?;
        reader.finish(warnings);
        Ok(Self {
            reference,
            reference_path,
            events,
            scores,
            durations,
        })
    }

    fn has_times(&self) -> bool {
        self.reference.has_times
            && self
                .events
                .as_ref()
                .is_none_or(|(events, _)| events.has_times)
    }

    fn metrics(&self, options: &Options) -> Result<Vec<Metric>> {
        use Metric::*;
        let mut fitting = Vec::new();
        if !self.has_times() {
            fitting.push(Tagging);
        } else if self.events.is_some() {
            fitting.extend(Metric::OF_DECISIONS);
        }
        if self.scores.is_some() && self.has_times() {
            fitting.extend(
                [Psds1, Psds2]
                    .into_iter()
                    .filter(|_| self.reference.soft.is_none()),
            );
            fitting.extend([BestF, Ap, Mpauc, Soft, Mse, Kld]);
        }
        let metrics = options.metrics(fitting)?;
        self.reference.check_fits(&metrics, self.reference_path)?;
        if let Some((events, path)) = &self.events {
            let of_decisions: Vec<_> = metrics
                .iter()
                .copied()
                .filter(|it| !it.needs_scores())
                .collect();
            events.check_fits(&of_decisions, path)?;
        }
        Ok(metrics)
    }

    /// The classes that any of the inputs names, sorted.
    fn classes(&self) -> Vec<String> {
        let mut classes = self.reference.classes();
        classes.extend(self.events.iter().flat_map(|(events, _)| events.classes()));
        classes.extend(
            self.scores
                .iter()
                .flat_map(|(scores, _)| scores.classes.clone()),
        );
        classes.sort();
        classes.dedup();
        classes
    }

    /// A report that so far says only what was scored.
    fn page(&self, args: &Args, warnings: Warnings) -> Page {
        let system = args
            .scores
            .as_deref()
            .or(args.events.as_deref())
            .unwrap_or(self.reference_path);
        let mut notes = vec![self.reference.describe(self.reference_path)];
        notes.push(match &self.events {
            Some((_, path)) => format!("Detections: {}", path.display()),
            None => format!(
                "Detections: the frames that score above {}",
                args.options.threshold
            ),
        });
        notes.extend(
            args.compat
                .map(|Tool::SedEval| "Event and segment figures follow sed_eval.".into()),
        );
        notes.extend(warnings.into_notes());
        Page {
            title: format!("Evaluation of {}", system.display()),
            notes,
            sections: Vec::new(),
        }
    }

    /// Refuses detections of which none would be scored, as when they are of other recordings.
    fn check_names_meet(&self) -> Result<()> {
        let Some((Labelled { events, .. }, path)) = &self.events else {
            return Ok(());
        };
        let (detected, reference) = (events.recordings(), &self.reference.events);
        ensure!(
            detected.is_empty()
                || detected
                    .iter()
                    .any(|it| reference.position(&it.filename).is_some()),
            "{} and the reference share no recording: one has names like {:?}, the other like {:?}",
            path.display(),
            detected[0].filename,
            reference.recordings()[0].filename,
        );
        Ok(())
    }
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let options = &args.options;
    let interval = options.interval(Method::None)?;
    let mut warnings = Warnings::default();
    let inputs = Inputs::read(&args, &mut warnings)?;
    inputs.check_names_meet()?;
    let metrics = inputs.metrics(options)?;
    if !inputs.reference.has_times && args.curves.is_some() {
        return Err(usage("--curves needs a reference with onsets and offsets"));
    }
    let classes = options.classes(|| inputs.classes())?;
    let compat = args
        .compat
        .map_or(Compat::Off, |Tool::SedEval| Compat::SedEval);
    let setup = Setup {
        compat,
        classes: classes.as_deref(),
        durations: inputs.durations.as_ref(),
        interval,
    };

    let scored = match &inputs.scores {
        Some((scores, path)) => Some(inputs.reference.score(scores, &setup, path)?),
        None => None,
    };
    let needs_events =
        options.report.is_some() || metrics.iter().any(|metric| !metric.needs_scores());
    let thresholded = scored
        .as_ref()
        .filter(|_| inputs.events.is_none() && needs_events);
    let thresholded =
        thresholded.map(|it| it.detections(&vec![options.threshold; it.classes().len()]));
    let events = inputs
        .events
        .as_ref()
        .map(|(events, _)| &events.events)
        .or(thresholded.as_ref());
    let decisions = events.map(|events| Decisions::new(&inputs.reference.events, events, &setup));
    let outcomes = Outcomes::compute(&metrics, decisions.as_ref(), scored.as_ref(), options)?;

    if let Some(((_, path), decisions)) = inputs.events.as_ref().zip(decisions.as_ref()) {
        warnings.about(
            &path.display().to_string(),
            decisions.notes(),
            &outcomes,
            options,
        );
    }
    if let Some(((_, path), scored)) = inputs.scores.as_ref().zip(scored.as_ref()) {
        warnings.about_scores(
            &path.display().to_string(),
            scored.notes(),
            &outcomes,
            options,
        );
    }
    let tables = tables::of_system(&outcomes, options, interval);
    if let Some((folder, scored)) = args.curves.as_ref().zip(scored.as_ref()) {
        curves::export(folder, scored, options.counting(), &outcomes)?;
    }
    if let Some(path) = &options.report {
        let mut page = inputs.page(&args, warnings);
        page.sections
            .extend(tables.iter().cloned().map(Section::Table));
        if let Some((events, decisions)) = events
            .zip(decisions.as_ref())
            .filter(|_| inputs.has_times())
        {
            if let Some(scored) = &scored {
                page.sections
                    .push(figures::precision_recall(scored, options)?);
            }
            page.sections.extend(figures::psd_rocs(&outcomes, options));
            page.sections.push(figures::confusions(decisions));
            let shown = classes.clone().unwrap_or_else(|| inputs.classes());
            page.sections
                .push(timeline(&inputs.reference, &shown, events, scored.as_ref()));
        }
        AtomicFile::write_with(path, |file| page.write(file))?;
    }
    if json {
        print_json(&outcomes)
    } else {
        Ok(print_tables(&tables)?)
    }
}

fn timeline(
    reference: &Labelled,
    classes: &[String],
    events: &StrongTable,
    scored: Option<&Scored>,
) -> Section {
    let mut timeline = Timeline::new(&reference.events, reference.soft.as_ref(), classes, 1);
    timeline.add("", events, |clip, class| {
        Some(scored?.frames(clip, scored?.classes().binary_search(&classes[class]).ok()?))
    });
    Section::Timeline(timeline)
}
