mod codecs;
mod config;
mod files;
mod frames;
mod pipe;
mod start;
mod wav;

use sedge_feature::{AudioError, AudioReader, Channel, FeatureConfig, Summary};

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

fn only(channel: u16) -> Channel {
    Channel::Only(channel.try_into().unwrap())
}

fn read_all(mut reader: AudioReader) -> Result<(Vec<f32>, Summary), AudioError> {
    let mut samples = Vec::new();
    while reader.read(&mut samples)? {}
    assert_eq!(reader.summary().samples, samples.len() as u64);
    Ok((samples, reader.summary().clone()))
}

fn read_file(
    name: &str,
    bytes: &[u8],
    channel: Channel,
) -> Result<(Vec<f32>, Summary), AudioError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read_all(AudioReader::open_channel(&path, channel)?)
}

/// The index of the first of the largest values.
fn peak(values: impl IntoIterator<Item = f32>) -> usize {
    let values = values.into_iter().enumerate();
    values.min_by(|a, b| b.1.total_cmp(&a.1)).unwrap().0
}
