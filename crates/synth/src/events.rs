//! Finds the sounds in a recording of an event.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use sedge_feature::read_resampled;

use crate::Error;
use crate::bank::Loaded;
use crate::mixer::{centre, fade_length};
use crate::scene::Scenes;
use crate::spool::Spool;

/// A recording is in memory while it is trimmed.
const MAX_SAMPLES: usize = 1 << 25;
/// In samples, as recordings of quicker sounds have higher rates.
const FRAME: usize = 128;

pub(crate) fn load(
    path: &Path,
    scenes: &Scenes,
    trim: f32,
    spool: &Spool,
) -> Result<Loaded, Error> {
    let mut samples = Vec::new();
    let summary = read_resampled::<Error>(path, scenes.sample_rate, |block| {
        samples.extend_from_slice(block);
        Ok(if samples.len() > MAX_SAMPLES {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    let (mut warnings, sample_rate) = (summary.warnings, f64::from(scenes.sample_rate));
    if samples.len() > MAX_SAMPLES {
        let seconds = samples.len() as f64 / sample_rate;
        warnings.push(format!("only the first {seconds:.0} s are used"));
    }
    centre(&mut samples);
    let sounds = sounds_in(&samples, trim, (scenes.spacing.gap * sample_rate) as usize);
    let stretches = sounds.into_iter().map(|sound| {
        // With a margin, the mixer's fade spares a sharp attack.
        let margin = fade_length(sound.len(), sample_rate) as usize;
        let end = samples.len().min(sound.end + margin);
        spool.put(&samples[sound.start.saturating_sub(margin)..end], None)
    });
    Ok(Loaded {
        stretches: stretches.collect::<Result<_, _>>()?,
        warnings,
    })
}

/// The stretches within `trim` dB of the loudest frame, joined over pauses of up to `gap` samples.
fn sounds_in(samples: &[f32], trim: f32, gap: usize) -> Vec<Range<usize>> {
    let power = |frame: &[f32]| frame.iter().map(|x| x * x).sum::<f32>() / FRAME as f32;
    let powers: Vec<_> = samples.chunks(FRAME).map(power).collect();
    let loudest = powers.iter().copied().fold(0.0, f32::max);
    let below_loudest = |decibels: f32| loudest * 10f32.powf(-decibels / 10.0);
    let (floor, clear) = (below_loudest(trim), below_loudest(trim / 2.0));

    let mut sounds: Vec<(Range<usize>, f32)> = Vec::new();
    for (index, (frame, &power)) in samples.chunks(FRAME).zip(&powers).enumerate() {
        let is_heard = |sample: &f32| sample * sample > floor;
        if power > floor
            && let Some(first) = frame.iter().position(is_heard)
            && let Some(last) = frame.iter().rposition(is_heard)
        {
            let heard = index * FRAME + first..index * FRAME + last + 1;
            match sounds.last_mut() {
                // Less than a frame is a zero crossing, not a pause.
                Some((sound, peak)) if heard.start - sound.end <= gap.max(FRAME) => {
                    (sound.end, *peak) = (heard.end, peak.max(power));
                }
                _ => sounds.push((heard, power)),
            }
        }
    }
    // A faint noise beside the event would be raised to full level and given its label.
    sounds.retain(|(_, peak)| *peak >= clear);
    sounds.into_iter().map(|(sound, _)| sound).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_pauses_split_and_faint_noises_are_dropped() {
        let mut samples = vec![0.001; 10_000];
        for (span, value) in [
            (1000..1500, 1.0),
            (1900..2100, 0.1),
            (4000..4300, 0.5),
            (8000..8500, 0.1),
        ] {
            samples[span].fill(value);
        }
        assert_eq!(sounds_in(&samples, 30.0, 500), [1000..2100, 4000..4300]);
        assert_eq!(sounds_in(&[0.0; 1000], 30.0, 500), []);
    }
}
