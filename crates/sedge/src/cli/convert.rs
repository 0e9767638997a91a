//! `sedge convert`: one kind of label table to another.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use sedge_labels::{AtomicFile, Durations, Event, Labels, Table};
use serde_json::{Value, json};

use super::console::{print_json, usage};

#[derive(clap::Args)]
pub struct Args {
    /// A label table of any kind, or a folder with one list of events per recording
    path: PathBuf,
    /// The kind of table to write
    #[arg(long, value_name = "KIND")]
    to: Kind,
    /// Cut events to these durations before making sequences
    #[arg(long, value_name = "PATH")]
    durations: Option<PathBuf>,
    /// Write the table here, not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// Events with onsets and offsets
    Strong,
    /// The classes in each recording
    Weak,
    /// Onsets and offsets in order, without times
    Sequential,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    if args.durations.is_some() && args.to != Kind::Sequential {
        return Err(usage("--durations applies only with --to sequential"));
    }
    let durations = args.durations.as_ref().map(Durations::read).transpose()?;
    let labels = match Labels::read(&args.path)? {
        Labels::Soft(table) => Labels::Strong(table.to_strong()),
        labels => labels,
    };
    let labels = match (labels, args.to) {
        (Labels::Strong(table), Kind::Sequential) => {
            Labels::Sequential(table.to_sequential(durations.as_ref()))
        }
        (labels, _) => labels,
    };
    let output = Output {
        file: args.out,
        json,
    };
    match (labels, args.to) {
        (labels, Kind::Weak) => {
            let table = labels.into_weak();
            output.emit(&table, |out| table.write(out), |class| json!(class))
        }
        (Labels::Strong(table), Kind::Strong) => {
            output.emit(&table, |out| table.write(out), event_json)
        }
        (Labels::Sequential(table), Kind::Sequential) => output.emit(
            &table,
            |out| table.write(out),
            |boundary| json!(boundary.to_string()),
        ),
        (labels, kind) => {
            let lacking = if kind == Kind::Strong {
                "times"
            } else {
                "order"
            };
            bail!(
                "{} holds {} labels, which do not give the {lacking} of events",
                args.path.display(),
                labels.kind()
            )
        }
    }
}

struct Output {
    file: Option<PathBuf>,
    json: bool,
}

impl Output {
    fn emit<L>(
        &self,
        table: &Table<Vec<L>>,
        write: impl Fn(&mut dyn Write) -> io::Result<()>,
        label_json: impl Fn(&L) -> Value,
    ) -> Result<()> {
        match &self.file {
            Some(path) => AtomicFile::write_with(path, |file| write(file))?,
            None if !self.json => write(&mut io::stdout().lock())?,
            None => {}
        }
        if self.json {
            let rows = table.recordings().iter().map(|recording| {
                let labels: Value = recording.labels.iter().map(&label_json).collect();
                json!({"filename": recording.filename, "labels": labels})
            });
            print_json(&rows.collect::<Value>())?;
        }
        Ok(())
    }
}

fn event_json(event: &Event) -> Value {
    json!({"onset": event.onset, "offset": event.offset, "event_label": event.class, "confidence": event.confidence})
}
