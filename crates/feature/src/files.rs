//! Finding the recordings in a folder.

use std::path::{Path, PathBuf};

use sedge_labels::has_audio_extension;
use walkdir::WalkDir;

use crate::AudioError;

/// A recording found by [`list_audio`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AudioFile {
    /// The path below the folder, with `/` between its parts on every system.
    pub name: String,
    pub path: PathBuf,
}

/// The audio files at any depth under `folder`, sorted by name.
///
/// Links are followed, and hidden files and folders are skipped. If `folder` is itself a file, it
/// is the only result, whatever its extension, and is named by its last part.
pub fn list_audio(folder: &Path) -> Result<Vec<AudioFile>, AudioError> {
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        let (depth, path) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => (entry.depth(), entry.into_path()),
            Err(error) => {
                let (depth, path) = (error.depth(), error.path().unwrap_or(folder).to_owned());
                match error.into_io_error() {
                    // A broken link fails alone, when it is opened.
                    Some(_) if depth > 0 && !path.exists() => (depth, path),
                    Some(error) => return Err(AudioError::new(Some(&path), error)),
                    // A link to a folder above, whose files are listed anyway.
                    None => continue,
                }
            }
        };
        if depth == 0 || (has_audio_extension(&path) && !is_hidden(&path)) {
            let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
            let name = parts[parts.len() - depth.max(1)..].join("/");
            files.push(AudioFile { name, path });
        }
    }
    files.sort();
    Ok(files)
}
