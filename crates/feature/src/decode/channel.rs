//! How several channels become one.

use std::fmt;
use std::num::NonZero;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Cause, MAX_CHANNELS, ParseError};

/// Which part of a recording is heard. Its text is `mean` or a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    #[default]
    Mean,
    /// Counted from 1.
    #[serde(untagged)]
    Only(NonZero<u16>),
}

impl Channel {
    /// The index of the one channel to take of `channels`, or `None` for their mean.
    pub(super) fn index(self, channels: usize) -> Result<Option<usize>, Cause> {
        match self {
            _ if !(1..=MAX_CHANNELS).contains(&channels) => Err(Cause::Channels(channels)),
            Self::Mean => Ok(None),
            Self::Only(wanted) => match usize::from(wanted.get()) {
                wanted if wanted > channels => Err(Cause::MissingChannel { wanted, channels }),
                wanted => Ok(Some(wanted - 1)),
            },
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Mean => f.pad("mean"),
            Self::Only(number) => number.fmt(f),
        }
    }
}

impl FromStr for Channel {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.eq_ignore_ascii_case("mean") {
            return Ok(Self::Mean);
        }
        text.parse()
            .map(Self::Only)
            .map_err(|_| ParseError::new(text, "`mean` or a channel's number, counted from 1"))
    }
}
