//! Stretches of a recording, taken in one pass.

use std::ops::Range;

use sedge_feature::{AudioError, AudioReader};

/// Holds no more of a recording than the latest stretch and one block.
pub(crate) struct Excerpts<'a> {
    pub(crate) reader: AudioReader<'a>,
    /// The samples that were read last.
    held: Vec<f32>,
}

impl<'a> Excerpts<'a> {
    pub(crate) fn new(reader: AudioReader<'a>) -> Self {
        let held = Vec::new();
        Self { reader, held }
    }

    /// The samples of `span` that exist. No span may start before an earlier one.
    pub(crate) fn take(&mut self, span: Range<u64>) -> Result<&[f32], AudioError> {
        loop {
            let read = self.reader.summary().samples;
            let needed = read.saturating_sub(span.start).min(self.held.len() as u64);
            self.held.drain(..self.held.len() - needed as usize);
            if read >= span.end || !self.reader.read(&mut self.held)? {
                return Ok(&self.held[..needed.min(span.end - span.start) as usize]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_distant_and_overhanging_spans_are_exact() {
        let ramp: Vec<_> = (0..100_000).map(|it| it as f32).collect();
        let mut excerpts = Excerpts::new(AudioReader::from_samples(&ramp, 8000).unwrap());
        for (start, end) in [(0, 20_000), (5, 10), (9000, 21_000), (70_000, 70_001)] {
            let samples = excerpts.take(start as u64..end as u64).unwrap();
            assert_eq!(samples, &ramp[start..end]);
        }
        assert!(excerpts.held.len() < 10_000);
        assert!(excerpts.reader.summary().samples < 80_000);
        assert_eq!(excerpts.take(99_000..101_000).unwrap(), &ramp[99_000..]);
        assert!(excerpts.take(200_000..201_000).unwrap().is_empty());
    }
}
