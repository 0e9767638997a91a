//! What a data set's TOML file says. Every path in it is relative to the data set's folder.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};

/// The names of the known data sets, each with its TOML.
pub const BUILT_IN: [(&str, &str); 3] = [
    ("desed2019", include_str!("../desed2019.toml")),
    ("tut2016", include_str!("../tut2016.toml")),
    ("maestro-real", include_str!("../maestro-real.toml")),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    pub title: String,
    /// Who recorded and labelled it.
    pub credit: String,
    pub licence: String,
    pub classes: Vec<String>,
    /// The classes that the hard reference made from soft labels leaves out.
    #[serde(default)]
    pub unscored_classes: Vec<String>,
    #[serde(default)]
    pub archives: Vec<Archive>,
    pub parts: Vec<Part>,
}

/// A `.zip` or `.tar.gz` file to download.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    pub url: String,
    pub bytes: Option<u64>,
    pub md5: Option<String>,
    #[serde(rename = "move")]
    pub moved: Option<Move>,
}

/// A file or folder of an archive that is unpacked under another name. An empty path is the top.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// Recordings with one kind of label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub name: String,
    pub kind: Kind,
    /// How many were published.
    pub recordings: usize,
    /// The folder that holds them at any depth.
    pub audio: PathBuf,
    /// Their labels, as a table or a folder of tables. Unlabelled recordings may have a list.
    pub table: Option<PathBuf>,
    /// Why the audio cannot be downloaded.
    pub no_archive: Option<String>,
    #[serde(default)]
    pub folds: Vec<Fold>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Strong,
    Weak,
    Soft,
    Unlabelled,
}

/// The recordings of a part that are held out. The others are for training.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fold {
    pub test: Vec<String>,
    /// Strong tables whose recordings are for testing too.
    pub test_tables: Vec<PathBuf>,
    pub validation: Vec<String>,
}

impl Dataset {
    /// One of [`BUILT_IN`], or a TOML file of the same form.
    pub fn load(name_or_file: &str) -> Result<Self> {
        let path = Path::new(name_or_file);
        let text = match BUILT_IN.iter().find(|it| it.0 == name_or_file) {
            Some((_, text)) => (*text).to_owned(),
            None if path.is_file() => std::fs::read_to_string(path).at(path)?,
            None => return Err(Error::Unknown(name_or_file.into())),
        };
        let dataset: Self = toml::from_str(&text).at(path)?;
        dataset.validate().at(path)?;
        Ok(dataset)
    }

    fn validate(&self) -> std::result::Result<(), String> {
        let mut paths = Vec::new();
        for archive in &self.archives {
            let name = archive.file_name();
            if !is_plain_name(name) || !(archive.is_zip() || name.ends_with(".tar.gz")) {
                return Err(format!(
                    "{} does not end in the name of a .zip or .tar.gz file",
                    archive.url
                ));
            }
            paths.extend(archive.moved.iter().map(|moved| &moved.to));
        }
        for part in &self.parts {
            if !is_plain_name(&part.name) || part.name.starts_with("fold") {
                return Err(format!("{:?} cannot be the name of a part", part.name));
            }
            if part.table.is_none() && part.kind != Kind::Unlabelled {
                return Err(format!("the part {} has labels, but no table", part.name));
            }
            paths.extend(part.table.iter().chain([&part.audio]));
        }
        if let Some(path) = paths.into_iter().find(|path| !stays_inside(path)) {
            return Err(format!(
                "{} is outside the data set's folder",
                path.display()
            ));
        }
        if self
            .parts
            .iter()
            .filter(|part| !part.folds.is_empty())
            .count()
            > 1
        {
            return Err("only one part may have folds".into());
        }
        let mut seen = HashSet::new();
        let names = self.archives.iter().map(Archive::file_name);
        match names
            .chain(self.parts.iter().map(|part| &*part.name))
            .find(|name| !seen.insert(*name))
        {
            Some(name) => Err(format!("{name} is listed twice")),
            None => Ok(()),
        }
    }
}

impl Archive {
    /// The last part of its address.
    pub fn file_name(&self) -> &str {
        let path = self.url.split('?').next().unwrap_or_default();
        path.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn is_zip(&self) -> bool {
        self.file_name().ends_with(".zip")
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Strong => "strong",
            Self::Weak => "weak",
            Self::Soft => "soft",
            Self::Unlabelled => "unlabelled",
        }
    }
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', ':'])
}

pub(crate) fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_known_data_sets_have_their_classes_and_folds() {
        for (name, classes, folds) in [
            ("desed2019", 10, 0),
            ("tut2016", 17, 4),
            ("maestro-real", 17, 5),
        ] {
            let dataset = Dataset::load(name).unwrap();
            assert_eq!(
                dataset.classes.iter().collect::<HashSet<_>>().len(),
                classes
            );
            assert_eq!(dataset.parts[0].folds.len(), folds);
            assert!(
                dataset
                    .unscored_classes
                    .iter()
                    .all(|it| dataset.classes.contains(it))
            );
            assert!(
                dataset
                    .archives
                    .iter()
                    .all(|it| it.url.starts_with("https://"))
            );
        }
    }

    #[test]
    fn maestro_tests_each_recording_in_one_fold() {
        let part = &Dataset::load("maestro-real").unwrap().parts[0];
        let tested: Vec<_> = part.folds.iter().flat_map(|fold| &fold.test).collect();
        assert_eq!(tested.len(), part.recordings);
        assert_eq!(tested.iter().collect::<HashSet<_>>().len(), part.recordings);
        for fold in &part.folds {
            assert!(
                fold.validation
                    .iter()
                    .all(|it| tested.contains(&it) && !fold.test.contains(it))
            );
        }
    }

    #[test]
    fn descriptions_that_cannot_work_are_refused() {
        for (from, to, cause) in [
            ("to = \"\"", "to = \"..\"", "outside the data set's folder"),
            (
                "name = \"weak\"",
                "name = \"../weak\"",
                "cannot be the name",
            ),
            ("name = \"weak\"", "name = \"public\"", "listed twice"),
            ("dataset.zip", "dataset.rar", ".zip or .tar.gz"),
            ("table = \"metadata/eval/public.tsv\"", "", "no table"),
        ] {
            let dataset: Dataset = toml::from_str(&BUILT_IN[0].1.replace(from, to)).unwrap();
            assert!(dataset.validate().unwrap_err().contains(cause), "{cause}");
        }
    }
}
