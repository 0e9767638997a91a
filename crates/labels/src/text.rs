//! Turns a file into text, within limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

const MIB: u64 = 1 << 20;
/// Some 30 million events, or ten hours of scores for 300 classes.
const MAX_FILE_BYTES: u64 = 2048 * MIB;
/// A pipe or device shows its size only by filling memory, so it gets less.
const MAX_STREAM_BYTES: u64 = 256 * MIB;
/// Every cell of a row takes more memory than its text does.
const MAX_LINE_BYTES: u64 = 16 * MIB;

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bytes(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.as_bytes().contains(&0) {
        let good = text.split([char::REPLACEMENT_CHARACTER, '\0']).next();
        let line = good.unwrap_or_default().matches('\n').count() as u64 + 1;
        let cause = "this is not UTF-8 text; save the table as UTF-8 (in Excel, as \"CSV UTF-8\")";
        return Err(Error::line(path, line, cause));
    }
    let is_long = |text: &str| text.len() as u64 > MAX_LINE_BYTES;
    if is_long(&text)
        && let Some(index) = text.split('\n').position(|it| it.split('\r').any(is_long))
    {
        let cause = format!("the line is past the limit of {} MiB", MAX_LINE_BYTES / MIB);
        return Err(Error::line(path, index as u64 + 1, cause));
    }
    Ok(text.into_owned())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::Unreadable {
        path: path.into(),
        cause,
    };
    let file = File::open(path).map_err(unreadable)?;
    let about = file.metadata().map_err(unreadable)?;
    let (limit, what) = if about.is_file() {
        (MAX_FILE_BYTES, "a table")
    } else {
        (MAX_STREAM_BYTES, "a table from a pipe or device")
    };
    if about.len() <= limit {
        let mut bytes = Vec::with_capacity(about.len() as usize);
        let mut file = file.take(limit + 1);
        if file.read_to_end(&mut bytes).map_err(unreadable)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    let cause = format!("it is past the limit of {} MiB for {what}", limit / MIB);
    Err(Error::file(path, cause))
}
