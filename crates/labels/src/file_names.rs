//! How the label file of one recording is named after it.

use std::path::Path;

/// What programs put between a recording's name and the extension of its label file.
const ENDINGS: &[&str] = &[
    ".BirdNET.selection.table",
    ".BirdNET.results",
    ".Band.Limited.Energy.Detector.selections",
    ".selections",
    ".audacity",
    ".labels",
];
/// What people put there. A recording's own name may end like this too.
const HABITS: &[&str] = &["_labels", "-labels"];

/// The name of a recording's own selection table, as Raven would choose it. Folders stay.
pub fn raven_file_name(recording: &str) -> String {
    format!("{recording}.Table.1.selections.txt")
}

/// The name of a recording's own Audacity label file. Folders stay.
pub fn audacity_file_name(recording: &str) -> String {
    format!("{recording}.audacity.txt")
}

/// A file's name without its folders and extension.
pub(crate) fn file_stem(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

/// The recording that a label file of this stem is for. `is_recording` knows names to leave whole.
pub(crate) fn recording_of(stem: &str, is_recording: impl Fn(&str) -> bool) -> &str {
    let without = |endings: &[&str]| endings.iter().find_map(|it| strip_ending(stem, it));
    let without_table = || {
        let (rest, number) = strip_ending(stem, ".selections")?.rsplit_once('.')?;
        number.parse::<u32>().ok()?;
        strip_ending(rest, ".Table")
    };
    if is_recording(stem) {
        return stem;
    }
    without_table()
        .or_else(|| without(ENDINGS))
        .or_else(|| without(HABITS))
        .unwrap_or(stem)
}

fn strip_ending<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (rest, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    (!rest.is_empty() && end.eq_ignore_ascii_case(ending)).then_some(rest)
}
