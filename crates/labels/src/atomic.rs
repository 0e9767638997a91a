use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use walkdir::WalkDir;

const DRAFT_PREFIX: &str = ".sedge-";
const DRAFT_SUFFIX: &str = ".draft";

/// A buffered file that appears under its name only when it is complete.
///
/// Until [`commit`](Self::commit), the bytes go to a hidden file beside the target, which is
/// removed on drop. Every error names the target.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    draft: BufWriter<NamedTempFile>,
}

impl AtomicFile {
    /// Starts a file. Its folder must exist.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let draft = draft_beside(path).map_err(|error| naming(path, error))?;
        Ok(Self {
            path: path.into(),
            draft: BufWriter::with_capacity(1 << 16, draft),
        })
    }

    /// Writes a whole file through `fill`.
    pub fn write_with(
        path: impl AsRef<Path>,
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file = Self::create(path)?;
        fill(&mut file)?;
        file.commit()
    }

    /// Removes what killed processes left in a folder that the caller has locked, down to `depth`.
    /// A leftover does no harm, so a failure is none of the caller's.
    pub fn remove_drafts(folder: &Path, depth: usize) {
        for entry in WalkDir::new(folder).max_depth(depth).into_iter().flatten() {
            let name = entry.file_name().to_string_lossy();
            if name.starts_with(DRAFT_PREFIX) && name.ends_with(DRAFT_SUFFIX) {
                drop(fs::remove_file(entry.path()));
            }
        }
    }

    /// Puts the file on disk and in place of any earlier one.
    pub fn commit(self) -> io::Result<()> {
        let persist = || {
            let draft = self.draft.into_inner()?;
            draft.as_file().sync_data()?;
            draft.persist(&self.path)?;
            Ok(())
        };
        persist().map_err(|error| naming(&self.path, error))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft
            .write(bytes)
            .map_err(|error| naming(&self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft
            .flush()
            .map_err(|error| naming(&self.path, error))
    }
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    // The final rename would replace a device such as /dev/null.
    if fs::metadata(path).is_ok_and(|target| !target.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .suffix(DRAFT_SUFFIX)
        .make_in(path.parent().unwrap_or(path), |draft| {
            fs::File::create_new(draft)
        })
}

pub(crate) fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}
