//! Reads the tables whose rows have an onset and an offset: strong and soft labels, and decisions.

use crate::clip::{has_audio_extension, is_one_of};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::label_column::{ADVICE, CLASS, likeliest, wanted_or};
use crate::labels::Labels;
use crate::names::base_name;
use crate::notes::Notes;
use crate::raven::{BEGIN, END, Seen, Selections};
use crate::review::{DECISION, Decision};
use crate::sheet::{Column, DELIMITERS, FILENAME, Header, OFFSET, ONSET, Row, Sheet};
use crate::soft::SoftLabel;
use crate::table::Table;

pub(crate) const NO_TIMES: &str = "rows of onset, offset and label";
const CONFIDENCE: Column = &["confidence", "score", "probability"];
const VALUE: Column = &["value", "softlabel"];

/// The class of the events that have no label.
const ONLY_CLASS: &str = "event";
/// Starts the row on which Audacity gives the frequencies of the label above.
const BAND_MARK: &str = "\\";
/// What R and pandas may write for the times and label of a recording with no events.
pub(crate) const ABSENT: &[&str] = &["", "NA", "NaN"];

/// The column orders of sed_eval's, MAESTRO's and Audacity's lists, which have no header.
const LISTS: &[&[&str]] = &[
    &["filename", "onset", "offset", "label"],
    &["onset", "offset", "label"],
    &["onset", "offset", "label", "value"],
    &["filename", "scene", "onset", "offset", "label"],
    &["filename", "onset", "offset", "label", "value"],
    &[
        "filename", "scene", "onset", "offset", "label", "source", "id",
    ],
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Strong,
    Soft,
    Reviewed,
}

/// What a sheet's place says about the recordings in it.
pub(crate) struct Naming<'a> {
    /// The recording that the sheet is named after.
    pub own: &'a str,
    /// The subfolder that the sheet lies in, with a final slash, or nothing.
    pub folder: &'a str,
    /// Whether `own` holds whatever the rows say.
    pub is_binding: bool,
}

impl<'a> Naming<'a> {
    pub fn alone(own: &'a str) -> Self {
        Self {
            own,
            folder: "",
            is_binding: false,
        }
    }
}

/// Where a sheet keeps the parts of an event.
pub(crate) struct Layout {
    header: Header,
    filename: Option<usize>,
    onset: usize,
    offset: usize,
    class: Option<usize>,
    confidence: Option<usize>,
    value: Option<usize>,
    decision: Option<usize>,
    raven: Option<Selections>,
}

impl Layout {
    fn of(header: Header, [onset, offset]: [usize; 2]) -> Self {
        Self {
            filename: header.find(FILENAME),
            onset,
            offset,
            class: header.find(CLASS),
            confidence: header.find(CONFIDENCE),
            value: header.find(VALUE),
            decision: header.find(DECISION),
            raven: None,
            header,
        }
    }

    /// The layout of a sheet that has times, with a header or without.
    pub fn of_any(
        sheet: &Sheet,
        label_column: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Option<Self>> {
        match Self::from_header(sheet, label_column, notes)? {
            None => Self::from_rows(sheet),
            layout => Ok(layout),
        }
    }

    /// The layout that the sheet's header gives, if it has one with times.
    pub fn from_header(
        sheet: &Sheet,
        label_column: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Option<Self>> {
        let mut layout = if let Some((header, times)) = sheet.columns([ONSET, OFFSET])? {
            Self::of(header, times)
        } else if let Some((header, times)) = sheet.columns([BEGIN, END])? {
            let taken = [header.find(DECISION), header.find(CONFIDENCE)];
            let selections = Selections::survey((sheet, &header), label_column, &taken, notes)?;
            Self {
                filename: selections.filename,
                class: selections.class,
                value: None,
                raven: Some(selections),
                ..Self::of(header, times)
            }
        } else {
            return Ok(None);
        };
        if !layout.is_raven() {
            let header = &layout.header;
            let usual = layout.class.or(likeliest(header, 0..header.names.len()));
            layout.class = wanted_or(usual, label_column, (sheet, header), notes);
        }
        // The column that was picked for the labels is nothing else.
        for column in [&mut layout.confidence, &mut layout.value] {
            column.take_if(|index| Some(*index) == layout.class);
        }
        layout.check_columns(sheet)?;
        Ok(Some(layout))
    }

    fn check_columns(&self, sheet: &Sheet) -> Result<()> {
        let header = &self.header;
        let known = [
            self.filename,
            Some(self.onset),
            Some(self.offset),
            self.class,
            self.confidence,
            self.value,
            self.decision,
        ];
        sheet.refuse_twins(header, &known.into_iter().flatten().collect::<Vec<_>>())?;
        let has_unknown = header
            .names
            .iter()
            .enumerate()
            .any(|(index, name)| !name.is_empty() && !known.contains(&Some(index)));
        // An unknown column may be the missing one under another name.
        let (missing, advice) = match (self.filename, self.class) {
            _ if !has_unknown || self.is_raven() => return Ok(()),
            (None, _) => (
                "filename",
                "rename the one with the recordings, or remove all but the times and labels",
            ),
            (_, None) => ("event_label", ADVICE),
            _ => return Ok(()),
        };
        let cause = format!(
            "no column is named {missing}; of the columns {:?}, {advice}",
            header.names
        );
        Err(Error::line(&sheet.path, header.line, cause))
    }

    /// The layout of a list without a header, judged by its first event.
    pub fn from_rows(sheet: &Sheet) -> Result<Option<Self>> {
        let list = |delimiter, names: &[&str]| {
            let header = Header {
                delimiter,
                line: 0,
                names: names.iter().map(|&name| name.into()).collect(),
            };
            let times = [header.find(ONSET)?, header.find(OFFSET)?];
            Some(Self::of(header, times))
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
        let width = self.header.names.len();
        (row.width() == width || (self.is_audacity() && row.width() == width - 1))
            && numbers
                .into_iter()
                .flatten()
                .all(|index| row.is_number(index))
    }

    /// Whether this is `onset offset [label]` with no header, as Audacity writes it.
    fn is_audacity(&self) -> bool {
        self.header.line == 0 && self.header.names.len() == 3
    }

    pub fn is_raven(&self) -> bool {
        self.raven.is_some()
    }

    /// The first two recordings that the rows name, if that is known without reading them again.
    pub fn files(&self) -> Option<&[String]> {
        match &self.raven {
            Some(selections) => Some(&selections.files),
            None => self.filename.is_none().then_some(&[]),
        }
    }

    pub fn kind(&self) -> Kind {
        match (self.decision, self.value) {
            (Some(_), _) => Kind::Reviewed,
            (None, Some(_)) => Kind::Soft,
            (None, None) => Kind::Strong,
        }
    }

    pub fn empty_table(&self) -> Labels {
        match self.kind() {
            Kind::Strong => Labels::Strong(Table::new()),
            Kind::Soft => Labels::Soft(Table::new()),
            Kind::Reviewed => Labels::Reviewed(Table::new()),
        }
    }

    pub fn read_into(
        &self,
        labels: &mut Labels,
        sheet: &Sheet,
        naming: &Naming,
        notes: &mut Notes,
    ) -> Result<()> {
        match (labels, self.decision, self.value) {
            (Labels::Strong(table), None, None) => self.read_events(table, sheet, naming, notes),
            (Labels::Soft(table), None, Some(value)) => {
                self.read(sheet, naming, table, notes, |row, event| {
                    SoftLabel::read(row, value, event)
                })
            }
            (Labels::Reviewed(table), Some(decision), _) => {
                self.read(sheet, naming, table, notes, |row, event| {
                    Decision::read(row, decision, event)
                })
            }
            (labels, ..) => {
                let (earlier, own) = (labels.kind(), self.empty_table().kind());
                Err(Error::file(
                    &sheet.path,
                    format!("its folder mixes {earlier} and {own} labels"),
                ))
            }
        }
    }

    /// Takes every row for an event, whatever its value.
    pub fn read_events(
        &self,
        table: &mut Table<Vec<Event>>,
        sheet: &Sheet,
        naming: &Naming,
        notes: &mut Notes,
    ) -> Result<()> {
        if self.kind() == Kind::Reviewed {
            return Err(Error::file(
                &sheet.path,
                "it holds review decisions, not events",
            ));
        }
        self.read(sheet, naming, table, notes, |_, event| Ok(event))
    }

    fn read<L>(
        &self,
        sheet: &Sheet,
        naming: &Naming,
        table: &mut Table<Vec<L>>,
        notes: &mut Notes,
        label: impl Fn(&Row, Event) -> Result<L>,
    ) -> Result<()> {
        let filename = self.filename.filter(|_| !naming.is_binding);
        if filename.is_none() {
            table.entry(naming.own);
        }
        let (mut seen, mut above) = (Seen::new(), None);
        let mut has_blank_labels = false;
        sheet.for_each_row(&self.header, |row| {
            let labels = match filename
                .map(|index| row.name(index, "file name"))
                .transpose()?
            {
                None => table.entry(naming.own),
                // Recorders at different sites give their files the same names.
                Some(name) if self.is_raven() && base_name(name) == name => {
                    table.entry_at(&format!("{}{name}", naming.folder), Some(row.line))
                }
                Some(name) => table.entry_at(name, Some(row.line)),
            };
            if self.is_audacity() && row.cell(0) == BAND_MARK {
                let above = above
                    .take()
                    .ok_or_else(|| row.error("these frequencies follow no label"))?;
                labels.pop();
                labels.push(label(
                    row,
                    Event {
                        band: row.band(1, 2)?,
                        ..above
                    },
                )?);
                return Ok(());
            }
            let Some(mut event) = self.event(row)? else {
                return Ok(());
            };
            let mut place = labels.len();
            if let Some(selections) = &self.raven {
                selections.complete(row, &mut event)?;
                match selections.place_among(row, &event, place, &mut seen) {
                    Some(index) => place = index,
                    None => return Ok(()),
                }
            }
            has_blank_labels |= self.class.is_none_or(|index| row.cell(index).is_empty());
            above = self.is_audacity().then(|| event.clone());
            match (labels.get_mut(place), label(row, event)?) {
                (Some(earlier), label) => *earlier = label,
                (None, label) => labels.push(label),
            }
            Ok(())
        })?;
        if has_blank_labels {
            let advice = "--rename or --ignore changes that";
            notes.add(
                &sheet.path,
                format!("events with no label get the class {ONLY_CLASS:?}; {advice}"),
            );
        }
        Ok(())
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
        // Raven and Audacity let a user mark a sound and type nothing.
        let may_be_blank = self.is_raven() || self.is_audacity();
        let class = (self.class)
            .filter(|&index| !(may_be_blank && row.cell(index).is_empty()))
            .map_or(Ok(ONLY_CLASS), |index| row.name(index, "event label"))?;
        let confidence = (self.confidence)
            .filter(|&index| self.value.is_none() && !is_one_of(row.cell(index), ABSENT))
            // In a column of their own making, Raven's users also write "high" or "unsure".
            .filter(|&index| !self.is_raven() || row.is_number(index))
            .map(|index| row.number(index, "confidence"));
        Ok(Some(Event {
            confidence: confidence.transpose()?,
            ..Event::new(onset, offset, class)
        }))
    }
}
