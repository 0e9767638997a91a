//! Splitting CPU work between threads so that the result does not depend on their number.

use rayon::prelude::*;
use sedge_compute::Scratch;

/// Consecutive frames of one clip, which one task writes.
pub struct Strip<'a> {
    pub clip: usize,
    pub first_frame: usize,
    pub values: &'a mut [f32],
}

/// Cuts clips of `frames` frames, each of `frame_len` values, into strips of up to `strip_frames`.
pub fn strips(
    values: &mut [f32],
    frames: usize,
    frame_len: usize,
    strip_frames: usize,
) -> impl IndexedParallelIterator<Item = Strip<'_>> {
    let mut strips = Vec::new();
    for (clip, values) in values.chunks_mut(frames * frame_len).enumerate() {
        let parts = values.chunks_mut(strip_frames * frame_len).enumerate();
        strips.extend(parts.map(|(part, values)| Strip {
            clip,
            first_frame: part * strip_frames,
            values,
        }));
    }
    strips.into_par_iter().with_max_len(4)
}

/// Adds up the tasks' partial sums in the tasks' order, times `scale`.
pub fn sum_in_order(
    partials: impl IndexedParallelIterator<Item = Scratch>,
    scale: f64,
    total: &mut [f32],
) {
    const BLOCK: usize = 2048;
    let partials: Vec<Scratch> = partials.collect();
    let blocks = total.par_chunks_mut(BLOCK).enumerate();
    blocks.for_each(|(block, total)| {
        let mut sums = vec![0.0; total.len()];
        for partial in &partials {
            for (sum, &value) in sums.iter_mut().zip(&partial[block * BLOCK..]) {
                *sum += f64::from(value);
            }
        }
        for (total, sum) in total.iter_mut().zip(sums) {
            *total = (sum * scale) as f32;
        }
    });
}
