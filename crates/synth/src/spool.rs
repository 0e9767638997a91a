//! Decoded audio on disk, so that memory does not grow with the recordings.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rand::RngExt;

use crate::Random;

/// A file without a name, which is gone however the process ends.
pub(crate) struct Spool {
    file: Mutex<File>,
    folder: PathBuf,
}

/// A run of samples in a [`Spool`].
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    byte: u64,
    pub length: usize,
}

impl Spool {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|error| naming(folder, error))?;
        Ok(Self {
            file: Mutex::new(file),
            folder: folder.into(),
        })
    }

    /// Stores `samples`, in the place of `unwanted` if they fit there.
    pub fn put(&self, samples: &[f32], unwanted: Option<Stretch>) -> io::Result<Stretch> {
        let length = samples.len();
        let place = unwanted.filter(|it| it.length >= length);
        self.with_file(|file| {
            let byte = file.seek(place.map_or(SeekFrom::End(0), |it| SeekFrom::Start(it.byte)))?;
            file.write_all(bytemuck::cast_slice(samples))?;
            Ok(Stretch { byte, length })
        })
    }

    /// The whole stretch, or a random part if it has more than `longest` samples.
    pub fn excerpt(
        &self,
        stretch: Stretch,
        longest: usize,
        random: &mut Random,
    ) -> io::Result<Vec<f32>> {
        let mut samples = vec![0.0; stretch.length.min(longest)];
        let skipped = random.random_range(0..=stretch.length - samples.len());
        self.with_file(|file| {
            file.seek(SeekFrom::Start(
                stretch.byte + (skipped * size_of::<f32>()) as u64,
            ))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut samples))
        })?;
        Ok(samples)
    }

    fn with_file<T>(&self, act: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        act(&mut file).map_err(|error| naming(&self.folder, error))
    }
}

fn naming(folder: &Path, error: io::Error) -> io::Error {
    let message = format!("cannot keep decoded audio in {}: {error}", folder.display());
    io::Error::new(error.kind(), message)
}
