use sedge_feature::{AudioError, Channel};

use crate::{noise, only, read_file};

pub const RIFF_SIZE: usize = 4;
pub const DATA_SIZE: usize = 40;

pub fn chunk(tag: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [tag, &(body.len() as u32).to_le_bytes()[..], body].concat()
}

/// An 8 kHz file.
pub fn wav(encoding: u16, channels: u16, bits: u16, data: &[u8]) -> Vec<u8> {
    let block = channels * bits.div_ceil(8);
    let format = [encoding, channels, 8000, 0, 0, 0, block, bits]
        .map(u16::to_le_bytes)
        .concat();
    chunk(
        b"RIFF",
        &[
            &b"WAVE"[..],
            &chunk(b"fmt ", &format),
            &chunk(b"data", data),
        ]
        .concat(),
    )
}

/// A 16-bit mono file and its samples.
pub fn plain() -> (Vec<u8>, Vec<f32>) {
    let values: Vec<i16> = noise(20_000)
        .iter()
        .map(|sample| (sample * 32e3) as i16)
        .collect();
    let data: Vec<u8> = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    (
        wav(1, 1, 16, &data),
        values
            .iter()
            .map(|&value| f32::from(value) / 32768.0)
            .collect(),
    )
}

pub fn with_size(mut bytes: Vec<u8>, at: usize, size: u32) -> Vec<u8> {
    bytes[at..at + 4].copy_from_slice(&size.to_le_bytes());
    bytes
}

fn decode(bytes: &[u8]) -> Result<(Vec<f32>, Vec<String>), AudioError> {
    let (samples, summary) = read_file("clip.wav", bytes, Channel::Mean)?;
    Ok((samples, summary.warnings))
}

#[test]
fn every_sample_format_gives_the_mean_or_one_of_any_number_of_channels() {
    let formats: [(u16, u16, &[u8], &[u8]); 7] = [
        (1, 8, &[64], &[128]),
        (1, 12, &[0, 0xc0], &[0; 2]),
        (1, 16, &[0, 0xc0], &[0; 2]),
        (1, 24, &[0, 0, 0xc0], &[0; 3]),
        (1, 32, &[0, 0, 0, 0xc0], &[0; 4]),
        (3, 32, &(-0.5f32).to_le_bytes(), &[0; 4]),
        (3, 64, &(-0.5f64).to_le_bytes(), &[0; 8]),
    ];
    for (encoding, bits, minus_half, zero) in formats {
        for channels in [1, 2, 3, 64] {
            let frame = [&zero.repeat(usize::from(channels) - 1), minus_half].concat();
            let bytes = wav(encoding, channels, bits, &frame.repeat(9000));
            let (last, _) = read_file("x.wav", &bytes, only(channels)).unwrap();
            assert_eq!(last, [-0.5; 9000], "{bits} bits");
            let decoded = decode(&bytes).unwrap();
            assert_eq!(
                decoded,
                (vec![-0.5 / f32::from(channels); 9000], vec![]),
                "{bits} bits"
            );
        }
    }
}

#[test]
fn wrong_sizes_give_the_samples_present_and_a_warning() {
    let (bytes, expected) = plain();
    for (at, size) in [
        (RIFF_SIZE, 0),
        (RIFF_SIZE, 36),
        (RIFF_SIZE, 1 << 30),
        (DATA_SIZE, 0),
        (DATA_SIZE, 1000),
        (DATA_SIZE, 1 << 30),
    ] {
        let (samples, warnings) = decode(&with_size(bytes.clone(), at, size)).unwrap();
        assert_eq!(
            (&samples, warnings.len()),
            (&expected, 1),
            "{size} at byte {at}"
        );
    }
}

#[test]
fn zeroed_sizes_are_salvaged_whatever_the_audio_starts_with() {
    for start in [[0; 8], *b"LIST\x04\0\0\0"] {
        let whole = wav(1, 1, 16, &[&start, &plain().0[44..]].concat());
        let zeroed = with_size(with_size(whole.clone(), RIFF_SIZE, 0), DATA_SIZE, 0);
        let (samples, warnings) = decode(&zeroed).unwrap();
        assert_eq!((samples, warnings.len()), (decode(&whole).unwrap().0, 1));
    }
}

#[test]
fn a_missing_channel_is_an_error() {
    for encoding in [1, 7] {
        let error = read_file("x.wav", &wav(encoding, 2, 8, &[0; 8]), only(3)).unwrap_err();
        assert!(
            error
                .to_string()
                .ends_with("x.wav: there is no channel 3: the recording has only 2")
        );
    }
}

#[test]
fn a_file_that_ends_in_a_sample_keeps_the_whole_ones() {
    let (bytes, expected) = plain();
    let (samples, warnings) = decode(&bytes[..44 + 2001]).unwrap();
    assert_eq!(samples, expected[..1000]);
    assert!(warnings.concat().contains("middle of a sample"));
}

#[test]
fn a_cut_mu_law_file_is_salvaged_too() {
    let (samples, warnings) = decode(&wav(7, 2, 8, &[0x80; 6000])[..44 + 4001]).unwrap();
    assert_eq!(
        (samples, warnings.len()),
        (vec![32_124.0 / 32_768.0; 2000], 1)
    );
}

#[test]
fn metadata_is_not_audio() {
    let (bytes, expected) = plain();
    for pad in [&b"\0"[..], b"x", b""] {
        let guano = chunk(b"guan", b"GUANO|Version: 1.0");
        let body = [
            &bytes[8..36],
            &chunk(b"bext", b"odd"),
            pad,
            &bytes[36..],
            &guano,
        ];
        let decoded = decode(&chunk(b"RIFF", &body.concat())).unwrap();
        assert_eq!(decoded, (expected.clone(), vec![]));
    }
}

#[test]
fn rf64_and_streamed_files_give_the_samples_of_a_plain_one() {
    let (bytes, expected) = plain();
    let streamed = with_size(with_size(bytes, RIFF_SIZE, u32::MAX), DATA_SIZE, u32::MAX);
    assert_eq!(decode(&streamed).unwrap(), (expected.clone(), vec![]));

    let sizes = chunk(
        b"ds64",
        &[40_080, 40_000, 20_000].map(u64::to_le_bytes).concat(),
    );
    let rf64 = [
        b"RF64",
        &streamed[4..12],
        &sizes,
        &streamed[12..],
        &chunk(b"LIST", b"INFO"),
    ];
    assert_eq!(decode(&rf64.concat()).unwrap(), (expected, vec![]));
}

#[test]
fn failures_name_the_file_and_the_cause() {
    for (bytes, cause) in [
        (vec![], "the file is empty"),
        (b"fLaC".to_vec(), "ends inside its header"),
        (plain().0[..30].to_vec(), "ends inside its header"),
        (plain().0[..44].to_vec(), "no audio samples"),
        (wav(1, 0, 16, &[0; 8]), "0 channels"),
        (wav(1, 1025, 8, &[0; 1025]), "from 1 to 1024"),
        (with_size(plain().0, 16, 1 << 30), "larger than 64 MiB"),
        (
            [&b"RIFF\0\0\0\0WAVE"[..], &chunk(b"JUNK", b"").repeat(2000)].concat(),
            "1,024 chunks",
        ),
        (with_size(plain().0, 24, 0), "the sample rate is 0 Hz"),
        (wav(3, 1, 32, &f32::NAN.to_le_bytes()), "not finite"),
        (wav(0x31, 1, 0, &[0; 650]), "unsupported format or codec"),
        (
            b"This is a text, whatever its name says.".to_vec(),
            "unsupported format or codec",
        ),
    ] {
        let error = decode(&bytes).unwrap_err().to_string();
        assert!(
            error.contains("clip.wav: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_damaged_header_gives_an_error_or_finite_samples() {
    for (encoding, bits) in [(1, 16), (3, 32), (6, 8), (0x11, 4), (0xfffe, 24)] {
        for (at, byte) in (0..44).flat_map(|at| [0, 1, 0x80, 0xff].map(|byte| (at, byte))) {
            let mut bytes = wav(encoding, 2, bits, &[0x11; 480]);
            bytes[at] = byte;
            match decode(&bytes) {
                Ok((samples, _)) => assert!(samples.iter().all(|sample| sample.is_finite())),
                Err(error) => assert!(error.to_string().contains("clip.wav: ")),
            }
        }
    }
}
