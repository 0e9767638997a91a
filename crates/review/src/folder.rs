//! The files of a review, among which the user may keep their own.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sedge_labels::AtomicFile;
use serde::Serialize;
use twox_hash::XxHash3_128;

use crate::Error;
use crate::clip::Clip;

/// A pack is closed at this size: large enough to spread the cost of a sync, and quick to load.
const PACK_BYTES: usize = 2 << 20;

pub(crate) struct Folder {
    root: PathBuf,
    clips: PathBuf,
    /// Keeps this review's decisions apart from others in the browser's storage.
    pub(crate) project: String,
}

impl Folder {
    /// Refuses a folder whose page does not begin with `opening`.
    pub(crate) fn open(root: &Path, opening: &str) -> Result<Self, Error> {
        let mut folder = Self {
            root: root.into(),
            clips: root.join("clips"),
            project: String::new(),
        };
        let (page, mut start) = (folder.page(), Vec::new());
        if page.exists() {
            File::open(&page)
                .and_then(|file| file.take(opening.len() as u64).read_to_end(&mut start))
                .map_err(at(&page))?;
            if start != opening.as_bytes() {
                return Err(Error::Occupied(page));
            }
        }
        fs::create_dir_all(&folder.clips).map_err(at(&folder.clips))?;
        folder.project = folder.identify()?;
        Ok(folder)
    }

    pub(crate) fn page(&self) -> PathBuf {
        self.root.join("index.html")
    }

    /// The id comes from the path, to outlive the folder's deletion, and is then kept in a file, to
    /// outlive a move.
    fn identify(&self) -> Result<String, Error> {
        let file = self.clips.join("sedge-review-id");
        if !file.exists() {
            let place = self.root.canonicalize().map_err(at(&self.root))?;
            let id = digest(place.as_os_str().as_encoded_bytes());
            AtomicFile::write_with(&file, |out| out.write_all(id.as_bytes()))?;
        }
        fs::read_to_string(&file).map_err(at(&file))
    }

    /// Removes the packs of earlier runs, and the drafts of interrupted ones.
    pub(crate) fn remove_clips_except<'a>(
        &self,
        kept: impl Iterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let kept: HashSet<_> = kept.collect();
        for entry in fs::read_dir(&self.clips).map_err(at(&self.clips))? {
            let entry = entry.map_err(at(&self.clips))?;
            let is_stale = |name: &str| is_ours(name) && !kept.contains(name);
            if entry.file_name().to_str().is_some_and(is_stale) {
                fs::remove_file(entry.path()).map_err(at(&entry.path()))?;
            }
        }
        Ok(())
    }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.into();
    |cause| Error::Folder { path, cause }
}

fn digest(bytes: &[u8]) -> String {
    format!("{:032x}", XxHash3_128::oneshot(bytes))
}

fn is_ours(name: &str) -> bool {
    let is_digest = |text: &str| text.len() == 32 && text.bytes().all(|it| it.is_ascii_hexdigit());
    name.starts_with(".sedge-") || name.strip_suffix(".clips.js").is_some_and(is_digest)
}

/// A file of clips. It is a script, since a page on disk may not read any other kind of file.
#[derive(Serialize)]
pub(crate) struct Pack {
    /// Named after its content, so an earlier page stays whole until the new one replaces it.
    pub(crate) file: String,
    /// For each clip, the index of its event in the recording.
    pub(crate) events: Vec<usize>,
}

/// Gathers the clips of one recording into packs.
pub(crate) struct Packer<'a> {
    folder: &'a Folder,
    written: Vec<Pack>,
    events: Vec<usize>,
    clips: Vec<u8>,
}

impl<'a> Packer<'a> {
    pub(crate) fn new(folder: &'a Folder) -> Self {
        Self {
            folder,
            written: Vec::new(),
            events: Vec::new(),
            clips: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, event: usize, clip: &Clip) -> io::Result<()> {
        serde_json::to_writer(&mut self.clips, clip)?;
        self.clips.extend(b",\n");
        self.events.push(event);
        if self.clips.len() >= PACK_BYTES {
            self.close_pack()?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<Vec<Pack>> {
        if !self.events.is_empty() {
            self.close_pack()?;
        }
        Ok(self.written)
    }

    fn close_pack(&mut self) -> io::Result<()> {
        let file = format!("{}.clips.js", digest(&self.clips));
        AtomicFile::write_with(self.folder.clips.join(&file), |out| {
            out.write_all(b"document.currentScript.clips = [\n")?;
            out.write_all(&self.clips)?;
            out.write_all(b"];\n")
        })?;
        self.clips.clear();
        let events = std::mem::take(&mut self.events);
        self.written.push(Pack { file, events });
        Ok(())
    }
}
