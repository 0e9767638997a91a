//! Finds the holes in a damaged MP3 or ADTS file. Its frames carry no time, and symphonia skips
//! what it cannot parse without a word, so every later sound would come early.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

/// Follows the decoded frames through a second handle on the file.
pub(super) struct FrameTracker {
    file: BufReader<File>,
    /// The most bytes before a frame's packet that belong to that frame.
    header_bytes: u64,
    frames: u64,
    frame_bytes: u64,
}

impl FrameTracker {
    pub(super) fn open(path: &Path, header_bytes: u64) -> io::Result<Self> {
        Ok(Self {
            file: BufReader::new(File::open(path)?),
            header_bytes,
            frames: 0,
            frame_bytes: 0,
        })
    }

    /// How many frames of the mean size would fit between the last good frame and this one.
    pub(super) fn frames_lost_before(&mut self, frame: &[u8]) -> io::Result<u64> {
        let mut window = vec![0; frame.len()];
        self.file.read_exact(&mut window)?;
        // Tags come before the first frame, and between files that were joined.
        let is_tag = self.frames == 0 || window.starts_with(b"ID3") || window.starts_with(b"TAG");
        let mut skipped = 0;
        if window != frame {
            let mut window = VecDeque::from(window);
            while !window.iter().eq(frame) {
                let mut byte = [0];
                self.file.read_exact(&mut byte)?;
                window.pop_front();
                window.push_back(byte[0]);
                skipped += 1;
            }
        }
        let header = self.header_bytes.min(skipped);
        skipped -= header;
        self.frames += 1;
        self.frame_bytes += header + frame.len() as u64;
        let lost = (skipped * self.frames + self.frame_bytes / 2) / self.frame_bytes.max(1);
        Ok(if is_tag || skipped == 0 {
            0
        } else {
            lost.max(1)
        })
    }
}
