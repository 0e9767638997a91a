//! Where the features of the training recordings wait: in memory while they fit, else on disk.
//!
//! A file on disk is named after a hash of the recording's bytes and of the feature settings, so
//! a change to either leads to another file. It holds the frames as `f32`, a JSON summary, and the
//! summary's length as a `u32`.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use sedge_feature::{AudioReader, Channel, FrontEnd};
use sedge_labels::AtomicFile;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::Error;

/// About 27 hours of `dcase2019` features.
const MEMORY_BUDGET: usize = 2 << 30;
pub const SPILL_FOLDER: &str = "features";
const EXTENSION: &str = "mel";

/// The linear mel frames of a clip.
#[derive(Clone, Debug, Default)]
pub struct Features {
    place: Place,
    values: Range<usize>,
}

#[derive(Clone, Debug)]
enum Place {
    Memory(Arc<[f32]>),
    Disk(Arc<Path>),
}

impl Default for Place {
    fn default() -> Self {
        Self::Memory(Arc::default())
    }
}

impl From<Vec<f32>> for Features {
    fn from(frames: Vec<f32>) -> Self {
        Self {
            values: 0..frames.len(),
            place: Place::Memory(frames.into()),
        }
    }
}

impl Features {
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    /// Up to `len` values from `start` on.
    pub(crate) fn part(&self, start: usize, len: usize) -> Self {
        let start = self.values.start + start;
        Self {
            place: self.place.clone(),
            values: start..self.values.end.min(start + len),
        }
    }

    pub(crate) fn linear(&self) -> Result<Vec<f32>, Error> {
        match &self.place {
            Place::Memory(all) => Ok(all[self.values.clone()].to_vec()),
            Place::Disk(path) => self.read(path).map_err(|cause| Error::file(path, cause)),
        }
    }

    fn read(&self, path: &Path) -> io::Result<Vec<f32>> {
        let (mut file, mut values) = (File::open(path)?, vec![0.0; self.len()]);
        file.seek(SeekFrom::Start(
            (self.values.start * size_of::<f32>()) as u64,
        ))?;
        file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

/// What is known of a recording beside its frames.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub seconds: f64,
    pub warnings: Vec<String>,
    values: usize,
}

pub struct Store {
    folder: PathBuf,
    /// Whether the folder is the user's cache, and not a part of the run.
    is_kept: bool,
    free_bytes: AtomicUsize,
}

impl Store {
    /// With a `cache`, all features go there and stay. Without, only what exceeds the memory
    /// budget goes to disk, within `run`.
    pub fn new(cache: Option<&Path>, run: &Path) -> Self {
        Self {
            folder: cache.map_or_else(|| run.join(SPILL_FOLDER), Path::to_path_buf),
            is_kept: cache.is_some(),
            free_bytes: AtomicUsize::new(if cache.is_some() { 0 } else { MEMORY_BUDGET }),
        }
    }

    /// The features of a recording, or only those of its `excerpts`, joined. They are ranges of
    /// values, in order.
    pub fn features(
        &self,
        front_end: &FrontEnd,
        audio: &Path,
        channel: Channel,
        excerpts: Option<&[Range<usize>]>,
    ) -> Result<(Features, Summary), Error> {
        let mut stream = front_end.stream(AudioReader::open_channel(audio, channel)?);
        let locate = || {
            self.entry(&(front_end.config(), channel, excerpts), audio)
                .map_err(|cause| Error::file(audio, cause))
        };
        let known = self.folder.is_dir().then(locate).transpose()?;
        if let Some(path) = &known
            && let Some(summary) = read_summary(path)
        {
            return Ok((on_disk(path, &summary), summary));
        }

        let (mut frames, mut values, mut position) = (Vec::new(), 0, 0);
        let mut spilled: Option<(PathBuf, AtomicFile)> = None;
        loop {
            let before = frames.len();
            let more = stream.read(&mut frames)?;
            if let Some(excerpts) = excerpts {
                let tile = frames.split_off(before);
                let end = position + tile.len();
                let ahead = &excerpts[excerpts.partition_point(|it| it.end <= position)..];
                for excerpt in ahead.iter().take_while(|it| it.start < end) {
                    frames.extend(
                        &tile[excerpt.start.max(position) - position
                            ..excerpt.end.min(end) - position],
                    );
                }
                position = end;
            }
            values += frames.len() - before;
            if spilled.is_none() && !self.reserve(size_of_val(&frames[before..])) {
                fs::create_dir_all(&self.folder)
                    .map_err(|cause| Error::file(&self.folder, cause))?;
                let path = known.clone().map_or_else(locate, Ok)?;
                spilled = Some((path.clone(), AtomicFile::create(path)?));
            }
            if let Some((_, file)) = &mut spilled {
                file.write_all(bytemuck::cast_slice(&frames))?;
                frames.clear();
            }
            if !more {
                break;
            }
        }
        let audio = stream.summary();
        let summary = Summary {
            seconds: audio.seconds(),
            warnings: audio.warnings.clone(),
            values,
        };
        let Some((path, mut file)) = spilled else {
            return Ok((frames.into(), summary));
        };
        let text = serde_json::to_vec(&summary).map_err(io::Error::from)?;
        file.write_all(&[&text[..], &(text.len() as u32).to_le_bytes()].concat())?;
        file.commit()?;
        Ok((on_disk(&path, &summary), summary))
    }

    fn reserve(&self, bytes: usize) -> bool {
        let take = |free: usize| free.checked_sub(bytes);
        self.free_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take)
            .is_ok()
    }

    fn entry(&self, settings: &impl Serialize, audio: &Path) -> io::Result<PathBuf> {
        let mut hasher = XxHash3_128::new();
        hasher.write(env!("CARGO_PKG_VERSION").as_bytes());
        hasher.write(&serde_json::to_vec(settings)?);
        add_file(&mut hasher, audio)?;
        Ok(self
            .folder
            .join(format!("{:032x}.{EXTENSION}", hasher.finish_128())))
    }

    /// Removes what a finished run put on disk for itself. A leftover does no harm, so a failure
    /// here is none of the run's.
    pub fn clean_up(&self) {
        if let (false, Ok(entries)) = (self.is_kept, fs::read_dir(&self.folder)) {
            let paths = entries.flatten().map(|entry| entry.path());
            let is_ours = |path: &PathBuf| {
                path.extension().is_some_and(|ending| ending == EXTENSION)
                    && read_summary(path).is_some()
            };
            paths
                .filter(is_ours)
                .for_each(|path| drop(fs::remove_file(path)));
            drop(fs::remove_dir(&self.folder));
        }
    }
}

/// Adds a file's bytes to a hash.
pub fn add_file(hasher: &mut XxHash3_128, path: &Path) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(1 << 18, File::open(path)?);
    while let read @ 1.. = reader.fill_buf()?.len() {
        hasher.write(reader.buffer());
        reader.consume(read);
    }
    Ok(())
}

fn on_disk(path: &Path, summary: &Summary) -> Features {
    Features {
        place: Place::Disk(path.into()),
        values: 0..summary.values,
    }
}

/// `None` for a file that is absent or not whole, which is then computed again.
fn read_summary(path: &Path) -> Option<Summary> {
    let (mut file, mut len) = (File::open(path).ok()?, [0; 4]);
    file.seek(SeekFrom::End(-4)).ok()?;
    file.read_exact(&mut len).ok()?;
    let len = u32::from_le_bytes(len);
    let start = file.seek(SeekFrom::End(-4 - i64::from(len))).ok()?;
    let summary: Summary = serde_json::from_reader(BufReader::new(file.take(len.into()))).ok()?;
    (start / size_of::<f32>() as u64 == summary.values as u64).then_some(summary)
}

#[cfg(test)]
mod tests {
    use sedge_recipes::Recipe;
    use sedge_synth::{Settings, generate};

    use super::*;

    #[test]
    fn what_exceeds_the_budget_goes_to_disk_until_the_run_ends() {
        let folder = tempfile::tempdir().unwrap();
        generate(
            folder.path(),
            &Settings {
                count: 3,
                seconds: 10.0,
                sample_rate: 16_000,
                seed: 1,
            },
        )
        .unwrap();
        let front_end =
            FrontEnd::new(&Recipe::load("dcase2019", &[] as &[&str]).unwrap().features).unwrap();
        let (roomy, tight) = (
            Store::new(None, &folder.path().join("other")),
            Store::new(None, folder.path()),
        );
        // One clip and a half, so that the second moves to disk midway.
        tight.free_bytes.store(864 * 64 * 6, Ordering::Relaxed);
        for file in sedge_feature::list_audio(folder.path()).unwrap() {
            let [expected, actual] = [&roomy, &tight].map(|store| {
                let (features, _) = store
                    .features(&front_end, &file.path, Channel::Mean, None)
                    .unwrap();
                features.part(640, 1 << 20).linear().unwrap()
            });
            assert!(actual.len() == 854 * 64 && actual == expected);
            let excerpts = [640..2000, 54_000..60_000];
            let (joined, _) = roomy
                .features(&front_end, &file.path, Channel::Mean, Some(&excerpts))
                .unwrap();
            assert!(joined.linear().unwrap() == [&expected[..1360], &expected[53_360..]].concat());
        }
        assert_eq!(fs::read_dir(&tight.folder).unwrap().count(), 2);
        tight.clean_up();
        assert!(!tight.folder.exists() && !roomy.folder.exists());
    }
}
