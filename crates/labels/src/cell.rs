//! How text and lists go into a table's cell, and come out again.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::clip::has_audio_extension;

/// `text` as a cell of a tab-separated table that a spreadsheet does not run as a formula.
///
/// A leading apostrophe guards it, and sedge's readers take that off again.
pub fn text_cell(text: &str) -> Cow<'_, str> {
    let guarded: Cow<str> = if needs_guard(text) {
        format!("'{text}").into()
    } else {
        text.into()
    };
    if guarded.contains(['\t', '\n', '\r', '"']) {
        format!("\"{}\"", guarded.replace('"', "\"\"")).into()
    } else {
        guarded
    }
}

pub(crate) fn confidence_cell(confidence: Option<f64>) -> String {
    // A network's score has no more digits than this.
    confidence.map_or_else(String::new, |it| format!("{:?}", it as f32))
}

pub(crate) fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|text| needs_guard(text))
        .unwrap_or(cell)
}

fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(|first: char| "=+-@".contains(first) || first.is_whitespace())
        && !is_video_clip_name(text)
}

/// DESED and AudioSet name clips by video ids, which may start with a dash. Such a name can call
/// nothing, and the field's other tools must find it unchanged.
fn is_video_clip_name(text: &str) -> bool {
    text.starts_with('-')
        && has_audio_extension(text)
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

/// Writes a row of a file name and a comma-separated list.
pub(crate) fn write_list_row(
    out: &mut impl Write,
    filename: &str,
    items: impl Iterator<Item = impl AsRef<str>>,
) -> io::Result<()> {
    writeln!(out, "{}\t{}", text_cell(filename), list_cell(items))
}

pub(crate) fn list_cell(items: impl Iterator<Item = impl AsRef<str>>) -> String {
    let escaped: Vec<_> = items
        .map(|item| item.as_ref().replace('\\', "\\\\").replace(',', "\\,"))
        .collect();
    text_cell(&escaped.join(",")).into_owned()
}

pub(crate) fn split_list(cell: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut letters = cell.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => item.push(
                letters
                    .next_if(|next| "\\,".contains(*next))
                    .unwrap_or('\\'),
            ),
            ',' => items.push(std::mem::take(&mut item)),
            _ => item.push(letter),
        }
    }
    items.push(item);
    items
        .iter()
        .map(|item| item.trim().to_owned())
        .filter(|item| !item.is_empty())
        .collect()
}
