//! Changes to how a clip sounds. Its labels hold as they are, so a teacher can get other ones.

use rand::{Rng, RngExt};
use sedge_recipes::Augment;

use super::{gain, up_to};

/// The random filter is straight, in decibels, between so many evenly spaced bands.
const FILTER_POINTS: usize = 5;

pub fn is_on(settings: &Augment) -> bool {
    settings.shift_bands + settings.gain_decibels + settings.filter_decibels + settings.mask > 0.0
}

pub fn recolour(features: &mut [f32], bands: usize, settings: &Augment, random: &mut impl Rng) {
    if !is_on(settings) {
        return;
    }
    let (shift, level) = (
        up_to(settings.shift_bands, random),
        up_to(settings.gain_decibels, random),
    );
    let points = [(); FILTER_POINTS].map(|()| level + up_to(settings.filter_decibels, random));
    // Per band: the two bands that it takes after the shift, and their weights.
    let taps = (0..bands).map(|band| {
        let ([left, right], share) = between(
            band as f64 * (FILTER_POINTS - 1) as f64 / bands as f64,
            FILTER_POINTS,
        );
        let gain = gain(points[left] + share * (points[right] - points[left]));
        let (sources, share) = between(band as f64 - shift, bands);
        (sources, [gain * (1.0 - share as f32), gain * share as f32])
    });
    let (taps, mut old): (Vec<_>, _) = (taps.collect(), vec![0.0; bands]);
    for frame in features.chunks_exact_mut(bands) {
        old.copy_from_slice(frame);
        for (value, ([lower, upper], weights)) in frame.iter_mut().zip(&taps) {
            *value = weights[0] * old[*lower] + weights[1] * old[*upper];
        }
    }
    if settings.mask > 0.0 {
        mask(features, bands, settings.mask, random);
    }
}

/// The neighbours of a position among `len` places, and how far it lies towards the second.
fn between(position: f64, len: usize) -> ([usize; 2], f64) {
    let position = position.clamp(0.0, (len - 1) as f64);
    (
        [position as usize, position.ceil() as usize],
        position.fract(),
    )
}

/// Puts each band's mean in a run of bands and in a run of frames.
fn mask(features: &mut [f32], bands: usize, share: f64, random: &mut impl Rng) {
    let frames = features.len() / bands;
    let [masked_bands, masked_frames] = [bands, frames].map(|len| {
        let width = random.random_range(0..=(share * len as f64) as usize);
        let start = random.random_range(0..=len - width);
        start..start + width
    });
    let means: Vec<_> = (0..bands)
        .map(|band| features[band..].iter().step_by(bands).sum::<f32>() / frames as f32)
        .collect();
    for (index, frame) in features.chunks_exact_mut(bands).enumerate() {
        let masked = if masked_frames.contains(&index) {
            0..bands
        } else {
            masked_bands.clone()
        };
        frame[masked.clone()].copy_from_slice(&means[masked]);
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn a_tone_moves_and_changes_level_within_the_limits() {
        let settings = Augment {
            shift_bands: 2.0,
            gain_decibels: 4.0,
            filter_decibels: 2.0,
            ..Augment::default()
        };
        let (mut lowest, mut highest) = (f32::MAX, f32::MIN);
        for seed in 0..100 {
            let mut frame: Vec<_> = (0..32).map(|band| f32::from(band == 16)).collect();
            recolour(
                &mut frame,
                32,
                &settings,
                &mut Xoshiro256PlusPlus::seed_from_u64(seed),
            );
            let level: f32 = frame.iter().sum();
            let centre = (0u8..)
                .zip(&frame)
                .map(|(band, value)| f32::from(band) * value)
                .sum::<f32>()
                / level;
            assert!((0.5..2.0).contains(&level), "{level}");
            (lowest, highest) = (lowest.min(centre), highest.max(centre));
        }
        assert!((14.0..14.3).contains(&lowest) && (17.7..18.0).contains(&highest));
    }
}
