//! `sedge detect`

use std::{
    io,
    num::NonZero,
    path::{Path, PathBuf},
};

use anyhow::Result;
use sedge::{
    Detector, Model, Processor,
    detect::{Batch, Error, EventLine, Outputs, Progress, Shard, Thresholds, Totals},
    feature::{AudioReader, Channel, Encoding, RawPcm},
};

use super::{
    console::{Meter, note, usage},
    device::DeviceArg,
    outputs::{OutputArgs, conclude},
};

const PIPE: &str = "-";

#[derive(clap::Args)]
pub struct Args {
    /// A model file, or the run folder that holds it
    model: PathBuf,
    /// Audio files, and folders to search at any depth; or - for live audio on standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The folder that gets events.tsv and durations.tsv. A rerun skips what is finished there
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    outputs: OutputArgs,
    /// Also write each recording's frame scores, in DIR/scores
    #[arg(long, requires = "out")]
    scores: bool,
    /// Take only the Ith of N equal shares of the recordings, counted from 1; `sedge merge` joins them
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    /// The channel to listen to, counted from 1, or the mean of all
    #[arg(long, value_name = "N", default_value = "mean")]
    channel: Channel,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    live: LiveArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Live audio")]
#[group(conflicts_with = "out")]
struct LiveArgs {
    /// The input is bare samples, not WAV: u8, s16le, s24le, s32le, f32le or f64le
    #[arg(long, value_name = "ENCODING", requires = "rate")]
    raw: Option<Encoding>,
    /// Their rate in Hz
    #[arg(long, value_name = "HZ", requires = "raw")]
    rate: Option<u32>,
    /// Their number of channels [default: 1]
    #[arg(long, value_name = "N", requires = "raw")]
    channels: Option<NonZero<u16>>,
    /// Print each event at most this long after its end [default: what gives the events of a file]
    #[arg(long, value_name = "SECONDS")]
    delay: Option<f64>,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let outputs = args.outputs.outputs();
    let is_live = args.inputs.iter().any(|input| input.as_os_str() == PIPE);
    let wants_files = outputs
        .formats
        .iter()
        .any(|&it| it != sedge::detect::Format::Jsonl);
    if is_live && (args.inputs.len() > 1 || args.out.is_some() || wants_files) {
        return Err(usage(
            "live audio gives JSON lines on standard output, and takes no other input, --out or --format",
        ));
    }
    if !is_live && args.out.is_none() {
        return Err(usage("--out DIR is required, unless the input is -"));
    }
    let model = Model::load(&args.model, Processor::cpu().device())?;
    outputs
        .thresholds
        .check(&model.description.classes)
        .map_err(usage)?;
    let batch = args
        .out
        .as_ref()
        .map(|_| Batch::list(&args.inputs))
        .transpose()?;
    let processor = args.device.open_for(
        &model.description.network,
        model.description.features.bands,
        false,
    )?;
    let detector = Detector::new(model, &processor)?.with_channel(args.channel);
    let Some((batch, out)) = batch.zip(args.out) else {
        return listen(&detector, args.live, args.channel, &outputs.thresholds);
    };
    let batch = batch.shard(args.shard.unwrap_or(Shard::WHOLE));
    let totals = detect_with_progress(&detector, &batch, &out, args.scores, &outputs)?;
    conclude(totals, &out, json)
}

fn listen(
    detector: &Detector,
    args: LiveArgs,
    channel: Channel,
    thresholds: &Thresholds,
) -> Result<()> {
    let raw = args
        .raw
        .zip(args.rate)
        .map(|(encoding, sample_rate)| RawPcm {
            encoding,
            sample_rate,
            channels: args.channels.map_or(1, NonZero::get),
        });
    let audio = AudioReader::from_pipe(io::stdin(), raw, channel)?;
    let start = audio.summary().start;
    let listener = detector.listen(audio, args.delay)?;
    note(format_args!(
        "listening; each event is printed within {:.2} s of its end",
        (listener.delay() * 100.0).ceil() / 100.0
    ));
    match listener.run(thresholds, |event| {
        EventLine::new(None, start, &event).write(io::stdout().lock())
    }) {
        Ok(audio) => audio
            .warnings
            .iter()
            .for_each(|warning| note(format_args!("warning: {warning}"))),
        Err(Error::Write(cause)) => return Err(cause.into()),
        Err(cause) => return Err(cause.into()),
    }
    Ok(())
}

pub fn detect_with_progress(
    detector: &Detector,
    batch: &Batch,
    out: &Path,
    with_scores: bool,
    outputs: &Outputs,
) -> Result<Totals> {
    let meter = Meter::new();
    Ok(batch.detect(detector, out, with_scores, outputs, |progress| match progress {
        Progress::Started { recordings, skipped, replaces } => {
            if replaces {
                meter.note(format_args!(
                    "{} holds results of another model, channel or version of sedge, which this run replaces",
                    out.display()
                ));
            }
            if skipped > 0 {
                meter.note(format_args!("skipping {skipped} recordings that are finished"));
            }
            meter.start("recording", skipped, recordings);
        }
        Progress::Warning(path, warning) => meter.note(format_args!("warning: {}: {warning}", path.display())),
        Progress::Done => meter.advance(),
        Progress::Failed(path, cause) => {
            match cause {
                Error::Audio(cause) => meter.note(format_args!("error: {cause}")),
                cause => meter.note(format_args!("error: {}: {cause}", path.display())),
            }
            meter.advance();
        }
    })?)
}
