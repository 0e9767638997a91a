//! A WAV file, whose length is a check on the sizes in its header.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};

use super::{Header, UNKNOWN_SIZE, is_metadata};
use crate::Cause;
use crate::decode::pcm::Pcm;
use crate::decode::{Channel, Opened, packets};

pub(in crate::decode) fn open(
    mut file: File,
    length: u64,
    channel: Channel,
    warnings: &mut Vec<String>,
) -> Result<Opened<'static>, Cause> {
    let mut header = Header::read(&mut file)?;
    channel.index(header.channels().into())?;
    let start = file.stream_position()?;
    let size = audio_size(&mut file, &header, start, length, warnings)?;
    if start + size < length {
        file.seek(SeekFrom::Start(start + size))?;
        // Only the start time is wanted from there, and whatever else follows does no harm.
        let mut trailer = Header {
            stamps: header.stamps,
            ..Header::default()
        };
        let _ = trailer.read_chunks(&mut file, size);
        header.stamps = trailer.stamps;
    }
    file.seek(SeekFrom::Start(start))?;
    let data = file.take(size);
    let source = match header.layout() {
        Some(layout) => Box::new(Pcm::new(data, layout, channel)?),
        None => {
            let repaired = Cursor::new(plain_header(&header.format, size)).chain(data);
            packets::open(packets::forward_only(repaired), None, channel, warnings)?
        }
    };
    Ok((source, header.stamps))
}

/// The number of audio bytes from `start` on.
fn audio_size(
    file: &mut File,
    header: &Header,
    start: u64,
    length: u64,
    warnings: &mut Vec<String>,
) -> Result<u64, Cause> {
    let present = length.saturating_sub(start);
    let Some(declared) = header.data_size else {
        return Ok(present);
    };
    // Audio can look like a chunk by chance, which must not cost a whole recording.
    let is_unfinished = declared == 0 && header.riff_size.saturating_add(8) != length;
    let is_complete = declared <= present && !is_unfinished && {
        let mut next = Vec::new();
        file.seek(SeekFrom::Start(start + declared))?;
        file.take(9).read_to_end(&mut next)?;
        next.len() < 9 || is_metadata(&next, present - declared)
    };
    if !is_complete {
        warnings.push(format!(
            "the header gives {declared} bytes of audio, but the file has {present}; \
             all of those are read"
        ));
        return Ok(present);
    }
    if header.riff_size.saturating_add(8) < start + declared || header.riff_size > length {
        warnings.push("the header gives a wrong RIFF size, which is ignored".into());
    }
    Ok(declared)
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
