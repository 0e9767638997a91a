use sedge_feature::{AudioReader, FrontEnd};

use crate::{dcase2019, noise, peak, read_all};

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
    peak(frames.chunks(bands).map(|frame| frame.iter().sum()))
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
fn memory_without_good_samples_is_an_error() {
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
    assert!(error(&[f32::NAN; 9000], 8000).contains("every sample is not finite"));
}

#[test]
fn bad_samples_become_silence_with_a_warning() {
    for bad in [f32::NAN, f32::NEG_INFINITY, 1e30] {
        let mut samples = noise(20_000);
        samples[8000..12_000].fill(bad);
        let (found, summary) =
            read_all(AudioReader::from_samples(&samples, 8000).unwrap()).unwrap();
        samples[8000..12_000].fill(0.0);
        assert_eq!(found, samples);
        assert!(summary.warnings[0].ends_with("silence: 4000 from 1.000 s to 1.500 s"));
    }
}
