//! A WAV stream, whose header was written before its length was known.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::{Header, is_metadata, is_wav};
use crate::Cause;
use crate::decode::pcm::Pcm;
use crate::decode::{Channel, Opened, RawPcm};

/// The sizes that sox and arecord state for an endless stream lie just below or at 2 GiB.
const PLACEHOLDERS: std::ops::RangeInclusive<u64> = 0x7ff0_0000..=0x8000_0000;

pub(in crate::decode) fn open<'a>(
    mut pipe: impl Read + Send + 'a,
    channel: Channel,
) -> Result<Opened<'a>, Cause> {
    let header = Header::read(&mut pipe).map_err(|cause| match cause {
        Cause::Unsupported => Cause::UnsupportedPipe,
        cause => cause,
    })?;
    let layout = header.layout().ok_or(Cause::UnsupportedPipe)?;
    let mut audio = Audio {
        ahead: VecDeque::new(),
        pipe,
        layout,
        left: 0,
        is_placeholder: false,
    };
    audio.expect(header.data_size);
    Ok((Box::new(Pcm::new(audio, layout, channel)?), header.stamps))
}

/// The audio bytes of a stream.
struct Audio<R> {
    /// Bytes that were looked at and put back.
    ahead: VecDeque<u8>,
    pipe: R,
    layout: RawPcm,
    /// Bytes until the stated end.
    left: u64,
    is_placeholder: bool,
}

impl<R: Read> Audio<R> {
    fn bytes(&mut self) -> impl Read {
        Read::chain(&mut self.ahead, &mut self.pipe)
    }

    fn expect(&mut self, size: Option<u64>) {
        let size = size.filter(|&size| size > 0).unwrap_or(u64::MAX);
        self.is_placeholder = PLACEHOLDERS.contains(&size);
        self.left = size - size % self.layout.frame_bytes().max(1) as u64;
    }

    /// Passes the stated end, and returns whether more audio follows. arecord repeats its header
    /// there, other writers just go on, and a whole file may have metadata there.
    fn pass_end(&mut self) -> io::Result<bool> {
        let mut next = Vec::new();
        self.bytes().take(9).read_to_end(&mut next)?;
        let has_chunks = next.windows(4).take(2).any(is_wav)
            || (!self.is_placeholder && (next.len() < 9 || is_metadata(&next, 1 << 24)));
        self.ahead = next.into();
        if !has_chunks {
            self.expect(None);
            return Ok(true);
        }
        let mut header = Header::default();
        let outcome = header.read_chunks(&mut self.bytes());
        match outcome {
            Ok(()) if !header.format.is_empty() && header.layout() == Some(self.layout) => {
                self.expect(header.data_size);
                Ok(true)
            }
            Ok(()) => Err(io::Error::other("a second WAV header changes the format")),
            Err(Cause::Io(error)) => Err(error),
            Err(_) => Ok(false),
        }
    }
}

impl<R: Read> Read for Audio<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            if !self.pass_end()? {
                return Ok(0);
            }
        }
        let left = self.left;
        let count = self.bytes().take(left).read(buffer)?;
        self.left -= count as u64;
        Ok(count)
    }
}
