//! Where each weight lives.
//!
//! Files hold tensors under PyTorch's names and shapes. The kernels want them transposed, joined
//! and widened with zeros, in *slots*. Converting only on load and save keeps that work out of
//! every step. A zero that widens a layer gets a zero gradient, so it stays zero.

use sedge_recipes::{Block, Head, Initialisation, Network};

use crate::{
    NamedTensors, Values,
    heads::token_count,
    init::Init,
    kernels::{LANES, TAPS},
};

/// The length of an axis of a named tensor, and the distance between its values in the slot.
type Axis = (usize, usize);

/// One named tensor.
pub struct Entry {
    pub name: String,
    pub shape: Vec<usize>,
    pub init: Init,
    slot: usize,
    offset: usize,
    /// `shape`, with an axis split in two where the slot has gaps within it.
    axes: Vec<Axis>,
}

impl Entry {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The place in the slot of each value, in row-major order.
    fn places(&self) -> Vec<usize> {
        self.axes
            .iter()
            .fold(vec![self.offset], |places, &(len, step)| {
                let along = |place| (0..len).map(move |index| place + index * step);
                places.into_iter().flat_map(along).collect()
            })
    }
}

pub struct BlockSlots {
    /// Widened.
    pub channels: usize,
    pub convolution: usize,
    /// The convolution's bias above a row of zeros, to add to `running`. Batch norm cancels it,
    /// so it has no gradient.
    pub bias: usize,
    pub norm: usize,
    pub running: usize,
    /// A ReLU block has none.
    pub gate: Option<usize>,
}

pub struct GruSlots {
    pub projection: usize,
    pub recurrence: usize,
}

#[derive(Default)]
pub struct Layout {
    pub entries: Vec<Entry>,
    slot_lengths: Vec<usize>,
    pub blocks: Vec<BlockSlots>,
    pub gru: Vec<GruSlots>,
    pub hidden: Option<usize>,
    pub frame_head: Option<usize>,
    pub attention_head: Option<usize>,
    pub ctc_head: Option<usize>,
    /// Whether weights start as in PyTorch, and not as in the 2019 baseline.
    stock_init: bool,
}

/// The inputs of a dense layer: their axes in PyTorch's order, and their widened count.
struct Inputs {
    axes: Vec<Axis>,
    width: usize,
}

impl Inputs {
    fn plain(count: usize) -> Self {
        Self {
            axes: vec![(count, 1)],
            width: widened(count),
        }
    }
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|(len, _)| len).product()
}

pub fn widened(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

impl Layout {
    pub fn new(network: &Network, mut bands: usize, classes: usize) -> Self {
        let mut layout = Self {
            stock_init: network.init == Initialisation::Pytorch,
            ..Self::default()
        };
        let mut channels = 1;
        for (&outputs, [_, window_bands]) in network.channels.iter().zip(&network.pools) {
            layout.add_block(network.block, channels, outputs);
            (channels, bands) = (outputs, bands / window_bands);
        }
        let mut inputs = Inputs {
            axes: vec![(channels, 1), (bands, widened(channels))],
            width: bands * widened(channels),
        };
        let units = network.gru_units;
        for _ in 0..network.gru_layers {
            layout.add_gru(&inputs, units);
            inputs = Inputs {
                axes: vec![(2, widened(units)), (units, 1)],
                width: 2 * widened(units),
            };
        }
        if network.hidden_units > 0 {
            layout.hidden = Some(layout.add_linear("hidden", &inputs, network.hidden_units));
            inputs = Inputs::plain(network.hidden_units);
        }
        let mut add_head = |is_there: bool, name, outputs| {
            is_there.then(|| layout.add_linear(name, &inputs, outputs))
        };
        let heads = (
            add_head(network.head != Head::Ctc, "frame_head", classes),
            add_head(network.head.has_attention(), "attention_head", classes),
            add_head(network.head.has_ctc(), "ctc_head", token_count(classes)),
        );
        (layout.frame_head, layout.attention_head, layout.ctc_head) = heads;
        layout
    }

    /// `of_2019`, or else PyTorch's default for a layer with `fan_in` inputs.
    fn init(&self, of_2019: Init, fan_in: usize) -> Init {
        if self.stock_init {
            Init::for_fan_in(fan_in)
        } else {
            of_2019
        }
    }

    fn add_slot(&mut self, len: usize) -> usize {
        self.slot_lengths.push(len);
        self.slot_lengths.len() - 1
    }

    /// Adds a tensor to the newest slot.
    fn add(&mut self, name: String, shape: &[usize], offset: usize, axes: &[Axis], init: Init) {
        self.entries.push(Entry {
            name,
            shape: shape.to_vec(),
            init,
            slot: self.slot_lengths.len() - 1,
            offset,
            axes: axes.to_vec(),
        });
    }

    fn add_block(&mut self, kind: Block, inputs: usize, outputs: usize) {
        let prefix = format!("blocks.{}", self.blocks.len());
        let width = widened(outputs);
        let tap_len = width
            * if self.blocks.is_empty() {
                1
            } else {
                widened(inputs)
            };
        let convolution = self.add_slot(TAPS * tap_len);
        let axes = [(outputs, 1), (inputs, width), (TAPS, tap_len)];
        // Xavier's bound, with a gain of √2.
        let xavier = Init::Uniform((12.0 / (TAPS * (inputs + outputs)) as f64).sqrt());
        let [init, bias_init] = [xavier, Init::ZERO].map(|init| self.init(init, TAPS * inputs));
        let scale = Init::Normal {
            mean: 1.0,
            deviation: if self.stock_init { 0.0 } else { 0.02 },
        };
        self.add(
            format!("{prefix}.conv.weight"),
            &[outputs, inputs, 3, 3],
            0,
            &axes,
            init,
        );

        let mut add_pair = |rows: &[(&str, Init)]| {
            let slot = self.add_slot(2 * width);
            for (row, &(name, init)) in rows.iter().enumerate() {
                self.add(
                    format!("{prefix}.{name}"),
                    &[outputs],
                    row * width,
                    &[(outputs, 1)],
                    init,
                );
            }
            slot
        };

        let bias = add_pair(&[("conv.bias", bias_init)]);
        let norm = add_pair(&[("norm.weight", scale), ("norm.bias", Init::ZERO)]);
        let running = add_pair(&[
            ("norm.running_mean", Init::ZERO),
            ("norm.running_var", Init::Constant(1.0)),
        ]);
        let gate = (kind == Block::Gated)
            .then(|| self.add_linear(&format!("{prefix}.gate"), &Inputs::plain(outputs), outputs));
        self.blocks.push(BlockSlots {
            channels: width,
            convolution,
            bias,
            norm,
            running,
            gate,
        });
    }

    fn add_linear(&mut self, name: &str, inputs: &Inputs, outputs: usize) -> usize {
        let width = widened(outputs);
        let slot = self.add_slot((inputs.width + 1) * width);
        let names = ["weight", "bias"].map(|part| format!("{name}.{part}"));
        let inits = [
            Init::Normal {
                mean: 0.0,
                deviation: 0.01,
            },
            Init::ZERO,
        ]
        .map(|init| self.init(init, count(&inputs.axes)));
        self.add_dense(names, inits, inputs, &[(outputs, 1)], [0, width]);
        slot
    }

    fn add_gru(&mut self, inputs: &Inputs, units: usize) {
        let layer = self.gru.len();
        let width = 3 * widened(units);
        let state = Inputs::plain(units);
        let inits = [self.init(Init::Orthogonal, units), Init::for_fan_in(units)];
        // The projection has its directions side by side, the recurrence one after the other.
        let [projection, recurrence] = [
            ("ih", inputs, width, 2 * width),
            ("hh", &state, (state.width + 1) * width, width),
        ]
        .map(|(kind, inputs, direction_step, row_step)| {
            let slot = self.add_slot(2 * (inputs.width + 1) * width);
            for (direction, suffix) in ["", "_reverse"].into_iter().enumerate() {
                let names =
                    ["weight", "bias"].map(|part| format!("gru.{part}_{kind}_l{layer}{suffix}"));
                let outputs = [(3, widened(units)), (units, 1)];
                self.add_dense(
                    names,
                    inits,
                    inputs,
                    &outputs,
                    [direction * direction_step, row_step],
                );
            }
            slot
        });
        self.gru.push(GruSlots {
            projection,
            recurrence,
        });
    }

    /// Adds a weight matrix as one row per input, and its bias as one more row.
    fn add_dense(
        &mut self,
        [weight, bias]: [String; 2],
        inits: [Init; 2],
        inputs: &Inputs,
        outputs: &[Axis],
        [offset, row_step]: [usize; 2],
    ) {
        let rows = inputs
            .axes
            .iter()
            .map(|&(len, step)| (len, step * row_step));
        let axes: Vec<_> = outputs.iter().copied().chain(rows).collect();
        self.add(
            weight,
            &[count(outputs), count(&inputs.axes)],
            offset,
            &axes,
            inits[0],
        );
        self.add(
            bias,
            &[count(outputs)],
            offset + inputs.width * row_step,
            outputs,
            inits[1],
        );
    }

    /// The slots that hold `tensors`, or what is wrong with them.
    pub fn scatter(&self, tensors: &NamedTensors) -> Result<Vec<Vec<f32>>, String> {
        for Entry { name, shape, .. } in &self.entries {
            if tensors.get(name).is_none_or(|found| found.shape != *shape) {
                return Err(format!("it has no tensor {name} of shape {shape:?}"));
            }
        }
        let mut slots: Vec<_> = self
            .slot_lengths
            .iter()
            .map(|&len| vec![0.0; len])
            .collect();
        for entry in &self.entries {
            for (place, &value) in entry.places().into_iter().zip(&tensors[&entry.name].values) {
                slots[entry.slot][place] = value;
            }
        }
        Ok(slots)
    }

    pub fn gather(&self, slots: &[Vec<f32>]) -> NamedTensors {
        let named = self.entries.iter().map(|entry| {
            let values = entry
                .places()
                .into_iter()
                .map(|place| slots[entry.slot][place])
                .collect();
            (
                entry.name.clone(),
                Values {
                    shape: entry.shape.clone(),
                    values,
                },
            )
        });
        named.collect()
    }
}
