//! The part of an M4A file's samples that is the recording. symphonia reads no edit lists, so
//! every sound would be late by the encoder's delay.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::units::TimeBase;

use crate::Cause;

/// Boxes beyond these at one level are not looked at.
const MAX_BOXES: usize = 1024;

/// The decoded samples to keep.
#[derive(Clone, Copy)]
pub(super) struct Edit {
    pub(super) delay: u64,
    pub(super) length: Option<u64>,
}

/// Whether the file ends inside its audio. It fails if the cut took the index of the packets,
/// which most writers put last.
pub(super) fn is_cut(file: &mut File, length: u64) -> Result<bool, Cause> {
    let index = find(file, 0..length, &[b"moov"])?;
    let audio = find(file, 0..length, &[b"mdat"])?;
    file.rewind()?;
    if index.first().is_none_or(|index| index.end > length) {
        return Err(Cause::NoIndex);
    }
    Ok(audio.last().is_some_and(|audio| audio.end > length))
}

/// What the file states, in its edit list or in Apple's `iTunSMPB` tag.
pub(super) fn edit(
    path: &Path,
    format: &mut dyn FormatReader,
    sample_rate: u32,
) -> io::Result<Option<Edit>> {
    let listed = first_edit(&mut File::open(path)?)?.and_then(|edit| {
        let track = format.default_track(TrackType::Audio)?;
        let delay = samples(edit.delay, track.time_base?, sample_rate);
        let movie_time = format.media_info().time_base?;
        // The list's length is rounded up to the movie's coarser unit of time.
        let exact = track.num_frames.and_then(|all| all.checked_sub(delay));
        let length = edit
            .length
            .map(|length| samples(length, movie_time, sample_rate).min(exact.unwrap_or(u64::MAX)));
        Some(Edit { delay, length })
    });
    let delayed = listed.filter(|edit| edit.delay > 0);
    Ok(delayed.or_else(|| apple_tag(format)).or(listed))
}

pub(super) fn samples(ticks: u64, unit: TimeBase, sample_rate: u32) -> u64 {
    let scaled = u128::from(ticks) * u128::from(unit.numer.get()) * u128::from(sample_rate);
    u64::try_from(scaled.div_ceil(unit.denom.get().into())).unwrap_or(u64::MAX)
}

/// The tag is hexadecimal: zero, the delay, the padding and the length.
fn apple_tag(format: &mut dyn FormatReader) -> Option<Edit> {
    let mut metadata = format.metadata();
    let tags = &metadata.skip_to_latest()?.media.tags;
    let tag = tags.iter().find(|tag| tag.raw.key.ends_with("iTunSMPB"))?;
    let text = tag.raw.value.to_string();
    let field = |index| u64::from_str_radix(text.split_whitespace().nth(index)?, 16).ok();
    Some(Edit {
        delay: field(1)?,
        length: field(3).filter(|&length| length > 0),
    })
}

/// The sound track's first edit, with its delay in the track's unit of time and its length in
/// the movie's. It has a length only if no other edit follows.
fn first_edit(file: &mut File) -> io::Result<Option<Edit>> {
    for track in find(file, 0..u64::MAX, &[b"moov", b"trak"])? {
        let handler = content(file, track.clone(), &[b"mdia", b"hdlr"])?;
        if handler.get(8..12) != Some(b"soun") {
            continue;
        }
        let list = content(file, track, &[b"edts", b"elst"])?;
        let width = if list.first() == Some(&1) { 8 } else { 4 };
        let mut edits = (list.get(8..).unwrap_or_default())
            .chunks_exact(2 * width + 4)
            // A negative start marks a pause before the sound.
            .filter(|entry| entry[width] < 0x80);
        return Ok(edits.next().map(|entry| Edit {
            delay: big_endian(&entry[width..2 * width]),
            length: Some(big_endian(&entry[..width]))
                .filter(|&it| it > 0 && edits.next().is_none()),
        }));
    }
    Ok(None)
}

/// The first bytes in the first box at `path`, or none.
fn content(file: &mut File, within: Range<u64>, path: &[&[u8; 4]]) -> io::Result<Vec<u8>> {
    match find(file, within, path)?.into_iter().next() {
        Some(body) => read(file, body, 128),
        None => Ok(Vec::new()),
    }
}

/// The bodies of the boxes at `path`, below the first box of each earlier name in it.
fn find(file: &mut File, within: Range<u64>, path: &[&[u8; 4]]) -> io::Result<Vec<Range<u64>>> {
    let (mut at, end) = (within.start, within.end.min(file.metadata()?.len()));
    let mut found = Vec::new();
    for _ in 0..MAX_BOXES {
        let header = read(file, at..end, 16)?;
        let (skip, size) = match header.get(..4).map(big_endian) {
            Some(0) => (8, end - at),
            Some(1) => (16, header.get(8..16).map_or(0, big_endian)),
            size => (8, size.unwrap_or(0)),
        };
        if size < skip || header.len() < 8 {
            break;
        }
        let body = at + skip..at.saturating_add(size);
        at = body.end;
        match path {
            [name] if header[4..8] == **name => found.push(body),
            [name, below @ ..] if header[4..8] == **name => return find(file, body, below),
            _ => {}
        }
    }
    Ok(found)
}

fn read(file: &mut File, range: Range<u64>, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !range.is_empty() {
        file.seek(SeekFrom::Start(range.start))?;
        file.take(most.min(range.end - range.start))
            .read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}
