//! Start times in file names.

use std::path::Path;

use jiff::civil::DateTime;

use super::StartTime;

pub(super) fn start(path: &Path) -> Option<StartTime> {
    let stem = path.file_stem()?.to_str()?;
    let clock = DateTime::strptime("%Y%m%d_%H%M%S", stem.get(stem.len().checked_sub(15)?..)?);
    Some(StartTime::new(clock.ok()?, None))
}
