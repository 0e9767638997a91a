//! Losses for sound event detection: BCE, MSE, CTC and connectionist temporal localisation (CTL).
//!
//! Each gives a tensor of one value that burn's autodiff follows back to the scores.

mod ctc;
mod ctl;
mod pointwise;

pub use ctc::Ctc;
pub use ctl::{Ctl, Sequence, ctl_against_teacher, oracle};
pub use pointwise::{NO_TARGET, Targets};
