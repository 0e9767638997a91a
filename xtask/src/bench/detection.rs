//! From files to features and to events, against librosa with PyTorch and with ONNX Runtime.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sedge::{
    Detector, Model,
    eval::{Collars, Decisions, Setup},
    feature::{FrontEnd, list_audio},
    labels::{AtomicFile, Event, StrongTable},
    model::MODEL_FILE,
    synth::{Settings, generate},
};
use sedge_report::Table;

use super::context::{Context, Cost, json, output};

pub const TORCH_ENGINES: [&str; 2] = ["channels-last", "compile"];

/// A folder of audio, and what to call it.
type Case = (&'static str, PathBuf);

pub struct Bench<'a> {
    context: &'a Context,
    path: PathBuf,
    pub model: Model,
}

pub fn run(context: &Context) -> Result<()> {
    eprintln!("generating audio and training a model to detect with");
    let clips = |name: &str, count, sample_rate| -> Result<PathBuf> {
        let folder = context.scratch.join(name);
        generate(
            &folder,
            &Settings {
                count,
                seconds: 10.0,
                sample_rate,
                seed: sample_rate.into(),
            },
        )?;
        Ok(folder.join("audio"))
    };
    let standard = clips("44", 360, 44_100)?;
    let transcoded = |name: &str, option: &str| -> Result<PathBuf> {
        let folder = context.scratch.join(name);
        output(
            context
                .script("transcode.py")
                .arg(&standard)
                .arg(&folder)
                .arg(option),
        )?;
        Ok(folder)
    };
    let folders = [
        ("2,000 clips, 16 kHz WAV", clips("16", 2000, 16_000)?),
        ("360 clips, 44.1 kHz WAV", standard.clone()),
        ("360 clips, 48 kHz WAV", clips("48", 360, 48_000)?),
        (
            "360 clips, 44.1 kHz FLAC",
            transcoded("flac", "--format=flac")?,
        ),
        (
            "360 clips, 44.1 kHz MP3",
            transcoded("mp3", "--format=mp3")?,
        ),
    ];
    let long = [("one hour, 44.1 kHz WAV", transcoded("long", "--join")?)];
    let single = clips("single", 1, 44_100)?;
    let bench = Bench::train(context, "dcase2019", &[&standard, &folders[0].1])?;

    let title = "Detection in clips of 10 s: sedge's whole process; librosa with each peer, after its start-up";
    let mut table = Table::new(
        title,
        [
            "Case",
            "sedge",
            "PyTorch",
            "Ratio",
            "ONNX Runtime",
            "Ratio",
            "sedge's memory",
            "PyTorch's",
            "Same events",
        ],
    );
    // ONNX Runtime goes first, and alone, because that exports the model.
    for cases in [&long[..], &folders] {
        eprintln!("timing {} and so on", cases[0].0);
        let (onnx, torch) = (
            bench.time_peers(cases, &["onnx"])?,
            bench.time_peers(cases, &TORCH_ENGINES)?,
        );
        for (((name, folder), torch), onnx) in cases.iter().zip(&torch).zip(&onnx) {
            let mut cells = row(name, bench.time_command(folder, 3)?, torch, Some(onnx));
            let agreement = bench.agreement(folder)?;
            // Where audio is resampled or lossy, the two sides' features differ a little.
            ensure!(
                agreement > 0.98 || *folder != standard,
                "the peer's events match sedge's with an F of only {agreement}"
            );
            cells.push(format!("F {agreement:.3}"));
            table.rows.push(cells);
            if *folder == standard {
                table.rows.push(row(
                    "the same, library",
                    bench.time_library(folder)?,
                    torch,
                    Some(onnx),
                ));
                if let Some(held) = context.held_to_avx2() {
                    let held = Bench {
                        context: &held,
                        path: bench.path.clone(),
                        model: bench.model.clone(),
                    };
                    let torch = held.time_peers(&folders[1..2], &TORCH_ENGINES)?;
                    table.rows.push(row(
                        "the same, AVX2",
                        held.time_command(folder, 3)?,
                        &torch[0],
                        None,
                    ));
                }
            }
        }
    }
    let (torch, onnx) = (
        bench.time_cold(&single, "channels-last")?,
        bench.time_cold(&single, "onnx")?,
    );
    table.rows.push(row(
        "one clip, with all start-ups",
        bench.time_command(&single, 21)?,
        &torch,
        Some(&onnx),
    ));
    println!("{table}");

    let mut table = Table::new(
        "Log-mel features through the library",
        ["Case", "sedge", "librosa", "Ratio"],
    );
    for ((name, folder), peer) in folders
        .iter()
        .zip(bench.time_peers(&folders, &["features"])?)
    {
        let ours = bench.time_features(folder)?;
        table.rows.push(vec![
            (*name).into(),
            ours.time(),
            peer.time(),
            ours.ratio(&peer),
        ]);
    }
    println!("{table}");
    Ok(())
}

fn row(name: &str, ours: Cost, torch: &Cost, onnx: Option<&Cost>) -> Vec<String> {
    let [onnx_time, onnx_ratio] =
        onnx.map_or_else(Default::default, |onnx| [onnx.time(), ours.ratio(onnx)]);
    vec![
        name.into(),
        ours.time(),
        torch.time(),
        ours.ratio(torch),
        onnx_time,
        onnx_ratio,
        ours.memory(),
        torch.memory(),
    ]
}

impl<'a> Bench<'a> {
    /// A model that finds real events, so that decoding has its usual work.
    pub fn train(context: &'a Context, recipe: &str, folders: &[&Path]) -> Result<Self> {
        let run = context.scratch.join(recipe);
        let mut command = context.timed_sedge(1, "train");
        let (mut labels, table) = (StrongTable::new(), context.scratch.join("labels.tsv"));
        for folder in folders {
            for clip in StrongTable::read(folder.with_file_name("strong.tsv"))?
                .recordings()
                .iter()
                .take(200)
            {
                labels.insert(&clip.filename, clip.labels.clone());
            }
        }
        AtomicFile::write_with(&table, |file| labels.write(file))?;
        command
            .arg("--audio")
            .args(folders)
            .arg("--strong")
            .arg(table);
        output(
            command
                .args(["--recipe", recipe, "--steps=250", "--out"])
                .arg(&run),
        )?;
        let path = run.join(MODEL_FILE);
        Ok(Self {
            context,
            model: Model::load(&path, context.processor.device())?,
            path,
        })
    }

    pub fn time_command(&self, folder: &Path, runs: usize) -> Result<Cost> {
        let mut command = self.context.timed_sedge(runs, "detect");
        json(
            command
                .arg(&self.path)
                .arg(folder)
                .arg("--out")
                .arg(self.context.scratch.join("detections")),
        )
    }

    fn time_library(&self, folder: &Path) -> Result<Cost> {
        let (detector, files) = (
            Detector::new(self.model.clone(), &self.context.processor)?,
            list_audio(folder)?,
        );
        Cost::of(3, || {
            Ok(files
                .par_iter()
                .try_for_each(|file| detector.detect_file(&file.path).map(drop))?)
        })
    }

    fn time_features(&self, folder: &Path) -> Result<Cost> {
        let (front_end, files) = (
            FrontEnd::new(&self.model.description.features)?,
            list_audio(folder)?,
        );
        Cost::of(3, || {
            files.par_iter().try_for_each(|file| {
                let mut frames = Vec::new();
                front_end.open(&file.path)?.read_to_end(&mut frames)?;
                front_end.compress(&mut frames);
                Ok(())
            })
        })
    }

    /// Per case, the fastest of `engines`.
    pub fn time_peers(&self, cases: &[Case], engines: &[&str]) -> Result<Vec<Cost>> {
        let mut best = vec![
            Cost {
                seconds: f64::INFINITY,
                peak_bytes: None
            };
            cases.len()
        ];
        for engine in engines {
            let mut command = self.context.peer("detect_peer.py");
            let costs: Vec<Cost> = json(
                command
                    .arg(&self.path)
                    .arg(engine)
                    .args(cases.iter().map(|case| &case.1)),
            )?;
            for (best, cost) in best
                .iter_mut()
                .zip(costs)
                .filter(|(best, cost)| cost.seconds < best.seconds)
            {
                *best = cost;
            }
        }
        Ok(best)
    }

    fn time_cold(&self, folder: &Path, engine: &str) -> Result<Cost> {
        let peer = self.context.peer("detect_peer.py");
        let mut command = self.context.timer(3);
        json(
            command
                .arg(peer.get_program())
                .args(peer.get_args())
                .arg(&self.path)
                .arg(engine)
                .arg(folder)
                .arg("--cold"),
        )
    }

    /// The event F of the peer's latest detections against sedge's. The peer numbers its classes.
    pub fn agreement(&self, folder: &Path) -> Result<f64> {
        let ours = StrongTable::read(self.context.scratch.join("detections/events.tsv"))?;
        let classes = &self.model.description.classes;
        let numbered = ours.map(|recording| {
            let number = |event: &Event| {
                classes
                    .iter()
                    .position(|class| *class == event.class)
                    .unwrap_or(0)
            };
            recording
                .labels
                .iter()
                .map(|event| Event::new(event.onset, event.offset, number(event).to_string()))
                .collect()
        });
        let theirs = StrongTable::read(folder.with_extension("tsv"))?;
        let agreement = Decisions::new(&numbered, &theirs, &Setup::default())
            .event(&Collars::default())?
            .micro
            .f
            .value;
        Ok(agreement.unwrap_or(0.0))
    }
}
