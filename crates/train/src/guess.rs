//! Frame targets from the teacher, for clips whose labels have no times. It hears each clip as it
//! is, and the student then learns from an augmented copy.

use sedge_compute::download;
use sedge_model::{Crnn, Mode};

use crate::{Error, Example, Feed, example::Stream};

/// A tagged class that scores less everywhere was not heard, and its peak is only noise.
const LEAST_PEAK: f32 = 1e-3;

/// Each weak or unlabelled clip among `indices`, with its place there. This waits for the device.
pub fn guess(
    teacher: &Crnn,
    feed: &Feed,
    indices: &[usize],
) -> Result<Vec<(usize, Example)>, Error> {
    let is_guessed = |&(_, index): &(usize, usize)| {
        feed.examples()[index]
            .stream()
            .is_some_and(Stream::can_be_guessed)
    };
    let (places, indices): (Vec<_>, Vec<_>) = indices
        .iter()
        .copied()
        .enumerate()
        .filter(is_guessed)
        .unzip();
    if places.is_empty() {
        return Ok(Vec::new());
    }
    let (batch, classes) = (
        feed.batch(&indices, 1, |_| Ok(()), None)?,
        teacher.classes(),
    );
    let scores = download(
        teacher
            .forward(batch.input, indices.len(), Mode::Inference)
            .frames,
    );
    let clips = batch
        .examples
        .into_iter()
        .zip(scores.chunks(batch.frames * classes));
    let guessed = clips.map(|(clip, scores)| Example {
        activity: Some(targets(
            &scores[..clip.frames * classes],
            clip.tags.as_deref(),
        )),
        tags: None,
        is_guessed: true,
        ..clip.into_owned()
    });
    Ok(places.into_iter().zip(guessed).collect())
}

/// Tags silence the classes that they rule out, and raise the others to a peak of 1.
fn targets(scores: &[f32], tags: Option<&[f32]>) -> Vec<f32> {
    let gain = |(&tag, peak): (&f32, f32)| match tag {
        sedge_loss::NO_TARGET => 1.0,
        _ => tag / peak.max(LEAST_PEAK),
    };
    let gains: Vec<_> = match tags {
        Some(tags) => tags
            .iter()
            .zip(peaks(scores, tags.len()))
            .map(gain)
            .collect(),
        None => vec![1.0],
    };
    let scaled = scores
        .iter()
        .zip(gains.iter().cycle())
        .map(|(score, gain)| score * gain);
    scaled.map(sharpened).collect()
}

/// Each class's highest value in some frames.
pub fn peaks(frames: &[f32], classes: usize) -> Vec<f32> {
    let peak = |class| {
        frames
            .iter()
            .skip(class)
            .step_by(classes)
            .copied()
            .fold(0.0, f32::max)
    };
    (0..classes).map(peak).collect()
}

/// Squares the odds. A student that only matched its teacher's doubt would learn nothing new.
fn sharpened(score: f32) -> f32 {
    let score = score.clamp(0.0, 1.0);
    score.powi(2) / (score.powi(2) + (1.0 - score).powi(2))
}

#[cfg(test)]
mod tests {
    use sedge_compute::check::relative_error;
    use sedge_loss::NO_TARGET;

    use super::*;

    #[test]
    fn tags_say_what_and_the_teacher_says_when() {
        let scores = [0.05, 0.75, 0.25, 0.2, 0.5, 0.75];
        let tagged = targets(&scores, Some(&[1.0, 0.0, NO_TARGET]));
        assert!(relative_error(&tagged, &[0.1, 0.0, 0.1, 1.0, 0.0, 0.9]) < 1e-6);
        assert!(relative_error(&targets(&[0.25, 0.5, 1.5], None), &[0.1, 0.5, 1.0]) < 1e-6);
    }
}
