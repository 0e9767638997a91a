//! Spectrograms with a linear frequency axis.

use sedge_feature::{Compression, FeatureConfig, FrontEnd, MelScale, Padding, Window};

use crate::Failure;

/// Slaney's mel scale is linear below 1 kHz. So the front end, told that audio has this rate, gives
/// evenly spaced bands up to the Nyquist frequency.
const LINEAR_RATE: u32 = 2000;
const MOST_COLUMNS: usize = 800;
const FEWEST_ROWS: usize = 16;
/// The least and the most decibels from the darkest shade to the brightest.
const CONTRAST: [f32; 2] = [30.0, 70.0];

pub(crate) struct Picture {
    /// The lower edge of the first row and the upper edge of the last, in Hz.
    pub(crate) band: [f64; 2],
    pub(crate) rows: usize,
    /// Column after column, each from its lowest row up.
    pub(crate) shades: Vec<u8>,
}

impl Picture {
    /// Draws `band`, with at least `detail` frequency bins between 0 Hz and its top.
    pub(crate) fn new(
        samples: &[f32],
        rate: f64,
        band: [f64; 2],
        detail: usize,
    ) -> Result<Self, Failure> {
        let size = (detail as f64 * rate / band[1]).min(2048.0) as usize;
        let size = size.next_power_of_two();
        let bin_width = rate / size as f64;
        // The bands peak on the bins between these two.
        let above = ((band[1] / bin_width).ceil() as usize).clamp(FEWEST_ROWS + 1, size / 2);
        let below = ((band[0] / bin_width) as usize).min(above - FEWEST_ROWS - 1);
        let rows = above - below - 1;
        let nominal = |bin: usize| bin as f64 * f64::from(LINEAR_RATE) / size as f64;
        let front_end = FrontEnd::new(&FeatureConfig {
            sample_rate: LINEAR_RATE,
            fft_size: size,
            hop: (samples.len() / MOST_COLUMNS + 1).clamp(size / 16, size / 2),
            window: Window::Hann,
            padding: Padding::Zeros,
            bands: rows,
            min_frequency: nominal(below),
            max_frequency: nominal(above),
            mel_scale: MelScale::Slaney,
            normalise_area: false,
            compression: Compression::Decibels {
                background: None,
                min_magnitude: 1e-10,
                max_magnitude: None,
                range: None,
            },
        })?;
        let mut frames = Vec::new();
        let stream = front_end.open_samples(samples, LINEAR_RATE)?;
        stream.read_to_end(&mut frames)?;
        let mut columns = narrow(&frames, rows);
        front_end.compress(&mut columns);
        Ok(Self {
            band: [below as f64 + 0.5, above as f64 - 0.5].map(|bin| bin * bin_width),
            rows,
            shades: shade(&columns),
        })
    }
}

/// Joins neighbouring frames by their maximum, so that a click in a long clip stays visible.
fn narrow(frames: &[f32], rows: usize) -> Vec<f32> {
    let count = frames.len() / rows;
    let width = count.min(MOST_COLUMNS);
    let mut columns = vec![0.0f32; width * rows];
    for (index, frame) in frames.chunks_exact(rows).enumerate() {
        let column = &mut columns[index * width / count * rows..];
        for (most, value) in column.iter_mut().zip(frame) {
            *most = most.max(*value);
        }
    }
    columns
}

/// Spreads the shades from the clip's own background to its loudest sounds.
fn shade(decibels: &[f32]) -> Vec<u8> {
    let mut ranked = decibels.to_vec();
    let mut quantile = |share: f64| {
        let rank = (share * ranked.len() as f64) as usize;
        *ranked.select_nth_unstable_by(rank, f32::total_cmp).1
    };
    let loud = quantile(0.9995);
    let floor = quantile(0.3).max(loud - CONTRAST[1]);
    let range = (loud - floor).max(CONTRAST[0]);
    let shade = |level: &f32| (255.0 * (level - floor) / range) as u8;
    decibels.iter().map(shade).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_is_drawn_at_its_frequency_and_time() {
        for (rate, band, hertz) in [
            (384_000.0, [15_000.0, 120_000.0], 45_000.0),
            (300.0, [10.0, 100.0], 22.0),
        ] {
            let tone = |at| (std::f64::consts::TAU * hertz * f64::from(at) / rate).sin() as f32;
            let late_tone = |at| if at < 150_000 { 0.0 } else { tone(at) };
            let samples: Vec<_> = (0..300_000).map(late_tone).collect();
            let picture = Picture::new(&samples, rate, band, 160).unwrap();
            let columns: Vec<_> = picture.shades.chunks(picture.rows).collect();
            assert_eq!(columns.len(), MOST_COLUMNS);
            assert!(columns[395].iter().all(|&shade| shade == 0));
            let row = (0..picture.rows).max_by_key(|&row| columns[405][row]);
            let height = (picture.band[1] - picture.band[0]) / picture.rows as f64;
            let drawn = picture.band[0] + (row.unwrap() as f64 + 0.5) * height;
            assert!((drawn - hertz).abs() <= 0.51 * height, "{drawn}");
        }
    }
}
