//! Reads a folder of label files as one table.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use crate::clip::{AUDIO_EXTENSIONS, has_audio_extension, has_extension};
use crate::error::{Error, Result};
use crate::file_names::{file_stem, recording_of};
use crate::folder::{files_under, none_found, relative_name};
use crate::labels::Labels;
use crate::names::{base_name, stem};
use crate::notes::Notes;
use crate::sheet::Sheet;
use crate::strong::StrongTable;
use crate::timed::{Kind, Layout, NO_TIMES, Naming};

const TABLE_EXTENSIONS: &[&str] = &["tsv", "csv", "txt", "ann"];
/// How the names of the files end that recorders and people leave among labels.
const STRAYS: &[&str] = &["config", "summary", "readme"];

/// A label file in the folder.
struct Member {
    sheet: Sheet,
    /// None if the file is blank.
    layout: Option<Layout>,
    /// The recording that the file is named after, with its folders.
    name: String,
}

impl Member {
    /// Whether the file holds the labels of the recording that it is named after, and no others.
    fn is_of_its_namesake(&self) -> bool {
        match self.layout.as_ref().map_or(Some(&[][..]), Layout::files) {
            Some([]) => true,
            Some([file]) => stem(file) == stem(&self.name),
            _ => false,
        }
    }

    fn named_file(&self) -> Option<&String> {
        self.layout.as_ref()?.files()?.first()
    }

    fn is_raven(&self) -> bool {
        self.layout.as_ref().is_some_and(Layout::is_raven)
    }
}

pub(crate) fn read(folder: &Path, label_column: Option<&str>, notes: &mut Notes) -> Result<Labels> {
    let mut members = open_members(folder, label_column, notes)?;
    let mut layouts = members.iter().filter_map(|it| it.layout.as_ref());
    let mut labels = layouts
        .next()
        .map_or(Labels::Strong(StrongTable::new()), Layout::empty_table);
    if matches!(labels, Labels::Soft(_)) {
        drop_needless_folders(&mut members);
    }
    let paths = paths_by_name(&members)?;
    for member in &members {
        let folder = &member.name[..member.name.len() - base_name(&member.name).len()];
        // In a subfolder, a table's place says more than the path that its audio once had.
        let only_path = (paths.get(&*member.name))
            .filter(|paths| folder.is_empty() && paths.len() == 1)
            .and_then(|paths| paths.first().copied());
        let naming = Naming {
            own: only_path.unwrap_or(&member.name),
            folder,
            is_binding: member.is_of_its_namesake() && (!folder.is_empty() || only_path.is_some()),
        };
        match &member.layout {
            Some(layout) => layout.read_into(&mut labels, &member.sheet, &naming, notes)?,
            None => labels.add_recording(naming.own),
        }
    }
    Ok(labels)
}

fn open_members(
    folder: &Path,
    label_column: Option<&str>,
    notes: &mut Notes,
) -> Result<Vec<Member>> {
    let (audio, tables): (Vec<_>, Vec<_>) =
        files_under(folder, &[TABLE_EXTENSIONS, AUDIO_EXTENSIONS].concat())?
            .into_iter()
            .partition(|file| has_audio_extension(file));
    let recordings: HashSet<_> = audio.iter().map(|file| file_stem(file)).collect();
    let mut members = Vec::new();
    let mut first_skipped = None;
    for file in &tables {
        let whole = file_stem(file);
        let recording = recording_of(&whole, |name| recordings.contains(name));
        let is_stray = STRAYS.iter().any(|it| whole.to_lowercase().ends_with(it));
        let may_be_skipped = recording == whole
            && !recordings.contains(stem(recording))
            && (is_stray || !audio.is_empty());
        let cause = match Sheet::open(file) {
            // A spreadsheet in the wrong encoding is likelier to hold labels than a text file is.
            Err(error) if may_be_skipped && has_extension(file, &["txt"]) => error,
            Err(error) => return Err(error),
            Ok(sheet) => {
                let layout = Layout::of_any(&sheet, label_column, notes)?;
                if layout.is_some() || (sheet.is_blank() && !may_be_skipped) {
                    let name = relative_name(&file.with_file_name(recording), folder);
                    members.push(Member {
                        sheet,
                        layout,
                        name,
                    });
                    continue;
                }
                sheet.no_header(NO_TIMES)
            }
        };
        if !may_be_skipped {
            return Err(cause);
        }
        let what = format!("skipped, as {whole:?} is no label table and names no recording");
        notes.add(file, what);
        first_skipped.get_or_insert(cause);
    }
    if members.is_empty() {
        return Err(first_skipped.unwrap_or_else(|| none_found(folder, TABLE_EXTENSIONS)));
    }
    Ok(members)
}

/// MAESTRO keeps its soft labels in folders that are not named as those of its audio are.
fn drop_needless_folders(members: &mut [Member]) {
    let mut uses = HashMap::<String, usize>::new();
    for member in members.iter() {
        *uses.entry(base_name(&member.name).into()).or_default() += 1;
    }
    for member in members {
        if uses[base_name(&member.name)] == 1 {
            member.name = base_name(&member.name).into();
        }
    }
}

/// The audio paths that Raven tables give for the recording that they are named after. Refuses two
/// files of one recording unless both are Raven's, as one may be a copy of the other.
fn paths_by_name(members: &[Member]) -> Result<HashMap<&str, BTreeSet<&str>>> {
    let mut owners = HashMap::new();
    let mut paths = HashMap::<_, BTreeSet<_>>::new();
    for member in members.iter().filter(|it| it.is_of_its_namesake()) {
        let is_list = |it: &Member| {
            !it.is_raven()
                && it
                    .layout
                    .as_ref()
                    .is_none_or(|it| it.kind() != Kind::Reviewed)
        };
        if let Some(twin) = owners.insert(&member.name, member)
            && (is_list(twin) || is_list(member))
        {
            let twin = twin.sheet.path.display();
            let cause = format!("{twin} describes a recording of the same name");
            return Err(Error::file(&member.sheet.path, cause));
        }
        if let Some(path) = member.named_file() {
            paths.entry(&*member.name).or_default().insert(&**path);
        }
    }
    Ok(paths)
}
