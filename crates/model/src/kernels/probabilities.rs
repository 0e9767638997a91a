//! The frame head's sigmoid. It also drops the columns that widened the head.

use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel, with_gradient};

/// The sigmoid of the first `classes` values in each row of `width`.
pub fn probabilities(logits: &Flat, width: usize, classes: usize) -> Flat {
    let wide_len = logits.dims()[0];
    let len = wide_len / width * classes;
    let [scores] = squash(len, [logits], [len], width, classes);
    with_gradient([logits], scores.clone(), move |_, upstream| {
        unsquash(wide_len, [&scores, &upstream], [wide_len], width, classes)
    })
}

indexed_kernel!(fn squash = squash_at([logits] -> [scores], width: usize, classes: usize));

#[cube]
fn squash_at(at: usize, logits: &[f32], scores: &mut [f32], width: usize, classes: usize) {
    let logit = logits[at / classes * width + at % classes];
    // This form cannot overflow, and it keeps a NaN.
    let small = (-logit.abs()).exp();
    if logit >= 0.0 {
        scores[at] = 1.0 / (1.0 + small);
    } else {
        scores[at] = small / (1.0 + small);
    }
}

indexed_kernel!(fn unsquash = unsquash_at([scores, upstream] -> [to_logits], width: usize, classes: usize));

#[cube]
fn unsquash_at(
    at: usize,
    scores: &[f32],
    upstream: &[f32],
    to_logits: &mut [f32],
    width: usize,
    classes: usize,
) {
    to_logits[at] = 0.0;
    if at % width < classes {
        let source = at / width * classes + at % width;
        to_logits[at] = upstream[source] * scores[source] * (1.0 - scores[source]);
    }
}
