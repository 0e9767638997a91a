//! Parts and folds in the form that training, detection and scoring take.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sedge_feature::AudioFile;
use sedge_labels::{AtomicFile, Event, Labels, Table};
use serde::Serialize;

use crate::Dataset;
use crate::contents::{Contents, stem};
use crate::error::{At, Error, Result};

/// A folder of recordings, with tables that name each by its path below that folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Split {
    /// A part's name, or one such as `fold1-train`, `fold1-validation` or `fold1-test`.
    pub name: String,
    pub audio: PathBuf,
    /// Beside soft labels, this is the hard reference: the scored classes, above 0.5.
    pub strong: Option<PathBuf>,
    pub weak: Option<PathBuf>,
    pub soft: Option<PathBuf>,
    pub recordings: usize,
    /// The recordings that the tables leave out, because their audio is missing.
    pub missing: usize,
}

impl Dataset {
    /// Writes `folder/splits/NAME` for each part that has audio in `folder`, and for its folds.
    pub fn prepare(&self, folder: &Path) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        for part in &self.parts {
            let files = part.audio_files(folder)?;
            if files.is_empty() {
                continue;
            }
            let contents = part.contents(folder, &files)?;
            let writer = SplitWriter {
                dataset: self,
                folder,
                contents,
            };
            let audio = folder.join(&part.audio);
            splits.push(writer.write(&part.name, Some(audio), &|_| true)?);
            for (fold, number) in part.folds.iter().zip(1..) {
                let tested = fold.tested(folder)?;
                let tests = |name: &str| tested.contains(name);
                let validates = |name: &str| fold.validation.iter().any(|it| stem(it) == name);
                let mut add = |role, takes: &dyn Fn(&str) -> bool| {
                    writer
                        .write(&format!("fold{number}-{role}"), None, takes)
                        .map(|it| splits.push(it))
                };
                add("train", &|name| !tests(name) && !validates(name))?;
                if !fold.validation.is_empty() {
                    add("validation", &validates)?;
                }
                add("test", &tests)?;
            }
        }
        if splits.is_empty() {
            return Err(Error::file(
                folder,
                format!("it holds no audio of {}", self.title),
            ));
        }
        Ok(splits)
    }
}

struct SplitWriter<'a> {
    dataset: &'a Dataset,
    folder: &'a Path,
    contents: Contents,
}

impl SplitWriter<'_> {
    /// Without an `audio` folder, the split gets one of its own.
    fn write(
        &self,
        name: &str,
        audio: Option<PathBuf>,
        takes: &dyn Fn(&str) -> bool,
    ) -> Result<Split> {
        let home = self.folder.join("splits").join(name);
        fs::create_dir_all(&home).at(&home)?;
        let recordings = self.contents.recordings.iter().enumerate();
        let taken = recordings.filter(|(_, (name, _))| takes(stem(name)));
        let files: Vec<_> = taken
            .clone()
            .filter_map(|(index, (_, file))| Some((index, file.as_ref()?)))
            .collect();
        let mut split = Split {
            name: name.into(),
            audio: audio.map_or_else(|| link_audio(home.join("audio"), &files), Ok)?,
            recordings: files.len(),
            missing: taken.count() - files.len(),
            ..Split::default()
        };
        let save = |name: &str, write: &dyn Fn(&mut AtomicFile) -> io::Result<()>| {
            let path = home.join(name);
            AtomicFile::write_with(&path, write)
                .map(|()| Some(path))
                .map_err(Error::Write)
        };
        match &self.contents.labels {
            Some(Labels::Strong(table)) => {
                split.strong = save("strong.tsv", &|out| select(table, &files).write(out))?
            }
            Some(Labels::Weak(table)) => {
                split.weak = save("weak.tsv", &|out| select(table, &files).write(out))?
            }
            Some(Labels::Soft(table)) => {
                let soft = select(table, &files);
                let is_scored =
                    |event: &&Event| !self.dataset.unscored_classes.contains(&event.class);
                let hard: Table<Vec<_>> = soft
                    .to_strong()
                    .map(|it| it.labels.iter().filter(is_scored).cloned().collect());
                split.soft = save("soft.tsv", &|out| soft.write(out))?;
                split.strong = save("strong.tsv", &|out| hard.write(out))?;
            }
            _ => {}
        }
        Ok(split)
    }
}

/// The table's recordings at these places, under the names of their files.
fn select<T: Clone + Default>(table: &Table<T>, files: &[(usize, &AudioFile)]) -> Table<T> {
    files
        .iter()
        .map(|&(index, file)| (&file.name, table.recordings()[index].labels.clone()))
        .collect()
}

/// Makes `folder` hold just these files. Hard links take no space, and need no rights on Windows.
fn link_audio(folder: PathBuf, files: &[(usize, &AudioFile)]) -> Result<PathBuf> {
    // A folder that lacks some of its links must not pass for the fold.
    let draft = folder.with_file_name(".audio");
    for old in [&draft, &folder].into_iter().filter(|it| it.exists()) {
        fs::remove_dir_all(old).at(old)?;
    }
    fs::create_dir(&draft).at(&draft)?;
    for (_, file) in files {
        let link = draft.join(&file.name);
        fs::create_dir_all(link.parent().unwrap_or(&draft)).at(&link)?;
        fs::hard_link(file.path.canonicalize().at(&file.path)?, &link)
            .map_err(|cause| {
                format!(
                    "cannot make a hard link to it in {}: {cause}",
                    folder.display()
                )
            })
            .at(&file.path)?;
    }
    fs::rename(&draft, &folder).at(&folder)?;
    Ok(folder)
}
