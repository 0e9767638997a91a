//! The chunks of WAV and RF64. symphonia reads no RF64 and refuses wrong chunk sizes, which
//! recorders do write, so they are found here. It still decodes µ-law, A-law and ADPCM.

pub(super) mod file;
pub(super) mod pipe;

use std::io::{self, Read};

use super::{Encoding, RawPcm};
use crate::Cause;
use crate::start::Stamps;

const INTEGER: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xfffe;
/// The size that RF64 and streaming writers put in a 32-bit field.
const UNKNOWN_SIZE: u64 = u32::MAX as u64;
const MAX_CHUNK_BYTES: u64 = 64 << 20;
const MAX_CHUNKS: usize = 1024;
/// The rest of a longer chunk is skipped.
const KEPT_CHUNK_BYTES: u64 = 1 << 16;

pub(super) fn is_wav(start: &[u8]) -> bool {
    matches!(start.first_chunk(), Some(b"RIFF" | b"RF64" | b"BW64"))
}

/// What the chunks around the audio say.
#[derive(Default)]
struct Header {
    riff_size: u64,
    /// `None` if the writer did not know it.
    data_size: Option<u64>,
    format: Vec<u8>,
    stamps: Stamps,
}

impl Header {
    /// Reads from the start of a file to its first audio byte.
    fn read(bytes: &mut impl Read) -> Result<Self, Cause> {
        let start: [u8; 12] = read_array(bytes)?;
        if !is_wav(&start) || !start.ends_with(b"WAVE") {
            return Err(Cause::Unsupported);
        }
        let mut header = Self {
            riff_size: little_endian(&start[4..8]),
            ..Self::default()
        };
        header.read_chunks(bytes, 0)?;
        if header.format.is_empty() {
            return Err(Cause::Damaged("no valid format chunk precedes the audio"));
        }
        Ok(header)
    }

    /// Takes in the chunks before the next audio byte, which follow a chunk of `last_size` bytes.
    fn read_chunks(&mut self, bytes: &mut impl Read, mut last_size: u64) -> Result<(), Cause> {
        let mut long_data_size = None;
        for _ in 0..MAX_CHUNKS {
            let mut start: [u8; 8] = read_array(bytes)?;
            // A byte should follow a chunk of odd size, but some writers leave it out.
            let is_known = matches!(&start[..4], b"fmt " | b"data" | b"LIST" | b"guan" | b"bext");
            if last_size % 2 == 1 && !is_known && !is_wav(&start) {
                start.rotate_left(1);
                [start[7]] = read_array(bytes)?;
            }
            let (tag, size) =
                chunk_header(start).ok_or(Cause::Damaged("its header leads to no audio data"))?;
            if &tag == b"data" {
                self.data_size = (size != UNKNOWN_SIZE).then_some(size).or(long_data_size);
                return Ok(());
            }
            // In a pipe, a second file may follow the first.
            let size = if is_wav(&tag) { 4 } else { size };
            last_size = size;
            if size > MAX_CHUNK_BYTES {
                return Err(Cause::Limit("a chunk of metadata is larger than 64 MiB"));
            }
            let (mut chunk, mut body) = (bytes.take(size), Vec::new());
            chunk
                .by_ref()
                .take(KEPT_CHUNK_BYTES)
                .read_to_end(&mut body)?;
            io::copy(&mut chunk, &mut io::sink())?;
            match &tag {
                b"ds64" if body.len() >= 16 => {
                    self.riff_size = little_endian(&body[..8]);
                    long_data_size = Some(little_endian(&body[8..16]));
                }
                b"fmt " if (16..=1024).contains(&body.len()) => self.format = body,
                _ => self.stamps.note(&tag, &body),
            }
        }
        Err(Cause::Limit("the header has more than 1,024 chunks"))
    }

    fn field(&self, at: usize) -> u16 {
        little_endian(&self.format[at..at + 2]) as u16
    }

    fn sample_rate(&self) -> u32 {
        little_endian(&self.format[4..8]) as u32
    }

    fn channels(&self) -> u16 {
        self.field(2)
    }

    /// `None` if the samples are compressed.
    fn layout(&self) -> Option<RawPcm> {
        let kind = match self.field(0) {
            EXTENSIBLE if self.format.len() >= 26 => self.field(24),
            kind => kind,
        };
        let stored = self.field(12).checked_div(self.channels());
        let encoding = match (kind, self.field(14).div_ceil(8)) {
            (INTEGER, 1) => Encoding::U8,
            (INTEGER, 2) => Encoding::S16Le,
            // Some writers state 24 bits and store 32. Any other odd block size is just wrong.
            (INTEGER, 3) if stored != Some(4) => Encoding::S24Le,
            (INTEGER, 3 | 4) => Encoding::S32Le,
            (FLOAT, 4) => Encoding::F32Le,
            (FLOAT, 8) => Encoding::F64Le,
            _ => return None,
        };
        Some(RawPcm {
            encoding,
            sample_rate: self.sample_rate(),
            channels: self.channels(),
        })
    }
}

/// Whether `next`, the nine bytes after the audio's stated end, start metadata of at most `room`
/// bytes. Otherwise the audio goes on, because its writer could not put in the final size.
fn is_metadata(next: &[u8], room: u64) -> bool {
    // Writers disagree about the byte that pads an odd size.
    next.array_windows().any(|&start: &[u8; 8]| {
        matches!(&start[..3], b"ID3" | b"TAG" | b"APE")
            || chunk_header(start).is_some_and(|(_, size)| size <= room.max(KEPT_CHUNK_BYTES))
    })
}

fn chunk_header([a, b, c, d, size @ ..]: [u8; 8]) -> Option<([u8; 4], u64)> {
    let tag = [a, b, c, d];
    let is_text = tag.iter().all(|byte| (b' '..=b'~').contains(byte));
    is_text.then(|| (tag, little_endian(&size)))
}

fn read_array<const N: usize>(bytes: &mut impl Read) -> Result<[u8; N], Cause> {
    let mut array = [0; N];
    match bytes.read_exact(&mut array) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(Cause::CutHeader),
        result => Ok(result.map(|()| array)?),
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}
