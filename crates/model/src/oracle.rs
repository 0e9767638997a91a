//! The kernels' computations in stock burn operations, and the checks of the kernels against them.

use burn::tensor::{
    Device, Tensor,
    activation::{relu, sigmoid},
    module::{avg_pool2d, conv2d, max_pool2d},
    ops::{AvgPoolOptions, ConvOptions, MaxPoolOptions},
};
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

const EPSILON: f32 = 1e-3;
const DROPOUT: Dropout = Dropout::new(0.3, 0x9e37_79b9_7f4a_7c15);

/// Checks each kernel on `device`, in a shape of `dcase2019` and in one that fits no tile.
pub fn checks(device: &Device) -> impl Iterator<Item = Check> {
    let cases: [fn(&Device) -> Check; 12] = [
        |device| check_first_block(device, pooling([2, 48, 64, 64], [2, 4]), Block::Gated),
        |device| check_first_block(device, pooling([3, 41, 13, 48], [3, 2]), Block::Gated),
        |device| check_later_block(device, pooling([2, 56, 16, 64], [2, 4]), 64, Block::Gated),
        |device| check_later_block(device, pooling([3, 41, 13, 48], [3, 2]), 32, Block::Gated),
        |device| {
            check_gru(
                device,
                Recurrence {
                    clips: 4,
                    frames: 27,
                    units: 64,
                },
            )
        },
        |device| {
            check_gru(
                device,
                Recurrence {
                    clips: 13,
                    frames: 5,
                    units: 144,
                },
            )
        },
        |device| {
            check_dense(
                device,
                Linear {
                    rows: 324,
                    inputs: 128,
                    outputs: 384,
                },
            )
        },
        |device| {
            check_dense(
                device,
                Linear {
                    rows: 37,
                    inputs: 48,
                    outputs: 16,
                },
            )
        },
        // Small, so that rounding is unlikely to change which value is a window's largest.
        |device| check_first_block(device, pooling([2, 9, 23, 32], [2, 5]), Block::Relu),
        |device| check_later_block(device, pooling([2, 11, 7, 32], [2, 2]), 16, Block::Relu),
        |device| check_dropout(device, 37, 48),
        |device| check_sigmoid(device, 37, 16, 10),
    ];
    cases.into_iter().map(move |case| case(device))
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
            noise(6 * (units + 1) * units, 0.2, 2),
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

fn dense(input: Tensor<2>, weights: Flat) -> Tensor<2> {
    let inputs = input.dims()[1];
    let weights: Tensor<2> = weights.reshape([inputs as i64 + 1, -1]);
    input.matmul(weights.clone().narrow(0, 0, inputs)) + weights.narrow(0, inputs, 1)
}

fn dropout(mask: Dropout, input: Tensor<2>) -> Tensor<2> {
    let [rows, channels] = input.dims();
    let factors = (0..rows * channels).map(|at| mask.factor(at / channels, at % channels));
    let factors = upload(factors.collect(), &input.device());
    input * factors.reshape([rows, channels])
}

fn block(pooling: Pooling, kind: Block, [input, weights, norm, gate]: [Flat; 4]) -> Flat {
    let Maps {
        clips,
        frames,
        bands,
        channels,
    } = pooling.maps;
    let inputs = input.dims()[0] / pooling.maps.positions();
    let input = input
        .reshape([clips, frames, bands, inputs])
        .permute([0, 3, 1, 2]);
    let weights = weights
        .reshape([3, 3, inputs, channels])
        .permute([3, 2, 0, 1]);
    let convolved = conv2d(
        input,
        weights,
        None,
        ConvOptions::new([1, 1], [1, 1], [1, 1], 1),
    );
    let rows = convolved
        .permute([0, 2, 3, 1])
        .reshape([pooling.maps.positions(), channels]);

    let centred = rows.clone() - rows.mean_dim(0);
    let deviation = (centred.clone().square().mean_dim(0) + EPSILON).sqrt();
    let norm = norm.reshape([2, channels]);
    let normalised = centred / deviation * norm.clone().narrow(0, 0, 1) + norm.narrow(0, 1, 1);

    let window = [pooling.window_frames, pooling.window_bands];
    let to_maps = |rows: Tensor<2>| {
        rows.reshape([clips, frames, bands, channels])
            .permute([0, 3, 1, 2])
    };
    let to_rows = |maps: Tensor<4>| {
        maps.permute([0, 2, 3, 1])
            .reshape([pooling.output().positions(), channels])
    };
    let pooled = match kind {
        Block::Gated => {
            let gated = dense(normalised.clone(), gate) * sigmoid(normalised);
            to_rows(avg_pool2d(
                to_maps(dropout(pooling.dropout, gated)),
                AvgPoolOptions::new(window),
            ))
        }
        Block::Relu => dropout(
            pooling.dropout,
            to_rows(max_pool2d(
                to_maps(relu(normalised)),
                MaxPoolOptions::new(window),
            )),
        ),
    };
    pooled.reshape([-1])
}

fn gru(
    Recurrence {
        clips,
        frames,
        units,
    }: Recurrence,
    projected: Flat,
    weights: Flat,
) -> Flat {
    let projected = projected.reshape([clips, frames, 2, 3 * units]);
    let directions = weights
        .chunk(2, 0)
        .into_iter()
        .enumerate()
        .map(|(direction, weights)| {
            let mut state = Tensor::<2>::zeros([clips, units], &weights.device());
            let mut states = vec![state.clone(); frames];
            for step in 0..frames {
                let frame = [step, frames - 1 - step][direction];
                let input = projected
                    .clone()
                    .narrow(1, frame, 1)
                    .narrow(2, direction, 1);
                let input = input.reshape([clips, 3 * units]).chunk(3, 1);
                let recurrent = dense(state.clone(), weights.clone()).chunk(3, 1);
                let [reset, update] =
                    [0, 1].map(|gate| sigmoid(input[gate].clone() + recurrent[gate].clone()));
                let candidate = (input[2].clone() + reset * recurrent[2].clone()).tanh();
                state = (1.0f32 - update.clone()) * candidate + update * state;
                states[frame] = state.clone();
            }
            Tensor::stack::<3>(states, 1)
        });
    Tensor::cat(directions.collect(), 2).reshape([-1])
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
