//! `sedge train`

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use sedge::{
    Model, Processor, Recipe,
    feature::Channel,
    train::{DataSummary, Job, Outcome, Progress, Validation, saved_recipe},
};
use sedge_report::Table;

use super::{
    console::{Meter, print_json},
    device::DeviceArg,
    label_options::LabelArgs,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("labels").required(true).multiple(true))]
pub struct Args {
    /// Folders that hold the recordings, at any depth
    #[arg(long, value_name = "DIR", required = true, num_args = 1..)]
    audio: Vec<PathBuf>,
    /// Events with their times: a table, a Raven or Audacity file, or a folder of those
    #[arg(long, value_name = "PATH", group = "labels")]
    strong: Option<PathBuf>,
    /// A table of the classes in each recording
    #[arg(long, value_name = "PATH", group = "labels")]
    weak: Option<PathBuf>,
    /// A table of each recording's onsets and offsets in order
    #[arg(long, value_name = "PATH", group = "labels")]
    sequential: Option<PathBuf>,
    /// A table of values from 0 to 1 over time, or MAESTRO's annotation folder
    #[arg(long, value_name = "PATH", group = "labels")]
    soft: Option<PathBuf>,
    /// Decisions that a review page exported; give it again for each round
    #[arg(long, value_name = "PATH", group = "labels")]
    reviewed: Vec<PathBuf>,
    /// Folders of audio without labels, which a mean teacher makes use of
    #[arg(long, value_name = "DIR", num_args = 1..)]
    unlabelled: Vec<PathBuf>,
    /// A table of the recordings to validate on, in place of a random share
    #[arg(long, value_name = "PATH")]
    hold_out: Option<PathBuf>,
    /// A name from `sedge recipe list`, or a recipe file [default: default, or that of the run to resume]
    #[arg(long, value_name = "NAME|FILE")]
    recipe: Option<String>,
    /// Start from this model or run, with its features and network
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// The channel to listen to, counted from 1, or the mean of all
    #[arg(long, value_name = "N", default_value = "mean")]
    channel: Channel,
    /// Change one setting of the recipe, as in training.batch=8
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Make the whole schedule this many optimiser steps long
    #[arg(long, value_name = "N")]
    steps: Option<NonZero<usize>>,
    /// Decides the initial weights, the validation split, the batches and the dropout
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Continue the run in --out from its checkpoint
    #[arg(long)]
    resume: bool,
    /// The run's folder, which gets model.safetensors, the log and the checkpoint
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Keep the features in this folder: little memory is needed, and later runs reuse them
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    label_options: LabelArgs,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let saved = saved_recipe(&args.out).filter(|_| args.resume);
    let recipe = args
        .recipe
        .or(saved.map(|path| path.to_string_lossy().into_owned()));
    let job = Job {
        recipe: Recipe::load(recipe.as_deref().unwrap_or("default"), &args.set)?,
        reviewed: args.reviewed,
        label_options: args.label_options.options(),
        channel: args.channel,
        from: args.from,
        audio: args.audio,
        strong: args.strong,
        weak: args.weak,
        sequential: args.sequential,
        soft: args.soft,
        unlabelled: args.unlabelled,
        hold_out: args.hold_out,
        steps: args.steps.map(NonZero::get),
        seed: args.seed,
        resume: args.resume,
        out: args.out,
        cache: args.cache,
    };
    let (network, features) = match &job.from {
        Some(path) => {
            let description = Model::load(path, Processor::cpu().device())?.description;
            (description.network, description.features)
        }
        None => (job.recipe.network.clone(), job.recipe.features.clone()),
    };

    let processor = args.device.open_for(&network, features.bands, true)?;

    static STOP: AtomicBool = AtomicBool::new(false);
    // The first signal saves a checkpoint after the current step, and a second ends at once.
    ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            std::process::exit(1);
        }
    })?;
    let outcome = train_with_progress(&job, &processor, &STOP)?;
    if json {
        return print_json(&outcome);
    }
    let Outcome {
        model,
        steps,
        best_step,
        validation,
    } = outcome;
    let figures = validation.map_or_else(|| "no validation".into(), describe);
    Ok(writeln!(
        io::stdout(),
        "{}: step {best_step} of {steps}, {figures}",
        model.display()
    )?)
}

pub fn train_with_progress(job: &Job, processor: &Processor, stop: &AtomicBool) -> Result<Outcome> {
    let meter = Meter::new();
    let report = |progress| match progress {
        Progress::Reading { recordings } => meter.start("recording", 0, recordings),
        Progress::Read => meter.advance(),
        Progress::Warning(warning) => meter.note(format_args!("warning: {warning}")),
        Progress::Chose(choice) => meter.note(format_args!("chose {choice}")),
        Progress::Started { data, step, steps } => {
            meter.note(understood(&data));
            if step > 0 {
                meter.note(format_args!("resuming after step {step}"));
            }
            meter.start("step", step, steps);
        }
        Progress::Stepped { loss, .. } => {
            meter.set_message(format!("loss {loss:.4}, "));
            meter.advance();
        }
        Progress::Validated {
            step,
            validation,
            is_best: true,
        } => {
            meter.note(format_args!(
                "step {step}: {}, the best so far",
                describe(validation)
            ));
        }
        Progress::Validated { .. } => {}
    };
    Ok(sedge::train::train(job, processor, stop, &report)?)
}

fn understood(data: &DataSummary) -> String {
    let length = match data.seconds {
        ..3600.0 => format!("{:.1} minutes", data.seconds / 60.0),
        _ => format!("{:.1} hours", data.seconds / 3600.0),
    };
    let title = format!("{} recordings, {length}", data.recordings);
    let mut table = Table::new(
        title,
        ["Class", "Recordings", "Events", "Median length", "Rejected"],
    );
    for class in &data.classes {
        table.rows.push(vec![
            class.name.clone(),
            class.recordings.to_string(),
            class.events.to_string(),
            class
                .median_seconds
                .map_or_else(String::new, |seconds| format!("{seconds:.3} s")),
            class.rejected.to_string(),
        ]);
    }
    if data.classes.iter().all(|class| class.rejected == 0) {
        table
            .rows
            .iter_mut()
            .chain([&mut table.columns])
            .for_each(|row| drop(row.pop()));
    }
    let unlabelled = match data.unlabelled_clips {
        0 => String::new(),
        count => format!("; {count} of the clips to train on are unlabelled"),
    };
    format!(
        "{table}{} clips to train on and {} to validate on{unlabelled}",
        data.training_clips, data.validation_clips
    )
}

fn describe(validation: Validation) -> String {
    let scores = [
        ("event", validation.event_f),
        ("intersection", validation.intersection_f),
        ("tagging", validation.tagging_f),
    ]
    .into_iter();
    let scores: String = scores
        .filter_map(|(name, f)| Some(format!(", {name} F {:.3}", f?)))
        .collect();
    format!("validation loss {:.4}{scores}", validation.loss)
}
