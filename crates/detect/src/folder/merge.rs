//! Reading finished detection folders, and joining the shards of a batch.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use sedge_feature::StartTime;

use super::{
    Outputs, Settings, Shard, Totals,
    journal::{Entry, Manifest, journal_path, read_journal},
    store::Store,
};
use crate::Error;

const MOST_SHARDS_NAMED: usize = 20;

/// A folder in which a run came to its end.
pub struct Finished {
    path: PathBuf,
    manifest: Manifest,
    entries: HashMap<String, Entry>,
}

/// What a run learnt of a recording beside its events.
#[derive(Clone, Debug)]
pub struct Recording {
    /// Where it was then.
    pub path: PathBuf,
    pub seconds: f64,
    pub start: Option<StartTime>,
}

impl Finished {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let manifest = Manifest::read(path)?.ok_or_else(|| no_results(path))?;
        if !manifest.is_finished {
            return Err(Error::folder(
                path,
                "its run has not finished; run the same `sedge detect` again",
            ));
        }
        let entries = File::open(journal_path(path)).and_then(|file| read_journal(&file));
        let entries = entries.map_err(|cause| Error::folder(&journal_path(path), cause))?;
        Ok(Self {
            path: path.into(),
            manifest,
            entries,
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.manifest.settings
    }

    pub fn recording(&self, name: &str) -> Option<Recording> {
        self.entries.get(name).map(|entry| Recording {
            path: entry.origin.path.clone().into(),
            seconds: entry.seconds,
            start: entry.start,
        })
    }
}

fn no_results(path: &Path) -> Error {
    Error::folder(path, "it holds no results of `sedge detect`")
}

/// Joins all shards of a batch into what one run would have written in `out`. An input is a shard's
/// folder, or a folder of those. `on_failed` hears the name of each recording that has no result.
pub fn merge(
    inputs: &[PathBuf],
    out: &Path,
    outputs: &Outputs,
    on_failed: impl Fn(&str),
) -> Result<Totals, Error> {
    let shards = read_shards(inputs, out)?;
    let first = &shards[0].manifest;
    outputs.thresholds.check(&first.settings.classes)?;
    let mut members = BTreeMap::new();
    for shard in &shards {
        let own = shard.manifest.members.iter().map(|member| (shard, member));
        members.extend(shard.manifest.shard.places().zip(own));
    }
    let manifest = Manifest::new(
        first.settings.clone(),
        first.batch.clone(),
        Shard::WHOLE,
        members
            .values()
            .map(|&(_, member)| member.clone())
            .collect(),
    );
    let store = Store::open(out, manifest)?;
    for (shard, member) in members.into_values() {
        let Some(entry) = shard.entries.get(&member.name) else {
            on_failed(&member.name);
            store.forget(&member.name)?;
            continue;
        };
        let source = member.score_file(&shard.path);
        let has_scores = entry.has_scores && source.is_file();
        let is_there =
            |known: &Entry| known.answers_for(member, &entry.origin, has_scores.then_some(out));
        if store.inspect(&member.name, is_there) == Some(true) {
            continue;
        }
        let mut scores = has_scores.then(|| store.draft_scores(member)).transpose()?;
        if let Some(draft) = &mut scores {
            io::copy(
                &mut File::open(&source).map_err(|cause| Error::folder(&source, cause))?,
                draft,
            )?;
        }
        let mut entry = entry.clone();
        entry.has_scores = has_scores;
        store.record(entry, scores)?;
    }
    store.finish(outputs)
}

/// Each shard of one batch once, in order.
fn read_shards(inputs: &[PathBuf], out: &Path) -> Result<Vec<Finished>, Error> {
    let mut shards = Vec::new();
    for input in inputs {
        shards.extend(shard_folders(input)?);
    }
    // An earlier merge may lie among its own shards.
    if shards.len() > 1 {
        shards.retain(|folder| !is_same(folder, out) || holds_part(folder));
    }
    let mut shards: Vec<_> = shards
        .iter()
        .map(|path| Finished::read(path))
        .collect::<Result<_, _>>()?;
    shards.sort_by_key(|it| it.manifest.shard.number);

    let first = shards.first().ok_or_else(|| no_results(out))?;
    let count = first.manifest.shard.count;
    for (before, shard) in shards.iter().zip(&shards[1..]) {
        let (theirs, ours) = (&before.manifest, &shard.manifest);
        let difference = if ours.settings != theirs.settings {
            "has another model, channel or version of sedge than"
        } else if ours.batch != theirs.batch {
            "was given other recordings than"
        } else if ours.shard.count != count {
            "has another number of shards than"
        } else if ours.shard == theirs.shard {
            "is the same shard as"
        } else {
            continue;
        };
        return Err(Error::folder(
            &shard.path,
            format!("it {difference} {}", before.path.display()),
        ));
    }
    let is_missing = |number: &usize| {
        shards
            .binary_search_by_key(number, |it| it.manifest.shard.number)
            .is_err()
    };
    let missing = (1..=count).filter(is_missing).take(MOST_SHARDS_NAMED);
    let missing: Vec<_> = missing
        .map(|number| Shard { number, count }.to_string())
        .collect();
    if !missing.is_empty() {
        let (absent, names) = (count - shards.len(), missing.join(", "));
        return Err(Error::Setting(format!(
            "missing {absent} of {count} shards: {names}"
        )));
    }
    Ok(shards)
}

/// The folders of shards within `input`, or else `input` itself.
fn shard_folders(input: &Path) -> Result<Vec<PathBuf>, Error> {
    let children = fs::read_dir(input).map_err(|cause| Error::folder(input, cause))?;
    let mut folders: Vec<_> = children.flatten().map(|child| child.path()).collect();
    folders.retain(|folder| holds_part(folder));
    folders.sort();
    Ok(if folders.is_empty() {
        vec![input.into()]
    } else {
        folders
    })
}

fn holds_part(folder: &Path) -> bool {
    matches!(Manifest::read(folder), Ok(Some(manifest)) if manifest.shard != Shard::WHOLE)
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize()
        .is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
