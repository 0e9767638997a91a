use std::path::Path;

use crate::error::{Error, Result};
use crate::folder::{files_under, recording_name};
use crate::sequential::{self, SequentialTable};
use crate::sheet::Sheet;
use crate::soft::SoftTable;
use crate::strong::StrongTable;
use crate::timed::Layout;
use crate::weak::{self, WeakTable};

const TABLE_EXTENSIONS: &[&str] = &["tsv", "csv", "txt", "ann"];
const EXPECTED: &str =
    "a header such as filename, onset, offset, event_label, or a row of such values";

/// A label table of whichever kind its columns show.
#[derive(Debug, Clone, PartialEq)]
pub enum Labels {
    Strong(StrongTable),
    Soft(SoftTable),
    Sequential(SequentialTable),
    Weak(WeakTable),
}

impl Labels {
    /// Reads a table, or a folder of strong or soft tables such as one list per recording.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            return Self::read_folder(path);
        }
        let sheet = Sheet::open(path)?;
        let layout = match Layout::from_header(&sheet)? {
            Some(layout) => layout,
            None => {
                if let Some(table) = sequential::read(&sheet)? {
                    return Ok(Self::Sequential(table));
                }
                if let Some(table) = weak::read(&sheet)? {
                    return Ok(Self::Weak(table));
                }
                Layout::from_rows(&sheet)?.ok_or_else(|| sheet.no_header(EXPECTED))?
            }
        };
        let mut labels = Self::empty_for(&layout);
        labels.extend(&sheet, &layout)?;
        Ok(labels)
    }

    fn read_folder(folder: &Path) -> Result<Self> {
        let mut labels = None;
        let mut quiet = Vec::new();
        let mut lists = std::collections::HashMap::new();
        for file in files_under(folder, TABLE_EXTENSIONS)? {
            let sheet = Sheet::open(&file)?;
            let layout = timed_layout(&sheet)?;
            if layout.as_ref().is_none_or(Layout::is_of_one_recording)
                && let Some(twin) = lists.insert(recording_name(&file), file.clone())
            {
                return Err(Error::file(
                    &file,
                    format!("{} describes a recording of the same name", twin.display()),
                ));
            }
            match layout {
                Some(layout) => labels
                    .get_or_insert_with(|| Self::empty_for(&layout))
                    .extend(&sheet, &layout)?,
                None => quiet.push(recording_name(&file)),
            }
        }
        let mut labels = labels.unwrap_or(Self::Strong(StrongTable::new()));
        for name in quiet {
            match &mut labels {
                Self::Strong(table) => _ = table.entry(&name),
                Self::Soft(table) => _ = table.entry(&name),
                Self::Sequential(_) | Self::Weak(_) => {}
            }
        }
        Ok(labels)
    }

    fn empty_for(layout: &Layout) -> Self {
        if layout.is_soft() {
            Self::Soft(SoftTable::new())
        } else {
            Self::Strong(StrongTable::new())
        }
    }

    fn extend(&mut self, sheet: &Sheet, layout: &Layout) -> Result<()> {
        match self {
            Self::Strong(table) if !layout.is_soft() => layout.read_strong(sheet, table),
            Self::Soft(table) if layout.is_soft() => layout.read_soft(sheet, table),
            _ => Err(Error::file(
                &sheet.path,
                "its folder mixes strong and soft labels",
            )),
        }
    }

    /// `strong`, `soft`, `sequential` or `weak`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Strong(_) => "strong",
            Self::Soft(_) => "soft",
            Self::Sequential(_) => "sequential",
            Self::Weak(_) => "weak",
        }
    }

    /// The classes that each recording holds, which every kind of label tells.
    pub fn into_weak(self) -> WeakTable {
        match self {
            Self::Strong(table) => table.to_weak(),
            Self::Soft(table) => table.to_strong().to_weak(),
            Self::Sequential(table) => table.to_weak(),
            Self::Weak(table) => table,
        }
    }

    pub(crate) fn not_the_kind(&self, path: &Path, wanted: &str) -> Error {
        Error::file(
            path,
            format!(
                "it holds {} labels, and {wanted} ones are needed here",
                self.kind()
            ),
        )
    }
}

/// The layout of a sheet that must hold times, or none if it is blank.
pub(crate) fn timed_layout(sheet: &Sheet) -> Result<Option<Layout>> {
    if sheet.is_blank() {
        return Ok(None);
    }
    let layout = match Layout::from_header(sheet)? {
        None => Layout::from_rows(sheet)?,
        layout => layout,
    };
    layout
        .ok_or_else(|| sheet.no_header("rows of onset, offset and label"))
        .map(Some)
}
