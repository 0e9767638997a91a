//! Synthesised sounds at no particular level. Tones stay under 4 kHz, so 8 kHz audio holds them.

use std::f64::consts::TAU;

use rand::RngExt;

use crate::Random;

/// Makes `length` samples of a sound that lasts from the first to the last.
type Make = fn(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32>;

pub(crate) const CLASSES: [(&str, Make); 5] = [
    ("bell", bell),
    ("chirps", chirps),
    ("hiss", hiss),
    ("hum", hum),
    ("whistle", whistle),
];

/// Noise between a rumble and a rush, which swells slowly.
pub(crate) fn background(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32> {
    let mut filter = low_pass(random.random_range(100.0..1500.0), sample_rate);
    let white_share = random.random_range(0.003..0.03);
    let (swell, depth) = (
        random.random_range(0.05..0.5),
        random.random_range(0.0..0.3),
    );
    let phase: f64 = random.random();
    render(length, sample_rate, |time| {
        let white = white(random);
        (filter(white) + white_share * white) * (1.0 + depth * sine(phase + swell * time))
    })
}

/// Inharmonic partials, struck again before they fade.
fn bell(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32> {
    let (pitch, strikes) = (
        random.random_range(450.0..720.0),
        random.random_range(3.0..6.0),
    );
    let partials = [1.0, 1.5, 2.76, 4.07, 5.4].map(|ratio| (ratio, random.random_range(0.4..1.0)));
    render(length, sample_rate, |time| {
        let ring: f64 = partials
            .iter()
            .map(|(ratio, level)| level * sine(ratio * pitch * time))
            .sum();
        ring * (-1.2 * (strikes * time).fract()).exp()
    })
}

/// A run of quick sweeps, all rising or all falling.
fn chirps(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32> {
    let (centre, repeats) = (
        random.random_range(2400.0..3100.0),
        random.random_range(7.0..13.0),
    );
    let sweep = random.random_range(900.0..1600.0) * if random.random() { 1.0 } else { -1.0 };
    let mut tone = oscillator(sample_rate);
    render(length, sample_rate, |time| {
        let progress = (repeats * time).fract();
        tone(centre + sweep * (progress - 0.5)) * (0.5 + 0.5 * sine(progress / 2.0))
    })
}

/// Noise without its low frequencies.
fn hiss(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32> {
    let corner = random.random_range(1500.0..3000.0);
    let mut filters = [(); 3].map(|()| low_pass(corner, sample_rate));
    render(length, sample_rate, |_| {
        filters
            .iter_mut()
            .fold(white(random), |sample, filter| sample - filter(sample))
    })
}

/// A low note with its harmonics.
fn hum(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32> {
    let (pitch, decay) = (
        random.random_range(100.0..190.0),
        random.random_range(0.55..0.8f64),
    );
    render(length, sample_rate, |time| {
        (1..=5)
            .map(|harmonic| decay.powi(harmonic) * sine(f64::from(harmonic) * pitch * time))
            .sum()
    })
}

/// A pure tone with vibrato and a glide.
fn whistle(length: usize, sample_rate: f64, random: &mut Random) -> Vec<f32> {
    let (pitch, glide) = (
        random.random_range(1000.0..1900.0),
        random.random_range(-0.08..0.08),
    );
    let (vibrato, depth) = (
        random.random_range(4.0..7.0),
        random.random_range(0.002..0.015),
    );
    let mut tone = oscillator(sample_rate);
    render(length, sample_rate, |time| {
        tone(pitch * (1.0 + glide * time + depth * sine(vibrato * time)))
    })
}

fn render(length: usize, sample_rate: f64, mut at_time: impl FnMut(f64) -> f64) -> Vec<f32> {
    (0..length)
        .map(|index| at_time(index as f64 / sample_rate) as f32)
        .collect()
}

fn sine(turns: f64) -> f64 {
    (TAU * turns).sin()
}

fn white(random: &mut Random) -> f64 {
    2.0 * random.random::<f64>() - 1.0
}

/// Each call takes a frequency and gives the next sample.
fn oscillator(sample_rate: f64) -> impl FnMut(f64) -> f64 {
    let mut turns = 0.0;
    move |frequency| {
        turns += frequency / sample_rate;
        sine(turns)
    }
}

/// A filter of one pole. Each call takes a sample and gives one.
fn low_pass(corner: f64, sample_rate: f64) -> impl FnMut(f64) -> f64 {
    let share = 1.0 - (-TAU * corner / sample_rate).exp();
    let mut state = 0.0;
    move |sample| {
        state += share * (sample - state);
        state
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn no_stretch_of_a_sound_is_much_quieter_than_the_whole() {
        let power =
            |samples: &[f32]| samples.iter().map(|x| x * x).sum::<f32>() / samples.len() as f32;
        let random = &mut Random::seed_from_u64(0);
        for (class, make) in CLASSES {
            for sample_rate in [8000, 16_000, 44_100].repeat(5) {
                let sound = make(2 * sample_rate, sample_rate as f64, random);
                let quietest = sound
                    .chunks(sample_rate / 50)
                    .map(power)
                    .fold(f32::MAX, f32::min);
                assert!(
                    quietest > power(&sound) / 5.0,
                    "{class} at {sample_rate} Hz"
                );
            }
        }
    }
}
