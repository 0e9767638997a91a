//! Which recordings there are, and the sample rate that suits them.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sedge_feature::{AudioFile, AudioReader, list_audio};

use crate::set::visible_entries;
use crate::{Error, Mix, Progress};

pub(crate) struct Inputs {
    /// Each with its class.
    pub events: Vec<(String, PathBuf)>,
    pub backgrounds: Vec<PathBuf>,
    pub sample_rate: u32,
}

impl Inputs {
    pub fn list(settings: &Mix, report: &impl Fn(Progress)) -> Result<Self, Error> {
        let warn = |text| report(Progress::Warning(text));
        let mut events = Vec::new();
        let mut rates = Vec::new();
        for (AudioFile { name, path }, rate) in readable(&settings.events, report)? {
            if let Some((class, _)) = name.split_once('/') {
                events.push((class.to_owned(), path));
                rates.push(rate);
            } else {
                let cause = "it has no class, as it is in no subfolder";
                report(Progress::Skipped(Error::unusable(&path, cause)));
            }
        }
        rates.sort_unstable();
        let Some(&median) = rates.get(rates.len() / 2) else {
            let cause = "found no events; it needs one subfolder of recordings per class";
            return Err(Error::unusable(&settings.events, cause));
        };
        for entry in visible_entries(&settings.events)? {
            if entry.is_dir() && !events.iter().any(|(_, path)| path.starts_with(&entry)) {
                warn(format!(
                    "{}: found no events of this class",
                    entry.display()
                ));
            }
        }

        let sample_rate = settings.sample_rate.unwrap_or(median);
        let above = rates.iter().filter(|&&rate| rate > sample_rate).count();
        if above > 0 && settings.sample_rate.is_none() {
            warn(format!(
                "{above} of {} event recordings lose what is above {} Hz, as most have a lower sample rate",
                rates.len(),
                sample_rate / 2
            ));
        }
        let backgrounds = readable(&settings.backgrounds, report)?;
        let is_narrow = |(_, rate): &&(_, u32)| *rate < sample_rate.min(median);
        if let Some((file, rate)) = backgrounds.iter().find(is_narrow) {
            warn(format!(
                "backgrounds such as {} end at {} Hz, so events stand out above that at any level",
                file.path.display(),
                rate / 2
            ));
        }
        let backgrounds = backgrounds.into_iter().map(|(file, _)| file.path).collect();
        Ok(Self {
            events,
            backgrounds,
            sample_rate,
        })
    }
}

/// The recordings that open, with their sample rates.
fn readable(folder: &Path, report: &impl Fn(Progress)) -> Result<Vec<(AudioFile, u32)>, Error> {
    let open =
        |file: AudioFile| AudioReader::open(&file.path).map(|it| (file, it.summary().sample_rate));
    let opened: Vec<_> = list_audio(folder)?.into_par_iter().map(open).collect();
    let skip = |error| report(Progress::Skipped(Error::Audio(error)));
    Ok(opened
        .into_iter()
        .filter_map(|it| it.map_err(skip).ok())
        .collect())
}
