use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::clip::has_extension;
use crate::error::{Error, Result};

/// The visible files in and under `folder` that have one of these extensions, sorted. There is at
/// least one.
pub(crate) fn files_under(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut files = Vec::new();
    for entry in walk
        .filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry.map_err(|error| Error::Unreadable {
            path: error.path().unwrap_or(folder).into(),
            cause: error
                .into_io_error()
                .unwrap_or_else(|| std::io::Error::other("links form a loop")),
        })?;
        if entry.file_type().is_file() && has_extension(entry.path(), extensions) {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        return Err(Error::file(
            folder,
            format!("found no .{} file here", extensions.join(" or .")),
        ));
    }
    Ok(files)
}

/// The recording that a file of its own describes: the file's name without its extension.
pub(crate) fn recording_name(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
