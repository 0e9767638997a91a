//! The CRNN: convolution blocks, a bidirectional GRU, and heads.

use std::sync::Arc;

use burn::tensor::{Device, Gradients, Tensor};
use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};
use sedge_compute::{Flat, download, upload};
use sedge_recipes::{Head, Network};

use crate::{
    NamedTensors, Values,
    kernels::{
        Maps, Pooling, convolution::Convolution, dropout::Dropout, first_block::FirstBlock,
        gate::Gate, gru::Recurrence, linear::Linear, rectifier::Rectifier, running,
    },
    layout::{BlockSlots, Layout, widened},
};

/// A network and its weights on one device. A clone shares no state that can change.
#[derive(Clone)]
pub struct Crnn {
    pub(crate) config: Network,
    pub(crate) bands: usize,
    pub(crate) classes: usize,
    pub(crate) layout: Arc<Layout>,
    slots: Vec<Flat>,
}

/// How a forward pass runs.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// With the running statistics, and no dropout.
    Inference,
    /// With the batch's statistics, and the dropout masks that `seed` gives on any device.
    Training { seed: u64 },
}

/// The result of a forward pass.
pub struct Output {
    /// The score of each class, as `[clips, output frames, classes]`.
    pub frames: Tensor<3>,
    /// What the heads read.
    pub(crate) states: Flat,
    /// Per block: the statistics that normalised it, and how many values they are of.
    statistics: Vec<(Flat, usize)>,
}

impl Crnn {
    /// A network with random weights. `config` must be valid for `bands`.
    pub fn random(
        config: &Network,
        bands: usize,
        classes: usize,
        seed: u64,
        device: &Device,
    ) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let entries = Layout::new(config, bands, classes).entries.into_iter();
        let tensors = entries.map(|entry| {
            let values = entry.init.draw(&entry.shape, &mut random);
            (
                entry.name,
                Values {
                    shape: entry.shape,
                    values,
                },
            )
        });
        Self::new(config, bands, classes, &tensors.collect(), device)
            .expect("every tensor was drawn")
    }

    /// A network with the given weights, or the reason why they do not fit.
    pub fn new(
        config: &Network,
        bands: usize,
        classes: usize,
        tensors: &NamedTensors,
        device: &Device,
    ) -> Result<Self, String> {
        let layout = Layout::new(config, bands, classes);
        Ok(Self {
            config: config.clone(),
            bands,
            classes,
            slots: upload_slots(&layout, tensors, device)?,
            layout: Arc::new(layout),
        })
    }

    pub fn device(&self) -> Device {
        self.slots[0].device().without_autodiff()
    }

    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The same network on another device.
    pub fn on(mut self, device: &Device) -> Self {
        if self.device() != *device {
            for slot in &mut self.slots {
                *slot = upload(download(slot.clone()), device);
            }
        }
        self
    }

    /// The number of learned values.
    pub fn parameter_count(&self) -> usize {
        let entries = self.layout.entries.iter();
        entries
            .filter(|entry| !entry.name.contains("running"))
            .map(|entry| entry.len())
            .sum()
    }

    /// The weights and running statistics, in the kernels' layout.
    pub fn slots(&self) -> &[Flat] {
        &self.slots
    }

    /// For an optimiser, which keeps each slot's length.
    pub fn slots_mut(&mut self) -> &mut [Flat] {
        &mut self.slots
    }

    /// Gives PyTorch's names and shapes to anything laid out like [`slots`](Self::slots).
    pub fn name(&self, slots: &[Flat]) -> NamedTensors {
        self.layout
            .gather(&slots.iter().cloned().map(download).collect::<Vec<_>>())
    }

    /// The reverse of [`name`](Self::name).
    pub fn lay_out(&self, tensors: &NamedTensors) -> Result<Vec<Flat>, String> {
        upload_slots(&self.layout, tensors, &self.device())
    }

    /// A copy whose forward pass in training mode can be differentiated.
    pub fn tracked(&self) -> Self {
        let mut tracked = self.clone();
        for slot in &mut tracked.slots {
            *slot = slot.clone().autodiff().require_grad();
        }
        tracked
    }

    /// The gradient of each slot of a [`tracked`](Self::tracked) network that the loss depends on.
    pub fn gradients(&self, gradients: &Gradients) -> Vec<Option<Flat>> {
        self.slots.iter().map(|slot| slot.grad(gradients)).collect()
    }

    /// The size in bytes of the largest tensor of a pass over such a batch.
    pub fn largest_tensor(&self, clips: usize, frames: usize) -> u64 {
        let poolings: Vec<_> = self.poolings(clips, frames, || Dropout::NONE).collect();
        let rows = clips * (frames / self.config.time_pool());
        let widest = (8 * widened(self.config.gru_units))
            .max(widened(crate::heads::token_count(self.classes)));
        let unpooled = poolings[1..].iter().map(|pooling| pooling.maps.len());
        let others = [
            poolings[0].maps.positions(),
            poolings[0].output().len(),
            rows * widest,
        ];
        unpooled.chain(others).max().unwrap_or(0) as u64 * size_of::<f32>() as u64
    }

    fn poolings(
        &self,
        clips: usize,
        frames: usize,
        mut dropout: impl FnMut() -> Dropout,
    ) -> impl Iterator<Item = Pooling> {
        let mut maps = Maps {
            clips,
            frames,
            bands: self.bands,
            channels: 1,
        };
        let blocks = self.layout.blocks.iter().zip(&self.config.pools);
        blocks.map(move |(block, &[window_frames, window_bands])| {
            maps.channels = block.channels;
            let pooling = Pooling {
                maps,
                window_frames,
                window_bands,
                dropout: dropout(),
            };
            maps = pooling.output();
            pooling
        })
    }

    /// Runs standardised features, `[clips, frames, bands]`, with at least one output frame.
    pub fn forward(&self, features: Flat, clips: usize, mode: Mode) -> Output {
        let frames = features.dims()[0] / (clips * self.bands);
        let mut random = match mode {
            Mode::Training { seed } => Some(Xoshiro256PlusPlus::seed_from_u64(seed)),
            Mode::Inference => None,
        };
        let training = random.is_some();
        let mut dropout = || match &mut random {
            Some(random) => Dropout::new(self.config.dropout, random.next_u64()),
            None => Dropout::NONE,
        };

        let mut values = features;
        let mut statistics = Vec::new();
        let mut input_channels = None;
        for (block, pooling) in
            self.layout
                .blocks
                .iter()
                .zip(self.poolings(clips, frames, &mut dropout))
        {
            let used;
            (values, used) = self.block(block, pooling, &values, input_channels, training);
            statistics.push((used, pooling.maps.positions()));
            input_channels = Some(block.channels);
        }

        let (frames, units) = (
            frames / self.config.time_pool(),
            widened(self.config.gru_units),
        );
        for layer in &self.layout.gru {
            let projected = self.dense(&values, layer.projection, clips * frames, 6 * units);
            values = Recurrence {
                clips,
                frames,
                units,
            }
            .apply(&projected, &self.slots[layer.recurrence]);
        }
        if training && self.config.head != Head::Linear {
            values = dropout().apply(&values, 2 * units);
        }
        if let Some(slot) = self.layout.hidden {
            values = self.dense(
                &values,
                slot,
                clips * frames,
                widened(self.config.hidden_units),
            );
        }
        Output {
            frames: self.frame_scores(&values, clips, frames),
            states: values,
            statistics,
        }
    }

    /// Returns the block's output, and the statistics that normalised it.
    fn block(
        &self,
        block: &BlockSlots,
        pooling: Pooling,
        input: &Flat,
        input_channels: Option<usize>,
        training: bool,
    ) -> (Flat, Flat) {
        let epsilon = self.config.norm_epsilon as f32;
        let running = || self.slots[block.running].clone() - self.slots[block.bias].clone();
        let [weights, norm] = [block.convolution, block.norm].map(|slot| &self.slots[slot]);
        let gate = block.gate.map(|slot| &self.slots[slot]);
        let Some(channels) = input_channels else {
            return FirstBlock { pooling, epsilon }.apply(
                input,
                (!training).then(running),
                [weights, norm],
                gate,
            );
        };
        let convolution = Convolution {
            input: Maps {
                channels,
                ..pooling.maps
            },
            outputs: block.channels,
            measure: training,
        };
        let (convolved, measured) = convolution.apply(input, weights);
        let statistics = measured.unwrap_or_else(running);
        let output = match gate {
            Some(gate) => {
                Gate { pooling, epsilon }.apply(&convolved, statistics.clone(), norm, gate)
            }
            None => Rectifier { pooling, epsilon }.apply(&convolved, statistics.clone(), norm),
        };
        (output, statistics)
    }

    pub(crate) fn dense(&self, input: &Flat, slot: usize, rows: usize, outputs: usize) -> Flat {
        let inputs = input.dims()[0] / rows;
        Linear {
            rows,
            inputs,
            outputs,
        }
        .apply(input, &self.slots[slot])
    }

    /// Keeps `decay` of each weight, and takes the rest from `student`. The running statistics
    /// follow too, or else stay this network's own.
    pub fn follow(&mut self, student: &Self, decay: f64, with_statistics: bool) {
        for (index, (own, theirs)) in self.slots.iter_mut().zip(&student.slots).enumerate() {
            if with_statistics
                || self
                    .layout
                    .blocks
                    .iter()
                    .all(|block| block.running != index)
            {
                *own = running::averaged(own, theirs, decay);
            }
        }
    }

    /// Moves the running statistics towards those of a pass in training mode.
    pub fn track_statistics(&mut self, output: &Output) {
        for (block, (measured, count)) in self.layout.blocks.iter().zip(&output.statistics) {
            let inputs = [
                &self.slots[block.running],
                measured,
                &self.slots[block.bias],
            ];
            self.slots[block.running] = running::updated(inputs, *count, self.config.norm_momentum);
        }
    }
}

fn upload_slots(
    layout: &Layout,
    tensors: &NamedTensors,
    device: &Device,
) -> Result<Vec<Flat>, String> {
    let slots = layout.scatter(tensors)?.into_iter();
    Ok(slots.map(|slot| upload(slot, device)).collect())
}

#[cfg(test)]
mod tests {
    use sedge_compute::check::{noise, relative_error, test_processors};
    use sedge_recipes::Recipe;

    use super::*;

    fn network(settings: &[&str], device: &Device) -> Crnn {
        let recipe = Recipe::load("dcase2019", settings).unwrap();
        Crnn::random(&recipe.network, recipe.features.bands, 10, 1, device)
    }

    #[test]
    fn the_recipes_have_their_baselines_sizes() {
        for (name, classes, expected) in [
            ("dcase2019", 10, 214_356),
            ("dcase2023", 10, 1_112_420),
            ("dcase2023-4b", 17, 380_113),
        ] {
            let recipe = Recipe::load(name, &[] as &[&str]).unwrap();
            let network = Crnn::random(
                &recipe.network,
                recipe.features.bands,
                classes,
                1,
                &Device::flex(),
            );
            assert_eq!(network.parameter_count(), expected);
        }
    }

    #[test]
    fn every_device_draws_the_same_dropout_and_keeps_widening_zeros_still() {
        let mut results = Vec::new();
        for processor in test_processors() {
            let settings = ["network.channels=[5, 20, 7]", "network.gru_units=9"];
            let network = network(&settings, processor.device()).tracked();
            let output = network.forward(
                upload(noise(2 * 24 * 64, 1.0, 2), processor.device()),
                2,
                Mode::Training { seed: 3 },
            );
            let scores = network.clip_scores(&output, &[3, 2]).unwrap();
            let gradients = network.gradients(&scores.clone().sum().backward());
            let slots = gradients.into_iter().zip(network.slots());
            let gradients: Vec<_> = slots
                .map(|(gradient, slot)| {
                    gradient.unwrap_or_else(|| slot.clone().without_autodiff().zeros_like())
                })
                .collect();
            let named = network.lay_out(&network.name(&gradients)).unwrap();
            let [gradients, named] =
                [gradients, named].map(|slots| download(Tensor::cat(slots, 0)));
            assert_eq!(gradients, named, "{processor}");
            results.push([download(scores), gradients]);
        }
        for (actual, expected) in results[1..]
            .iter()
            .flat_map(|result| result.iter().zip(&results[0]))
        {
            assert!(relative_error(actual, expected) < 1e-4);
        }
    }
}
