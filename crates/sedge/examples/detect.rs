//! Prints the events in a recording: `cargo run --release --example detect -- MODEL AUDIO`

use anyhow::{Result, bail};
use sedge::Detector;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [model, audio] = &arguments[..] else {
        bail!("usage: detect MODEL AUDIO");
    };
    let detector = Detector::load(model)?;
    for event in detector.detect_file(audio)?.events {
        println!(
            "{} from {:.2} s to {:.2} s",
            event.class, event.onset, event.offset
        );
    }

    // Mono samples in memory work too, at any rate.
    let silence = vec![0.0; 5 * 48_000];
    let found = detector.detect_samples(&silence, 48_000)?;
    println!("{} events in five seconds of silence", found.events.len());
    Ok(())
}
