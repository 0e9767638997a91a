//! A median filter on a stream of scores.

pub struct Median {
    half: usize,
    /// Raw scores, from the frame `first`.
    scores: Vec<f32>,
    first: usize,
    next: usize,
    neighbours: Vec<f32>,
}

impl Median {
    /// `frames` is odd.
    pub fn new(frames: usize) -> Self {
        Self {
            half: frames / 2,
            scores: Vec::new(),
            first: 0,
            next: 0,
            neighbours: Vec::new(),
        }
    }

    /// Takes the next scores, and appends the filtered ones that they settle.
    pub fn push(&mut self, scores: impl Iterator<Item = f32>, is_last: bool, out: &mut Vec<f32>) {
        self.scores.extend(scores);
        let received = self.first + self.scores.len();
        let until = received.saturating_sub(if is_last { 0 } else { self.half });
        let half = self.half as isize;
        for frame in self.next..until {
            let around = (-half..=half).map(|step| mirrored(frame as isize + step, received));
            self.neighbours.clear();
            self.neighbours
                .extend(around.map(|frame| self.scores[frame - self.first]));
            out.push(
                *self
                    .neighbours
                    .select_nth_unstable_by(self.half, f32::total_cmp)
                    .1,
            );
        }
        self.next = until;
        let needed_from = until.saturating_sub(self.half);
        self.scores.drain(..needed_from - self.first);
        self.first = needed_from;
    }
}

/// SciPy's reflection, which repeats the edge: c b a, a b c, c b a.
fn mirrored(frame: isize, frames: usize) -> usize {
    if (0..frames as isize).contains(&frame) {
        return frame as usize;
    }
    let folded = frame.rem_euclid(2 * frames as isize) as usize;
    folded.min(2 * frames - 1 - folded)
}
