//! Small archives in the layouts of the real data sets, on a server of the test's own.

use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use sedge_datasets::Dataset;

use super::server::Server;
use crate::support::Project;

pub type Files = Vec<(String, Vec<u8>)>;

pub fn file(name: impl Into<String>, contents: impl Into<Vec<u8>>) -> (String, Vec<u8>) {
    (name.into(), contents.into())
}

pub fn zip(files: &Files) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, contents) in files {
        let entry = archive.new_file(name.as_str());
        let (mut entry, config) = entry
            .compression_method(rawzip::CompressionMethod::DEFLATE)
            .start()
            .unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(contents).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

/// A header that the builder has not checked.
pub fn tar_header(name: &str, kind: tar::EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

pub fn tar_gz<'a>(entries: impl IntoIterator<Item = (tar::Header, &'a [u8])>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (header, contents) in entries {
        archive.append(&header, contents).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// A known data set, described in `small.toml` with the addresses and checksums of its miniature.
pub struct Miniature {
    pub project: Project,
    pub server: Server,
    pub dataset: Dataset,
    pub wav: Vec<u8>,
}

impl Miniature {
    /// `fill` gives the files of each archive, from its name and the bytes of a recording.
    fn new(name: &str, recordings: &[usize], fill: impl Fn(&str, &[u8]) -> Files) -> Self {
        let (project, server) = (Project::empty(), Server::start());
        let tone: Vec<_> = (0..44_100)
            .map(|it| [0.1, 0.3, -0.2, -0.2][it % 4])
            .collect();
        project.write_audio("tone.wav", &tone);
        let wav = project.read("tone.wav");
        let mut dataset = Dataset::load(name).unwrap();
        for archive in &mut dataset.archives {
            let name = archive.file_name().to_owned();
            let files = fill(&name, &wav);
            let bytes = if name.ends_with(".zip") {
                zip(&files)
            } else {
                let regular = tar::EntryType::Regular;
                tar_gz(
                    files
                        .iter()
                        .map(|(name, it)| (tar_header(name, regular, it.len() as u64), &it[..])),
                )
            };
            archive.url = format!("{}/{name}", server.address);
            archive.bytes = archive.bytes.and(Some(bytes.len() as u64));
            archive.md5 = archive
                .md5
                .as_ref()
                .and(Some(format!("{:x}", md5::compute(&bytes))));
            server.state().files.insert(name, bytes);
        }
        for (part, &count) in dataset.parts.iter_mut().zip(recordings) {
            part.recordings = count;
        }
        Self {
            project,
            server,
            dataset,
            wav,
        }
    }

    /// `sedge dataset ACTION` on the folder `data/small`.
    pub fn run(&self, action: &str) -> Command {
        self.project
            .write("small.toml", toml::to_string(&self.dataset).unwrap());
        let mut command = self.project.sedge(&format!("dataset {action} small.toml"));
        command.env("NO_PROXY", "127.0.0.1");
        command
    }

    /// Each scene has four recordings, and fold k tests the kth of each.
    pub fn tut() -> Self {
        Self::new("tut2016", &[8, 2], |archive, wav| {
            let (top, content) = archive.split_once('.').unwrap();
            let mut files = vec![file(format!("{top}/EULA.pdf"), "terms")];
            let count = if top.ends_with("development") { 4 } else { 1 };
            for (scene, letter, class) in [
                ("home", 'a', "cutlery"),
                ("residential_area", 'b', "bird singing"),
            ] {
                for number in 1..=count {
                    let name = format!("{scene}/{letter}00{number}");
                    match content {
                        "audio.zip" => files.push(file(format!("{top}/audio/{name}.wav"), wav)),
                        "meta.zip" => files.extend([
                            file(
                                format!("{top}/meta/{name}.ann"),
                                format!("0,25\t0,75\t{class}\r\n"),
                            ),
                            file(format!("{top}/meta_full/{name}.ann"), "0\t1\tother\n"),
                            file(
                                format!("{top}/evaluation_setup/{scene}_fold{number}_evaluate.txt"),
                                format!("audio/{name}.wav\t{scene}\t0.25\t0.75\t{class}\n"),
                            ),
                        ]),
                        _ => {}
                    }
                }
            }
            files
        })
    }

    pub fn maestro() -> Self {
        let folds = Dataset::load("maestro-real").unwrap().parts.remove(0).folds;
        Self::new("maestro-real", &[49, 1], |archive, wav| {
            let names = folds.iter().flat_map(|fold| &fold.test);
            let names = names.map(|name| (name.rsplit_once('_').unwrap().0, name));
            let rows = "0\t1\tcar\t0.8\n0\t1\tfootsteps\t0.25\n0\t1\tannouncement\t1.02\n";
            match archive {
                "development_audio.zip" => names
                    .map(|(scene, name)| file(format!("development_audio/{scene}/{name}.wav"), wav))
                    .collect(),
                "development_annotation.zip" => names
                    .map(|(scene, name)| {
                        file(
                            format!("development_annotation/soft_labels_{scene}/{name}.txt"),
                            rows,
                        )
                    })
                    .collect(),
                _ => vec![file("Evaluation_audio/city_center_01.wav", wav)],
            }
        })
    }

    pub fn desed() -> Self {
        let strong =
            |name| format!("filename\tonset\toffset\tevent_label\n{name}\t0.0\t0.5\tDog\n");
        Self::new(
            "desed2019",
            &[1, 2, 1, 1, 1],
            |archive, wav| match archive {
                "audioset_metadata.tar.gz" => vec![
                    file(
                        "./metadata/train/weak.tsv",
                        "filename\tevent_labels\nYa_0.000_10.000.wav\tCat,Dog\nYb_0.000_10.000.wav\tCat\n",
                    ),
                    file(
                        "./metadata/train/unlabel_in_domain.tsv",
                        "filename\nYc_0.000_10.000.wav\n",
                    ),
                    file(
                        "./metadata/validation/validation.tsv",
                        strong("Yd_0.000_10.000.wav"),
                    ),
                ],
                "Synthetic_dataset.zip" => vec![
                    file("synthetic_dataset.csv", strong("10.wav")),
                    file("audio/train/synthetic/10.wav", wav),
                ],
                _ => vec![
                    file("dataset/metadata/eval/public.tsv", strong("e_0_10.wav")),
                    file("dataset/audio/eval/public/e_0_10.wav", wav),
                ],
            },
        )
    }
}
