//! A training step to time, and the three ways to run it.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context as _, Result};
use sedge::{
    Model, Processor, Recipe,
    compute::check::noise,
    feature::FrontEnd,
    labels::{AtomicFile, Event, Rounding, StrongTable},
    model::{Crnn, Description, Standardiser},
    recipes::Block,
    synth::{Settings, generate},
    train::{Example, Feed, Learner, Term},
};

use super::context::{Context, Cost, json};

/// Enough steps for this much arithmetic are timed.
const TIMED_FLOP: f64 = 3e12;
const WARM_UP_STEPS: usize = 3;

pub struct Case {
    pub recipe: Recipe,
    /// `strong`, `weak`, `sequential`, or `teacher` for strong, weak and unlabelled clips.
    pub labels: &'static str,
    pub seconds: f64,
    pub classes: usize,
}

impl Case {
    /// Ten classes with strong labels, in clips that fill the recipe's window.
    pub fn new(recipe: &str, seconds: f64, settings: &[&str]) -> Result<Self> {
        let mut case = Self {
            recipe: Recipe::load(recipe, settings)?,
            labels: "strong",
            seconds,
            classes: 10,
        };
        case.recipe.fit.clear();
        case.recipe.training.tune_decoding = false;
        case.recipe.training.validation_share = 0.0;
        case.recipe.network.window_frames = case.output_frames() * case.recipe.network.time_pool();
        Ok(case)
    }

    pub fn dcase2019() -> Result<Self> {
        Self::new("dcase2019", 10.0, &[])
    }

    pub fn output_frames(&self) -> usize {
        self.recipe
            .network
            .output_grid(&self.recipe.features)
            .frame(self.seconds, Rounding::Ceil)
    }

    /// The products of a step as plain layers compute it. sedge's kernels need fewer.
    pub fn flop(&self) -> f64 {
        let network = &self.recipe.network;
        let (mut frames, mut bands, mut inputs) =
            (network.window_frames, self.recipe.features.bands, 1);
        // The input needs no gradient, so the first convolution runs twice and not three times.
        let unneeded = frames * bands * 9 * network.channels[0];
        let mut forward = 0;
        for (&channels, pool) in network.channels.iter().zip(&network.pools) {
            let gate = if network.block == Block::Gated {
                channels
            } else {
                0
            };
            forward += frames * bands * channels * (9 * inputs + gate);
            (frames, bands, inputs) = (frames / pool[0], bands / pool[1], channels);
        }
        let units = network.gru_units;
        forward +=
            frames * 6 * units * (bands * inputs + units + (network.gru_layers - 1) * 3 * units);
        forward += frames * 2 * units * self.classes;
        let passes = 3 + usize::from(self.labels == "teacher");
        (2 * self.recipe.training.batch * (passes * forward - unneeded)) as f64
    }

    /// Generates audio in `folder`, and returns the options of `sedge train` that name its labels.
    fn write_data(&self, folder: &Path) -> Result<Vec<String>> {
        let count = self.recipe.training.batch.max(8);
        let settings = Settings {
            count: count as u32,
            seconds: self.seconds,
            sample_rate: 44_100,
            seed: 1,
        };
        let generated = generate(folder, &settings)?;
        let clips = generated.recordings();
        let parts = match self.labels {
            "teacher" => vec![
                ("strong", &clips[..count / 4]),
                ("weak", &clips[count / 4..count / 2]),
            ],
            kind => vec![(kind, clips)],
        };
        let mut options = Vec::from_iter(
            (self.labels == "teacher").then(|| format!("--unlabelled={}", folder.display())),
        );
        for (kind, clips) in parts {
            let mut classes = (0..self.classes).map(|class| class.to_string()).cycle();
            let mut table = StrongTable::new();
            for clip in clips {
                let events = clip.labels.iter().zip(&mut classes);
                table.insert(
                    &clip.filename,
                    events
                        .map(|(event, class)| Event {
                            class,
                            ..event.clone()
                        })
                        .collect(),
                );
            }
            for (clip, class) in clips
                .iter()
                .cycle()
                .zip(table.classes().len()..self.classes)
            {
                table
                    .entry(&clip.filename)
                    .push(Event::new(0.5, 1.5, class.to_string()));
            }
            let path = folder.join(format!("{kind}.tsv"));
            AtomicFile::write_with(&path, |file| table.write(file))?;
            options.push(format!("--{kind}={}", path.display()));
        }
        Ok(options)
    }

    /// One step of `sedge train`: the difference between a short run and a longer one.
    pub fn time_command(&self, context: &Context) -> Result<Cost> {
        let folder = tempfile::tempdir_in(&context.scratch)?;
        let (labels, recipe, out) = (
            self.write_data(folder.path())?,
            folder.path().join("recipe.toml"),
            folder.path().join("run"),
        );
        fs::write(&recipe, self.recipe.to_toml())?;
        let run = |steps: usize| -> Result<Cost> {
            let mut command = context.timed_sedge(1, "train");
            command
                .arg("--audio")
                .arg(folder.path())
                .args(&labels)
                .arg("--recipe")
                .arg(&recipe);
            json(
                command
                    .arg(format!("--steps={steps}"))
                    .arg("--out")
                    .arg(&out),
            )
        };
        let steps = (TIMED_FLOP / self.flop()).ceil().clamp(10.0, 500.0);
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
        measure: impl FnOnce(&Model, &mut dyn FnMut() -> Result<Vec<Term>>) -> Result<T>,
    ) -> Result<T> {
        let Recipe {
            features,
            network,
            training,
            decoding,
            ..
        } = self.recipe.clone();
        let (bands, frames, window) = (features.bands, self.output_frames(), network.window_frames);
        let front_end = FrontEnd::new(&features)?;
        let model = Model {
            standardiser: Standardiser {
                mean: vec![0.0; bands],
                deviation: vec![1.0; bands],
            },
            network: Crnn::random(&network, bands, self.classes, 0, processor.device()),
            description: Description {
                features,
                network,
                classes: (0..self.classes).map(|class| class.to_string()).collect(),
                decoding: vec![decoding; self.classes],
            },
        };
        let example = |seed| Example {
            features: Vec::from_iter(
                noise(window * bands, 0.25, seed)
                    .iter()
                    .map(|value| 1.0 + value),
            )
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
        let examples: Vec<_> = (0..training.batch as u64).map(example).collect();
        let indices: Vec<_> = (0..training.batch).collect();
        let feed = Feed::new(&examples, &front_end, &model, processor)?;
        let mut learner = Learner::new(model.clone(), &self.recipe, 0, self.labels == "teacher");
        measure(&model, &mut || {
            Ok(learner.step(&feed, &indices, training.min_steps, 1.0)?)
        })
    }

    pub fn time_library(&self, processor: &Processor) -> Result<Cost> {
        self.with_step(processor, None, |_, step| {
            Cost::of(21, || {
                step().map(|terms| terms.iter().for_each(|term| _ = term.value()))
            })
        })
    }

    /// PyTorch's fastest mode among `modes`.
    pub fn time_peer(&self, context: &Context, modes: &[&str]) -> Result<(String, Cost)> {
        let mut command = context.peer("step_peer.py");
        command
            .arg(serde_json::to_string(&self.recipe)?)
            .arg(format!("--classes={}", self.classes));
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
}
