//! `cargo xtask bench`: sedge and its Python peers, timed one after the other in one run.

mod case;
mod context;
mod ctl;
mod default;
mod detection;
mod scoring;
mod traffic;
mod training;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use sedge::DeviceChoice;

use context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// What to time [default: all]
    parts: Vec<Part>,
    /// cpu, or gpu beside PyTorch with CUDA
    #[arg(long, default_value = "cpu")]
    device: DeviceChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// A dcase2019 training step
    Training,
    /// A step of the mean teacher, dcase2023 and dcase2023-4b
    Recipes,
    /// Other labels, sizes and batches
    Shapes,
    /// From files to features and to events
    Detection,
    /// The recipe default: its step, detection and decoder, and sedge synth
    Default,
    /// The CTL loss alone
    Ctl,
    /// sedge evaluate
    Scoring,
    /// GPU launches and transfers per step; a software adapter will do
    Traffic,
}

pub fn run(args: Args) -> Result<()> {
    let parts = if args.parts.is_empty() {
        Part::value_variants()
    } else {
        &args.parts
    };
    let scratch = tempfile::tempdir_in(crate::cargo::build_folder()?)?;
    let context = Context::prepare(args.device, scratch.path())?;
    let mut failed = 0;
    for part in parts {
        let result = match part {
            Part::Training => training::run(&context),
            Part::Recipes => training::run_recipes(&context),
            Part::Shapes => training::run_shapes(&context),
            Part::Detection => detection::run(&context),
            Part::Default => default::run(&context),
            Part::Ctl => ctl::run(&context),
            Part::Scoring => scoring::run(&context),
            Part::Traffic => traffic::run(),
        };
        if let Err(cause) = result {
            eprintln!("error: {cause:#}");
            failed += 1;
        }
    }
    ensure!(failed == 0, "{failed} parts failed");
    Ok(())
}
