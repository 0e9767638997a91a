use std::io::{self, Write};

use crate::cell::{confidence_cell, text_cell};
use crate::event::Event;

/// Writes a table of events, a recording at a time. Give it a buffered writer.
#[derive(Debug)]
pub struct EventWriter<W> {
    out: W,
    with_confidence: bool,
    extra_columns: usize,
}

impl<W: Write> EventWriter<W> {
    /// Starts `filename onset offset event_label confidence`, followed by the extra columns.
    pub fn new(out: W, extra_columns: &[&str]) -> io::Result<Self> {
        Self::start(out, true, extra_columns)
    }

    pub(crate) fn start(mut out: W, with_confidence: bool, extra: &[&str]) -> io::Result<Self> {
        write!(out, "filename\tonset\toffset\tevent_label")?;
        for name in with_confidence
            .then_some(&"confidence")
            .into_iter()
            .chain(extra)
        {
            write!(out, "\t{}", text_cell(name))?;
        }
        writeln!(out)?;
        Ok(Self {
            out,
            with_confidence,
            extra_columns: extra.len(),
        })
    }

    /// Appends a recording. `extra` gives an event's text for each extra column. Without events,
    /// the recording gets a row with only its name.
    pub fn push(
        &mut self,
        filename: &str,
        events: &[Event],
        extra: impl Fn(&Event) -> Vec<String>,
    ) -> io::Result<()> {
        self.push_rows(filename, events.iter().map(|event| (event, extra(event))))
    }

    pub(crate) fn push_rows<'a>(
        &mut self,
        filename: &str,
        rows: impl ExactSizeIterator<Item = (&'a Event, Vec<String>)>,
    ) -> io::Result<()> {
        let filename = text_cell(filename);
        if rows.len() == 0 {
            let cells = 3 + usize::from(self.with_confidence) + self.extra_columns;
            writeln!(self.out, "{filename}{}", "\t".repeat(cells))?;
        }
        for (event, extra) in rows {
            let (onset, offset, class) = (event.onset, event.offset, text_cell(&event.class));
            write!(self.out, "{filename}\t{onset:?}\t{offset:?}\t{class}")?;
            if self.with_confidence {
                write!(self.out, "\t{}", confidence_cell(event.confidence))?;
            }
            for column in 0..self.extra_columns {
                let text = extra.get(column).map_or("", String::as_str);
                write!(self.out, "\t{}", text_cell(text))?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// Hands back the writer, to be flushed or committed.
    pub fn into_inner(self) -> W {
        self.out
    }
}
