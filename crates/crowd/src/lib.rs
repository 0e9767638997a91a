//! Voters' competences and soft labels from crowd votes.
//!
//! Voters tag overlapping windows. MACE (Hovy et al., 2013) estimates how often each of them knows
//! the answer, and those competences weight the votes, as in MAESTRO (Martín-Morató and Mesaros,
//! 2023).
//!
//! ```no_run
//! use sedge_crowd::{Poll, Threshold};
//!
//! let poll = Poll::new(&sedge_labels::VoteTable::read("votes.tsv")?)?;
//! let consensus = poll.consensus(&poll.competences(0));
//! let events = consensus.to_strong(Threshold::MidRange);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod consensus;
mod mace;
mod poll;
mod simulate;

pub use consensus::{Consensus, Threshold};
pub use poll::{MAX_OPINIONS, Poll, Voter};
pub use simulate::SimulatedCrowd;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no vote names a class")]
    NoClasses,
    #[error(
        "{votes} votes on {classes} classes are past the limit of {MAX_OPINIONS} votes times classes"
    )]
    TooManyOpinions { votes: usize, classes: usize },
    #[error("the duration of {0} is not known")]
    NoDuration(String),
    #[error("cannot simulate this crowd: {0}")]
    Simulation(&'static str),
}
