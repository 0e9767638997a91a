//! Finds the column that holds the labels.

use crate::error::{Error, Result};
use crate::notes::Notes;
use crate::sheet::{Column, Header, Sheet, plain_name};

pub(crate) const CLASS: Column = &["eventlabel", "label", "class", "classname", "event"];
/// What ecologists call it. Two of these in one table may well say different things.
const FIELD_NAMES: Column = &["annotation", "annotations", "species", "commonname"];
const REMARKS: Column = &["note", "notes", "comment", "comments", "remarks"];
pub(crate) const ADVICE: &str = "pick the one with the labels by --label-column NAME";

/// The column that the user asked for, or else the `usual` one, with a note if that is a stand-in.
pub(crate) fn wanted_or(
    usual: Option<usize>,
    wanted: Option<&str>,
    (sheet, header): (&Sheet, &Header),
    notes: &mut Notes,
) -> Option<usize> {
    let Some(wanted) = wanted else { return usual };
    let found = header.find_named(wanted);
    if let (None, Some(usual)) = (found, usual) {
        let usual = &header.names[usual];
        let what = format!("no column is named {wanted:?}, so the labels come from {usual:?}");
        notes.add(&sheet.path, what);
    }
    found.or(usual)
}

/// The only one of these columns whose name suggests labels.
pub(crate) fn likeliest(header: &Header, columns: impl Iterator<Item = usize>) -> Option<usize> {
    let mut likely = columns.filter(|&index| {
        let name = plain_name(&header.names[index]);
        CLASS.contains(&&*name) || FIELD_NAMES.contains(&&*name)
    });
    likely.next().filter(|_| likely.next().is_none())
}

/// Chooses among the columns that a user has added to a table and `filled` in, if there are any.
pub(crate) fn choose(
    filled: &[usize],
    wanted: Option<&str>,
    (sheet, header): (&Sheet, &Header),
    notes: &mut Notes,
) -> Result<Option<usize>> {
    let only = match *filled {
        [only] if !REMARKS.contains(&&*plain_name(&header.names[only])) => Some(only),
        _ => None,
    };
    let likeliest = likeliest(header, filled.iter().copied());
    // Where there is a choice, a misspelt name must not make it.
    let usual = only.or(likeliest.filter(|_| wanted.is_none()));
    match wanted_or(usual, wanted, (sheet, header), notes) {
        None if !filled.is_empty() => {
            let names: Vec<_> = filled.iter().map(|&index| &header.names[index]).collect();
            let fault = wanted.map_or("it is unclear where the labels are".into(), |wanted| {
                format!("no column is named {wanted:?}")
            });
            let cause = format!("{fault}; of the columns {names:?}, {ADVICE}");
            Err(Error::line(&sheet.path, header.line, cause))
        }
        Some(index) if wanted.is_none() && (filled.len() > 1 || likeliest.is_none()) => {
            let name = &header.names[index];
            let what =
                format!("the labels come from {name:?}; --label-column picks another column");
            notes.add(&sheet.path, what);
            Ok(Some(index))
        }
        chosen => Ok(chosen),
    }
}
