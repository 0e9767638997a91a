//! Sound event detection: train on labelled audio, detect events, score the result.
//!
//! ```no_run
//! let detector = sedge::Detector::load("run/model.safetensors")?;
//! for event in detector.detect_file("dawn.flac")?.events {
//!     println!("{} from {} s to {} s", event.class, event.onset, event.offset);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use sedge_compute::{self as compute, DeviceChoice, Processor};
pub use sedge_crowd as crowd;
pub use sedge_datasets as datasets;
pub use sedge_detect::{self as detect, Detection, Detector};
pub use sedge_eval as eval;
pub use sedge_feature as feature;
pub use sedge_labels::{self as labels, Event};
pub use sedge_loss as loss;
pub use sedge_model::{self as model, Model};
pub use sedge_recipes::{self as recipes, Recipe};
pub use sedge_review as review;
pub use sedge_synth as synth;
pub use sedge_train as train;
