//! The front end against librosa, and the decoders against files that other programs wrote.

use std::fs;
use std::path::Path;

use sedge_feature::{AudioError, AudioReader, Channel, FeatureConfig, FrontEnd, Summary};
use serde_json::Value;

use crate::support::{python, shared, succeed};

fn baselines() -> [FeatureConfig; 4] {
    ["dcase2019", "dcase2023-4b", "dcase2023", "default"]
        .map(|name| sedge::Recipe::load(name, &[] as &[&str]).unwrap().features)
}

/// A stereo file of a sweep and bursts over quiet noise, with a silent stretch.
fn write_scene(path: &Path, sample_rate: u32, length: u32) {
    let format = hound::SampleFormat::Int;
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate,
        bits_per_sample: 16,
        sample_format: format,
    };
    let mut writer = hound::WavWriter::create(path, spec).unwrap();
    let mut state = 1u32;
    for index in 0..length {
        let time = f64::from(index) / f64::from(sample_rate);
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let noise = f64::from(state.cast_signed()) / f64::from(i32::MAX);
        let burst = if time.fract() > 0.8 { 9e3 } else { 90.0 };
        for value in [9e3 * (time * (900.0 + 2e3 * time)).sin(), burst * noise] {
            writer
                .write_sample(if (1.2..1.5).contains(&time) {
                    0
                } else {
                    value as i16
                })
                .unwrap();
        }
    }
    writer.finalize().unwrap();
}

/// Per file, sedge's values beside librosa's.
fn beside_librosa(config: &FeatureConfig, files: &[&Path]) -> Option<Vec<Vec<(f32, f32)>>> {
    let settings = serde_json::to_string(config).unwrap();
    let printed = succeed(
        python()?
            .args(["front_end.py", "--config", &settings])
            .args(files),
    );
    let expected: Vec<Vec<Vec<f32>>> = serde_json::from_str(&printed).unwrap();
    assert_eq!(expected.len(), files.len());
    let front_end = FrontEnd::new(config).unwrap();
    let compare = |(file, expected): (&&Path, Vec<Vec<f32>>)| {
        let mut found = Vec::new();
        front_end
            .open(file)
            .unwrap()
            .read_to_end(&mut found)
            .unwrap();
        front_end.compress(&mut found);
        assert_eq!(
            found.len(),
            expected.len() * config.bands,
            "{}",
            file.display()
        );
        found.into_iter().zip(expected.concat()).collect()
    };
    Some(files.iter().zip(expected).map(compare).collect())
}

#[test]
fn log_mel_agrees_with_librosa() {
    let folder = tempfile::tempdir().unwrap();
    let (long, short) = (
        folder.path().join("long.wav"),
        folder.path().join("short.wav"),
    );
    for config in baselines() {
        write_scene(&long, config.sample_rate, 3 * config.sample_rate);
        write_scene(&short, config.sample_rate, 700);
        let Some(files) = beside_librosa(&config, &[&long, &short]) else {
            return;
        };
        for (found, expected) in files.concat() {
            let decibels = match config.compression {
                sedge_feature::Compression::None {} => 20.0 * (found / expected).log10(),
                _ => found - expected,
            };
            assert!(
                decibels.abs() < 0.01,
                "{found} is not {expected} with {config:?}"
            );
        }
    }
}

#[test]
fn pcen_agrees_with_librosa() {
    let folder = tempfile::tempdir().unwrap();
    let ([config, ..], path) = (baselines(), folder.path().join("scene.wav"));
    let compression = sedge_feature::Compression::Pcen {
        min_magnitude: 1e-4,
        smoothing: 0.03,
        bias: 2.0,
    };
    write_scene(&path, config.sample_rate, 3 * config.sample_rate);
    let files = beside_librosa(
        &FeatureConfig {
            compression,
            ..config
        },
        &[&path],
    );
    for (found, expected) in files.unwrap_or_default().concat() {
        assert!((found - expected).abs() < 2e-3, "{found} is not {expected}");
    }
}

#[test]
fn resampled_log_mel_agrees_with_librosa_below_the_filters_edge() {
    let folder = tempfile::tempdir().unwrap();
    let [config, ..] = baselines();
    let config = FeatureConfig {
        max_frequency: 7000.0,
        ..config
    };
    let files = [16_000, 22_050, 48_000, 96_000].map(|rate| {
        let path = folder.path().join(format!("{rate}.wav"));
        write_scene(&path, rate, rate);
        path
    });
    let paths = files.each_ref().map(|file| file.as_path());
    for values in beside_librosa(&config, &paths).unwrap_or_default() {
        // The two filters differ at their edge, which leaks through the window into every band,
        // and most where the clip starts and ends.
        for (found, expected) in &values[3 * 64..values.len() - 3 * 64] {
            assert!((found - expected).abs() < 0.1, "{found} is not {expected}");
        }
    }
}

fn decode(path: &Path) -> Result<(Vec<f32>, Summary), AudioError> {
    read_all(AudioReader::open(path)?)
}

fn read_all(mut reader: AudioReader) -> Result<(Vec<f32>, Summary), AudioError> {
    let mut samples = Vec::new();
    while reader.read(&mut samples)? {}
    Ok((samples, reader.summary().clone()))
}

fn decode_bytes(bytes: &[u8]) -> Result<(Vec<f32>, Summary), AudioError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    decode(file.path())
}

fn rms(samples: impl ExactSizeIterator<Item = f32>) -> f64 {
    let count = samples.len() as f64;
    (samples.map(|sample| f64::from(sample).powi(2)).sum::<f64>() / count).sqrt()
}

fn distance(a: &[f32], b: &[f32]) -> f64 {
    rms(a.iter().zip(b).map(|(a, b)| a - b))
}

#[test]
fn recorders_files_decode_as_libsndfile_decodes_them() {
    let Some(folder) = shared("formats") else {
        return;
    };
    let expected: Value =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let files = sedge_feature::list_audio(&folder).unwrap();
    let names = expected.as_object().unwrap().keys();
    assert_eq!(
        files.len(),
        names.filter(|name| name.starts_with("audio/")).count()
    );
    for file in files {
        let expected = &expected[&file.name];
        let Some(level) = expected["rms"].as_f64() else {
            assert!(
                decode(&file.path)
                    .unwrap_err()
                    .to_string()
                    .contains("no audio samples")
            );
            continue;
        };
        let (_, summary) = decode(&file.path).unwrap();
        assert_eq!(expected["rate"], summary.sample_rate, "{}", file.name);
        assert_eq!(expected["frames"], summary.samples, "{}", file.name);
        assert_eq!(summary.warnings, [""; 0], "{}", file.name);

        let readers = (1..=u16::MAX).map_while(|number| {
            AudioReader::open_channel(&file.path, Channel::Only(number.try_into().ok()?)).ok()
        });
        let channels: Vec<_> = readers.map(|it| read_all(it).unwrap().0).collect();
        assert_eq!(expected["channels"], channels.len(), "{}", file.name);
        let error = rms(channels.concat().into_iter()) - level;
        assert!(error.abs() < 1e-6, "{}: {error}", file.name);

        // `umid.wav` has the time of an export from Pro Tools.
        let start = match &*file.name {
            "audio/A101_3.WAV" => Some("2018-12-31T12:40:59.614"),
            "audio/audiomoth_gps.wav" => Some("2024-05-28T10:00:00.000+00:00"),
            _ => None,
        };
        let found = summary.start.map(String::from);
        assert_eq!(found.as_deref(), start, "{}", file.name);
    }
}

const ENCODE: &str = "
import sys, soundfile
samples, rate = soundfile.read(sys.argv[1])
for path in sys.argv[2:]:
    constant = {'bitrate_mode': 'CONSTANT', 'compression_level': 0.5} if 'cbr' in path else {}
    soundfile.write(path, samples, rate, **constant)
";

/// Ten seconds of samples, and their bytes as libsndfile writes each named file.
fn encoded<const N: usize>(names: [&str; N]) -> Option<(Vec<f32>, [Vec<u8>; N])> {
    let folder = tempfile::tempdir().unwrap();
    let (source, paths) = (
        folder.path().join("scene.wav"),
        names.map(|n| folder.path().join(n)),
    );
    write_scene(&source, 44_100, 441_000);
    succeed(python()?.args(["-c", ENCODE]).arg(&source).args(&paths));
    Some((
        decode(&source).unwrap().0,
        paths.map(|path| fs::read(path).unwrap()),
    ))
}

#[test]
fn encoded_files_keep_their_times_and_survive_being_cut() {
    let names = ["a.flac", "a.aiff", "a.ogg", "a.mp3", "cbr.mp3"];
    let Some((original, files)) = encoded(names) else {
        return;
    };
    for (name, bytes) in names.iter().zip(files) {
        let (whole, summary) = decode_bytes(&bytes).unwrap();
        assert_eq!(
            (whole.len(), summary.warnings),
            (original.len(), vec![]),
            "{name}"
        );
        let error = distance(&whole, &original);
        assert!(
            error < distance(&whole[1..], &original) / 2.0,
            "{name} is shifted: {error}"
        );

        let (front, summary) = decode_bytes(&bytes[..bytes.len() * 2 / 3]).unwrap();
        assert!(
            front.len() > whole.len() / 2 && whole.starts_with(&front),
            "{name}"
        );
        assert!(
            summary.warnings.concat().contains("could be read"),
            "{name}"
        );
    }
}

#[test]
fn damage_is_reported_and_later_sounds_keep_their_times() {
    let names = ["a.flac", "a.ogg", "cbr.mp3"];
    let Some((_, files)) = encoded(names) else {
        return;
    };
    for (name, bytes) in names.iter().zip(files) {
        let (whole, _) = decode_bytes(&bytes).unwrap();
        let junk = bytes[bytes.len() / 2..]
            .iter()
            .map(|byte| byte.wrapping_mul(77));
        for (kind, damage) in [vec![0; 5000], junk.take(5000).collect()]
            .iter()
            .enumerate()
        {
            let mut bytes = bytes.clone();
            let start = bytes.len() / 3;
            bytes[start..start + damage.len()].copy_from_slice(damage);
            let (samples, summary) = decode_bytes(&bytes).unwrap();
            assert!(
                summary.warnings[0].contains("read as silence"),
                "{name} {kind}: {summary:?}"
            );
            let late = 350_000..440_000;
            assert!(
                distance(&samples[late.clone()], &whole[late]) < 1e-6,
                "{name} {kind}"
            );
        }
    }
}

#[test]
fn joined_files_are_read_to_their_end() {
    let Some((original, files)) = encoded(["a.ogg", "a.mp3"]) else {
        return;
    };
    for bytes in files {
        let (samples, _) = decode_bytes(&bytes.repeat(2)).unwrap();
        assert!(
            samples.len().abs_diff(2 * original.len()) < 4410,
            "{}",
            samples.len()
        );
    }
}
