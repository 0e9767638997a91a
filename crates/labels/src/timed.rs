//! Reads the tables whose rows have an onset and an offset: strong and soft labels.

use crate::clip::{has_audio_extension, is_one_of};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::folder::recording_name;
use crate::sheet::{Column, DELIMITERS, FILENAME, Header, OFFSET, ONSET, Row, Sheet};
use crate::soft::{SoftLabel, SoftTable};
use crate::strong::StrongTable;
use crate::table::Table;

pub(crate) const CLASS: Column = &["eventlabel", "label", "class", "classname", "event"];
const CONFIDENCE: Column = &["confidence", "score", "probability"];
const VALUE: Column = &["value", "softlabel"];

/// The class of the events in a list of nothing but times.
const ONLY_CLASS: &str = "event";
/// What R and pandas may write for the times and label of a recording with no events.
pub(crate) const ABSENT: &[&str] = &["", "NA", "NaN"];

/// The column orders of sed_eval's and MAESTRO's lists, which have no header.
const LISTS: &[&[&str]] = &[
    &["filename", "onset", "offset", "label"],
    &["onset", "offset", "label"],
    &["onset", "offset", "label", "value"],
    &["filename", "scene", "onset", "offset", "label"],
    &["filename", "onset", "offset", "label", "value"],
    &[
        "filename", "scene", "onset", "offset", "label", "source", "id",
    ],
    &["onset", "offset"],
];

/// Where a sheet keeps the parts of an event.
pub(crate) struct Layout {
    header: Header,
    filename: Option<usize>,
    onset: usize,
    offset: usize,
    class: Option<usize>,
    confidence: Option<usize>,
    value: Option<usize>,
}

impl Layout {
    fn of(header: Header) -> Option<Self> {
        Some(Self {
            filename: header.find(FILENAME),
            onset: header.find(ONSET)?,
            offset: header.find(OFFSET)?,
            class: header.find(CLASS),
            confidence: header.find(CONFIDENCE),
            value: header.find(VALUE),
            header,
        })
    }

    /// The layout that the sheet's header gives, if it has one with times.
    pub fn from_header(sheet: &Sheet) -> Result<Option<Self>> {
        let Some(layout) = sheet
            .columns([ONSET, OFFSET])?
            .and_then(|(header, _)| Self::of(header))
        else {
            return Ok(None);
        };
        let Self {
            header,
            filename,
            class,
            ..
        } = &layout;
        let known = [
            *filename,
            Some(layout.onset),
            Some(layout.offset),
            *class,
            layout.confidence,
            layout.value,
        ];
        sheet.refuse_twins(header, &known.into_iter().flatten().collect::<Vec<_>>())?;
        let has_unknown = header
            .names
            .iter()
            .enumerate()
            .any(|(index, name)| !name.is_empty() && !known.contains(&Some(index)));
        // An unknown column may be the missing one under another name.
        if has_unknown && (filename.is_none() || class.is_none()) {
            let missing = if filename.is_none() {
                "filename"
            } else {
                "event_label"
            };
            let cause = format!(
                "no column is named {missing}; the columns are {:?}",
                header.names
            );
            return Err(Error::line(&sheet.path, header.line, cause));
        }
        Ok(Some(layout))
    }

    /// The layout of a list without a header, judged by its first event.
    pub fn from_rows(sheet: &Sheet) -> Result<Option<Self>> {
        let list = |delimiter, names: &[&str]| {
            Self::of(Header {
                delimiter,
                line: 0,
                names: names.iter().map(|&name| name.into()).collect(),
            })
        };
        'delimiters: for delimiter in DELIMITERS {
            let mut rows = sheet.rows(delimiter);
            while let Some(row) = rows.next()? {
                let names_a_quiet_recording =
                    row.width() == 1 && !row.cell(0).bytes().any(|byte| DELIMITERS.contains(&byte));
                if names_a_quiet_recording || (row.width() <= 2 && has_audio_extension(row.cell(0)))
                {
                    continue;
                }
                let fitting = LISTS
                    .iter()
                    .filter_map(|names| list(delimiter, names))
                    .filter(|it| it.fits(row));
                // A number is likelier a time or a value than a class.
                match fitting
                    .min_by_key(|layout| layout.class.is_some_and(|class| row.is_number(class)))
                {
                    Some(layout) => return Ok(Some(layout)),
                    None => continue 'delimiters,
                }
            }
            let lists_recordings = sheet
                .rows(delimiter)
                .next()?
                .is_some_and(|row| row.width() == 1 && has_audio_extension(row.cell(0)));
            return Ok(list(delimiter, LISTS[0]).filter(|_| lists_recordings));
        }
        Ok(None)
    }

    fn fits(&self, row: &Row) -> bool {
        let numbers = [Some(self.onset), Some(self.offset), self.value];
        row.width() == self.header.names.len()
            && numbers
                .into_iter()
                .flatten()
                .all(|index| row.is_number(index))
    }

    /// Whether the rows name no file, so that the sheet's own name stands for it.
    pub fn is_of_one_recording(&self) -> bool {
        self.filename.is_none()
    }

    pub fn is_soft(&self) -> bool {
        self.value.is_some()
    }

    pub fn read_strong(&self, sheet: &Sheet, table: &mut StrongTable) -> Result<()> {
        self.read(sheet, table, |row, mut event| {
            if let Some(index) = self
                .confidence
                .filter(|&index| !is_one_of(row.cell(index), ABSENT))
            {
                event.confidence = Some(row.number(index, "confidence")?);
            }
            Ok(event)
        })
    }

    pub fn read_soft(&self, sheet: &Sheet, table: &mut SoftTable) -> Result<()> {
        self.read(
            sheet,
            table,
            |row,
             Event {
                 onset,
                 offset,
                 class,
                 ..
             }| {
                let value = self
                    .value
                    .map_or(Ok(1.0), |index| row.amount(index, "value"))?;
                // MAESTRO's values exceed 1 by a little here and there. Percentages do by a lot.
                if value > 2.0 {
                    return Err(row.error(format!("the value {value} is not between 0 and 1")));
                }
                Ok(SoftLabel {
                    onset,
                    offset,
                    class,
                    value: value.min(1.0),
                })
            },
        )
    }

    fn read<L>(
        &self,
        sheet: &Sheet,
        table: &mut Table<Vec<L>>,
        label: impl Fn(&Row, Event) -> Result<L>,
    ) -> Result<()> {
        let own_name = recording_name(&sheet.path);
        if self.is_of_one_recording() {
            table.entry(&own_name);
        }
        sheet.for_each_row(&self.header, |row| {
            let filename = self
                .filename
                .map_or(Ok(&*own_name), |index| row.name(index, "file name"))?;
            let labels = table.entry_at(filename, Some(row.line));
            if let Some(event) = self.event(row)? {
                labels.push(label(row, event)?);
            }
            Ok(())
        })
    }

    fn event(&self, row: &Row) -> Result<Option<Event>> {
        let parts = [Some(self.onset), Some(self.offset), self.class];
        if parts
            .into_iter()
            .flatten()
            .all(|index| is_one_of(row.cell(index), ABSENT))
        {
            return Ok(None);
        }
        let onset = row.seconds(self.onset, "onset")?;
        let offset = row.seconds(self.offset, "offset")?;
        if offset < onset {
            return Err(row.error(format!("the offset {offset} is before the onset {onset}")));
        }
        let class = self
            .class
            .map_or(Ok(ONLY_CLASS), |index| row.name(index, "event label"))?;
        Ok(Some(Event::new(onset, offset, class)))
    }
}
