//! Reads Raven's selection tables.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::event::{Event, to_microseconds};
use crate::label_column::{choose, likeliest};
use crate::notes::Notes;
use crate::sheet::{Column, FILENAME, Header, Row, Sheet, plain_name};

// R turns `Begin Time (s)` into `Begin.Time..s.`, which leaves the unit in the name.
pub(crate) const BEGIN: Column = &["begintime", "begintimes"];
pub(crate) const END: Column = &["endtime", "endtimes"];
const FILE_OFFSET: Column = &["fileoffset", "fileoffsets"];
const BEGIN_PATH: Column = &["beginpath"];
const BEGIN_FILE: Column = &["beginfile"];
const SELECTION: Column = &["selection"];
const LOW: Column = &["lowfreqhz", "lowfreq"];
const HIGH: Column = &["highfreqhz", "highfreq"];
/// Raven's own columns that hold text.
const BUILT_IN: Column = &[
    "view",
    "endfile",
    "endpath",
    "begindate",
    "enddate",
    "begindatetime",
    "enddatetime",
    "beginclocktime",
    "endclocktime",
];
/// They mark measurements, which may be text where they are undefined, or lists of numbers.
const UNITS: &[&str] = &["(s)", "(Hz)", "(dB)", "(dB FS)", "(U)", "(bits)", "(Hz/ms)"];
/// Raven rounds file offsets more coarsely than times.
const OFFSET_ROUNDING: f64 = 1e-3;

/// What a selection table has beyond other tables of events.
pub(crate) struct Selections {
    pub filename: Option<usize>,
    pub class: Option<usize>,
    /// The recordings that the rows name, up to the second.
    pub files: Vec<String>,
    number: Option<usize>,
    file_offset: Option<usize>,
    band: Option<(usize, usize)>,
}

impl Selections {
    /// Looks through the rows, because users add columns that they never fill in.
    pub fn survey(
        (sheet, header): (&Sheet, &Header),
        label_column: Option<&str>,
        taken: &[Option<usize>],
        notes: &mut Notes,
    ) -> Result<Self> {
        let places = [BEGIN_PATH, BEGIN_FILE, FILENAME].map(|column| header.find(column));
        let mut files = [const { Vec::<String>::new() }; 3];
        // A column of numbers is a measurement, unless its name says otherwise.
        let is_named: Vec<_> = (0..header.names.len())
            .map(|index| likeliest(header, [index].into_iter()).is_some())
            .collect();
        let mut filled = vec![false; header.names.len()];
        sheet.for_each_row(header, |row| {
            for (index, is_filled) in filled.iter_mut().enumerate().take(row.width()) {
                *is_filled = *is_filled
                    || (!row.cell(index).is_empty() && (is_named[index] || !row.is_number(index)));
            }
            for (place, files) in places.iter().zip(&mut files) {
                let name = place.map_or("", |index| row.cell(index));
                if !name.is_empty() && files.len() < 2 && !files.iter().any(|it| it == name) {
                    files.push(name.into());
                }
            }
            Ok(())
        })?;
        let may_hold_labels = |&index: &usize| {
            let name = &header.names[index];
            let is_own = places.contains(&Some(index)) || taken.contains(&Some(index));
            let has_unit = UNITS.iter().any(|unit| name.ends_with(unit));
            filled[index] && !is_own && !has_unit && !BUILT_IN.contains(&&*plain_name(name))
        };
        let filled: Vec<_> = (0..header.names.len()).filter(may_hold_labels).collect();
        let (filename, files) = (places.into_iter().zip(files))
            .find(|(_, files)| !files.is_empty())
            .unwrap_or_default();
        let file_offset = header.find(FILE_OFFSET);
        if files.len() > 1 && file_offset.is_none() && filename != header.find(FILENAME) {
            let cause = "the table spans several files, so its times need the column \
                \"File Offset (s)\"; add that measurement in Raven";
            return Err(Error::line(&sheet.path, header.line, cause));
        }
        Ok(Self {
            filename,
            class: choose(&filled, label_column, (sheet, header), notes)?,
            files,
            number: header.find(SELECTION),
            file_offset,
            band: header.find(LOW).zip(header.find(HIGH)),
        })
    }

    /// Gives the event its band, and moves it from the time of a file sequence to that of its file.
    pub fn complete(&self, row: &Row, event: &mut Event) -> Result<()> {
        if let Some((low, high)) = self.band {
            event.band = row.band(low, high)?;
        }
        let Some(index) = self.file_offset else {
            return Ok(());
        };
        let onset = row.seconds(index, "file offset")?;
        if (onset - event.onset).abs() > OFFSET_ROUNDING {
            if self.filename.is_none() {
                return Err(row.error(
                    "the selection lies in a later file of a sequence, which the table does not \
                    name; add the measurement \"Begin Path\" in Raven",
                ));
            }
            event.offset = to_microseconds(onset + (event.offset - event.onset)).max(onset);
            event.onset = onset;
        }
        Ok(())
    }

    /// Where the event goes among those of its recording: at `index` if it is new, nowhere if
    /// another view or channel has given it, or in place of such a row that had no label.
    pub fn place_among(
        &self,
        row: &Row,
        event: &Event,
        index: usize,
        seen: &mut Seen,
    ) -> Option<usize> {
        let cell = |column: Option<usize>| column.map_or("", |index| row.cell(index));
        let (number, label) = (cell(self.number), cell(self.class));
        if number.is_empty() {
            return Some(index);
        }
        // Tables that were joined end to end use their numbers again.
        let times = [event.onset, event.offset].map(f64::to_bits);
        let key = (number.into(), cell(self.filename).into(), times);
        let index = match seen.get(&key) {
            Some((_, earlier)) if label.is_empty() || earlier == label => return None,
            Some((place, earlier)) if earlier.is_empty() => *place,
            _ => index,
        };
        seen.insert(key, (index, label.into()));
        Some(index)
    }
}

/// The place and label of each selection so far, by its number, file and times.
pub(crate) type Seen = HashMap<(String, String, [u64; 2]), (usize, String)>;
