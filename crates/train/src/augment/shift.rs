//! Moving a clip's spectrum. Its labels hold as they are, so a teacher can get another shift.

use rand::Rng;

use super::up_to;

/// Moves the spectrum up or down by up to `most` bands. The edge band fills what that leaves.
pub fn shift(features: &mut [f32], bands: usize, most: f64, random: &mut impl Rng) {
    if most == 0.0 {
        return;
    }
    let by = up_to(most, random);
    let taps = (0..bands).map(|band| {
        let source = (band as f64 - by).clamp(0.0, (bands - 1) as f64);
        (
            source as usize,
            source.ceil() as usize,
            source.fract() as f32,
        )
    });
    let (taps, mut old): (Vec<_>, _) = (taps.collect(), vec![0.0; bands]);
    for frame in features.chunks_exact_mut(bands) {
        old.copy_from_slice(frame);
        for (value, &(lower, upper, share)) in frame.iter_mut().zip(&taps) {
            *value = (1.0 - share) * old[lower] + share * old[upper];
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn a_tone_moves_within_the_limit_and_keeps_its_level() {
        let (mut lowest, mut highest) = (f32::MAX, f32::MIN);
        for seed in 0..100 {
            let mut frame: Vec<_> = (0..32).map(|band| f32::from(band == 16)).collect();
            shift(
                &mut frame,
                32,
                2.0,
                &mut Xoshiro256PlusPlus::seed_from_u64(seed),
            );
            assert!((frame.iter().sum::<f32>() - 1.0).abs() < 1e-5);
            let centre: f32 = (0u8..)
                .zip(&frame)
                .map(|(band, value)| f32::from(band) * value)
                .sum();
            (lowest, highest) = (lowest.min(centre), highest.max(centre));
        }
        assert!((14.0..14.3).contains(&lowest) && (17.7..18.0).contains(&highest));
    }
}
