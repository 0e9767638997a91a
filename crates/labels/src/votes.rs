use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::cell::{list_cell, split_list, text_cell};
use crate::clip::is_one_of;
use crate::error::{Error, Result};
use crate::sheet::{Column, FILENAME, OFFSET, ONSET, Row, Sheet};
use crate::table::Table;
use crate::timed::ABSENT;
use crate::weak::{TAGS, tags_of};

const VOTER: Column = &[
    "voter",
    "voterid",
    "annotator",
    "annotatorid",
    "worker",
    "workerid",
];
const OFFERED: Column = &["offered", "offeredlabels", "offeredclasses"];
const EXPECTED: &str = "a header with the columns filename, onset, offset, voter and event_labels";

/// What one voter heard in one window of a recording.
#[derive(Debug, Clone, PartialEq)]
pub struct Vote {
    pub onset: f64,
    pub offset: f64,
    pub voter: String,
    /// The classes that the voter ticked. Every other class on offer got a "no".
    pub heard: Vec<String>,
    /// The classes on offer. Empty stands for every class in the table.
    pub offered: Vec<String>,
}

/// A crowd's votes.
pub type VoteTable = Table<Vec<Vote>>;

impl VoteTable {
    /// Reads `filename onset offset voter event_labels [offered]`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let sheet = Sheet::open(path.as_ref())?;
        let (header, [filename, onset, offset, voter, heard]) = sheet
            .columns([FILENAME, ONSET, OFFSET, VOTER, TAGS])?
            .ok_or_else(|| sheet.no_header(EXPECTED))?;
        let offered = header.find(OFFERED);
        sheet.refuse_twins(&header, offered.as_slice())?;
        let mut table = Self::new();
        let mut lines = HashMap::new();
        sheet.for_each_row(&header, |row| {
            let classes = |index| match row.text(index)? {
                text if is_one_of(text, ABSENT) => Ok(Vec::new()),
                text => Ok(tags_of(split_list(text).into_iter())),
            };
            let filename = row.name(filename, "file name")?;
            let vote = Vote {
                onset: row.seconds(onset, "onset")?,
                offset: row.seconds(offset, "offset")?,
                voter: row.name(voter, "voter")?.into(),
                heard: classes(heard)?,
                offered: offered.map_or(Ok(Vec::new()), classes)?,
            };
            vote.check(row)?;
            let window = [vote.onset, vote.offset].map(f64::to_bits);
            let ballot = (filename.to_owned(), window, vote.voter.clone());
            if let Some(earlier) = lines.insert(ballot, row.line) {
                return Err(row.error(format!(
                    "{:?} already voted on this window in line {earlier}; list all classes in one row",
                    vote.voter
                )));
            }
            table.entry_at(filename, Some(row.line)).push(vote);
            Ok(())
        })?;
        if table.is_empty() {
            return Err(Error::file(&sheet.path, "it holds no votes"));
        }
        Ok(table)
    }

    /// Writes the table, with an `offered` column if any vote has such a list.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let with_offered = self.votes().any(|vote| !vote.offered.is_empty());
        let last_column = if with_offered { "\toffered" } else { "" };
        writeln!(
            out,
            "filename\tonset\toffset\tvoter\tevent_labels{last_column}"
        )?;
        for recording in self.recordings() {
            let filename = text_cell(&recording.filename);
            for vote in &recording.labels {
                let (voter, heard) = (text_cell(&vote.voter), list_cell(vote.heard.iter()));
                let (onset, offset) = (vote.onset, vote.offset);
                write!(out, "{filename}\t{onset:?}\t{offset:?}\t{voter}\t{heard}")?;
                if with_offered {
                    write!(out, "\t{}", list_cell(vote.offered.iter()))?;
                }
                writeln!(out)?;
            }
        }
        out.flush()
    }

    /// The votes on all recordings.
    pub fn votes(&self) -> impl Iterator<Item = &Vote> {
        self.recordings().iter().flat_map(|it| &it.labels)
    }
}

impl Vote {
    fn check(&self, row: &Row) -> Result<()> {
        let Self {
            onset,
            offset,
            offered,
            ..
        } = self;
        if offset <= onset {
            return Err(row.error(format!(
                "the offset {offset} is not after the onset {onset}"
            )));
        }
        let is_foreign =
            |class: &&String| !offered.is_empty() && offered.binary_search(class).is_err();
        match self.heard.iter().find(is_foreign) {
            Some(class) => Err(row.error(format!("{class:?} is ticked, but was not offered"))),
            None => Ok(()),
        }
    }
}
