//! A WAV stream, whose header was written before its length was known.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::{Header, MAX_CHUNK_BYTES, is_metadata, is_wav};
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
    let audio = Audio {
        ahead: VecDeque::new(),
        pipe,
        layout,
        size: stated_size(&header),
        position: 0,
    };
    Ok((Box::new(Pcm::new(audio, layout, channel)?), header.stamps))
}

/// The audio bytes of a stream.
struct Audio<R> {
    /// Bytes that were looked at and put back.
    ahead: VecDeque<u8>,
    pipe: R,
    layout: RawPcm,
    /// The audio's length according to the last header, and how much of it has been read.
    size: u64,
    position: u64,
}

fn stated_size(header: &Header) -> u64 {
    let is_real = |size: &u64| *size > 0 && !PLACEHOLDERS.contains(size);
    header.data_size.filter(is_real).unwrap_or(u64::MAX)
}

impl<R: Read> Audio<R> {
    fn bytes(&mut self) -> impl Read {
        Read::chain(&mut self.ahead, &mut self.pipe)
    }

    /// Passes the stated end, and returns whether more audio follows: that of a second file, or
    /// that of a writer whose size was a guess.
    fn pass_end(&mut self) -> io::Result<bool> {
        let mut next = Vec::new();
        self.bytes().take(9).read_to_end(&mut next)?;
        let has_chunks = next.len() < 9
            || next.windows(4).take(2).any(is_wav)
            || is_metadata(&next, MAX_CHUNK_BYTES);
        self.ahead = next.into();
        if !has_chunks {
            self.size = u64::MAX;
            return Ok(true);
        }
        let (mut header, size) = (Header::default(), self.size);
        let outcome = header.read_chunks(&mut self.bytes(), size);
        let is_aligned = size.is_multiple_of(self.layout.frame_bytes() as u64);
        match outcome {
            Ok(())
                if is_aligned
                    && !header.format.is_empty()
                    && header.layout() == Some(self.layout) =>
            {
                (self.size, self.position) = (stated_size(&header), 0);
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
        if self.position == self.size && !self.pass_end()? {
            return Ok(0);
        }
        let left = self.size - self.position;
        let count = self.bytes().take(left).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
