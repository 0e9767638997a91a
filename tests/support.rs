//! What the end-to-end tests share.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use sedge::{
    compute::check::skip_test,
    synth::{Settings, generate},
};
use tempfile::TempDir;

pub fn sedge() -> Command {
    Command::new(env!("CARGO_BIN_EXE_sedge"))
}

pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap()
}

/// A path among the outside test files, which are kept beside the repository. Nothing can install
/// them, so this skip is always allowed.
pub fn shared(relative: &str) -> Option<PathBuf> {
    let path = repository().join("../shared/data").join(relative);
    if !path.exists() {
        let note = format!("skipped: no ../shared/data/{relative}\n");
        std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}

/// The Python that has `benches/requirements.txt` installed, in that folder.
pub fn python() -> Option<Command> {
    let Some(python) = std::env::var_os("SEDGE_PYTHON") else {
        skip_test(&"SEDGE_PYTHON does not name a Python with the peers");
        return None;
    };
    let mut command = Command::new(python);
    command.current_dir(repository().join("benches"));
    Some(command)
}

/// A program on the `PATH`.
pub fn program(name: &str) -> Option<Command> {
    let found = Command::new(name).arg("--version").output().is_ok();
    if !found {
        skip_test(&format!("{name} is not installed"));
    }
    found.then(|| Command::new(name))
}

fn finish(command: &mut Command, status: i32) -> Output {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{errors}");
    assert!(!errors.contains("panicked"), "{command:?}\n{errors}");
    output
}

/// Runs a command that must succeed, and returns its standard output.
pub fn succeed(command: &mut Command) -> String {
    String::from_utf8(finish(command, 0).stdout).unwrap()
}

/// Runs a command that must end with `status`, and returns its standard error.
pub fn fail(command: &mut Command, status: i32) -> String {
    String::from_utf8(finish(command, status).stderr).unwrap()
}

/// Runs a command that must succeed, and returns its standard error.
pub fn notes(command: &mut Command) -> String {
    fail(command, 0)
}

pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// A scratch folder in which commands run.
pub struct Project(TempDir);

impl Project {
    /// Options for a network that trains in moments.
    pub const SMALL: &str =
        "--set network.channels=[16,16,16] --set network.gru_units=16 --set training.batch=8";

    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With generated clips in `audio/` and their labels in `strong.tsv`.
    pub fn new(count: u32, seconds: f64) -> Self {
        let folder = TempDir::new().unwrap();
        generate(
            folder.path(),
            &Settings {
                count,
                seconds,
                sample_rate: 44_100,
                seed: 1,
            },
        )
        .unwrap();
        Self(folder)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> Vec<u8> {
        std::fs::read(self.path(relative)).unwrap()
    }

    pub fn text(&self, relative: &str) -> String {
        String::from_utf8(self.read(relative)).unwrap()
    }

    /// The cells of a table that are numbers.
    pub fn numbers(&self, relative: &str) -> Vec<f32> {
        self.text(relative)
            .split_whitespace()
            .filter_map(|cell| cell.parse().ok())
            .collect()
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), contents).unwrap();
    }

    /// `sedge` in this folder, with arguments that hold no spaces.
    pub fn sedge(&self, arguments: &str) -> Command {
        let mut command = sedge();
        command
            .current_dir(self.0.path())
            .args(arguments.split_whitespace());
        command
    }

    /// `sedge train` of the small network on the CPU, with `dcase2019` unless another recipe is named.
    pub fn train(&self, arguments: &str) -> Command {
        let recipe = if arguments.contains("--recipe") {
            ""
        } else {
            "--recipe dcase2019"
        };
        self.sedge(&format!(
            "train --audio audio --device cpu {} {recipe} {arguments}",
            Self::SMALL
        ))
    }

    /// The files in a folder and below it, and what they hold. Hidden folders are left out.
    pub fn files(&self, relative: &str) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in std::fs::read_dir(self.path(relative)).into_iter().flatten() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let path = format!("{relative}/{name}");
            if !self.path(&path).is_dir() {
                files.insert(name, self.read(&path));
            } else if !name.starts_with('.') {
                files.extend(
                    self.files(&path)
                        .into_iter()
                        .map(|(below, bytes)| (format!("{name}/{below}"), bytes)),
                );
            }
        }
        files
    }

    /// The names of the clips.
    pub fn clips(&self) -> Vec<String> {
        let files = sedge::feature::list_audio(&self.path("audio")).unwrap();
        files.into_iter().map(|file| file.name).collect()
    }

    /// Writes mono samples at 44.1 kHz.
    pub fn write_audio(&self, relative: &str, samples: &[f32]) {
        let spec = hound::WavSpec {
            channels: 1,
            sample_rate: 44_100,
            bits_per_sample: 32,
            sample_format: hound::SampleFormat::Float,
        };
        self.write(relative, "");
        let mut writer = hound::WavWriter::create(self.path(relative), spec).unwrap();
        samples
            .iter()
            .for_each(|&sample| writer.write_sample(sample).unwrap());
        writer.finalize().unwrap();
    }
}
