//! The clips' file format.

use std::io::{self, Cursor, Write};
use std::path::Path;

use sedge_labels::AtomicFile;

/// Writes mono samples as a 16-bit WAV file, atomically.
pub fn write_wav(path: &Path, samples: &[f32], sample_rate: u32) -> io::Result<()> {
    let sample_format = hound::SampleFormat::Int;
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate,
        bits_per_sample: 16,
        sample_format,
    };
    let mut bytes = Cursor::new(Vec::new());
    let encode = |mut wav: hound::WavWriter<_>| {
        let mut writer = wav.get_i16_writer(samples.len() as u32);
        for sample in samples {
            writer.write_sample((sample * f32::from(i16::MAX)).round() as i16);
        }
        writer.flush()?;
        wav.finalize()
    };
    hound::WavWriter::new(&mut bytes, spec)
        .and_then(encode)
        .map_err(io::Error::other)?;
    AtomicFile::write_with(path, |file| file.write_all(bytes.get_ref()))
}
