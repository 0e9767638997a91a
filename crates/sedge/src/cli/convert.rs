//! `sedge convert`: one kind of label table to another.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sedge_labels::{AtomicFile, Durations, Editor, Event, Labels, StrongTable, Table};
use serde_json::{Value, json};

use super::console::{note, print_json, usage};
use super::label_options::LabelArgs;

#[derive(clap::Args)]
pub struct Args {
    /// A label table of any kind, or a folder with one table per recording
    path: PathBuf,
    /// The kind of table to write
    #[arg(long, value_name = "KIND")]
    to: Kind,
    /// Each recording's length: it cuts sequences, and lays recordings end to end for Raven and Audacity
    #[arg(long, value_name = "PATH")]
    durations: Option<PathBuf>,
    /// Write here, not to standard output; for Raven and Audacity, a folder gets one file per recording
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    labels: LabelArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// Events with onsets and offsets
    Strong,
    /// The classes in each recording
    Weak,
    /// Onsets and offsets in order, without times
    Sequential,
    /// A Raven selection table
    Raven,
    /// An Audacity label file
    Audacity,
}

impl Args {
    /// The labels, as events if they have times.
    fn read(&self) -> Result<Labels> {
        let (mut tables, notes) = Labels::read_all([&self.path], &self.labels.options())?;
        notes.iter().for_each(warn);
        let path = self.path.display();
        Ok(match tables.remove(0) {
            Labels::Soft(table) => Labels::Strong(table.to_strong()),
            Labels::Reviewed(_) if matches!(self.to, Kind::Weak | Kind::Sequential) => {
                bail!("{path} holds review decisions, which do not say what else a recording holds")
            }
            Labels::Reviewed(table) => {
                warn(format!(
                    "these are the accepted events of {path}, not a complete labelling: \
                    the recordings may hold others that nobody reviewed"
                ));
                Labels::Strong(table.accepted())
            }
            labels => labels,
        })
    }

    fn durations(&self, table: &StrongTable) -> Result<Durations> {
        let Some(path) = &self.durations else {
            return Ok(Durations::new());
        };
        Durations::read(path)?
            .named_as(table)
            .with_context(|| format!("cannot join {} to the labels", path.display()))
    }
}

pub fn run(args: Args, json: bool) -> Result<()> {
    if args.durations.is_some() && matches!(args.to, Kind::Strong | Kind::Weak) {
        return Err(usage(
            "--durations applies only with --to sequential, raven or audacity",
        ));
    }
    let labels = match (args.read()?, args.to) {
        (Labels::Strong(table), Kind::Sequential) => {
            Labels::Sequential(table.to_sequential(Some(&args.durations(&table)?)))
        }
        (labels, _) => labels,
    };
    let output = Output {
        file: args.out.as_deref(),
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
        (Labels::Strong(table), Kind::Raven) => {
            output.export(Editor::Raven, &table, &args.durations(&table)?)
        }
        (Labels::Strong(table), Kind::Audacity) => {
            output.export(Editor::Audacity, &table, &args.durations(&table)?)
        }
        (Labels::Sequential(table), Kind::Sequential) => output.emit(
            &table,
            |out| table.write(out),
            |boundary| json!(boundary.to_string()),
        ),
        (labels, kind) => {
            let lacking = if kind == Kind::Sequential {
                "order"
            } else {
                "times"
            };
            bail!(
                "{} holds {} labels, which do not give the {lacking} of events",
                args.path.display(),
                labels.kind()
            )
        }
    }
}

struct Output<'a> {
    file: Option<&'a Path>,
    json: bool,
}

impl Output<'_> {
    fn export(&self, editor: Editor, table: &StrongTable, durations: &Durations) -> Result<()> {
        let recordings = table.recordings();
        let is_folder = |path: &&Path| {
            path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
        };
        if let Some(folder) = self.file.filter(is_folder) {
            editor.write_each(folder, recordings)?;
            return self.print(table, event_json);
        }
        self.emit(
            table,
            |out| editor.write(out, recordings, durations),
            event_json,
        )?;
        let quiet = recordings.iter().filter(|it| it.labels.is_empty()).count();
        match editor {
            _ if recordings.len() < 2 => {}
            Editor::Audacity => {
                warn("the labels are for the recordings laid end to end, in the table's order")
            }
            Editor::Raven if quiet > 0 => warn(format!(
                "recordings with no events, which one Raven table cannot name: {quiet}; --out FOLDER/ keeps them"
            )),
            Editor::Raven => {}
        }
        Ok(())
    }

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
        self.print(table, label_json)
    }

    fn print<L>(&self, table: &Table<Vec<L>>, label_json: impl Fn(&L) -> Value) -> Result<()> {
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

fn warn(warning: impl std::fmt::Display) {
    note(format_args!("warning: {warning}"));
}

fn event_json(event: &Event) -> Value {
    json!({"onset": event.onset, "offset": event.offset, "event_label": event.class, "confidence": event.confidence})
}
