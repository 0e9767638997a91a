use std::io::{self, Write};

use crate::cell::text_cell;
use crate::event::Event;

/// Writes an Audacity label file for recordings laid end to end. Give it a buffered writer.
#[derive(Debug)]
pub struct AudacityWriter<W> {
    out: W,
    start: f64,
}

impl<W: Write> AudacityWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, start: 0.0 }
    }

    /// Appends a recording that lasts this many `seconds`.
    pub fn push(&mut self, seconds: f64, events: &[Event]) -> io::Result<()> {
        for event in events {
            let (start, end) = (self.start + event.onset, self.start + event.offset);
            writeln!(
                self.out,
                "{start:.6}\t{end:.6}\t{}",
                text_cell(&event.class)
            )?;
            if let Some([low, high]) = event.band {
                writeln!(self.out, "\\\t{low:.6}\t{high:.6}")?;
            }
        }
        self.start += seconds;
        Ok(())
    }

    /// Hands back the writer, to be flushed or committed.
    pub fn into_inner(self) -> W {
        self.out
    }
}
