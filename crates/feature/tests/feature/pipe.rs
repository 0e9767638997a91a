use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sedge_feature::{AudioReader, Channel, Encoding, FeatureConfig, FrontEnd, RawPcm};

use crate::wav::{DATA_SIZE, RIFF_SIZE, chunk, plain, wav, with_size};
use crate::{dcase2019, noise, only, peak, read_all};

/// Gives `step` bytes at a time, and counts them.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
    given: &'a AtomicUsize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&mut self.bytes).take(self.step as u64).read(buffer)?;
        self.given.fetch_add(count, Relaxed);
        Ok(count)
    }
}

fn trickled(bytes: &[u8], raw: Option<RawPcm>) -> Result<Vec<f32>, String> {
    let given = &AtomicUsize::new(0);
    let reader = AudioReader::from_pipe(
        Trickle {
            bytes,
            step: 7,
            given,
        },
        raw,
        Channel::Mean,
    );
    let (samples, summary) = reader
        .and_then(read_all)
        .map_err(|error| error.to_string())?;
    assert_eq!(summary.warnings, [""; 0]);
    Ok(samples)
}

fn mono(encoding: Encoding, sample_rate: u32) -> Option<RawPcm> {
    Some(RawPcm {
        encoding,
        sample_rate,
        channels: 1,
    })
}

#[test]
fn a_stream_gives_a_files_samples_whatever_size_it_states() {
    let (bytes, expected) = plain();
    assert_eq!(
        trickled(&bytes[44..], mono(Encoding::S16Le, 8000)).unwrap(),
        expected
    );
    for size in [0, 1001, 40_000, 0x7fff_f000, 1 << 31, u32::MAX] {
        let stream = with_size(with_size(bytes.clone(), RIFF_SIZE, size), DATA_SIZE, size);
        assert_eq!(trickled(&stream, None).unwrap(), expected, "{size}");
    }
}

#[test]
fn metadata_and_the_headers_of_joined_files_are_not_audio() {
    let (bytes, expected) = plain();
    let tagged = [bytes.clone(), chunk(b"LIST", b"INFO!"), vec![0]].concat();
    let joined = [&tagged[..], &bytes, &tagged].concat();
    assert_eq!(trickled(&joined, None).unwrap(), expected.repeat(3));
}

#[test]
fn streams_that_cannot_be_read_say_why() {
    let bytes = plain().0;
    let no_channels = mono(Encoding::U8, 8000).map(|raw| RawPcm { channels: 0, ..raw });
    for (bytes, raw, cause) in [
        (&bytes[44..], None, "state its encoding"),
        (&wav(7, 1, 8, &[0; 8]), None, "not uncompressed WAV"),
        (&bytes[..20], None, "inside its header"),
        (
            &[&bytes[..], &wav(1, 2, 16, &[0; 8])].concat(),
            None,
            "changes the format",
        ),
        (&bytes, no_channels, "0 channels"),
        (&bytes, mono(Encoding::U8, 0), "0 Hz"),
        (&[], mono(Encoding::U8, 8000), "no audio samples"),
    ] {
        let error = trickled(bytes, raw).unwrap_err();
        assert!(error.starts_with("-: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_stream_goes_on_past_four_gigabytes() {
    let (frames, frame_bytes) = (9_000_000, 64 * 8);
    for size in [0x7fff_f000, 1 << 31, u32::MAX] {
        let header = with_size(wav(3, 64, 64, &[]), DATA_SIZE, size);
        let last = 0.5f64.to_le_bytes();
        let stream = header
            .chain(io::repeat(0).take(frames * frame_bytes - 8))
            .chain(&last[..]);
        let (samples, _) =
            read_all(AudioReader::from_pipe(stream, None, only(64)).unwrap()).unwrap();
        assert_eq!((samples.len() as u64, samples.last()), (frames, Some(&0.5)));
    }
}

#[test]
fn every_frame_comes_within_the_stated_latency() {
    let odd = FeatureConfig {
        sample_rate: 16_000,
        fft_size: 401,
        hop: 400,
        max_frequency: 8e3,
        ..dcase2019()
    };
    for config in [dcase2019(), odd] {
        let front_end = FrontEnd::new(&config).unwrap();
        for rate in [1000, 8000, 16_000, 44_099, 44_100, 48_000, 192_000, 383_999] {
            let latency = front_end.latency(rate);
            let length = ((0.5 + 3.0 * latency) * f64::from(rate)) as usize;
            let bytes: Vec<u8> = noise(length)
                .iter()
                .flat_map(|it| it.to_le_bytes())
                .collect();
            let given = &AtomicUsize::new(0);
            let pipe = Trickle {
                bytes: &bytes,
                step: 3,
                given,
            };
            let reader = AudioReader::from_pipe(pipe, mono(Encoding::F32Le, rate), Channel::Mean);
            let mut stream = front_end.stream(reader.unwrap());
            let (mut frames, mut next, mut worst) = (Vec::new(), 0, 0f64);
            while stream.read(&mut frames).unwrap() {
                let centre = (next * config.hop) as f64 / f64::from(config.sample_rate);
                worst = worst.max((given.load(Relaxed) / 4) as f64 / f64::from(rate) - centre);
                next = frames.len() / config.bands;
            }
            assert!(
                worst <= latency && worst > latency / 2.0,
                "{rate} Hz: {worst} of {latency}"
            );

            let mut whole = Vec::new();
            let samples = noise(length);
            front_end
                .open_samples(&samples, rate)
                .unwrap()
                .read_to_end(&mut whole)
                .unwrap();
            assert!(frames == whole, "{rate} Hz");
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
    let front_end = FrontEnd::new(&config).unwrap();
    for rate in [1000, 1009, 2205, 8000] {
        let silence = |seconds| io::repeat(128).take(seconds * u64::from(rate));
        let pipe = silence(36_000).chain(&[255][..]).chain(silence(1));
        let reader = AudioReader::from_pipe(pipe, mono(Encoding::U8, rate), Channel::Mean);
        let mut frames = Vec::new();
        front_end
            .stream(reader.unwrap())
            .read_to_end(&mut frames)
            .unwrap();
        assert_eq!(peak(frames), 36_000 * 1000 / 32, "{rate} Hz");
    }
}

#[test]
fn options_are_read_from_their_text() {
    let names = ["u8", "s16le", "s24le", "s32le", "f32le", "f64le"];
    assert_eq!(Encoding::ALL.map(|it| it.to_string()), names);
    assert_eq!(names.map(str::parse), Encoding::ALL.map(Ok));
    assert!("s16be".parse::<Encoding>().is_err() && "0".parse::<Channel>().is_err());
    for (text, channel, value) in [
        ("mean", Channel::Mean, "mean".into()),
        ("2", only(2), 2.into()),
    ] {
        assert_eq!((text.parse(), &*channel.to_string()), (Ok(channel), text));
        assert_eq!(toml::Value::try_from(channel).unwrap(), value);
        assert_eq!(toml::Value::try_into::<Channel>(value).unwrap(), channel);
    }
}
