//! From an archive's address to its files in the data set's folder.

use std::fs::{self, File, TryLockError};
use std::io::Read;
use std::path::Path;

use crate::Archive;
use crate::download::download;
use crate::error::{At, Error, Result};
use crate::unpack::unpack;

/// What [`Archive::fetch`] is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress<'a> {
    /// The bytes that are on disk, and the archive's size if it is known.
    Downloading {
        done: u64,
        total: Option<u64>,
    },
    /// An attempt broke off for this reason.
    Retrying(&'a str),
    Unpacking,
}

impl Archive {
    /// Downloads the archive to `folder/archives` unless it is there, checks it, and unpacks it.
    pub fn fetch(&self, folder: &Path, mut on_progress: impl FnMut(Progress)) -> Result<()> {
        let store = folder.join("archives");
        fs::create_dir_all(&store).at(&store)?;
        let path = store.join(self.file_name());
        if !path.exists() {
            self.download_to(&path, &mut on_progress)?;
        } else if let Some(fault) = self.fault_in(&path)? {
            return Err(Error::file(
                &path,
                format!("{fault}; delete it and fetch again"),
            ));
        }
        on_progress(Progress::Unpacking);
        unpack(self, &path, folder)
    }

    fn download_to(&self, path: &Path, on_progress: &mut dyn FnMut(Progress)) -> Result<()> {
        let partial = &path.with_added_extension("part");
        let mut file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(partial)
            .at(partial)?;
        // On a file system without locks, the download goes ahead.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::file(partial, "another fetch is writing it"));
        }
        download(self, &mut file, partial, on_progress)?;
        file.sync_data().at(partial)?;
        drop(file);
        if let Some(fault) = self.fault_in(partial)? {
            fs::remove_file(partial).at(partial)?;
            let cause = format!("{fault}; the download was discarded");
            return Err(Error::Download {
                url: self.url.clone(),
                cause,
            });
        }
        fs::rename(partial, path).at(path)
    }

    /// How the file differs from the published checksum.
    fn fault_in(&self, path: &Path) -> Result<Option<String>> {
        let Some(published) = &self.md5 else {
            return Ok(None);
        };
        let mut file = File::open(path).at(path)?;
        let (mut digest, mut buffer) = (md5::Context::new(), vec![0; 1 << 16]);
        while let count @ 1.. = file.read(&mut buffer).at(path)? {
            digest.consume(&buffer[..count]);
        }
        let found = format!("{:x}", digest.finalize());
        Ok((!found.eq_ignore_ascii_case(published))
            .then(|| format!("its MD5 checksum is {found}, but {published} was published")))
    }
}
