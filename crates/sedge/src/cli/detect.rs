//! `sedge detect`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use sedge::{
    Detector, Model, Processor,
    detect::{Batch, Error, Totals},
    train::MODEL_FILE,
};
use serde_json::json;

use super::{
    console::{Meter, print_json},
    device::DeviceArg,
};

#[derive(clap::Args)]
pub struct Args {
    /// A model file, or the run folder that holds it
    model: PathBuf,
    /// Audio files, and folders to search at any depth
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The folder that gets events.tsv and durations.tsv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Also write each recording's frame scores, in DIR/scores
    #[arg(long)]
    scores: bool,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let path = if args.model.is_dir() {
        args.model.join(MODEL_FILE)
    } else {
        args.model
    };
    let model = Model::load(&path, Processor::cpu().device())?;
    let batch = Batch::list(&args.inputs)?;
    let processor = args.device.open_for(
        &model.description.network,
        model.description.features.bands,
        false,
    )?;
    let detector = Detector::new(model, &processor)?;
    let Totals {
        recordings,
        failed,
        seconds,
        events,
    } = detect_with_progress(&detector, &batch, &args.out, args.scores)?;

    let table = args.out.join("events.tsv");
    let printed = if json {
        print_json(
            &json!({"recordings": recordings, "failed": failed, "seconds": seconds, "events": events, "out": args.out.to_string_lossy()}),
        )
    } else if recordings > 0 {
        Ok(writeln!(
            io::stdout(),
            "{}: {events} events in {recordings} recordings, {seconds:.1} s of audio",
            table.display()
        )?)
    } else {
        Ok(())
    };
    ensure!(
        failed == 0,
        "{failed} of {} recordings failed",
        failed + recordings
    );
    printed
}

pub fn detect_with_progress(
    detector: &Detector,
    batch: &Batch,
    out: &Path,
    with_scores: bool,
) -> Result<Totals> {
    let meter = Meter::new();
    meter.start("recording", 0, batch.files().len());
    Ok(batch.detect(detector, out, with_scores, |file, result| {
        let path = file.path.display();
        match result {
            Ok(detection) => {
                for warning in &detection.audio.warnings {
                    meter.note(format_args!("warning: {path}: {warning}"));
                }
            }
            Err(Error::Audio(cause)) => meter.note(format_args!("error: {cause}")),
            Err(cause) => meter.note(format_args!("error: {path}: {cause}")),
        }
        meter.advance();
    })?)
}
