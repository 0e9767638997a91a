//! Triangular mel filters, stored as short runs of weights.

use crate::{FeatureConfig, MelScale};

pub(crate) struct Band {
    pub(crate) first_bin: usize,
    pub(crate) weights: Vec<f32>,
}

impl FeatureConfig {
    /// In Hz. Band `i` rises from edge `i`, peaks at the next, and ends at the one after.
    pub fn band_edges(&self) -> Vec<f64> {
        let [low, high] =
            [self.min_frequency, self.max_frequency].map(|hertz| to_mel(self.mel_scale, hertz));
        let mels =
            (0..self.bands + 2).map(|i| low + (high - low) * i as f64 / (self.bands + 1) as f64);
        mels.map(|mel| to_hertz(self.mel_scale, mel)).collect()
    }
}

pub(crate) fn bands(config: &FeatureConfig) -> Vec<Band> {
    let edges = config.band_edges();
    let spacing = f64::from(config.sample_rate) / config.fft_size as f64;
    let bin_above = |hertz: f64| ((hertz / spacing).ceil() as usize).min(config.fft_size / 2 + 1);
    (0..config.bands)
        .map(|band| {
            let (lower, centre, upper) = (edges[band], edges[band + 1], edges[band + 2]);
            let peak = if config.normalise_area {
                2.0 / (upper - lower)
            } else {
                1.0
            };
            let weight = |bin: usize| {
                let hertz = bin as f64 * spacing;
                let (rise, fall) = (
                    (hertz - lower) / (centre - lower),
                    (upper - hertz) / (upper - centre),
                );
                (peak * rise.min(fall).max(0.0)) as f32
            };
            let bins = bin_above(lower)..bin_above(upper);
            Band {
                first_bin: bins.start,
                weights: bins.map(weight).collect(),
            }
        })
        .collect()
}

fn to_mel(scale: MelScale, hertz: f64) -> f64 {
    match scale {
        MelScale::Slaney if hertz < 1000.0 => 3.0 * hertz / 200.0,
        MelScale::Slaney => 15.0 + 27.0 * (hertz / 1000.0).log(6.4),
        MelScale::Htk => 2595.0 * (1.0 + hertz / 700.0).log10(),
    }
}

fn to_hertz(scale: MelScale, mel: f64) -> f64 {
    match scale {
        MelScale::Slaney if mel < 15.0 => 200.0 * mel / 3.0,
        MelScale::Slaney => 1000.0 * 6.4f64.powf((mel - 15.0) / 27.0),
        MelScale::Htk => 700.0 * (10f64.powf(mel / 2595.0) - 1.0),
    }
}
