//! A whole run: steps, validation, checkpoints and interruption.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use sedge_compute::{Processor, release_scratch};
use sedge_model::Model;
use sedge_recipes::Head;
use serde::Serialize;

use crate::{
    Error, Feed, Job, Kind, Learner, Progress, Term, Validation,
    base::{Base, initial_model},
    data::Data,
    fit::fit,
    objective::is_feasible,
    run_folder::{LogRow, RunFolder, State},
    sampler::Sampler,
    sources,
    store::Store,
    teacher,
    tuning::tune,
};

/// Validation follows each epoch, unless epochs are shorter than this.
const LEAST_STEPS_BETWEEN_VALIDATIONS: usize = 10;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// Reading a loss makes a GPU finish its queue, so losses are read several steps at a time.
const REPORT_INTERVAL: Duration = Duration::from_millis(200);
const MOST_UNREPORTED_STEPS: usize = 16;

/// A finished run.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The best model's file.
    pub model: PathBuf,
    pub steps: usize,
    pub best_step: usize,
    /// The best model's figures. With no clips to validate on, the last model is kept.
    pub validation: Option<Validation>,
}

/// Trains until the schedule ends or `stop` is set. `report` is called from any thread.
pub fn train(
    job: &Job,
    processor: &Processor,
    stop: &AtomicBool,
    report: &(dyn Fn(Progress) + Sync),
) -> Result<Outcome, Error> {
    let base = job
        .from
        .as_deref()
        .map(|path| Model::load(path, processor.device()));
    let base = base
        .transpose()?
        .map(|model| Base::new(model, &job.label_options));
    let sources = sources::read(job, report)?;
    let mut job = job.clone();
    if let Some(base) = &base {
        base.impose_on(&mut job.recipe);
        report(Progress::Chose(
            "the features and the network of the model to start from".into(),
        ));
    }
    job.recipe = fit(&job, &sources, report)?;
    let job = &job;
    job.recipe.validate().map_err(Error::Job)?;
    let has_teacher = teacher::is_needed(&job.recipe, &sources);
    if has_teacher && job.recipe.network.head == Head::Ctc {
        return Err(Error::Job(
            "a teacher for unlabelled audio needs frame scores, which a ctc network.head lacks"
                .into(),
        ));
    }
    let mut folder = RunFolder::open(job)?;
    let store = Store::new(job.cache.as_deref(), &job.out);
    let data = Data::load(
        job,
        &sources,
        base.iter().flat_map(Base::classes).collect(),
        &store,
        stop,
        report,
    )?;
    let sampler = Sampler::new(
        &data.training,
        job.recipe.training.batch,
        job.recipe.teacher.gives_labels(),
        job.seed,
    );
    let (data_fingerprint, training) = (data.fingerprint, &job.recipe.training);
    let resumed = folder.resume(job, data_fingerprint, processor.device())?;
    let is_new = resumed.is_none();
    let (learner, mut state) = match resumed {
        Some(resumed) => resumed,
        None => {
            let steps = (training.epochs * sampler.steps_per_epoch()).max(training.min_steps);
            let state = State {
                seed: job.seed,
                data_fingerprint,
                steps,
                has_teacher,
                rate_cuts: Vec::new(),
                has_stopped: false,
                best: None,
            };
            (
                Learner::new(
                    initial_model(job, base.as_ref(), &data, processor)?,
                    &job.recipe,
                    job.seed,
                    has_teacher,
                ),
                state,
            )
        }
    };
    if let Some(steps) = job.steps.filter(|&steps| steps != state.steps) {
        (state.steps, state.has_stopped) = (steps, false);
    }
    if state.steps < learner.steps_done().max(1) {
        let least = learner.steps_done().max(1);
        return Err(Error::Job(format!(
            "the schedule of this run needs at least {least} steps"
        )));
    }
    check_buffers(&learner.model, &data, sampler.batch_len(), processor)?;
    if is_new {
        folder.begin(&job.recipe, &learner, &state)?;
    }
    report(Progress::Started {
        data: data.summary.clone(),
        step: learner.steps_done(),
        steps: state.steps,
    });
    let feed = |examples| Feed::new(examples, &data.front_end, &learner.model, processor);
    let (training, validation) = (feed(&data.training)?, feed(&data.validation)?);
    let run = Run {
        job,
        training,
        validation,
        sampler,
        folder,
        learner,
        state,
        unreported: Vec::new(),
        report,
    };
    // From within the pool, a parallel loop starts without waking a thread and sleeping on it.
    let outcome = rayon::scope(|_| run.finish(stop));
    release_scratch();
    outcome.inspect(|_| store.clean_up())
}

fn check_buffers(
    model: &Model,
    data: &Data,
    batch_len: usize,
    processor: &Processor,
) -> Result<(), Error> {
    let Some(adapter) = processor.adapter() else {
        return Ok(());
    };
    let longest = data
        .training
        .iter()
        .chain(&data.validation)
        .map(|example| example.frames)
        .max();
    let per_clip = model.network.largest_tensor(
        1,
        longest.unwrap_or(1) * model.description.network.time_pool(),
    );
    let fitting = adapter.buffer_limit / per_clip;
    if fitting < batch_len as u64 {
        let limit = adapter.buffer_limit >> 20;
        return Err(Error::Job(format!(
            "the GPU's buffers of {limit} MiB hold a batch of {fitting} such clips, not {batch_len}; lower training.batch or use the CPU"
        )));
    }
    Ok(())
}

struct Run<'a> {
    job: &'a Job,
    training: Feed<'a>,
    validation: Feed<'a>,
    sampler: Sampler,
    folder: RunFolder,
    learner: Learner,
    state: State,
    /// The latest steps' losses, and their numbers of infeasible sequences.
    unreported: Vec<(Vec<Term>, usize)>,
    report: &'a (dyn Fn(Progress) + Sync),
}

impl Run<'_> {
    fn finish(mut self, stop: &AtomicBool) -> Result<Outcome, Error> {
        // One tiny stream makes epochs short, and validating the others would then take most of the time.
        let validation_batches = self.validation.examples().len() / self.sampler.batch_len();
        let validation_interval = self
            .sampler
            .steps_per_epoch()
            .max(validation_batches)
            .max(LEAST_STEPS_BETWEEN_VALIDATIONS);
        let (mut reported_at, mut saved_at) = (Instant::now(), Instant::now());
        while self.learner.steps_done() < self.state.steps && !self.state.has_stopped {
            self.step()?;
            let step = self.learner.steps_done();
            let is_last = step == self.state.steps;
            let stops = stop.load(Ordering::Relaxed) && !is_last;
            let validates = is_last || step.is_multiple_of(validation_interval);
            let saves = is_last || stops || saved_at.elapsed() >= CHECKPOINT_INTERVAL;
            let is_due = reported_at.elapsed() >= REPORT_INTERVAL
                || self.unreported.len() >= MOST_UNREPORTED_STEPS;
            if validates || saves || is_due {
                self.catch_up(validates)?;
                reported_at = Instant::now();
            }
            if saves || self.state.has_stopped {
                self.folder
                    .save_checkpoint(&self.job.recipe, &self.learner, &self.state)?;
                saved_at = Instant::now();
            }
            if stops {
                return Err(Error::Interrupted(step));
            }
        }
        // Only a resumed run whose schedule was cut to its checkpoint can be without a model.
        if self.state.best.is_none() {
            self.validate()?;
        }
        if self.job.recipe.training.tune_decoding {
            self.tune_decoding()?;
        }
        let (best_step, validation) = self.state.best.unwrap_or_default();
        Ok(Outcome {
            model: self.folder.model_path(),
            steps: self.learner.steps_done(),
            best_step,
            validation,
        })
    }

    fn tune_decoding(&self) -> Result<(), Error> {
        let path = self.folder.model_path();
        let mut model = Model::load(&path, &self.learner.model.network.device())?;
        tune(
            &mut model,
            &self.job.recipe,
            &self.validation,
            self.sampler.batch_len(),
            self.report,
        )?;
        Ok(model.save(&path)?)
    }

    fn step(&mut self) -> Result<(), Error> {
        let indices = self.sampler.batch(self.learner.steps_done());
        let sequences = indices
            .iter()
            .filter_map(|&index| self.training.examples()[index].sequence());
        let infeasible = sequences
            .filter(|sequence| !is_feasible(sequence, &self.job.recipe))
            .count();
        let rate_scale = 0.1f64.powi(self.state.rate_cuts.len() as i32);
        let terms = self
            .learner
            .step(&self.training, &indices, self.state.steps, rate_scale)?;
        self.unreported.push((terms, infeasible));
        Ok(())
    }

    /// Reads, logs and reports the losses up to the latest step, and validates that if asked.
    fn catch_up(&mut self, validates: bool) -> Result<(), Error> {
        let latest = self.learner.steps_done();
        let first = latest + 1 - self.unreported.len();
        for (step, (terms, infeasible)) in (first..).zip(std::mem::take(&mut self.unreported)) {
            let (mut loss, mut values) = (0.0f32, [None; Kind::ALL.len()]);
            for term in terms {
                loss += *values[term.kind as usize].insert(term.value()) * term.weight as f32;
            }
            if !loss.is_finite() {
                return Err(Error::Diverged(step));
            }
            (self.report)(Progress::Stepped { step, loss });
            let validation = if validates && step == latest {
                self.validate()?
            } else {
                None
            };
            self.folder.log(&LogRow {
                step,
                loss,
                terms: values,
                infeasible,
                validation,
            })?;
        }
        Ok(())
    }

    /// Cuts the rate, or ends the run, if no better model has come for long enough.
    fn watch_plateau(&mut self, step: usize) {
        let (training, state) = (&self.job.recipe.training, &mut self.state);
        let share_since = |earlier: usize| step.saturating_sub(earlier) as f64 / state.steps as f64;
        let best_step = state.best.map_or(0, |(step, _)| step);
        state.has_stopped = share_since(best_step) > training.stop_after;
        if share_since(
            state
                .rate_cuts
                .last()
                .map_or(best_step, |&cut| cut.max(best_step)),
        ) > training.cut_rate_after
        {
            state.rate_cuts.push(step);
        }
    }

    /// Whether the model of step `at` gives way to the latest one, whatever their figures.
    fn is_too_early(&self, at: usize) -> bool {
        let share = |step: usize| step as f64 / self.state.steps as f64;
        // A trained model may well validate best before it has learnt anything from its new labels.
        let is_unchanged = self.job.from.is_some() && share(at) < 0.5;
        // At a high rate the figures jump about, and the best of them is mostly luck.
        let is_unsettled = self.job.recipe.training.cosine_decay
            && share(at) < 0.75
            && share(self.learner.steps_done()) >= 0.75;
        is_unchanged || is_unsettled
    }

    /// Saves the model if it is the best so far, or if there is nothing to judge it by.
    fn validate(&mut self) -> Result<Option<Validation>, Error> {
        let step = self.learner.steps_done();
        let measure = || {
            Validation::measure(
                &self.learner.kept(),
                &self.job.recipe,
                &self.validation,
                self.sampler.batch_len(),
            )
        };
        let validation = (!self.validation.examples().is_empty())
            .then(measure)
            .transpose()?;
        if validation.is_some_and(|figures| !figures.loss.is_finite()) {
            return Err(Error::Diverged(step));
        }
        let best = self
            .state
            .best
            .filter(|&(at, _)| !self.is_too_early(at))
            .and_then(|(_, figures)| figures);
        let is_best = validation
            .zip(best)
            .is_none_or(|(new, best)| new.beats(&best, self.job.recipe.training.select));
        if is_best {
            self.folder.save_model(&self.learner)?;
            self.state.best = Some((step, validation));
        }
        self.watch_plateau(step);
        if let Some(validation) = validation {
            (self.report)(Progress::Validated {
                step,
                validation,
                is_best,
            });
        }
        Ok(validation)
    }
}
