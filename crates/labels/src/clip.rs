use std::path::Path;

/// The endings, in any letter case, that mark a file as a recording.
pub const AUDIO_EXTENSIONS: &[&str] = &[
    "aac", "aif", "aifc", "aiff", "bwf", "flac", "m4a", "mp3", "oga", "ogg", "opus", "rf64", "w64",
    "wav", "wave", "wavex",
];

/// A recording's name without its audio extension, by which tables and score files are joined.
///
/// Other dots stay: `Y1_30.000_40.000` and `Y1_30.000_40.000.wav` are one clip.
pub fn clip_id(filename: &str) -> &str {
    match filename.rsplit_once('.') {
        Some((stem, extension)) if is_one_of(extension, AUDIO_EXTENSIONS) => stem,
        _ => filename,
    }
}

/// Whether the name ends in one of [`AUDIO_EXTENSIONS`].
pub fn has_audio_extension(path: impl AsRef<Path>) -> bool {
    has_extension(path.as_ref(), AUDIO_EXTENSIONS)
}

pub(crate) fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension()
        .and_then(|extension| extension.to_str())
        .is_some_and(|it| is_one_of(it, known))
}

pub(crate) fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|known| known.eq_ignore_ascii_case(word))
}
