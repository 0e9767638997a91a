use std::io::{self, Write};
use std::path::Path;

use sedge_feature::wav_bytes;
use sedge_labels::AtomicFile;

/// Writes mono samples as a 16-bit WAV file, atomically.
pub fn write_wav(path: &Path, samples: &[f32], sample_rate: u32) -> io::Result<()> {
    AtomicFile::write_with(path, |file| {
        file.write_all(&wav_bytes(samples, 1.0, sample_rate))
    })
}
