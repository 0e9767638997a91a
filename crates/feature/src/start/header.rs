//! Start times in the chunks of a WAV file.

use std::path::Path;

use super::{StartTime, name};

/// The chunks that may hold a start time.
#[derive(Default)]
pub(crate) struct Stamps {
    guano: Option<StartTime>,
}

impl Stamps {
    pub(crate) fn note(&mut self, tag: &[u8; 4], body: Vec<u8>) {
        if tag == b"guan" {
            let text = String::from_utf8_lossy(&body);
            let mut lines = text.lines();
            self.guano =
                lines.find_map(|line| line.strip_prefix("Timestamp:")?.trim().parse().ok());
        }
    }

    pub(crate) fn start(&self, path: Option<&Path>, _sample_rate: u32) -> Option<StartTime> {
        path.and_then(name::start).or(self.guano)
    }
}
