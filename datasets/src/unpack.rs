//! Unpacking that writes only plain files, only inside the data set's folder.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use flate2::read::{DeflateDecoder, MultiGzDecoder};
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};
use sedge_labels::AtomicFile;

use crate::Archive;
use crate::description::stays_inside;
use crate::error::{At, Error, Result};

/// An archive may unpack to this many times its size, plus the allowance.
const MAX_GROWTH: u64 = 100;
const ALLOWANCE: u64 = 64 << 20;
/// What a file takes on disk even if it is empty.
const BYTES_PER_FILE: u64 = 4096;

pub(crate) fn unpack(archive: &Archive, path: &Path, folder: &Path) -> Result<()> {
    let file = File::open(path).at(path)?;
    let size = file.metadata().at(path)?.len();
    let room = size.saturating_mul(MAX_GROWTH).saturating_add(ALLOWANCE);
    let mut unpacker = Unpacker {
        archive,
        path,
        folder,
        room,
    };
    if archive.is_zip() {
        unpacker.zip(file)
    } else {
        unpacker.tar_gz(file)
    }
}

struct Unpacker<'a> {
    archive: &'a Archive,
    path: &'a Path,
    folder: &'a Path,
    /// The bytes that may still be written.
    room: u64,
}

impl Unpacker<'_> {
    fn zip(&mut self, file: File) -> Result<()> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let zip = self.intact(ZipArchive::from_file(file, &mut buffer))?;
        let mut entries = zip.entries(&mut buffer);
        while let Some(entry) = self.intact(entries.next_entry())? {
            let name = entry.file_path();
            let name = name.as_bytes();
            if entry.is_dir() {
                continue;
            } else if entry.mode().is_symlink() {
                return Err(self.refusal(name, "is not a plain file"));
            }
            let size = entry.uncompressed_size_hint();
            let data = self.intact(zip.get_entry(entry.wayfinder()))?;
            let bytes: Box<dyn Read> = match entry.compression_method() {
                CompressionMethod::STORE => Box::new(data.reader()),
                CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(data.reader())),
                _ => return Err(self.refusal(name, "is compressed by another method than Deflate")),
            };
            self.write(name, size, data.verifying_reader(bytes))?;
        }
        Ok(())
    }

    fn tar_gz(&mut self, file: File) -> Result<()> {
        // Headers and skipped entries count too.
        let mut tar = tar::Archive::new(MultiGzDecoder::new(file).take(self.room));
        for entry in self.intact(tar.entries())? {
            let entry = self.intact(entry)?;
            let (name, kind) = (entry.path_bytes().into_owned(), entry.header().entry_type());
            if kind.is_file() {
                self.write(&name, entry.size(), entry)?;
            } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
                return Err(self.refusal(&name, "is not a plain file"));
            }
        }
        // The checksum of gzip comes after the last entry.
        self.intact(io::copy(&mut tar.into_inner(), &mut io::sink()))
            .map(drop)
    }

    fn write(&mut self, name: &[u8], size: u64, mut contents: impl Read) -> Result<()> {
        let target = self.target(name)?;
        self.room = self
            .room
            .checked_sub(size.saturating_add(BYTES_PER_FILE))
            .ok_or_else(|| {
                self.refusal(
                    name,
                    &format!("makes it unpack to over {MAX_GROWTH} times its size"),
                )
            })?;
        let parent = target.parent().unwrap_or(self.folder);
        fs::create_dir_all(parent).at(parent)?;
        let mut file = AtomicFile::create(&target).map_err(Error::Write)?;
        let (mut buffer, mut written) = (vec![0; 1 << 16], 0);
        while written <= size
            && let count @ 1.. = self.intact(contents.read(&mut buffer))?
        {
            file.write_all(&buffer[..count]).map_err(Error::Write)?;
            written += count as u64;
        }
        if written != size {
            return self.intact(Err(format!(
                "{} has another size than stated",
                name.escape_ascii()
            )));
        }
        file.commit().map_err(Error::Write)
    }

    fn target(&self, name: &[u8]) -> Result<PathBuf> {
        let text = String::from_utf8_lossy(name).replace('\\', "/");
        if !stays_inside(text.as_ref()) {
            return Err(self.refusal(name, "would land outside the data set's folder"));
        }
        let mut inner: PathBuf = Path::new(&text)
            .components()
            .filter(|it| *it != Component::CurDir)
            .collect();
        if let Some(moved) = &self.archive.moved
            && let Ok(rest) = inner.strip_prefix(&moved.from)
        {
            inner = moved.to.iter().chain(rest).collect();
        }
        if inner.file_name().is_none() {
            return Err(self.refusal(name, "has no name"));
        }
        Ok(self.folder.join(inner))
    }

    fn refusal(&self, name: &[u8], cause: &str) -> Error {
        Error::file(
            self.path,
            format!("its entry {} {cause}", name.escape_ascii()),
        )
    }

    fn intact<T>(&self, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
        result
            .map_err(|cause| format!("it is damaged ({cause}); delete it and fetch again"))
            .at(self.path)
    }
}
