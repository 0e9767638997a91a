//! The input is a byte of options, a line with the file's name, and the file.
#![no_main]

use std::num::NonZero;

use sedge_feature::{AudioError, AudioReader, Channel, Encoding, RawPcm};
use sedge_fuzz::{file, split};

/// A few bytes can stand for an hour of silence.
const MAX_SAMPLES: usize = 1 << 17;

libfuzzer_sys::fuzz_target!(init: allow_caught_panics(), |input: &[u8]| {
    if let Some((&options, rest)) = input.split_first() {
        run(options, rest);
    }
});

/// sedge turns symphonia's panics into errors. One that escapes still ends the run.
fn allow_caught_panics() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |place| place.file());
        if file.contains("crates/feature") || file.contains("fuzz_targets") {
            abort(panic);
        }
    }));
}

fn run(options: u8, input: &[u8]) {
    let (name, bytes) = split(input, b'\n');
    let name = String::from_utf8_lossy(&name[..name.len().min(64)]).replace(['/', '\0'], "_");
    let channel = NonZero::new(u16::from(options % 4)).map_or(Channel::Mean, Channel::Only);
    let path = file(&format!("{name}.wav"), bytes);
    check(AudioReader::open_channel(&path, channel));
    std::fs::remove_file(path).unwrap();

    let encoding = Encoding::ALL.get(usize::from(options >> 2 & 15));
    let raw = encoding.map(|&encoding| RawPcm {
        encoding,
        sample_rate: 8000,
        channels: (options >> 6).into(),
    });
    check(AudioReader::from_pipe(bytes, raw, channel));
}

fn check(reader: Result<AudioReader, AudioError>) {
    let Ok(mut reader) = reader else { return };
    if let Some(start) = reader.summary().start {
        assert_eq!(start.to_string().parse(), Ok(start));
    }
    let mut samples = Vec::new();
    while samples.len() < MAX_SAMPLES {
        match reader.read(&mut samples) {
            Ok(true) => {}
            Ok(false) => break,
            Err(_) => return,
        }
    }
    assert_eq!(reader.summary().samples, samples.len() as u64);
    assert!(!samples.is_empty() && samples.iter().sum::<f32>().is_finite());
}
