//! `sedge demo`

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use anyhow::{Context, Result, ensure};
use sedge::{
    Detector, Model, Recipe,
    detect::{Batch, Outputs},
    eval::{Collars, Decisions, Setup},
    labels::StrongTable,
    synth::{Settings, generate},
    train::Job,
};
use serde_json::json;

use super::{
    console::{note, print_json},
    detect::detect_with_progress,
    device::DeviceArg,
    train::train_with_progress,
};

const TRAINING_CLIPS: u32 = 500;
const TEST_CLIPS: u32 = 100;
const STEPS: usize = 400;

/// Marks a folder as one that a later demo may overwrite.
const MARKER: &str = ".sedge-demo";

#[derive(clap::Args)]
pub struct Args {
    /// Where the audio, the run and the detections go
    #[arg(long, value_name = "DIR", default_value = "sedge-demo")]
    out: PathBuf,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let recipe = Recipe::load("dcase2019-sequential", &[] as &[&str])?;
    let processor = args
        .device
        .open_for(&recipe.network, recipe.features.bands, true)?;
    let [training, test, run, detections] =
        ["train", "test", "run", "detections"].map(|name| args.out.join(name));
    prepare(&args.out, &run).with_context(|| args.out.display().to_string())?;

    note(format_args!(
        "generating {TRAINING_CLIPS} clips to learn from and {TEST_CLIPS} to test on"
    ));
    let settings = |count, seed| Settings {
        count,
        seconds: 5.0,
        sample_rate: 22_050,
        seed,
    };
    generate(&training, &settings(TRAINING_CLIPS, 1))?;
    let reference = generate(&test, &settings(TEST_CLIPS, 2))?;

    let job = Job {
        strong: Some(training.join("strong.tsv")),
        steps: Some(STEPS),
        ..Job::new(recipe, vec![training.join("audio")], run)
    };
    let model = train_with_progress(&job, &processor, &AtomicBool::new(false))?.model;
    let detector = Detector::new(Model::load(&model, processor.device())?, &processor)?;
    let totals = detect_with_progress(
        &detector,
        &Batch::list(&[test.join("audio")])?,
        &detections,
        true,
        &Outputs::default(),
    )?;
    ensure!(totals.failed == 0, "{} recordings failed", totals.failed);

    let events = detections.join("events.tsv");
    let detected = StrongTable::read(&events)?;
    let decisions = Decisions::new(&reference, &detected, &Setup::default());
    let (event, segment) = (
        decisions.event(&Collars::default())?,
        decisions.segment(1.0)?,
    );
    let files = [
        ("audio", test.join("audio")),
        ("reference", test.join("strong.tsv")),
        ("model", model),
        ("events", events),
    ];
    let files = files.map(|(name, path)| (name, path.display().to_string()));
    if json {
        let files: std::collections::BTreeMap<_, _> = files.into();
        return print_json(&json!({"event": event, "segment": segment, "files": files}));
    }
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "Macro F on {TEST_CLIPS} generated clips that the model did not train on"
    )?;
    for (name, summary) in [("event F", event), ("segment F", segment)] {
        writeln!(out, "  {name:<10} {:.3}", summary.macro_f().unwrap_or(0.0))?;
    }
    writeln!(out, "Files")?;
    Ok(files
        .iter()
        .try_for_each(|(name, path)| writeln!(out, "  {name:<10} {path}"))?)
}

/// Takes an empty folder or an earlier demo's, whose run it removes.
fn prepare(folder: &Path, run: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let marker = folder.join(MARKER);
    ensure!(
        marker.exists() || fs::read_dir(folder)?.next().is_none(),
        "it holds other files; choose another folder with --out"
    );
    fs::write(marker, "")?;
    if run.exists() {
        fs::remove_dir_all(run)?;
    }
    Ok(())
}
