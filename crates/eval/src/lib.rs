//! The metrics of sound event detection.
//!
//! [`Decisions`] scores detected events: event-based, segment-based and intersection-based F and
//! error rate, and clip tagging. [`Scored`] scores frame scores over all thresholds (PSDS,
//! best-threshold F, average precision, mpAUC) and against soft labels. Both take a [`Setup`],
//! which can ask for an [`Interval`] on every figure. [`Ranking`] compares systems.
//!
//! ```
//! use sedge_eval::{Collars, Decisions, Setup};
//! use sedge_labels::{Event, StrongTable};
//!
//! let mut reference = StrongTable::new();
//! reference.insert("yard.wav", vec![Event::new(0.7, 2.0, "Dog"), Event::new(4.0, 5.0, "Cat")]);
//! let mut detections = StrongTable::new();
//! detections.insert("yard.wav", vec![Event::new(0.9, 1.9, "Dog")]);
//!
//! let decisions = Decisions::new(&reference, &detections, &Setup::default());
//! assert_eq!(decisions.event(&Collars::default())?.macro_f(), Some(0.5));
//! assert_eq!(decisions.segment(1.0)?.micro.precision.value, Some(1.0));
//! # Ok::<(), sedge_eval::Error>(())
//! ```

mod collars;
mod corpus;
mod error;
mod figures;
mod hard;
mod interval;
mod matching;
mod overlap;
mod ranking;
mod scored;
mod segments;
mod soft;
mod sweep;

pub use collars::Collars;
pub use corpus::{Compat, Notes, Setup};
pub use error::{Error, Result};
pub use figures::{ClassRates, Figure, Rates, Scalar, Summary};
pub use hard::{Confusion, Decisions};
pub use interval::{Interval, Unit};
pub use overlap::Criteria;
pub use ranking::{Ranking, ranking_score};
pub use scored::Scored;
pub use segments::Pooling;
pub use soft::{KLD_CLAMP, Resolution, SoftScores};
pub use sweep::{Counting, OperatingPoint, Psds, PsdsSettings, Staircase};
