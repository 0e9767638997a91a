//! Losses for sound event detection: BCE, MSE and connectionist temporal localisation (CTL).
//!
//! Each gives a tensor of one value that burn's autodiff follows back to the scores.

mod ctl;
mod pointwise;

pub use ctl::{Ctl, Sequence, oracle};
pub use pointwise::Targets;
