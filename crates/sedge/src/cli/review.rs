//! `sedge review`

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use sedge::{
    detect::{EVENTS_FILE, Finished},
    feature::list_audio,
    labels::{Names, StrongTable},
    review::{Progress, Recording, Review},
};
use serde_json::json;

use super::console::{Meter, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `sedge detect` or `sedge merge` wrote
    #[arg(value_name = "FOUND")]
    found: PathBuf,
    /// The folder that gets the page [default: FOUND/review]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where the recordings are now, if they have moved
    #[arg(long, value_name = "DIR")]
    audio: Option<PathBuf>,
    /// The most events to show of each class
    #[arg(long, value_name = "N", default_value = "500")]
    limit: NonZero<usize>,
    /// Leave out events with a lower confidence
    #[arg(long, value_name = "X")]
    min_confidence: Option<f64>,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let finished = Finished::read(&args.found)?;
    let table_path = args.found.join(EVENTS_FILE);
    let table = StrongTable::read(&table_path)?;
    let moved = args
        .audio
        .as_deref()
        .map(list_audio)
        .transpose()?
        .unwrap_or_default();
    let moved_names = Names::new(moved.iter().map(|file| &file.name));
    let mut recordings = Vec::new();
    for listed in table.recordings() {
        let name = &listed.filename;
        let known = finished.recording(name).with_context(|| {
            format!(
                "{}: {name:?} was not among the run's recordings",
                table_path.display()
            )
        })?;
        let mut events = listed.labels.clone();
        events.retain(|event| {
            event
                .confidence
                .zip(args.min_confidence)
                .is_none_or(|(own, least)| own >= least)
        });
        recordings.push(Recording {
            name: name.clone(),
            path: match (&args.audio, &moved_names.find(name)[..]) {
                (_, &[index]) => moved[index].path.clone(),
                (Some(folder), _) => folder.join(name),
                (None, _) => known.path,
            },
            seconds: known.seconds,
            start: known.start,
            events,
        });
    }
    let settings = finished.settings();
    let review = Review {
        title: args
            .found
            .canonicalize()?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        classes: settings.classes.clone(),
        band: settings.band,
        channel: settings.channel,
        limit: args.limit.get(),
        recordings,
    };

    let meter = Meter::new();
    let out = args.out.unwrap_or_else(|| args.found.join("review"));
    let written = review.write(&out, &|progress| match progress {
        Progress::Started { recordings } => meter.start("recording", 0, recordings),
        Progress::Done => meter.advance(),
        Progress::Failed(cause) => {
            meter.note(format_args!("error: {cause}"));
            meter.advance();
        }
    })?;
    drop(meter);
    let page = written.page.display();
    if json {
        print_json(
            &json!({"page": page.to_string(), "events": written.events, "shown": written.shown, "failed": written.failed}),
        )?;
    } else {
        writeln!(
            io::stdout(),
            "{page}: {} of {} events to review",
            written.shown,
            written.events
        )?;
    }
    ensure!(
        written.failed == 0,
        "{} recordings could not be read; if they have moved, name their folder with --audio",
        written.failed
    );
    Ok(())
}
