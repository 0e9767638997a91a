//! The kernels' computations in stock burn operations.

use burn::tensor::{
    Tensor,
    activation::{relu, sigmoid},
    module::{avg_pool2d, conv2d, max_pool2d},
    ops::{AvgPoolOptions, ConvOptions, MaxPoolOptions},
};
use sedge_compute::{Flat, upload};
use sedge_recipes::Block;

use super::EPSILON;
use crate::kernels::{Maps, Pooling, dropout::Dropout, gru::Recurrence};

pub fn dense(input: Tensor<2>, weights: Flat) -> Tensor<2> {
    let inputs = input.dims()[1];
    let weights: Tensor<2> = weights.reshape([inputs as i64 + 1, -1]);
    input.matmul(weights.clone().narrow(0, 0, inputs)) + weights.narrow(0, inputs, 1)
}

pub fn dropout(mask: Dropout, input: Tensor<2>) -> Tensor<2> {
    let [rows, channels] = input.dims();
    let factors = (0..rows * channels).map(|at| mask.factor(at / channels, at % channels));
    let factors = upload(factors.collect(), &input.device());
    input * factors.reshape([rows, channels])
}

pub fn block(pooling: Pooling, kind: Block, [input, weights, norm, gate]: [Flat; 4]) -> Flat {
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

pub fn gru(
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
