//! Checks of the kernels against the same computations in stock burn operations.

mod stock;

use burn::tensor::{Device, activation::sigmoid};
use sedge_compute::{
    Flat,
    check::{Check, compare, noise, relative_error},
    download, upload,
};
use sedge_recipes::{Block, Network};

use crate::kernels::{
    Maps, Pooling, TAPS, convolution::Convolution, dropout::Dropout, first_block::FirstBlock,
    gate::Gate, gru::Recurrence, linear::Linear, probabilities::probabilities,
    rectifier::Rectifier,
};
use crate::{Crnn, Mode};

use crate::layout::widened;
use stock::{block, dense, dropout, gru};

const EPSILON: f32 = 1e-3;
const DROPOUT: Dropout = Dropout::new(0.3, 0x9e37_79b9_7f4a_7c15);

/// Checks each kernel on `device`, in the shapes of a network and in some that fit no tile.
pub fn checks(network: &Network, mut bands: usize, device: &Device) -> Vec<Check> {
    // ReLU blocks stay small, so that rounding is unlikely to change which value is a window's largest.
    let rows = if network.block == Block::Relu { 1 } else { 26 };
    let (mut checks, mut inputs) = (Vec::new(), None);
    for (&channels, &window) in network.channels.iter().zip(&network.pools) {
        let shape = pooling([2, rows * window[0], bands, widened(channels)], window);
        checks.push(match inputs.replace(widened(channels)) {
            None => check_first_block(device, shape, network.block),
            Some(inputs) => check_later_block(device, shape, inputs, network.block),
        });
        bands /= window[1];
    }
    let units = widened(network.gru_units);
    let ragged = pooling([3, 41, 13, 48], [3, 2]);
    checks.extend([
        check_gru(
            device,
            Recurrence {
                clips: 4,
                frames: 27,
                units,
            },
        ),
        check_dense(
            device,
            Linear {
                rows: 324,
                inputs: 2 * units,
                outputs: 6 * units,
            },
        ),
        check_first_block(device, ragged, Block::Gated),
        check_later_block(device, ragged, 32, Block::Gated),
        check_first_block(device, pooling([2, 9, 23, 32], [2, 5]), Block::Relu),
        check_later_block(device, pooling([2, 11, 7, 32], [2, 2]), 16, Block::Relu),
        check_gru(
            device,
            Recurrence {
                clips: 13,
                frames: 5,
                units: 144,
            },
        ),
        check_dense(
            device,
            Linear {
                rows: 37,
                inputs: 48,
                outputs: 16,
            },
        ),
        check_dropout(device, 37, 48),
        check_sigmoid(device, 37, 16, 10),
    ]);
    checks
}

/// Whether a network of this shape gives the CPU's results on `device`, and its gradients too if
/// `training`. The shaders that this compiles are those that the real work needs.
pub fn agrees_with_cpu(config: &Network, bands: usize, training: bool, device: &Device) -> bool {
    let run = |device: &Device| {
        let mut network = Crnn::random(config, bands, 2, 1, device);
        let mut mode = Mode::Inference;
        if training {
            (network, mode) = (network.tracked(), Mode::Training { seed: 1 });
        }
        let features = noise(2 * 4 * config.time_pool() * bands, 1.0, 1);
        let output = network.forward(upload(features, device), 2, mode);
        let scores = network.token_scores(&output).unwrap_or(output.frames) - 0.5;
        let gradients =
            training.then(|| network.gradients(&scores.clone().square().sum().backward()));
        let gradients = gradients.into_iter().flatten().flatten().map(download);
        gradients.chain([download(scores)]).collect::<Vec<_>>()
    };
    let pairs = run(device).into_iter().zip(run(&Device::flex()));
    pairs
        .into_iter()
        .all(|(actual, expected)| relative_error(&actual, &expected) < 0.05)
}

fn pooling(
    [clips, frames, bands, channels]: [usize; 4],
    [window_frames, window_bands]: [usize; 2],
) -> Pooling {
    Pooling {
        maps: Maps {
            clips,
            frames,
            bands,
            channels,
        },
        window_frames,
        window_bands,
        dropout: DROPOUT,
    }
}

fn block_name(place: &str, kind: Block, pooling: Pooling) -> String {
    let Pooling {
        maps:
            Maps {
                clips,
                frames,
                bands,
                channels,
            },
        window_frames,
        window_bands,
        ..
    } = pooling;
    let kind = if kind == Block::Gated {
        "gated"
    } else {
        "ReLU"
    };
    format!(
        "{place} {kind} block, {clips}x{frames}x{bands}x{channels}, pool {window_frames}x{window_bands}"
    )
}

/// An input off centre, as real ones are, and the weights of the convolution, norm and gate.
fn block_values(pooling: Pooling, inputs: usize) -> [Vec<f32>; 4] {
    let channels = pooling.maps.channels;
    let input = noise(pooling.maps.positions() * inputs, 1.0, 1);
    [
        input.iter().map(|value| value + 0.3).collect(),
        noise(TAPS * inputs * channels, 0.3, 2),
        noise(2 * channels, 1.5, 3),
        noise((channels + 1) * channels, 0.2, 4),
    ]
}

fn check_first_block(device: &Device, pooling: Pooling, kind: Block) -> Check {
    let [input, weights @ ..] = block_values(pooling, 1);
    let input_beside = |other: &Flat| upload(input.clone(), &other.device());
    compare(
        block_name("first", kind, pooling),
        device,
        weights,
        |[convolution, norm, gate]| {
            let kernel = FirstBlock {
                pooling,
                epsilon: EPSILON,
            };
            kernel
                .apply(
                    &input_beside(&norm),
                    None,
                    [&convolution, &norm],
                    (kind == Block::Gated).then_some(&gate),
                )
                .0
        },
        |[convolution, norm, gate]| {
            block(
                pooling,
                kind,
                [input_beside(&norm), convolution, norm, gate],
            )
        },
    )
}

fn check_later_block(device: &Device, pooling: Pooling, inputs: usize, kind: Block) -> Check {
    let convolution = Convolution {
        input: Maps {
            channels: inputs,
            ..pooling.maps
        },
        outputs: pooling.maps.channels,
        measure: true,
    };
    compare(
        block_name("later", kind, pooling),
        device,
        block_values(pooling, inputs),
        |[input, weights, norm, gate]| {
            let (convolved, statistics) = convolution.apply(&input, &weights);
            let statistics = statistics.expect("they were asked for");
            match kind {
                Block::Gated => Gate {
                    pooling,
                    epsilon: EPSILON,
                }
                .apply(&convolved, statistics, &norm, &gate),
                Block::Relu => Rectifier {
                    pooling,
                    epsilon: EPSILON,
                }
                .apply(&convolved, statistics, &norm),
            }
        },
        |values| block(pooling, kind, values),
    )
}

fn check_gru(device: &Device, shape: Recurrence) -> Check {
    let Recurrence {
        clips,
        frames,
        units,
    } = shape;
    compare(
        format!("GRU, {clips}x{frames}x{units}"),
        device,
        [
            noise(clips * frames * 6 * units, 2.0, 1),
            noise(6 * (units + 1) * units, 1.6 / (units as f32).sqrt(), 2),
        ],
        |[projected, weights]| shape.apply(&projected, &weights),
        |[projected, weights]| gru(shape, projected, weights),
    )
}

fn check_dense(device: &Device, shape: Linear) -> Check {
    let Linear {
        rows,
        inputs,
        outputs,
    } = shape;
    compare(
        format!("dense layer, {rows}x{inputs}x{outputs}"),
        device,
        [
            noise(rows * inputs, 1.0, 1),
            noise((inputs + 1) * outputs, 1.0, 2),
        ],
        |[input, weights]| shape.apply(&input, &weights),
        |[input, weights]| dense(input.reshape([rows, inputs]), weights).reshape([-1]),
    )
}

fn check_dropout(device: &Device, rows: usize, channels: usize) -> Check {
    compare(
        format!("dropout, {rows}x{channels}"),
        device,
        [noise(rows * channels, 1.0, 1)],
        |[input]| DROPOUT.apply(&input, channels),
        |[input]| dropout(DROPOUT, input.reshape([rows, channels])).reshape([-1]),
    )
}

fn check_sigmoid(device: &Device, rows: usize, width: usize, classes: usize) -> Check {
    compare(
        format!("sigmoid, {rows}x{classes}"),
        device,
        [noise(rows * width, 12.0, 1)],
        |[logits]| probabilities(&logits, width, classes),
        |[logits]| sigmoid(logits.reshape([rows, width]).narrow(1, 0, classes)).reshape([-1]),
    )
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
    use sedge_compute::check::test_processors;

    use super::*;

    #[test]
    fn kernels_agree_with_their_oracles_on_random_shapes() {
        for processor in test_processors() {
            let device = processor.device();
            let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
            // Each shape compiles its own shaders.
            let shapes = if processor.adapter().is_some() { 4 } else { 25 };
            for _ in 0..shapes {
                let mut up_to = |most: usize| random.random_range(1..=most);
                let window = [up_to(3), up_to(5)];
                let maps = [
                    up_to(3),
                    window[0] + up_to(120),
                    window[1] - 1 + up_to(20),
                    16 * up_to(5),
                ];
                let (inputs, rows) = (16 * up_to(5), up_to(300));
                let small = pooling([maps[0], window[0] + up_to(9), maps[2], 16], window);
                for check in [
                    check_first_block(device, small, Block::Relu),
                    check_later_block(device, small, 16, Block::Relu),
                    check_first_block(device, pooling(maps, window), Block::Gated),
                    check_later_block(device, pooling(maps, window), inputs, Block::Gated),
                    check_gru(
                        device,
                        Recurrence {
                            clips: up_to(14),
                            frames: up_to(9),
                            units: inputs,
                        },
                    ),
                    check_dense(
                        device,
                        Linear {
                            rows,
                            inputs,
                            outputs: maps[3],
                        },
                    ),
                ] {
                    assert!(check.passed(), "{processor}: {check:?}");
                }
            }
        }
    }
}
