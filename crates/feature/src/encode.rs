//! Writing audio.

use std::io::Cursor;

/// Mono samples times `gain`, as a 16-bit WAV file of under 4 GB.
pub fn wav_bytes(samples: &[f32], gain: f32, sample_rate: u32) -> Vec<u8> {
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut bytes = Cursor::new(Vec::new());
    let encode = |mut wav: hound::WavWriter<_>| {
        let mut writer = wav.get_i16_writer(samples.len() as u32);
        for sample in samples {
            writer.write_sample((sample * gain * f32::from(i16::MAX)).round() as i16);
        }
        writer.flush()?;
        wav.finalize()
    };
    hound::WavWriter::new(&mut bytes, spec)
        .and_then(encode)
        .expect("memory takes every write");
    bytes.into_inner()
}
