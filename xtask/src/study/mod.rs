//! The runner that the papers' studies share: it trains systems, keeps finished runs, and detects.

mod data;
pub mod soft_labels;
pub mod tables;

use std::{
    num::NonZero,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use anyhow::{Result, ensure};
use sedge::{
    Detector, DeviceChoice, Model, Processor, Recipe,
    detect::{self, Batch, Outputs},
    train::{Job, Outcome, Progress, train},
};

use data::Data;

const QUICK_STEPS: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// The paper's data set, laid out as `sedge dataset` has it, or scenes (with strong/ and test/)
    #[arg(long, value_name = "DIR", required_unless_present = "quick")]
    data: Option<PathBuf>,
    /// Use a small generated set
    #[arg(long, conflicts_with = "data")]
    quick: bool,
    /// The length of each run, in place of the recipe's
    #[arg(long, value_name = "N")]
    steps: Option<NonZero<usize>>,
    /// Train each system this many times
    #[arg(long, value_name = "N", default_value = "1")]
    seeds: NonZero<u64>,
    /// auto, cpu, gpu or ndarray
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Where the runs are kept [default: studies in cargo's build folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub struct Study {
    data: Data,
    steps: Option<usize>,
    seeds: u64,
    processor: Processor,
}

/// A recipe with changes. Studies that use one name for it on the same data share its runs.
pub struct System {
    name: String,
    recipe: &'static str,
    settings: Vec<String>,
}

impl System {
    fn new(name: &str, recipe: &'static str, settings: &[&str]) -> Self {
        Self {
            name: name.into(),
            recipe,
            settings: settings.iter().map(|&setting| setting.into()).collect(),
        }
    }
}

impl Study {
    /// `dataset` is the one that the paper used.
    pub fn open(args: Args, dataset: &str) -> Result<Self> {
        let out = args.out.map_or_else(
            || crate::cargo::build_folder().map(|build| build.join("studies")),
            Ok,
        )?;
        let processor = Processor::open(args.device)?;
        let data = match &args.data {
            Some(folder) => Data::read(folder, dataset, &out)?,
            None => Data::generate(&out)?,
        };
        eprintln!("device: {processor}; runs: {}", data.out.display());
        let steps = args
            .steps
            .map(NonZero::get)
            .or(args.quick.then_some(QUICK_STEPS));
        Ok(Self {
            data,
            steps,
            seeds: args.seeds.get(),
            processor,
        })
    }

    /// The folder of one system and seed, within a group of runs on the same labels.
    fn folder(&self, group: &str, system: &System, seed: u64) -> PathBuf {
        let schedule = self
            .steps
            .map_or_else(|| "recipe".into(), |steps| format!("{steps}-steps"));
        let words: Vec<_> = system
            .name
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        self.data
            .out
            .join(group)
            .join(schedule)
            .join(format!("{}-seed-{seed}", words.join("-")))
    }

    /// Trains what is left of a run. `add_data` names its audio and labels.
    fn train(
        &self,
        system: &System,
        seed: u64,
        out: PathBuf,
        add_data: impl Fn(&mut Job),
    ) -> Result<Outcome> {
        let recipe = Recipe::load(system.recipe, &system.settings)?;
        let mut job = Job {
            steps: self.steps,
            seed,
            resume: true,
            ..Job::new(recipe, Vec::new(), out)
        };
        add_data(&mut job);
        let run = format!("{}, seed {seed}", system.name);
        let show = |progress| match progress {
            Progress::Warning(warning) => eprintln!("warning: {warning}"),
            Progress::Started { step, steps, .. } if step == steps => {
                eprintln!("{run}: finished earlier")
            }
            Progress::Started { step, steps, .. } => {
                eprintln!("{run}: steps {} to {steps}", step + 1)
            }
            Progress::Stepped { step, loss } if step.is_multiple_of(250) => {
                eprintln!("{run}: step {step}, loss {loss:.4}")
            }
            _ => {}
        };
        Ok(train(
            &job,
            &self.processor,
            &AtomicBool::new(false),
            &show,
        )?)
    }

    fn detect(&self, model: &Path, audio: &Path, out: &Path, with_scores: bool) -> Result<()> {
        let detector = Detector::new(
            Model::load(model, self.processor.device())?,
            &self.processor,
        )?;
        let show = |progress: detect::Progress| {
            if let detect::Progress::Failed(_, cause) = progress {
                eprintln!("error: {cause}");
            }
        };
        let totals = Batch::list(&[audio.into()])?.detect(
            &detector,
            out,
            with_scores,
            &Outputs::default(),
            show,
        )?;
        ensure!(
            totals.failed == 0,
            "{} test recordings failed",
            totals.failed
        );
        Ok(())
    }
}
