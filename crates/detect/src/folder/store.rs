//! A detection folder while a run writes to it. At no moment does it hold results of two models.

use std::{
    collections::HashMap,
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use sedge_labels::{AtomicFile, Durations, clip_id};

use super::{
    Outputs, Shard, Totals, create_folder,
    journal::{Entry, Line, Manifest, Member, PROGRESS_FOLDER, journal_path, read_journal},
    remove_file, tables,
};
use crate::Error;

const UNPOISONED: &str = "no writer panics";

pub struct Store {
    path: PathBuf,
    manifest: Manifest,
    /// Whether it holds results of other settings, which the first new result replaces.
    pub is_outdated: bool,
    state: Mutex<State>,
}

struct State {
    journal: File,
    entries: HashMap<String, Entry>,
    /// The recordings of an outdated run.
    outdated: Vec<Member>,
    has_begun: bool,
}

impl Store {
    /// Locks the folder. Nothing in it changes before there is a result to put there.
    pub fn open(path: &Path, manifest: Manifest) -> Result<Self, Error> {
        let failed = |cause| Error::folder(path, cause);
        create_folder(&path.join(PROGRESS_FOLDER))?;
        let mut options = File::options();
        let journal = options.read(true).write(true).create(true).truncate(false);
        let journal = journal.open(journal_path(path)).map_err(failed)?;
        let own_folders = "give each shard its own --out, and join them with `sedge merge`";
        // Some network file systems have no locks, and a run must work there too.
        if let Err(TryLockError::WouldBlock) = journal.try_lock() {
            return Err(Error::folder(
                path,
                format!("another run is writing to it; {own_folders}"),
            ));
        }
        let earlier = Manifest::read(path)?;
        if let Some(shard) = earlier
            .as_ref()
            .map(|it| it.shard)
            .filter(|&it| it != manifest.shard)
        {
            let held = if shard == Shard::WHOLE {
                "a whole run".into()
            } else {
                format!("shard {shard}")
            };
            return Err(Error::folder(
                path,
                format!("it holds {held}; {own_folders}"),
            ));
        }
        for folder in [PROGRESS_FOLDER, "scores"]
            .into_iter()
            .chain(tables::FOLDERS)
        {
            AtomicFile::remove_drafts(&path.join(folder), usize::MAX);
        }
        AtomicFile::remove_drafts(path, 1);

        let mut entries = read_journal(&journal).map_err(failed)?;
        let is_outdated = earlier
            .as_ref()
            .is_some_and(|it| it.settings != manifest.settings);
        let outdated = match earlier {
            Some(_) if !is_outdated => Vec::new(),
            Some(earlier) => {
                let journalled = entries.drain().map(|(_, entry)| entry.member);
                earlier.members.into_iter().chain(journalled).collect()
            }
            None => {
                entries.clear();
                members_by_durations(path)
            }
        };
        let state = Mutex::new(State {
            journal,
            entries,
            outdated,
            has_begun: false,
        });
        Ok(Self {
            path: path.into(),
            manifest,
            is_outdated,
            state,
        })
    }

    pub fn members(&self) -> &[Member] {
        &self.manifest.members
    }

    /// Looks at the result that the folder holds for a recording.
    pub fn inspect<T>(&self, name: &str, look: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.state
            .lock()
            .expect(UNPOISONED)
            .entries
            .get(name)
            .map(look)
    }

    /// Drops a recording's result, if it has one.
    pub fn forget(&self, name: &str) -> Result<(), Error> {
        let mut state = self.state.lock().expect(UNPOISONED);
        if let Some(entry) = state.entries.remove(name) {
            self.append(&mut state.journal, &Line::Void(name.into()))?;
            remove_file(&entry.member.score_file(&self.path))?;
        }
        Ok(())
    }

    /// Starts a recording's score file, for [`record`](Self::record) to finish.
    pub fn draft_scores(&self, member: &Member) -> Result<AtomicFile, Error> {
        let path = member.score_file(&self.path);
        path.parent().map(create_folder).transpose()?;
        Ok(AtomicFile::create(path)?)
    }

    pub fn record(&self, entry: Entry, scores: Option<AtomicFile>) -> Result<(), Error> {
        self.begin()?;
        self.forget(&entry.member.name)?;
        scores.map(AtomicFile::commit).transpose()?;
        let mut state = self.state.lock().expect(UNPOISONED);
        self.append(&mut state.journal, &Line::Done(&entry))?;
        state.entries.insert(entry.member.name.clone(), entry);
        Ok(())
    }

    /// Writes the tables, unless every recording failed.
    pub fn finish(self, outputs: &Outputs) -> Result<Totals, Error> {
        let members = self.members();
        let is_done = |member: &&Member| self.inspect(&member.name, |_| ()).is_some();
        let failed = members.len() - members.iter().filter(is_done).count();
        if failed > 0 && failed == members.len() {
            return Ok(Totals {
                failed,
                ..Totals::default()
            });
        }
        self.begin()?;
        let Self {
            path,
            mut manifest,
            state,
            ..
        } = self;
        let State {
            journal, entries, ..
        } = state.into_inner().expect(UNPOISONED);
        journal
            .sync_data()
            .map_err(|cause| Error::folder(&path, cause))?;
        let done: Vec<_> = manifest
            .members
            .iter()
            .filter_map(|it| entries.get(&it.name))
            .collect();
        let totals = tables::write(&path, &manifest.settings, &done, outputs)?;
        manifest.is_finished = true;
        manifest.write(&path)?;
        Ok(Totals { failed, ..totals })
    }

    /// Clears outdated results, and only then puts the new manifest in place.
    fn begin(&self) -> Result<(), Error> {
        let mut state = self.state.lock().expect(UNPOISONED);
        if state.has_begun {
            return Ok(());
        }
        if self.is_outdated || !state.outdated.is_empty() {
            for member in &state.outdated {
                remove_file(&member.score_file(&self.path))?;
            }
            tables::remove(&self.path)?;
        }
        if state.entries.is_empty() {
            let journal = &mut state.journal;
            let emptied = journal.set_len(0).and_then(|()| io::Seek::rewind(journal));
            emptied
                .and_then(|()| journal.sync_data())
                .map_err(|cause| Error::folder(&self.path, cause))?;
        }
        self.manifest.write(&self.path)?;
        state.has_begun = true;
        Ok(())
    }

    /// A line starts with its line break, so that it never runs on from one that was cut short.
    fn append(&self, journal: &mut File, line: &Line<&Entry>) -> io::Result<()> {
        let mut text = vec![b'\n'];
        serde_json::to_writer(&mut text, line)?;
        journal.write_all(&text).map_err(|cause| {
            let path = journal_path(&self.path);
            io::Error::new(
                cause.kind(),
                format!("cannot write {}: {cause}", path.display()),
            )
        })
    }
}

/// The recordings of a detection folder that has lost its manifest, or never had one.
fn members_by_durations(folder: &Path) -> Vec<Member> {
    let first_line = File::open(folder.join(tables::EVENTS_FILE))
        .ok()
        .and_then(|file| BufReader::new(file).lines().next()?.ok());
    let has_tables = first_line
        .is_some_and(|line| line.starts_with("filename\tonset\toffset\tevent_label\tconfidence"));
    let durations = Durations::read(folder.join(tables::DURATIONS_FILE))
        .ok()
        .filter(|_| has_tables);
    let names = durations
        .iter()
        .flat_map(Durations::recordings)
        .map(|it| &it.filename);
    let members = names.flat_map(|name| {
        [clip_id(name), name].map(|stem| Member {
            name: name.clone(),
            stem: stem.into(),
        })
    });
    members.filter(Member::stays_inside).collect()
}
