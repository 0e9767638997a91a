use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::clip::has_extension;
use crate::error::{Error, Result};

/// The visible files in and under `folder` that have one of these extensions, sorted.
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
    Ok(files)
}

pub(crate) fn none_found(folder: &Path, extensions: &[&str]) -> Error {
    Error::file(
        folder,
        format!("found no .{} file here", extensions.join(" or .")),
    )
}

/// A file's path below `folder`, with slashes on any system.
pub(crate) fn relative_name(file: &Path, folder: &Path) -> String {
    let relative = file.strip_prefix(folder).ok().filter(|_| file != folder);
    let relative = relative.or(file.file_name().map(Path::new)).unwrap_or(file);
    let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}
