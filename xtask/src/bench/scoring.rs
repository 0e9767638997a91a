//! `sedge evaluate` against sed_eval and sed_scores_eval, and how its cost grows.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use sedge_report::Table;
use serde::Deserialize;
use serde_json::Value;

use super::context::{Context, json, output};

/// The size of DESED's validation set.
const CLIPS: usize = 1168;
const CLASSES: usize = 10;
const MANY_CLASSES: usize = 300;
const RUNS: usize = 5;
const PEER_RUNS: usize = 3;

#[derive(Clone, Copy)]
enum Job {
    Events,
    Scores,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Events => "event and segment F",
            Self::Scores => "PSDS1, PSDS2 and best F",
        }
    }

    fn peer(self) -> &'static str {
        match self {
            Self::Events => "sed_eval",
            Self::Scores => "sed_scores_eval",
        }
    }

    /// The options of `sedge evaluate`: its input with the file's name, and the others.
    fn options(self) -> ([&'static str; 2], &'static [&'static str]) {
        match self {
            Self::Events => (
                ["--events", "events.tsv"],
                &["--metric=event,segment", "--compat=sed_eval"],
            ),
            Self::Scores => (["--scores", "scores"], &["--metric=psds1,psds2,best_f"]),
        }
    }
}

#[derive(Deserialize)]
struct Measurement {
    seconds: f64,
    peak_bytes: f64,
    output: Value,
}

#[derive(Deserialize)]
struct PeerMeasurement {
    seconds: f64,
    /// By their place in sedge's output.
    figures: BTreeMap<String, f64>,
}

/// A generated system's output with its reference. The folder is removed on drop.
struct DataSet<'a> {
    context: &'a Context,
    folder: PathBuf,
}

impl<'a> DataSet<'a> {
    fn generate(context: &'a Context, clips: usize, classes: usize, digits: usize) -> Result<Self> {
        let folder =
            std::path::absolute(context.scratch.join(format!("scoring-{clips}-{classes}")))?;
        let set = Self { context, folder };
        let sizes = [
            format!("--clips={clips}"),
            format!("--classes={classes}"),
            format!("--digits={digits}"),
        ];
        output(
            context
                .script("scoring_data.py")
                .arg(&set.folder)
                .args(sizes),
        )?;
        Ok(set)
    }

    fn time_sedge(&self, job: Job) -> Result<Measurement> {
        let (input, options) = job.options();
        let mut command = self.context.timer(RUNS);
        command
            .arg(&self.context.sedge)
            .args(["evaluate", "--json"])
            .args(options);
        for [option, file] in [
            ["--reference", "reference.tsv"],
            ["--durations", "durations.tsv"],
            input,
        ] {
            command.args([OsStr::new(option), self.folder.join(file).as_os_str()]);
        }
        json(&mut command)
    }

    /// The peer's fastest run, with one process or with one per core.
    fn time_peer(&self, job: Job) -> Result<PeerMeasurement> {
        let cores = std::thread::available_parallelism()?.get();
        let mut runs = Vec::new();
        for processes in [[1; PEER_RUNS], [cores; PEER_RUNS]].concat() {
            let mut command = self.context.script("scoring_peer.py");
            command
                .arg(job.peer())
                .arg(&self.folder)
                .arg(format!("--jobs={processes}"));
            runs.push(json::<PeerMeasurement>(&mut command)?);
        }
        runs.into_iter()
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
            .context("the peer never ran")
    }
}

impl Drop for DataSet<'_> {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.folder);
    }
}

fn check_agreement(ours: &Measurement, peer: &PeerMeasurement) -> Result<()> {
    for (pointer, theirs) in &peer.figures {
        let ours = ours.output.pointer(pointer).and_then(Value::as_f64);
        ensure!(
            ours.is_some_and(|it| (it - theirs).abs() <= 1e-6),
            "{pointer} is {ours:?}, and the peer's {theirs}"
        );
    }
    Ok(())
}

pub fn run(context: &Context) -> Result<()> {
    let milliseconds = |seconds: f64| format!("{:.1} ms", seconds * 1e3);
    let mut speed = Table::new(
        format!(
            "Scoring {CLIPS} generated clips of 156 frames and {CLASSES} classes\nsedge's median whole process; the peer's fastest run, without Python's start and imports"
        ),
        ["Job", "sedge", "Peer", "Peer's time", "Ratio"],
    );
    let mut growth = Table::new(
        "How the cost of scoring grows",
        [
            "Job",
            "Clips",
            "Classes",
            "Time",
            "Ratio",
            "Peak memory",
            "Ratio",
        ],
    );
    let mut add_size =
        |job: Job, clips: usize, classes: usize, found: &Measurement, base: &Measurement| {
            growth.rows.push(vec![
                job.name().into(),
                clips.to_string(),
                classes.to_string(),
                milliseconds(found.seconds),
                format!("{:.1}x", found.seconds / base.seconds),
                format!("{:.0} MB", found.peak_bytes / 1e6),
                format!("{:.1}x", found.peak_bytes / base.peak_bytes),
            ]);
        };

    // DESED's baseline writes 16 digits. Fewer keep the widest set's files at half a gigabyte.
    let base = DataSet::generate(context, CLIPS, CLASSES, 16)?;
    let long = DataSet::generate(context, 10 * CLIPS, CLASSES, 16)?;
    let wide = DataSet::generate(context, CLIPS, MANY_CLASSES, 6)?;
    for job in [Job::Events, Job::Scores] {
        let (peer, ours) = (base.time_peer(job)?, base.time_sedge(job)?);
        check_agreement(&ours, &peer)?;
        speed.rows.push(vec![
            job.name().into(),
            milliseconds(ours.seconds),
            job.peer().into(),
            milliseconds(peer.seconds),
            format!("{:.0}x", peer.seconds / ours.seconds),
        ]);
        add_size(job, CLIPS, CLASSES, &ours, &ours);
        add_size(job, 10 * CLIPS, CLASSES, &long.time_sedge(job)?, &ours);
        add_size(job, CLIPS, MANY_CLASSES, &wide.time_sedge(job)?, &ours);
    }
    Ok(writeln!(io::stdout(), "{speed}\n{growth}")?)
}
