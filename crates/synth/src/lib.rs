//! Soundscapes with known sound events.
//!
//! [`mix`] makes a labelled set from folders of recorded events and backgrounds. [`generate`] makes
//! one from synthesised sounds.
//!
//! ```no_run
//! use sedge_synth::{Mix, mix};
//!
//! let settings = Mix {
//!     overlap: Some(2),
//!     ..Mix::new("events", "backgrounds", 1000)
//! };
//! let mixed = mix("scenes".as_ref(), &settings, |progress| eprintln!("{progress:?}"))?;
//! println!("{:?} at {} Hz", mixed.labels.classes(), mixed.sample_rate);
//! # Ok::<(), sedge_synth::Error>(())
//! ```

mod backgrounds;
mod bank;
mod error;
mod events;
mod generate;
mod inputs;
mod mix;
mod mixer;
mod scene;
mod set;
mod sounds;
mod spool;
mod wav;

pub use error::Error;
pub use generate::{Settings, generate};
pub use mix::{Mix, Mixed, Progress, mix};
pub use wav::write_wav;

/// A named algorithm, so that a seed outlives versions of `rand`.
type Random = rand::rngs::Xoshiro256PlusPlus;
