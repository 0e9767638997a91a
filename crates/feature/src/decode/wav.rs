//! WAV and RF64. symphonia reads no RF64 and refuses wrong chunk sizes, which recorders do write,
//! so the chunks are found here. It still decodes µ-law, A-law and ADPCM.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Take};

use super::{BLOCK, Source, packets};
use crate::Cause;

const INTEGER: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xfffe;
/// The size that RF64 and streaming writers put in a 32-bit field.
const UNKNOWN_SIZE: u64 = u32::MAX as u64;
const MAX_READ_BYTES: usize = 1 << 18;

/// Appends the mean of each group of channels.
type Mix = fn(bytes: &[u8], channels: usize, samples: &mut Vec<f32>);

struct Pcm {
    data: Take<File>,
    bytes: Vec<u8>,
    mix: Mix,
    channels: usize,
    sample_rate: u32,
}

impl Source for Pcm {
    fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    fn read(&mut self, samples: &mut Vec<f32>, _: &mut Vec<String>) -> Result<bool, Cause> {
        let count = self.data.limit().min(self.bytes.len() as u64) as usize;
        self.data.read_exact(&mut self.bytes[..count])?;
        (self.mix)(&self.bytes[..count], self.channels, samples);
        Ok(count > 0)
    }
}

pub(super) fn open(
    mut file: File,
    length: u64,
    warnings: &mut Vec<String>,
) -> Result<Box<dyn Source>, Cause> {
    let (format, data_bytes) =
        find_data(&mut file, length, warnings).map_err(|cause| match cause {
            Cause::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => Cause::CutHeader,
            cause => cause,
        })?;
    let field = |at: usize| little_endian(&format[at..at + 2]) as u16;
    let encoding = if field(0) == EXTENSIBLE && format.len() >= 26 {
        field(24)
    } else {
        field(0)
    };
    let (channels, width) = (usize::from(field(2)), usize::from(field(14).div_ceil(8)));
    if channels == 0 {
        return Err(Cause::Damaged("its header gives no channels"));
    }
    // Some writers state 24 bits and store 32. A block size that fits no width is just wrong.
    let stored = usize::from(field(12)) / channels;
    let width = if encoding == INTEGER && (width, stored) == (3, 4) {
        stored
    } else {
        width
    };

    // Integers are aligned to the top of their bytes, so fewer valid bits need no shift.
    let mix: Mix = match (encoding, width) {
        (INTEGER, 1) => |b, c, s| mix(b, c, s, |[byte]| (f32::from(byte) - 128.0) / 128.0),
        (INTEGER, 2) => |b, c, s| mix(b, c, s, |x| f32::from(i16::from_le_bytes(x)) / 32768.0),
        (INTEGER, 3) => |b, c, s| mix(b, c, s, |[x, y, z]| from_32_bits([0, x, y, z])),
        (INTEGER, 4) => |b, c, s| mix(b, c, s, from_32_bits),
        (FLOAT, 4) => |b, c, s| mix(b, c, s, f32::from_le_bytes),
        (FLOAT, 8) => |b, c, s| mix(b, c, s, |x| f64::from_le_bytes(x) as f32),
        _ => {
            let repaired =
                Cursor::new(plain_header(&format, data_bytes)).chain(file.take(data_bytes));
            return packets::open(packets::forward_only(repaired), None, warnings);
        }
    };
    let frame_bytes = channels * width;
    let partial = data_bytes % frame_bytes as u64;
    if partial > 0 {
        warnings.push("the audio ends in the middle of a sample, which is left out".into());
    }
    Ok(Box::new(Pcm {
        data: file.take(data_bytes - partial),
        bytes: vec![0; frame_bytes * (MAX_READ_BYTES / frame_bytes).clamp(1, BLOCK)],
        mix,
        channels,
        sample_rate: little_endian(&format[4..8]) as u32,
    }))
}

fn from_32_bits(bytes: [u8; 4]) -> f32 {
    i32::from_le_bytes(bytes) as f32 / 2_147_483_648.0
}

fn mix<const WIDTH: usize>(
    bytes: &[u8],
    channels: usize,
    samples: &mut Vec<f32>,
    value: impl Fn([u8; WIDTH]) -> f32,
) {
    let (values, _) = bytes.as_chunks::<WIDTH>();
    // A channel count that the compiler knows lets it vectorise the usual cases.
    match channels {
        1 => samples.extend(values.iter().map(|&only| value(only))),
        2 => samples.extend(
            values
                .as_chunks()
                .0
                .iter()
                .map(|&[a, b]| (value(a) + value(b)) / 2.0),
        ),
        _ => samples.extend(
            values
                .chunks_exact(channels)
                .map(|frame| frame.iter().map(|&x| value(x)).sum::<f32>() / channels as f32),
        ),
    }
}

/// Returns the format chunk and the number of audio bytes, with `file` at the first of them.
fn find_data(
    file: &mut File,
    length: u64,
    warnings: &mut Vec<String>,
) -> Result<(Vec<u8>, u64), Cause> {
    let (_, mut riff_size) = read_chunk_header(file)?;
    if read_array(file)? != *b"WAVE" {
        return Err(Cause::Unsupported);
    }
    let (mut format, mut long_data_size) = (None, None);
    let declared = loop {
        let (tag, size) = read_chunk_header(file)?;
        let next = file.stream_position()? + size.next_multiple_of(2);
        match &tag {
            b"data" if size == UNKNOWN_SIZE => break long_data_size,
            b"data" => break Some(size),
            b"ds64" => {
                riff_size = u64::from_le_bytes(read_array(file)?);
                long_data_size = Some(u64::from_le_bytes(read_array(file)?));
            }
            b"fmt " if (16..=1024).contains(&size) => {
                file.read_exact(format.insert(vec![0; size as usize]))?;
            }
            _ if !is_tag(tag) => return Err(Cause::Damaged("its header leads to no audio data")),
            _ => {}
        }
        file.seek(SeekFrom::Start(next))?;
    };
    let format = format.ok_or(Cause::Damaged("no valid format chunk precedes the audio"))?;

    let start = file.stream_position()?;
    let present = length.saturating_sub(start);
    let Some(declared) = declared else {
        return Ok((format, present));
    };
    let is_complete = declared <= present && ends_a_chunk(file, start + declared, length)?;
    file.seek(SeekFrom::Start(start))?;
    if !is_complete {
        warnings.push(format!(
            "the header gives {declared} bytes of audio, but the file has {present}; \
             all of those are read"
        ));
        return Ok((format, present));
    }
    if riff_size.saturating_add(8) < start + declared || riff_size > length {
        warnings.push("the header gives a wrong RIFF size, which is ignored".into());
    }
    Ok((format, declared))
}

/// Whether the file ends at `position` or goes on with metadata. Otherwise the audio goes on,
/// because the recorder stopped before it could write the final size.
fn ends_a_chunk(file: &mut File, position: u64, length: u64) -> io::Result<bool> {
    // Writers disagree about the byte that pads an odd size.
    for position in [position, position + 1] {
        if position + 8 > length {
            return Ok(true);
        }
        file.seek(SeekFrom::Start(position))?;
        let (tag, size) = read_chunk_header(file)?;
        let is_foreign_tag = matches!(&tag[..3], b"ID3" | b"TAG" | b"APE");
        if is_foreign_tag || (is_tag(tag) && size <= (length - position).max(1 << 16)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_tag(tag: [u8; 4]) -> bool {
    tag.iter().all(|byte| (b' '..=b'~').contains(byte))
}

fn read_chunk_header(file: &mut File) -> io::Result<([u8; 4], u64)> {
    let [a, b, c, d, size @ ..] = read_array::<8>(file)?;
    Ok(([a, b, c, d], little_endian(&size)))
}

fn read_array<const N: usize>(file: &mut File) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// A header with nothing in it for symphonia to refuse.
fn plain_header(format: &[u8], data_bytes: u64) -> Vec<u8> {
    let size = |bytes: u64| (bytes.min(UNKNOWN_SIZE) as u32).to_le_bytes();
    // It insists on the extension size, which old writers leave out.
    let mut format = format.to_vec();
    format.resize(format.len().max(18).next_multiple_of(2), 0);
    let format_size = size(format.len() as u64);
    [
        b"RIFF",
        &size(UNKNOWN_SIZE)[..],
        b"WAVEfmt ",
        &format_size,
        &format,
        b"data",
        &size(data_bytes),
    ]
    .concat()
}
