//! Files for other programs. People correct those in place, so sedge replaces or removes one only
//! while it holds what sedge wrote.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use sedge_labels::AtomicFile;
use twox_hash::XxHash3_64;

use super::{
    create_folder,
    journal::{PROGRESS_FOLDER, read_json, write_json},
    remove_file, stays_inside,
};
use crate::Error;

/// Per file, the hashes of what sedge may have left in it.
type Ledger = BTreeMap<String, Vec<u64>>;

/// Makes `files` the folder's exports, and returns the paths that it had to leave as they are.
pub fn replace(folder: &Path, files: &BTreeMap<String, Vec<u8>>) -> Result<Vec<PathBuf>, Error> {
    let ledger_path = folder.join(PROGRESS_FOLDER).join("exports.json");
    let mut ledger: Ledger = read_json(&ledger_path)?.unwrap_or_default();
    ledger.retain(|name, _| stays_inside(name));
    if ledger.is_empty() && files.is_empty() {
        return Ok(Vec::new());
    }
    let hash =
        |(name, bytes): (&String, &Vec<u8>)| (name.clone(), vec![XxHash3_64::oneshot(bytes)]);
    let new: Ledger = files.iter().map(hash).collect();
    // After a kill, a file may hold either its old or its new text.
    for (name, hashes) in &new {
        ledger.entry(name.clone()).or_default().extend(hashes);
    }
    write_json(&ledger_path, &ledger)?;

    let update = |(name, ours): (&String, &Vec<u64>)| {
        let path = folder.join(name);
        let present = fs::read(&path).ok();
        if path.exists()
            && !present
                .as_ref()
                .is_some_and(|it| ours.contains(&XxHash3_64::oneshot(it)))
        {
            return Ok(Some(path));
        }
        match files.get(name) {
            Some(bytes) if present.as_ref() == Some(bytes) => {}
            Some(bytes) => {
                path.parent().map(create_folder).transpose()?;
                AtomicFile::write_with(path, |file| file.write_all(bytes))?;
            }
            None => remove_file(&path)?,
        }
        Ok(None)
    };
    let kept: Vec<_> = ledger
        .par_iter()
        .map(update)
        .collect::<Result<_, Error>>()?;
    write_json(&ledger_path, &new)?;
    Ok(kept.into_iter().flatten().collect())
}
