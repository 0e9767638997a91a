//! CTL against the sequence that a teacher's scores imply, without leaving the device.

use burn::tensor::Tensor;
use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel, upload};

use super::{ROW_HEAD, log_probabilities};

/// The CTL of `student` against the boundaries of `teacher`, both `[clips, frames, classes]`.
///
/// A frame is active if most of the `median_frames` around it score 0.5 or more. Each clip has
/// `lengths` frames before its padding. A clip whose sequence is infeasible is left out.
pub fn ctl_against_teacher(
    student: Tensor<3>,
    teacher: Tensor<3>,
    lengths: &[usize],
    median_frames: usize,
    concurrency: usize,
) -> Flat {
    let [clips, frames, classes] = teacher.dims();
    // No position has more boundaries than there are classes.
    let longest = concurrency.min(classes) * (frames + 1);
    let teacher: Flat = teacher.reshape([-1]).without_autodiff();
    let lengths = upload(
        lengths.iter().map(|&len| len as f32).collect(),
        &teacher.device(),
    );
    let len = clips * frames * classes;
    let [active] = binarise(
        len,
        [&teacher, &lengths],
        [len],
        frames,
        classes,
        median_frames,
    );
    let output_lengths = [clips * (ROW_HEAD + longest), clips];
    let [table, positions] = list(
        clips,
        [&active, &lengths],
        output_lengths,
        frames,
        classes,
        concurrency.min(classes),
    );
    -log_probabilities(student, &table, concurrency).sum() / positions.sum().clamp_min(1.0)
}

indexed_kernel!(fn binarise = binarise_at([scores, lengths] -> [active], frames: usize, classes: usize, median_frames: usize));

#[cube]
fn binarise_at(
    at: usize,
    scores: &[f32],
    lengths: &[f32],
    active: &mut [f32],
    frames: usize,
    classes: usize,
    median_frames: usize,
) {
    let frame = at / classes % frames;
    let len = lengths[at / classes / frames] as usize;
    let mut votes = 0usize;
    for step in 0..median_frames {
        // Mirrored as in detection. The added multiple of the period keeps the sum positive.
        let mut source = (frame + step + 2 * len * median_frames - median_frames / 2) % (2 * len);
        if source >= len {
            source = 2 * len - 1 - source;
        }
        if scores[at - frame * classes + source * classes] >= 0.5 {
            votes += 1;
        }
    }
    active[at] = 0.0;
    if frame < len && 2 * votes > median_frames {
        active[at] = 1.0;
    }
}

indexed_kernel!(fn list = list_at([active, lengths] -> [table, positions], frames: usize, classes: usize, concurrency: usize));

#[cube]
#[expect(
    clippy::too_many_arguments,
    reason = "a kernel's buffers are its arguments"
)]
fn list_at(
    clip: usize,
    active: &[f32],
    lengths: &[f32],
    table: &mut [f32],
    positions: &mut [f32],
    frames: usize,
    classes: usize,
    concurrency: usize,
) {
    let len = lengths[clip] as usize;
    let room = concurrency * (len + 1);
    let row = clip * (ROW_HEAD + concurrency * (frames + 1));
    let mut count = 0usize;
    for position in 0..len + 1 {
        // Offsets come first, and then onsets.
        for choice in 0..2 * classes {
            let class = choice % classes;
            let is_onset = choice / classes;
            let at = (clip * frames + position) * classes + class;
            let mut rise = 0.0f32;
            if position < len {
                rise += active[at];
            }
            if position > 0 {
                rise -= active[at - classes];
            }
            if rise * (is_onset as f32 - 0.5) > 0.0 {
                if count < room {
                    table[row + ROW_HEAD + count] = (2 * class + 2 - is_onset) as f32;
                }
                count += 1;
            }
        }
    }
    table[row] = 0.0;
    table[row + 1] = 0.0;
    positions[clip] = 0.0;
    if count <= room {
        table[row] = len as f32;
        table[row + 1] = count as f32;
        positions[clip] = (len + 1) as f32;
    }
}

#[cfg(test)]
mod tests {
    use sedge_compute::{
        check::{noise, test_processors},
        download,
    };
    use sedge_labels::FrameMatrix;

    use super::*;
    use crate::{Ctl, Sequence};

    #[test]
    fn equals_ctl_on_the_sequence_of_the_filtered_teacher() {
        let (lengths, classes) = ([20, 13, 2, 1], 3);
        let [student, teacher] = [1, 2].map(|seed| {
            noise(4 * 20 * classes, 0.5, seed)
                .iter()
                .map(|y| y + 0.5)
                .collect::<Vec<_>>()
        });
        // The first case has clips with more boundaries than positions.
        for (median, concurrency) in [(1, 1), (5, 1), (3, 2), (1, 7)] {
            let tokens = teacher
                .chunks(20 * classes)
                .zip(lengths)
                .map(|(scores, frames)| {
                    let mirrored: Vec<_> = (0..frames)
                        .chain((0..frames).rev())
                        .collect::<Vec<_>>()
                        .repeat(8);
                    let active = |at: usize| {
                        let around = &mirrored[4 * frames + at / classes - median / 2..][..median];
                        f32::from(
                            2 * around
                                .iter()
                                .filter(|&&frame| scores[frame * classes + at % classes] >= 0.5)
                                .count()
                                > median,
                        )
                    };
                    FrameMatrix {
                        frames,
                        classes,
                        values: (0..frames * classes).map(active).collect(),
                    }
                    .tokens()
                });
            let tokens: Vec<_> = tokens.collect();
            let sequences: Vec<_> = tokens
                .iter()
                .zip(lengths)
                .map(|(tokens, frames)| Some(Sequence { frames, tokens }))
                .collect();
            for processor in test_processors() {
                let [student, teacher] = [&student, &teacher].map(|scores| {
                    upload(scores.clone(), processor.device()).reshape([4, 20, classes])
                });
                let expected = download(Ctl::new(&sequences, concurrency).loss(student.clone()))[0];
                let actual = download(ctl_against_teacher(
                    student,
                    teacher,
                    &lengths,
                    median,
                    concurrency,
                ))[0];
                assert!(
                    (actual - expected).abs() <= 1e-5 * expected,
                    "{processor}: {actual} is not {expected}"
                );
            }
        }
    }
}
