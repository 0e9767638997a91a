mod config;
mod files;
mod frames;
mod wav;

use sedge_feature::FeatureConfig;

const DCASE2019: &str = r#"
sample_rate = 44100
fft_size = 2048
hop = 511
window = "hamming"
padding = "reflect"
bands = 64
min_frequency = 0.0
max_frequency = 22050.0
mel_scale = "slaney"
normalise_area = false
compression = { kind = "decibels", min_magnitude = 1e-5, range = 80.0 }
"#;

fn dcase2019() -> FeatureConfig {
    toml::from_str(DCASE2019).unwrap()
}

/// Seeded noise in [-1, 1].
fn noise(length: usize) -> Vec<f32> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let states = std::iter::successors(Some(0x9e37_79b9), next).take(length);
    states
        .map(|state| state.cast_signed() as f32 / i32::MAX as f32)
        .collect()
}
