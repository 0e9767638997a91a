//! From a CTC head's outputs to active frames, by the likeliest token of each frame.

use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel};

/// 1 from each onset to the next offset of its class, both included, and 0 elsewhere. A later
/// onset replaces an earlier one, and an onset with no offset is dropped.
///
/// `logits` is `[clips, frames, width]`, and its rows start with the blank and the tokens.
pub fn active_frames(logits: &Flat, [clips, frames, width]: [usize; 3], classes: usize) -> Flat {
    let rows = clips * frames;
    let [tokens] = likeliest(rows, [logits], [rows], width, 2 * classes + 1);
    let [active] = spans(
        clips * classes,
        [&tokens],
        [rows * classes],
        frames,
        classes,
    );
    active
}

indexed_kernel!(fn likeliest = likeliest_at([logits] -> [tokens], width: usize, choices: usize));

#[cube]
fn likeliest_at(row: usize, logits: &[f32], tokens: &mut [f32], width: usize, choices: usize) {
    let mut best = 0usize;
    for token in 1..choices {
        if logits[row * width + token] > logits[row * width + best] {
            best = token;
        }
    }
    tokens[row] = best as f32;
}

indexed_kernel!(fn spans = spans_at([tokens] -> [active], frames: usize, classes: usize));

#[cube]
fn spans_at(track: usize, tokens: &[f32], active: &mut [f32], frames: usize, classes: usize) {
    let class = track % classes;
    let first = track / classes * frames;
    let none = first + frames;
    let mut start = none;
    for row in first..first + frames {
        active[row * classes + class] = 0.0;
        let token = tokens[row] as usize;
        if token == 2 * class + 1 {
            start = row;
        } else if token == 2 * class + 2 {
            for inside in start..row + 1 {
                active[inside * classes + class] = 1.0;
            }
            start = none;
        }
    }
}

#[cfg(test)]
mod tests {
    use sedge_compute::{check::test_processors, download, upload};

    use super::*;

    #[test]
    fn spans_run_from_the_last_onset_to_its_offset() {
        // An offset alone, a replaced onset, a span around another class's onset, and that onset.
        let tokens = [2, 1, 0, 1, 3, 2, 2, 0];
        let logits = tokens
            .iter()
            .flat_map(|&token| (0..16).map(move |at| f32::from(at == token || at > 4)));
        for processor in test_processors() {
            let logits = upload(logits.clone().collect(), processor.device());
            let active = download(active_frames(&logits, [1, 8, 16], 2));
            let [first, second] = [0, 1].map(|class| {
                active
                    .iter()
                    .skip(class)
                    .step_by(2)
                    .copied()
                    .collect::<Vec<_>>()
            });
            assert_eq!(
                first,
                [0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0],
                "{processor}"
            );
            assert_eq!(second, [0.0; 8], "{processor}");
        }
    }
}
