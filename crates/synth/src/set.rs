//! The folder of a set: its clips and its two tables.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use sedge_labels::{AtomicFile, StrongTable};

use crate::error::{Error, check};
use crate::scene::{Scenes, Source};
use crate::{Random, write_wav};

const AUDIO: &str = "audio";
const STRONG: &str = "strong.tsv";
const DURATIONS: &str = "durations.tsv";

pub(crate) fn check_count(count: u32) -> Result<(), Error> {
    check("the number of clips", count, 1.0..=1e6)
}

pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot create {}: {error}", folder.display()),
        )
    })
}

/// Writes the clips, then the tables. Returns the labels, and how many events found no room.
pub(crate) fn write(
    folder: &Path,
    count: u32,
    seed: u64,
    scenes: &Scenes,
    source: &impl Source,
    on_clip: impl Fn() + Sync,
) -> Result<(StrongTable, usize), Error> {
    let audio = folder.join(AUDIO);
    create_folder(&audio)?;
    // With a seed of its own, a clip does not depend on the thread that makes it.
    let mut random = Random::seed_from_u64(seed);
    let clip_seeds: Vec<u64> = (0..count).map(|_| random.random()).collect();
    let write_clip = |(index, clip_seed)| {
        let name = format!("scene_{seed}_{index:04}.wav");
        let scene = scenes.make(source, clip_seed)?;
        write_wav(&audio.join(&name), &scene.samples, scenes.sample_rate)?;
        on_clip();
        Ok((name, scene.events, scene.left_out))
    };
    let clips = clip_seeds.into_par_iter().enumerate().map(write_clip);

    let (mut strong, mut all_left_out) = (StrongTable::new(), 0);
    for (name, events, left_out) in clips.collect::<Result<Vec<_>, Error>>()? {
        strong.insert(&name, events);
        all_left_out += left_out;
    }
    let durations = strong.map(|_| scenes.length as f64 / f64::from(scenes.sample_rate));
    AtomicFile::write_with(folder.join(DURATIONS), |file| durations.write(file))?;
    AtomicFile::write_with(folder.join(STRONG), |file| strong.write(file))?;
    Ok((strong, all_left_out))
}

/// The files of an earlier set in `folder`, tables first. Any other visible file is an error.
pub(crate) fn earlier_files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let audio = folder.join(AUDIO);
    let (mut tables, clips) = (visible_entries(folder)?, visible_entries(&audio)?);
    tables.retain(|path| *path != audio);
    // Tables with no clips beside them are someone's own.
    let is_table = |path: &Path| {
        !clips.is_empty() && [STRONG, DURATIONS].iter().any(|name| path.ends_with(name))
    };
    let other = tables.iter().find(|path| !is_table(path));
    if let Some(other) = other.or(clips.iter().find(|path| !is_clip(path))) {
        let cause = format!(
            "it holds other files, such as {}; choose another folder",
            other.display()
        );
        return Err(Error::unusable(folder, cause));
    }
    Ok([tables, clips].concat())
}

fn is_clip(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    name.and_then(|name| {
        name.strip_prefix("scene_")?
            .strip_suffix(".wav")?
            .split_once('_')
    })
    .is_some_and(|(seed, index)| seed.parse::<u64>().is_ok() && index.parse::<u32>().is_ok())
}

/// Sorted. A missing folder has none.
pub(crate) fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut entries = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(|error| Error::unusable(folder, error))?,
    };
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}
