//! The recordings of a run, and their division among machines.

use std::{
    collections::HashSet,
    fmt,
    hash::Hasher,
    path::{Path, PathBuf},
    str::FromStr,
};

use sedge_feature::{AudioFile, list_audio};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::Error;

const MOST_SHARDS: usize = 100_000;

/// Every `count`th recording of a batch, from the one at `number`, which counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(super) number: usize,
    pub(super) count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self {
        number: 1,
        count: 1,
    };

    /// The places in the whole batch of this shard's recordings.
    pub(super) fn places(self) -> impl Iterator<Item = usize> {
        (self.number - 1..).step_by(self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(number, count)| {
            Some(Self {
                number: number.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        });
        parsed
            .filter(|shard| (1..=shard.count).contains(&shard.number) && shard.count <= MOST_SHARDS)
            .ok_or_else(|| {
                format!("expected I/N, as in 2/4, with I from 1 to N, and N up to {MOST_SHARDS}")
            })
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.number, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// Recordings under names that tell them apart.
pub struct Batch {
    /// Those of every shard.
    pub(super) files: Vec<AudioFile>,
    pub(super) shard: Shard,
}

impl Batch {
    /// Lists files, and the audio in folders. Each is named relative to its input. If two would
    /// share a name, all are named relative to the folder that holds every input.
    pub fn list(inputs: &[PathBuf]) -> Result<Self, Error> {
        let mut files = Vec::new();
        let mut seen = HashSet::new();
        for input in inputs {
            let listed = list_audio(input)?;
            if listed.is_empty() {
                return Err(Error::NoAudio(input.clone()));
            }
            let root = input.canonicalize()?;
            let located = listed.into_iter().map(|file| {
                let below = file.path.strip_prefix(input).unwrap_or(&file.path);
                (root.iter().chain(below).collect::<PathBuf>(), file)
            });
            files.extend(located.filter(|(location, _)| seen.insert(location.clone())));
        }
        let names: HashSet<_> = files.iter().map(|(_, file)| &file.name).collect();
        if names.len() < files.len() {
            let shared = |folder: &&Path| {
                files
                    .iter()
                    .all(|(location, _)| location.starts_with(folder))
            };
            let depth = files[0]
                .0
                .ancestors()
                .find(shared)
                .map_or(0, |folder| folder.iter().count());
            for (location, file) in &mut files {
                let parts = location
                    .iter()
                    .skip(depth)
                    .map(|part| part.to_string_lossy());
                // Only inputs on several Windows drives leave a root among the parts.
                let parts = parts
                    .map(|part| part.replace(['\\', ':', '?'], ""))
                    .filter(|part| !part.is_empty());
                file.name = parts.collect::<Vec<_>>().join("/");
            }
        }
        Ok(Self {
            files: files.into_iter().map(|(_, file)| file).collect(),
            shard: Shard::WHOLE,
        })
    }

    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// The same for all shards of a batch.
    pub(super) fn fingerprint(&self) -> String {
        let mut hasher = XxHash3_64::new();
        for file in &self.files {
            hasher.write(file.name.as_bytes());
            hasher.write(b"\0");
        }
        format!("{:016x}", hasher.finish())
    }
}
