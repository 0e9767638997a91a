//! CTL on the GPU: one launch, a workgroup per clip, and a thread per state.
//!
//! In f32, an ln α of -500 would be good to only 3e-5. So each is kept as a whole number plus a
//! small remainder, and the whole parts cancel exactly before anything is rounded.

use cubecl::prelude::*;
use sedge_compute::{Buffer, GROUP_SIZE, Gpu};

use super::{Passes, ROW_HEAD};

const FLOOR: f32 = super::FLOOR as f32;
/// Stands for the logarithm of 0: shaders need not support infinities.
const IMPOSSIBLE: f32 = -1e30;
/// A cell of the lattice: the whole part and the remainder of ln α, and the posterior.
const CELL: usize = 3;

pub fn run(
    shape: Passes,
    gpu: &Gpu,
    [scores, table]: [&Buffer; 2],
    [values, gradient]: [&Buffer; 2],
) {
    let lattice = gpu.buffer(shape.clips * (shape.frames + 2) * (shape.longest + 1) * CELL);
    passes::launch(
        &gpu.client,
        gpu.groups(shape.clips),
        gpu.group(),
        scores.arg(),
        table.arg(),
        lattice.arg(),
        gpu.buffer(shape.clips * (shape.frames + 1) * shape.classes)
            .arg(),
        values.arg(),
        gradient.arg(),
        shape.frames,
        shape.classes,
        shape.longest,
        shape.concurrency,
    );
}

/// Where one clip's data starts, and its sizes.
#[derive(CubeType)]
struct Clip {
    first_score: usize,
    first_token: usize,
    first_cell: usize,
    frames: usize,
    classes: usize,
    tokens: usize,
    concurrency: usize,
}

/// Row 0 is the start, and row t + 1 follows position t.
#[cube]
fn cell(clip: &Clip, row: usize, state: usize) -> usize {
    (clip.first_cell + row * (clip.tokens + 1) + state) * CELL
}

/// The clamped score of the frame before `position`.
#[cube]
fn score_before(scores: &[f32], clip: &Clip, position: usize, class: usize) -> f32 {
    let mut score = FLOOR.runtime();
    if position >= 1 && position <= clip.frames {
        score = max(
            scores[clip.first_score + (position - 1) * clip.classes + class],
            FLOOR,
        );
    }
    score
}

/// z and 1 - z of the boundary with this zero-based token.
#[cube]
fn boundary(scores: &[f32], clip: &Clip, position: usize, token: usize) -> (f32, f32) {
    let is_offset = token % 2;
    let from = score_before(scores, clip, position + is_offset, token / 2);
    let to = score_before(scores, clip, position + 1 - is_offset, token / 2);
    // f32 cannot hold 1 - η, so the upper clamp acts on the distance from 1.
    (max(to - from, FLOOR), min(max(1.0 - to, FLOOR) + from, 1.0))
}

#[cube]
fn log_odds(scores: &[f32], table: &[f32], clip: &Clip, position: usize, index: usize) -> f32 {
    let (z, rest) = boundary(
        scores,
        clip,
        position,
        table[clip.first_token + index] as usize - 1,
    );
    (z / rest).ln()
}

/// Writes ln α of `state` after `position`.
#[cube]
fn advance(
    scores: &[f32],
    table: &[f32],
    lattice: &mut [f32],
    clip: &Clip,
    position: usize,
    state: usize,
) {
    let mut whole = lattice[cell(clip, position, state)];
    let mut remainder = lattice[cell(clip, position, state) + 1];
    let mut emitted = 0.0f32;
    for k in 1..min(clip.concurrency, state) + 1 {
        emitted += log_odds(scores, table, clip, position, state - k);
        let source = cell(clip, position, state - k);
        let term = lattice[source + 1] + emitted;
        let lead = (lattice[source] - whole) + (term - remainder);
        if lead > 0.0 {
            whole = lattice[source];
            remainder = term;
        }
        remainder += log1p(max(-lead.abs(), -80.0).exp());
    }
    let carry = remainder.floor();
    let target = cell(clip, position + 1, state);
    lattice[target] = whole + carry;
    lattice[target + 1] = remainder - carry;
}

/// ln(1 + x) for x from -0.5 to 1. A shader's own logarithm is coarse near 1.
#[cube]
fn log1p(x: f32) -> f32 {
    let ratio = x / (2.0 + x);
    let square = ratio * ratio;
    let mut series = 0.0f32;
    #[unroll]
    for term in 0..7usize {
        series = series * square + comptime![2.0 / (13 - 2 * term) as f32];
    }
    series * ratio
}

/// The posterior of going from `source` to a state of `least` or more at `position`.
#[cube]
fn flow(
    scores: &[f32],
    table: &[f32],
    lattice: &[f32],
    clip: &Clip,
    position: usize,
    source: usize,
    least: usize,
) -> f32 {
    let from = cell(clip, position, source);
    let mut total = 0.0f32;
    let mut emitted = 0.0f32;
    if lattice[from] > comptime![IMPOSSIBLE / 2.0] {
        for state in source..min(source + clip.concurrency, clip.tokens) + 1 {
            if state > source {
                emitted += log_odds(scores, table, clip, position, state - 1);
            }
            if state >= least {
                let to = cell(clip, position + 1, state);
                let share =
                    (lattice[from] - lattice[to]) + (lattice[from + 1] + emitted - lattice[to + 1]);
                total += lattice[to + 2] * share.exp();
            }
        }
    }
    total
}

/// The zero-based token of the boundary that a class's score moves towards at `position`.
#[cube]
fn live_token(scores: &[f32], clip: &Clip, position: usize, class: usize) -> usize {
    let falls = score_before(scores, clip, position + 1, class)
        < score_before(scores, clip, position, class);
    2 * class + usize::cast_from(falls)
}

/// Writes ∂ ln P / ∂(the rise of each class's score at `position`), from `first` on.
#[cube]
fn write_slopes(
    scores: &[f32],
    table: &[f32],
    lattice: &[f32],
    slopes: &mut [f32],
    first: usize,
    clip: &Clip,
    position: usize,
) {
    // The row holds γ until the last loop.
    for class in 0..clip.classes {
        slopes[first + class] = 0.0;
    }
    for index in 0..clip.tokens {
        let token = table[clip.first_token + index] as usize - 1;
        if token == live_token(scores, clip, position, token / 2) {
            for back in 0..min(clip.concurrency, index + 1) {
                slopes[first + token / 2] += flow(
                    scores,
                    table,
                    lattice,
                    clip,
                    position,
                    index - back,
                    index + 1,
                );
            }
        }
    }
    for class in 0..clip.classes {
        let token = live_token(scores, clip, position, class);
        let (z, rest) = boundary(scores, clip, position, token);
        let emissions = slopes[first + class];
        let slope = select(z > FLOOR, emissions / z - (1.0 - emissions) / rest, 0.0);
        slopes[first + class] = select(token % 2 == 1, -slope, slope);
    }
}

#[cube(launch)]
fn passes(
    scores: &[f32],
    table: &[f32],
    lattice: &mut [f32],
    slopes: &mut [f32],
    values: &mut [f32],
    gradient: &mut [f32],
    padded_frames: usize,
    classes: usize,
    longest: usize,
    concurrency: usize,
) {
    let thread = UNIT_POS as usize;
    let row = CUBE_POS * (ROW_HEAD + longest);
    let clip = Clip {
        first_score: CUBE_POS * padded_frames * classes,
        first_token: row + ROW_HEAD,
        first_cell: CUBE_POS * (padded_frames + 2) * (longest + 1),
        frames: table[row] as usize,
        classes,
        tokens: table[row + 1] as usize,
        concurrency,
    };
    let states = clip.tokens + 1;
    let positions = clip.frames + 1;

    for state in range_stepped(thread, states, GROUP_SIZE) {
        lattice[cell(&clip, 0, state)] = select(state == 0, 0.0, IMPOSSIBLE);
        lattice[cell(&clip, 0, state) + 1] = 0.0;
        lattice[cell(&clip, positions, state) + 2] = f32::cast_from(state == clip.tokens);
    }
    // The loops run to the padded length, because a barrier needs control flow that is uniform
    // by the shader compiler's own analysis.
    for position in 0..padded_frames + 1 {
        sync_storage();
        if position < positions {
            for state in range_stepped(thread, states, GROUP_SIZE) {
                advance(scores, table, lattice, &clip, position, state);
            }
        }
    }
    for done in 0..padded_frames + 1 {
        sync_storage();
        if done < positions {
            let position = clip.frames - done;
            for state in range_stepped(thread, states, GROUP_SIZE) {
                let posterior = flow(scores, table, &*lattice, &clip, position, state, state);
                lattice[cell(&clip, position, state) + 2] = posterior;
            }
        }
    }
    sync_storage();

    let first_slope = CUBE_POS * (padded_frames + 1) * classes;
    for position in range_stepped(thread, positions, GROUP_SIZE) {
        write_slopes(
            scores,
            table,
            &*lattice,
            slopes,
            first_slope + position * classes,
            &clip,
            position,
        );
    }
    sync_storage();

    for at in range_stepped(thread, padded_frames * classes, GROUP_SIZE) {
        let score = scores[clip.first_score + at];
        let frame = at / classes;
        let mut value = 0.0f32;
        if frame < clip.frames && score >= FLOOR && 1.0 - score >= FLOOR {
            value = slopes[first_slope + at] - slopes[first_slope + at + classes];
        }
        gradient[clip.first_score + at] = value;
    }

    let mut log_no_boundary = 0.0f32;
    for at in range_stepped(thread, positions * 2 * classes, GROUP_SIZE) {
        let (z, rest) = boundary(scores, &clip, at / (2 * classes), at % (2 * classes));
        log_no_boundary += select(z < 0.5, log1p(-z), rest.ln());
    }
    let mut sums = Shared::<[f32]>::new_slice(GROUP_SIZE);
    sums[thread] = log_no_boundary;
    sync_cube();
    if thread == 0 {
        for other in 1..GROUP_SIZE {
            log_no_boundary += sums[other];
        }
        let end = cell(&clip, positions, clip.tokens);
        values[CUBE_POS] = select(
            clip.frames > 0,
            lattice[end] + (lattice[end + 1] + log_no_boundary),
            0.0,
        );
    }
}
