//! When a recording started.

mod header;
mod name;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

pub(crate) use header::Stamps;

use crate::ParseError;

/// What a recorder's clock showed, to the millisecond, with its UTC offset if that is stated.
///
/// Its text is ISO 8601: `2024-05-01T05:30:00.000` or `2024-05-01T05:30:00.000+02:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StartTime {
    clock: DateTime,
    offset: Option<Offset>,
}

impl StartTime {
    /// The same clock `seconds` later. It follows no change to or from summer time.
    #[must_use]
    pub fn after(self, seconds: f64) -> Self {
        let step = SignedDuration::from_millis((seconds * 1e3).round() as i64);
        Self::new(self.clock.saturating_add(step), self.offset)
    }

    /// The header's time, unless the name gives another: the pieces of a split file inherit its
    /// header, and a name is what a user can correct.
    pub(crate) fn find(stamps: &Stamps, path: Option<&Path>, sample_rate: u32) -> Option<Self> {
        match (stamps.best(sample_rate), path.and_then(name::start)) {
            (Some(header), Some(name))
                if header.clock.duration_since(name.clock).abs().as_secs() == 0 =>
            {
                Some(Self::new(header.clock, header.offset.or(name.offset)))
            }
            (header, name) => name.or(header),
        }
    }

    fn new(clock: DateTime, offset: Option<Offset>) -> Self {
        let excess = SignedDuration::from_nanos((clock.subsec_nanosecond() % 1_000_000).into());
        Self {
            clock: clock.saturating_sub(excess),
            offset,
        }
    }
}

impl fmt::Display for StartTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.clock)?;
        let Some(offset) = self.offset else {
            return Ok(());
        };
        let sign = if offset.is_negative() { '-' } else { '+' };
        let minutes = offset.seconds().abs() / 60;
        write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
    }
}

impl FromStr for StartTime {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let pieces = Pieces::parse(text).ok()?;
            let offset = pieces.to_numeric_offset();
            let clock = pieces.date().to_datetime(pieces.time()?);
            let is_in_minutes = offset.is_none_or(|offset| offset.seconds() % 60 == 0);
            is_in_minutes.then(|| Self::new(clock, offset))
        };
        parse().ok_or_else(|| ParseError::new(text, "a date and time such as 2024-05-01T05:30:00"))
    }
}

impl From<StartTime> for String {
    fn from(time: StartTime) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for StartTime {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}
