use std::io::{self, BufWriter, Write};

use crate::cell::text_cell;
use crate::soft::SoftTable;

impl SoftTable {
    /// Writes `filename onset offset event_label value`.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        writeln!(out, "filename\tonset\toffset\tevent_label\tvalue")?;
        for recording in self.recordings() {
            let filename = text_cell(&recording.filename);
            if recording.labels.is_empty() {
                writeln!(out, "{filename}\t\t\t\t")?;
            }
            for label in &recording.labels {
                let (onset, offset, value) = (label.onset, label.offset, label.value);
                let class = text_cell(&label.class);
                writeln!(out, "{filename}\t{onset:?}\t{offset:?}\t{class}\t{value:?}")?;
            }
        }
        out.flush()
    }
}
