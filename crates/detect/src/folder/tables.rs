//! The tables of a detection folder.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
    str::FromStr,
};

use sedge_feature::{Channel, StartTime};
use sedge_labels::{
    AtomicFile, AudacityWriter, Durations, Event, EventWriter, RavenRecording, RavenWriter,
    audacity_file_name, raven_file_name,
};
use serde::Serialize;

use super::{Outputs, Settings, Totals, exports, journal::Entry, remove_file};
use crate::Error;

pub const EVENTS_FILE: &str = "events.tsv";
pub const DURATIONS_FILE: &str = "durations.tsv";
/// Where the files of single recordings go.
pub const FOLDERS: [&str; 2] = ["raven", "audacity"];

/// A form in which events are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Always written.
    Tsv,
    Raven,
    Audacity,
    Jsonl,
}

impl Format {
    pub const NAMES: [&str; 4] = ["tsv", "raven", "audacity", "jsonl"];
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut all =
            Self::NAMES
                .into_iter()
                .zip([Self::Tsv, Self::Raven, Self::Audacity, Self::Jsonl]);
        all.find_map(|(known, format)| known.eq_ignore_ascii_case(name).then_some(format))
            .ok_or_else(|| format!("expected one of {}", Self::NAMES.join(", ")))
    }
}

/// An event as a line of JSON.
#[derive(Serialize)]
pub struct EventLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<&'a str>,
    onset: f64,
    offset: f64,
    event_label: &'a str,
    confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    onset_clock: Option<StartTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset_clock: Option<StartTime>,
}

impl<'a> EventLine<'a> {
    pub fn new(filename: Option<&'a str>, start: Option<StartTime>, event: &'a Event) -> Self {
        let [onset_clock, offset_clock] = clock_times(start, event);
        Self {
            filename,
            onset: event.onset,
            offset: event.offset,
            event_label: &event.class,
            confidence: event.confidence,
            onset_clock,
            offset_clock,
        }
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut out, self)?;
        writeln!(out)
    }
}

fn clock_times(start: Option<StartTime>, event: &Event) -> [Option<StartTime>; 2] {
    [event.onset, event.offset].map(|seconds| Some(start?.after(seconds)))
}

pub fn write(
    folder: &Path,
    settings: &Settings,
    entries: &[&Entry],
    outputs: &Outputs,
) -> Result<Totals, Error> {
    let recordings = || {
        entries
            .iter()
            .map(|&entry| (entry, entry.events(&settings.classes, &outputs.thresholds)))
    };
    let durations: Durations = entries
        .iter()
        .map(|it| (&it.member.name, it.seconds))
        .collect();
    AtomicFile::write_with(folder.join(DURATIONS_FILE), |file| durations.write(file))?;

    let mut totals = Totals {
        recordings: entries.len(),
        ..Totals::default()
    };
    let has_clock = entries.iter().any(|entry| entry.start.is_some());
    let columns: &[_] = if has_clock {
        &["onset_clock", "offset_clock"]
    } else {
        &[]
    };
    let mut table = EventWriter::new(AtomicFile::create(folder.join(EVENTS_FILE))?, columns)?;
    for (entry, events) in recordings() {
        table.push(&entry.member.name, &events, |event| {
            let times = clock_times(entry.start, event)
                .into_iter()
                .take(columns.len());
            times
                .map(|time| time.map_or_else(String::new, |time| time.to_string()))
                .collect()
        })?;
        totals.seconds += entry.seconds;
        totals.events += events.len();
    }
    table.into_inner().commit()?;

    let mut files = Files::new();
    for format in &outputs.formats {
        match format {
            Format::Tsv => {}
            Format::Raven => add_raven(recordings(), settings, &mut files)?,
            Format::Audacity => add_audacity(recordings(), &mut files)?,
            Format::Jsonl => add_json_lines(recordings(), &mut files)?,
        }
    }
    totals.kept = exports::replace(folder, &files)?;
    Ok(totals)
}

pub fn remove(folder: &Path) -> Result<(), Error> {
    exports::replace(folder, &Files::new())?;
    [EVENTS_FILE, DURATIONS_FILE]
        .iter()
        .try_for_each(|name| remove_file(&folder.join(name)))
}

type Files = BTreeMap<String, Vec<u8>>;

fn add_raven<'a>(
    recordings: impl Iterator<Item = (&'a Entry, Vec<Event>)>,
    settings: &Settings,
    files: &mut Files,
) -> io::Result<()> {
    let mut all = RavenWriter::new(Vec::new())?;
    for (entry, events) in recordings {
        let recording = RavenRecording {
            name: &entry.member.name,
            path: Some(Path::new(&entry.origin.path)),
            seconds: Some(entry.seconds),
            channel: match settings.channel {
                Channel::Mean => 1,
                Channel::Only(number) => number.get().into(),
            },
            band: settings
                .band
                .map(|hertz| hertz.min(f64::from(entry.sample_rate) / 2.0)),
        };
        let mut own = RavenWriter::new(Vec::new())?;
        own.push(&recording, &events)?;
        all.push(&recording, &events)?;
        files.insert(
            format!("raven/{}", raven_file_name(&entry.member.stem)),
            own.into_inner(),
        );
    }
    files.insert("events.selections.txt".into(), all.into_inner());
    Ok(())
}

fn add_audacity<'a>(
    recordings: impl Iterator<Item = (&'a Entry, Vec<Event>)>,
    files: &mut Files,
) -> io::Result<()> {
    let mut all = AudacityWriter::new(Vec::new());
    for (entry, events) in recordings {
        let mut own = AudacityWriter::new(Vec::new());
        own.push(entry.seconds, &events)?;
        all.push(entry.seconds, &events)?;
        files.insert(
            format!("audacity/{}", audacity_file_name(&entry.member.stem)),
            own.into_inner(),
        );
    }
    files.insert("events.audacity.txt".into(), all.into_inner());
    Ok(())
}

fn add_json_lines<'a>(
    recordings: impl Iterator<Item = (&'a Entry, Vec<Event>)>,
    files: &mut Files,
) -> io::Result<()> {
    let mut lines = Vec::new();
    for (entry, events) in recordings {
        for event in &events {
            EventLine::new(Some(&entry.member.name), entry.start, event).write(&mut lines)?;
        }
    }
    files.insert("events.jsonl".into(), lines);
    Ok(())
}
