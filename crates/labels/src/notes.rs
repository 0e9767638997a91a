use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What the user should know about how files were read. A folder's files share each note.
#[derive(Default)]
pub(crate) struct Notes(BTreeMap<String, Vec<PathBuf>>);

impl Notes {
    pub fn add(&mut self, file: &Path, what: impl Into<String>) {
        let files = self.0.entry(what.into()).or_default();
        if files.last().is_none_or(|last| last != file) {
            files.push(file.into());
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        let line = |(what, files): (String, Vec<PathBuf>)| match files.len() - 1 {
            0 => format!("{}: {what}", files[0].display()),
            more => format!("{} and {more} more: {what}", files[0].display()),
        };
        self.0.into_iter().map(line).collect()
    }
}
