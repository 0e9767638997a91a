//! Cuts a stream of samples into overlapping, centred frames.

use crate::Padding;

pub(crate) struct Framer {
    /// The padded signal, from a little before the next frame. The caller appends to it.
    pub(crate) samples: Vec<f32>,
    next: usize,
    has_front: bool,
    size: usize,
    hop: usize,
    padding: Padding,
}

impl Framer {
    pub(crate) fn new(size: usize, hop: usize, padding: Padding) -> Self {
        Self {
            samples: Vec::new(),
            next: 0,
            has_front: false,
            size,
            hop,
            padding,
        }
    }

    /// The frames that are complete, in a multiple of `group` unless the signal has `ended`:
    /// their samples, and their count. Frame `i` starts at `i * hop`.
    pub(crate) fn take(&mut self, group: usize, ended: bool) -> (&[f32], usize) {
        let margin = self.size / 2;
        // The last samples stay, because the end may yet have to mirror them.
        let spent = self.next.min(self.samples.len().saturating_sub(margin + 1));
        self.samples.drain(..spent);
        self.next -= spent;

        if !self.has_front && (ended || self.samples.len() > margin) {
            let front: Vec<f32> = (1..=margin)
                .rev()
                .map(|step| self.beyond(0, step))
                .collect();
            self.samples.splice(..0, front);
            self.has_front = true;
        }
        if ended {
            let last = self.samples.len() - 1;
            let back: Vec<f32> = (1..=margin).map(|step| self.beyond(last, step)).collect();
            self.samples.extend(back);
        }
        let samples = &self.samples[self.next..];
        let complete = samples
            .len()
            .checked_sub(self.size)
            .map_or(0, |room| room / self.hop + 1);
        let count = if ended {
            complete
        } else {
            complete - complete % group
        };
        self.next += count * self.hop;
        (samples, count)
    }

    /// The padding `step` samples outside the first or last sample, `edge`.
    fn beyond(&self, edge: usize, step: usize) -> f32 {
        let last = self.samples.len() - 1;
        match self.padding {
            Padding::Zeros => 0.0,
            Padding::Reflect => {
                // A signal shorter than the padding is mirrored again and again.
                let phase = (edge + step) % (2 * last).max(1);
                self.samples[phase.min(2 * last - phase)]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(mut framer: Framer, length: u16, piece: usize, group: usize) -> Vec<Vec<f32>> {
        let signal: Vec<f32> = (1..=length).map(f32::from).collect();
        let (size, hop) = (framer.size, framer.hop);
        let mut frames = Vec::new();
        for piece in signal.chunks(piece).chain([&[][..]]) {
            framer.samples.extend_from_slice(piece);
            let (samples, count) = framer.take(group, piece.is_empty());
            frames.extend((0..count).map(|index| samples[index * hop..][..size].to_vec()));
        }
        frames
    }

    #[test]
    fn the_ends_are_padded_as_numpy_pads_them() {
        let padded = |padding, length| frames(Framer::new(6, 3, padding), length, 99, 1);
        assert_eq!(
            padded(Padding::Reflect, 4),
            [
                [4.0, 3.0, 2.0, 1.0, 2.0, 3.0],
                [1.0, 2.0, 3.0, 4.0, 3.0, 2.0]
            ]
        );
        assert_eq!(
            padded(Padding::Reflect, 2),
            [[2.0, 1.0, 2.0, 1.0, 2.0, 1.0]]
        );
        assert_eq!(padded(Padding::Reflect, 1), [[1.0; 6]]);
        assert_eq!(padded(Padding::Zeros, 2), [[0.0, 0.0, 0.0, 1.0, 2.0, 0.0]]);
    }

    #[test]
    fn any_pieces_give_the_frames_of_the_whole() {
        for (size, hop) in [(16, 1), (16, 5), (16, 16), (17, 9), (17, 17)] {
            let framer = || Framer::new(size, hop, Padding::Reflect);
            for length in 1..80 {
                let whole = frames(framer(), length, 99, 1);
                assert_eq!(whole.len(), 1 + (usize::from(length) - size % 2) / hop);
                for (piece, group) in (1..20).flat_map(|piece| [(piece, 1), (piece, 4)]) {
                    assert_eq!(frames(framer(), length, piece, group), whole);
                }
            }
        }
    }
}
