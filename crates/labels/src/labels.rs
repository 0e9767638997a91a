use std::path::Path;

use crate::clip::AUDIO_EXTENSIONS;
use crate::error::{Error, Result};
use crate::file_names::{file_stem, recording_of};
use crate::label_folder;
use crate::notes::Notes;
use crate::options::ReadOptions;
use crate::review::ReviewTable;
use crate::sequential::{self, SequentialTable};
use crate::sheet::Sheet;
use crate::soft::SoftTable;
use crate::strong::StrongTable;
use crate::timed::{Layout, Naming};
use crate::weak::{self, WeakTable, tags_of};

const EXPECTED: &str =
    "a header such as filename, onset, offset, event_label, or a row of such values";

/// A label table of whichever kind its columns show.
#[derive(Debug, Clone, PartialEq)]
pub enum Labels {
    Strong(StrongTable),
    Soft(SoftTable),
    Sequential(SequentialTable),
    Weak(WeakTable),
    Reviewed(ReviewTable),
}

impl Labels {
    /// Reads a table, or a folder of tables with times, such as one Raven table per recording.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_with(path, &ReadOptions::default())?.0)
    }

    /// The same with options. It also gives notes for the user.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Vec<String>)> {
        let (mut labels, mut notes) = Self::read_original(path.as_ref(), options)?;
        notes.extend(labels.relabel(options, &[]));
        Ok((labels, notes))
    }

    /// Reads the tables of one task, in order. The notes include [`ReadOptions::unused`] over all
    /// of them, and a class of one table counts in the mergers of the others.
    pub fn read_all(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &ReadOptions,
    ) -> Result<(Vec<Self>, Vec<String>)> {
        let (mut tables, mut notes) = (Vec::new(), Vec::new());
        for path in paths {
            let (labels, more) = Self::read_original(path.as_ref(), options)?;
            tables.push(labels);
            notes.extend(more);
        }
        let classes = tags_of(tables.iter().flat_map(Self::classes));
        notes.extend(
            tables
                .iter_mut()
                .filter_map(|it| it.relabel(options, &classes)),
        );
        notes.extend(options.unused(&classes));
        Ok((tables, notes))
    }

    /// Reads with the options' `label_column`, and leaves the rest to [`relabel`](Self::relabel).
    pub fn read_original(path: &Path, options: &ReadOptions) -> Result<(Self, Vec<String>)> {
        let (label_column, mut notes) = (options.label_column.as_deref(), Notes::default());
        let labels = if path.is_dir() {
            label_folder::read(path, label_column, &mut notes)?
        } else {
            Self::read_file(path, label_column, &mut notes)?
        };
        Ok((labels, notes.into_lines()))
    }

    fn read_file(path: &Path, label_column: Option<&str>, notes: &mut Notes) -> Result<Self> {
        let sheet = Sheet::open(path)?;
        let stem = file_stem(path);
        let own = recording_of(&stem, |name| {
            let spellings = AUDIO_EXTENSIONS
                .iter()
                .flat_map(|it| [it.to_string(), it.to_uppercase()]);
            spellings
                .map(|extension| path.with_file_name(format!("{name}.{extension}")))
                .any(|audio| audio.is_file())
        });
        if sheet.is_blank() && own != stem {
            return Ok(Self::Strong([(own, Vec::new())].into_iter().collect()));
        }
        let layout = match Layout::from_header(&sheet, label_column, notes)? {
            Some(layout) => layout,
            None => {
                if let Some(table) = sequential::read(&sheet, label_column, notes)? {
                    return Ok(Self::Sequential(table));
                }
                if let Some(table) = weak::read(&sheet, label_column, notes)? {
                    return Ok(Self::Weak(table));
                }
                Layout::from_rows(&sheet)?.ok_or_else(|| sheet.no_header(EXPECTED))?
            }
        };
        let mut labels = layout.empty_table();
        layout.read_into(&mut labels, &sheet, &Naming::alone(own), notes)?;
        Ok(labels)
    }

    /// Adds a recording with no labels, unless it is there.
    pub(crate) fn add_recording(&mut self, name: &str) {
        match self {
            Self::Strong(table) => _ = table.entry(name),
            Self::Soft(table) => _ = table.entry(name),
            Self::Sequential(table) => _ = table.entry(name),
            Self::Weak(table) => _ = table.entry(name),
            Self::Reviewed(table) => _ = table.entry(name),
        }
    }

    /// `strong`, `soft`, `sequential`, `weak` or `reviewed`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Strong(_) => "strong",
            Self::Soft(_) => "soft",
            Self::Sequential(_) => "sequential",
            Self::Weak(_) => "weak",
            Self::Reviewed(_) => "reviewed",
        }
    }

    /// The names of the classes, sorted.
    pub fn classes(&self) -> Vec<String> {
        match self {
            Self::Strong(table) => table.classes(),
            Self::Soft(table) => table.classes(),
            Self::Sequential(table) => table.classes(),
            Self::Weak(table) => table.classes(),
            Self::Reviewed(table) => table.classes(),
        }
    }

    /// The classes that each recording is known to hold. After a review, it may hold others too.
    pub fn into_weak(self) -> WeakTable {
        match self {
            Self::Strong(table) => table.to_weak(),
            Self::Soft(table) => table.to_strong().to_weak(),
            Self::Sequential(table) => table.to_weak(),
            Self::Weak(table) => table,
            Self::Reviewed(table) => table.accepted().to_weak(),
        }
    }

    /// The strong labels, or an error that names the `path` that they were read from.
    pub fn require_strong(self, path: &Path) -> Result<StrongTable> {
        match self {
            Self::Strong(table) => Ok(table),
            other => Err(other.not_the_kind(path, "strong")),
        }
    }

    /// Like [`require_strong`](Self::require_strong), for soft labels.
    pub fn require_soft(self, path: &Path) -> Result<SoftTable> {
        match self {
            Self::Soft(table) => Ok(table),
            other => Err(other.not_the_kind(path, "soft")),
        }
    }

    /// Like [`require_strong`](Self::require_strong), for sequences, which strong labels give too.
    pub fn require_sequential(self, path: &Path) -> Result<SequentialTable> {
        match self {
            Self::Sequential(table) => Ok(table),
            Self::Strong(table) => Ok(table.to_sequential(None)),
            other => Err(other.not_the_kind(path, "sequential")),
        }
    }

    /// Like [`require_strong`](Self::require_strong), for tags, which any complete labels give.
    pub fn require_weak(self, path: &Path) -> Result<WeakTable> {
        match self {
            Self::Reviewed(_) => Err(self.not_the_kind(path, "weak")),
            complete => Ok(complete.into_weak()),
        }
    }

    /// Like [`require_strong`](Self::require_strong), for review decisions.
    pub fn require_reviewed(self, path: &Path) -> Result<ReviewTable> {
        match self {
            Self::Reviewed(table) => Ok(table),
            other => Err(other.not_the_kind(path, "reviewed")),
        }
    }

    fn not_the_kind(&self, path: &Path, wanted: &str) -> Error {
        let held = match self {
            Self::Reviewed(_) => "review decisions, which say nothing about other times".into(),
            other => format!("{} labels", other.kind()),
        };
        Error::file(
            path,
            format!("it holds {held}, and {wanted} labels are needed here"),
        )
    }
}
