use sedge_feature::{FeatureConfig, FrontEnd};

use crate::{dcase2019, noise};

fn frames(front_end: &FrontEnd, samples: &[f32], rate: u32) -> Vec<f32> {
    let mut frames = Vec::new();
    let summary = front_end
        .open_samples(samples, rate)
        .unwrap()
        .read_to_end(&mut frames)
        .unwrap();
    assert_eq!(
        (summary.samples, summary.sample_rate),
        (samples.len() as u64, rate)
    );
    frames
}

fn loudest(frames: &[f32], bands: usize) -> usize {
    let levels = frames.chunks(bands).map(|frame| frame.iter().sum::<f32>());
    levels
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap()
        .0
}

#[test]
fn a_click_lands_in_its_frame_at_any_rate() {
    let front_end = FrontEnd::new(&dcase2019()).unwrap();
    for rate in [
        1000, 8000, 16_000, 22_050, 44_099, 44_100, 48_000, 384_000, 499_999,
    ] {
        for frame in [0, 7, 80] {
            let mut samples = vec![0.0; rate as usize];
            samples[frame * 511 * rate as usize / 44_100] = 1.0;
            let frames = frames(&front_end, &samples, rate);
            assert_eq!(frames.len(), 87 * 64, "{rate} Hz");
            assert_eq!(loudest(&frames, 64), frame, "{rate} Hz");
        }
    }
}

#[test]
fn a_click_after_ten_hours_lands_in_its_frame() {
    let config = FeatureConfig {
        sample_rate: 1000,
        fft_size: 64,
        hop: 32,
        bands: 1,
        max_frequency: 500.0,
        ..dcase2019()
    };
    let mut samples = vec![0.0; 36_001 * 1050];
    samples[36_000 * 1050] = 1.0;
    let frames = frames(&FrontEnd::new(&config).unwrap(), &samples, 1050);
    assert_eq!(loudest(&frames, 1), 36_000 * 1000 / 32);
}

#[test]
fn clips_shorter_than_the_transform_have_frames() {
    let front_end = FrontEnd::new(&dcase2019()).unwrap();
    for rate in [8000, 44_100, 96_000] {
        for length in [1usize, 2, 510, 511, 1024, 1025, 2047] {
            let frames = frames(&front_end, &noise(length), rate);
            let resampled = (length * 44_100).div_ceil(rate as usize);
            assert_eq!(frames.len(), (1 + resampled / 511) * 64);
            assert!(frames.iter().all(|value| value.is_finite()) && frames[0] > 0.0);
        }
    }
}

#[test]
fn tiles_stay_small_and_threads_share_a_front_end() {
    let (front_end, samples) = (FrontEnd::new(&dcase2019()).unwrap(), noise(160_000));
    let whole = frames(&front_end, &samples, 16_000);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let mut stream = front_end.open_samples(&samples, 16_000).unwrap();
            let mut rest = &whole[..];
            scope.spawn(move || {
                let mut tile = Vec::new();
                while stream.read(&mut tile).unwrap() {
                    assert!(!tile.is_empty() && tile.len() <= 64 * 64);
                    rest = rest.strip_prefix(&tile[..]).unwrap();
                    tile.clear();
                }
                assert!(rest.is_empty() && !stream.read(&mut tile).unwrap());
            });
        }
    });
}

#[test]
fn bad_samples_in_memory_are_errors() {
    let front_end = FrontEnd::new(&dcase2019()).unwrap();
    let error = |samples: &[f32], rate| {
        let stream = front_end.open_samples(samples, rate);
        stream
            .and_then(|stream| stream.read_to_end(&mut Vec::new()))
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        error(&[], 8000),
        "audio in memory: there are no audio samples"
    );
    assert!(error(&[0.0], 0).contains("the sample rate is 0 Hz"));
    for bad in [f32::NAN, f32::NEG_INFINITY, 1e30] {
        let mut samples = noise(20_000);
        samples[12_000] = bad;
        assert!(error(&samples, 8000).contains("the sample at 1.500 s"));
    }
}
