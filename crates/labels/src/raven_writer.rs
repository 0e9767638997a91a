use std::io::{self, Write};
use std::path::Path;

use crate::cell::{confidence_cell, text_cell};
use crate::event::{Event, to_microseconds};
use crate::names::base_name;

/// Raven's seven standard columns in its own order, and the label where Raven Lite looks for it.
const COLUMNS: &str = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t\
    High Freq (Hz)\tAnnotation\tConfidence";
const FILE_COLUMNS: &str = "\tBegin File\tBegin Path\tFile Offset (s)";

/// What a selection table says about a recording.
#[derive(Debug, Clone, Copy)]
pub struct RavenRecording<'a> {
    pub name: &'a str,
    /// Where Raven finds the audio. Without it, the name stands in.
    pub path: Option<&'a Path>,
    /// Without it, the next recording starts where this one's last event ends.
    pub seconds: Option<f64>,
    /// Counted from 1.
    pub channel: usize,
    /// The low and high frequency in Hz of events that have no band of their own.
    pub band: [f64; 2],
}

/// Writes a Raven selection table, a recording at a time. Give it a buffered writer.
///
/// `Begin Time (s)` runs on through the recordings, as in a file sequence.
#[derive(Debug)]
pub struct RavenWriter<W> {
    out: W,
    names_files: bool,
    selections: u64,
    start: f64,
}

impl<W: Write> RavenWriter<W> {
    pub fn new(out: W) -> io::Result<Self> {
        Self::start(out, true)
    }

    /// For one recording whose audio file is not known. The table names no file.
    pub fn without_files(out: W) -> io::Result<Self> {
        Self::start(out, false)
    }

    fn start(mut out: W, names_files: bool) -> io::Result<Self> {
        let file_columns = if names_files { FILE_COLUMNS } else { "" };
        writeln!(out, "{COLUMNS}{file_columns}")?;
        Ok(Self {
            out,
            names_files,
            selections: 0,
            start: 0.0,
        })
    }

    pub fn push(&mut self, recording: &RavenRecording, events: &[Event]) -> io::Result<()> {
        let path = match recording.path {
            Some(path) => std::path::absolute(path)?.to_string_lossy().into_owned(),
            None => recording.name.into(),
        };
        let (file, path) = (text_cell(base_name(&path)), text_cell(&path));
        let channel = recording.channel.max(1);
        for event in events {
            self.selections += 1;
            let [begin, end] =
                [event.onset, event.offset].map(|it| to_microseconds(self.start + it));
            let [low, high] = event.band.unwrap_or(recording.band);
            write!(
                self.out,
                "{}\tSpectrogram 1\t{channel}\t{begin}\t{end}\t{low}\t{high}\t{}\t{}",
                self.selections,
                text_cell(&event.class),
                confidence_cell(event.confidence),
            )?;
            if self.names_files {
                write!(
                    self.out,
                    "\t{file}\t{path}\t{}",
                    to_microseconds(event.onset)
                )?;
            }
            writeln!(self.out)?;
        }
        let last_offset = || events.iter().map(|it| it.offset).fold(0.0, f64::max);
        self.start += recording.seconds.unwrap_or_else(last_offset);
        Ok(())
    }

    /// Hands back the writer, to be flushed or committed.
    pub fn into_inner(self) -> W {
        self.out
    }
}
