pub type Result<T> = std::result::Result<T, Error>;

/// Why a metric could not be computed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the {name} must be {allowed}, not {value}")]
    Setting {
        name: &'static str,
        allowed: &'static str,
        value: f64,
    },
    #[error("an event must be matched by its onset, its offset or both")]
    NoCollar,
    #[error(
        "there are no scores for {count} of the reference's recordings, the first being {first}"
    )]
    NoScores { count: usize, first: String },
    #[error("the durations lack {count} of the reference's recordings, the first being {first}")]
    NoDuration { count: usize, first: String },
    #[error("the scores have no column for {}", .0.join(", "))]
    NoColumn(Vec<String>),
    #[error(
        "{filename} has {pairs} pairs of events within a collar of each other; the limit is {limit}"
    )]
    TooManyPairs {
        filename: String,
        pairs: usize,
        limit: usize,
    },
    #[error(
        "the recordings make {segments} segments, and the limit is {limit}; \
         the longest is {longest} with {seconds} seconds"
    )]
    TooManySegments {
        segments: f64,
        limit: f64,
        longest: String,
        seconds: f64,
    },
}

pub(crate) fn require(
    holds: bool,
    name: &'static str,
    allowed: &'static str,
    value: f64,
) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Setting {
            name,
            allowed,
            value,
        })
    }
}

pub(crate) fn require_share(name: &'static str, value: f64) -> Result<()> {
    require(
        value > 0.0 && value <= 1.0,
        name,
        "above 0 and at most 1",
        value,
    )
}

pub(crate) fn require_amount(name: &'static str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, "0 or more", value)
}
