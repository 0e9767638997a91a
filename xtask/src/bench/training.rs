//! A training step against PyTorch's.

use std::{collections::BTreeMap, fs};

use anyhow::{Context as _, Result};
use sedge::{
    Model, Processor, Recipe,
    compute::{Flat, check::noise, download},
    feature::FrontEnd,
    labels::{AtomicFile, Event},
    model::{Crnn, Description, Standardiser},
    synth::{Settings, generate},
    train::{Example, Feed, Learner},
};
use sedge_report::Table;

use super::context::{Context, Cost, json};

/// Enough steps for this much arithmetic are timed.
const TIMED_FLOP: f64 = 3e12;
const WARM_UP_STEPS: usize = 3;

#[derive(Clone, Copy)]
pub struct Case {
    pub labels: &'static str,
    pub batch: usize,
    pub seconds: f64,
    pub bands: usize,
    pub channels: usize,
    pub classes: usize,
}

pub const DCASE2019: Case = Case {
    labels: "strong",
    batch: 24,
    seconds: 10.0,
    bands: 64,
    channels: 64,
    classes: 10,
};

impl Case {
    pub fn output_frames(&self) -> usize {
        (self.seconds * 44_100.0 / (8.0 * 511.0)).ceil() as usize
    }

    fn settings(&self) -> [String; 5] {
        [
            format!("training.batch={}", self.batch),
            format!("features.bands={}", self.bands),
            format!("network.channels={:?}", [self.channels; 3]),
            format!("network.window_frames={}", 8 * self.output_frames()),
            "training.validation_share=0".into(),
        ]
    }

    /// The products of a step as plain layers compute it. sedge's kernels need fewer.
    fn flop(&self) -> f64 {
        let (channels, rows) = (self.channels, self.batch * self.output_frames());
        let first = 8 * self.bands * channels * (2 * 9 + 3 * channels);
        let later = (self.bands + self.bands / 8) * 3 * 10 * channels * channels;
        let gru = 3 * 2 * 192 * (self.bands / 64 * channels + 64 + 128 + 64);
        (2 * rows * (first + later + gru + 3 * 128 * self.classes)) as f64
    }

    /// One step of `sedge train`: the difference between a short run and a longer one.
    fn time_command(&self, context: &Context) -> Result<Cost> {
        let folder = tempfile::tempdir_in(&context.scratch)?;
        let count = self.batch.max(8) as u32;
        let mut labels = generate(
            folder.path(),
            &Settings {
                count,
                seconds: self.seconds,
                sample_rate: 44_100,
                seed: 1,
            },
        )?;
        let names: Vec<_> = labels
            .recordings()
            .iter()
            .map(|recording| recording.filename.clone())
            .collect();
        let mut classes = (0..self.classes).map(|class| class.to_string()).cycle();
        for name in &names {
            labels
                .entry(name)
                .iter_mut()
                .zip(&mut classes)
                .for_each(|(event, class)| event.class = class);
        }
        for (name, class) in names
            .iter()
            .cycle()
            .zip(labels.classes().len()..self.classes)
        {
            labels
                .entry(name)
                .push(Event::new(0.5, 1.5, class.to_string()));
        }
        let table = folder.path().join("labels.tsv");
        AtomicFile::write_with(&table, |file| labels.write(file))?;

        let run = |steps: usize| -> Result<Cost> {
            let out = folder.path().join("run");
            let mut command = context.timed_sedge(1, "train");
            command
                .arg("--audio")
                .arg(folder.path())
                .arg(format!("--{}", self.labels))
                .arg(&table);
            command.args(self.settings().map(|setting| format!("--set={setting}")));
            let cost = json(
                command
                    .arg(format!("--steps={steps}"))
                    .arg("--out")
                    .arg(&out),
            )?;
            fs::remove_dir_all(out)?;
            Ok(cost)
        };
        let steps = (TIMED_FLOP / self.flop()).ceil().max(10.0);
        run(1)?;
        let (short, long) = (run(WARM_UP_STEPS)?, run(WARM_UP_STEPS + steps as usize)?);
        Ok(Cost {
            seconds: (long.seconds - short.seconds) / steps,
            ..long
        })
    }

    /// Hands `measure` a training step on noise with strong labels, and with `tokens` too if given.
    pub fn with_step<T>(
        &self,
        processor: &Processor,
        tokens: Option<Vec<u32>>,
        measure: impl FnOnce(&Model, &mut dyn FnMut() -> Result<[Option<Flat>; 3]>) -> Result<T>,
    ) -> Result<T> {
        let recipe = Recipe::load("dcase2019", &self.settings())?;
        let model = Model {
            standardiser: Standardiser {
                mean: vec![0.0; self.bands],
                deviation: vec![1.0; self.bands],
            },
            network: Crnn::random(
                &recipe.network,
                self.bands,
                self.classes,
                0,
                processor.device(),
            ),
            description: Description {
                features: recipe.features.clone(),
                network: recipe.network.clone(),
                classes: (0..self.classes).map(|class| class.to_string()).collect(),
                decoding: vec![recipe.decoding.clone(); self.classes],
            },
        };
        let frames = self.output_frames();
        let example = |seed| Example {
            features: noise(8 * frames * self.bands, 1.0, seed)
                .iter()
                .map(|value| 1.0 + value / 4.0)
                .collect::<Vec<_>>()
                .into(),
            frames,
            activity: Some(
                noise(frames * self.classes, 1.0, !seed)
                    .iter()
                    .map(|&value| f32::from(value > 0.8))
                    .collect(),
            ),
            tokens: tokens.clone(),
            ..Example::default()
        };
        let examples: Vec<_> = (0..self.batch as u64).map(example).collect();
        let indices: Vec<_> = (0..self.batch).collect();
        let front_end = FrontEnd::new(&recipe.features)?;
        let feed = Feed::new(&examples, &front_end, &model, processor)?;
        let mut learner = Learner::new(model.clone(), &recipe, 0);
        measure(&model, &mut || Ok(learner.step(&feed.batch(&indices, 1)?)))
    }

    pub fn time_library(&self, processor: &Processor) -> Result<Cost> {
        self.with_step(processor, None, |_, step| {
            Cost::of(21, || {
                step()?
                    .into_iter()
                    .flatten()
                    .for_each(|loss| drop(download(loss)));
                Ok(())
            })
        })
    }

    /// PyTorch's fastest mode among `modes`, or among all.
    fn time_peer(&self, context: &Context, modes: &[&str]) -> Result<(String, Cost)> {
        let mut command = context.peer("step_peer.py");
        let sizes = [
            ("batch", self.batch),
            ("frames", 8 * self.output_frames()),
            ("bands", self.bands),
            ("channels", self.channels),
            ("classes", self.classes),
        ];
        command.args(sizes.map(|(name, size)| format!("--{name}={size}")));
        let costs: BTreeMap<String, Cost> = json(
            command
                .args(["--labels", self.labels, "--modes"])
                .args(modes),
        )?;
        costs
            .into_iter()
            .min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds))
            .context("the peer ran no mode")
    }

    fn row(
        &self,
        context: &Context,
        name: &str,
        ours: Cost,
        (mode, peer): &(String, Cost),
    ) -> Vec<String> {
        let share = format!(
            "{:.0}%",
            100.0 * self.flop() / ours.seconds / context.peak_flops
        );
        vec![
            name.into(),
            ours.time(),
            peer.time(),
            mode.clone(),
            ours.ratio(peer),
            ours.memory(),
            peer.memory(),
            share,
        ]
    }
}

fn table(title: &str) -> Table {
    Table::new(
        title,
        [
            "Case",
            "sedge",
            "PyTorch",
            "Its mode",
            "Ratio",
            "sedge's memory",
            "PyTorch's",
            "Share of peak",
        ],
    )
}

pub fn run(context: &Context) -> Result<()> {
    let (case, modes) = (DCASE2019, ["eager", "channels-last", "compile"]);
    let mut table = table("A dcase2019 training step: 24 clips of 10 s, 10 classes");
    let peer = case.time_peer(context, &modes)?;
    table
        .rows
        .push(case.row(context, "command line", case.time_command(context)?, &peer));
    table.rows.push(case.row(
        context,
        "library",
        case.time_library(&context.processor)?,
        &peer,
    ));
    if let Some(held) = context.held_to_avx2() {
        let peer = case.time_peer(&held, &modes[1..])?;
        table.rows.push(case.row(
            context,
            "command line, AVX2",
            case.time_command(&held)?,
            &peer,
        ));
    }
    println!("{table}");
    Ok(())
}

pub fn run_shapes(context: &Context) -> Result<()> {
    let base = DCASE2019;
    let mut cases = Vec::new();
    cases.extend(
        ["weak", "sequential"].map(|labels| (format!("{labels} labels"), Case { labels, ..base })),
    );
    cases.extend(
        [16, 48, 128].map(|channels| (format!("{channels} channels"), Case { channels, ..base })),
    );
    cases.push(("128 bands".into(), Case { bands: 128, ..base }));
    cases.extend(
        [3.0, 40.0].map(|seconds| (format!("{seconds} s clips"), Case { seconds, ..base })),
    );
    cases.extend([1, 8, 48].map(|batch| (format!("batch of {batch}"), Case { batch, ..base })));
    cases.extend([1, 200].map(|classes| (format!("classes: {classes}"), Case { classes, ..base })));
    let mut table = table("A training step on the command line, with one change from dcase2019");
    for (name, case) in cases {
        eprintln!("timing {name}");
        let peer = case.time_peer(context, &["channels-last", "compile"])?;
        table
            .rows
            .push(case.row(context, &name, case.time_command(context)?, &peer));
    }
    println!("{table}");
    Ok(())
}
