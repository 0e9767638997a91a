//! `sedge dataset`: list, fetch, check and prepare public data sets.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sedge_datasets::{Archive, BUILT_IN, Dataset, Part, Progress, Split};
use sedge_report::Table;
use serde_json::{Map, json};

use super::console::{Meter, note, print_json, print_tables, usage};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the known data sets with their parts and licence terms
    List,
    /// Download and unpack a data set, then prepare it. Run it again to resume
    Fetch(Local),
    /// Name the missing and unreadable files
    Check {
        #[command(flatten)]
        local: Local,
        /// Check only these parts
        #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
        part: Vec<String>,
    },
    /// Write the tables of each part and fold, as train and evaluate take them
    Prepare(Local),
}

/// A data set and its place on this computer.
#[derive(clap::Args)]
struct Local {
    /// desed2019, tut2016, maestro-real, or a data set's TOML file
    #[arg(value_name = "NAME|FILE")]
    name: String,
    /// The data set's folder [default: data/NAME]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Local {
    fn open(self) -> Result<(Dataset, PathBuf)> {
        let dataset = Dataset::load(&self.name)?;
        let name = Path::new(&self.name).file_stem().unwrap_or_default();
        Ok((
            dataset,
            self.dir.unwrap_or_else(|| Path::new("data").join(name)),
        ))
    }
}

pub fn run(args: Args, json: bool) -> Result<()> {
    match args.action {
        Action::List => list(json),
        Action::Fetch(local) => {
            let (dataset, folder) = local.open()?;
            fetch(&dataset, &folder)?;
            prepare(&dataset, &folder, json)
        }
        Action::Check { local, part } => {
            let (dataset, folder) = local.open()?;
            check(&dataset, &folder, &part, json)
        }
        Action::Prepare(local) => {
            let (dataset, folder) = local.open()?;
            prepare(&dataset, &folder, json)
        }
    }
}

fn list(json: bool) -> Result<()> {
    let mut datasets = Map::new();
    let mut tables = Vec::new();
    for (name, _) in BUILT_IN {
        let dataset = Dataset::load(name)?;
        let row = |part: &Part| {
            let audio = if part.no_archive.is_some() {
                "no archive"
            } else {
                "fetched"
            };
            let (recordings, folds) = (part.recordings.to_string(), part.folds.len().to_string());
            vec![
                part.name.clone(),
                part.kind.name().into(),
                recordings,
                folds,
                audio.into(),
            ]
        };
        let title = format!(
            "{name}: {}\nClasses: {}",
            terms(&dataset),
            dataset.classes.join(", ")
        );
        tables.push(Table {
            rows: dataset.parts.iter().map(row).collect(),
            ..Table::new(title, ["part", "labels", "recordings", "folds", "audio"])
        });
        datasets.insert(name.into(), json!(dataset));
    }
    if json {
        print_json(&datasets)
    } else {
        Ok(print_tables(&tables)?)
    }
}

fn terms(dataset: &Dataset) -> String {
    format!(
        "{}\nBy: {}\nLicence: {}",
        dataset.title, dataset.credit, dataset.licence
    )
}

/// An archive that fails does not stop the others.
fn fetch(dataset: &Dataset, folder: &Path) -> Result<()> {
    note(terms(dataset));
    let mut failed = 0;
    for archive in &dataset.archives {
        if let Err(error) = fetch_with_progress(archive, folder) {
            note(format_args!("error: {error}"));
            failed += 1;
        }
    }
    ensure!(
        failed == 0,
        "{failed} of {} archives could not be fetched",
        dataset.archives.len()
    );
    Ok(())
}

fn fetch_with_progress(archive: &Archive, folder: &Path) -> sedge_datasets::Result<()> {
    let name = archive.file_name();
    let unchecked = if archive.md5.is_none() {
        " (no checksum is known)"
    } else {
        ""
    };
    note(format_args!("Fetching {name}{unchecked}"));
    let meter = Meter::new();
    let megabytes = |bytes: u64| bytes.div_ceil(1_000_000) as usize;
    let mut shown = None;
    archive.fetch(folder, |progress| match progress {
        Progress::Downloading { done, total } => {
            let done = megabytes(done);
            match shown.replace(done) {
                None => meter.start("MB", done, total.map_or(0, megabytes)),
                Some(before) => (before..done).for_each(|_| meter.advance()),
            }
        }
        Progress::Retrying(cause) => {
            shown = None;
            meter.note(format_args!("warning: {name}: {cause}; trying again"));
        }
        Progress::Unpacking => meter.note(format_args!("Unpacking {name}")),
    })
}

fn prepare(dataset: &Dataset, folder: &Path, json: bool) -> Result<()> {
    let splits = dataset.prepare(folder)?;
    for part in &dataset.parts {
        match splits.iter().find(|split| split.name == part.name) {
            Some(Split { missing: 0, .. }) => continue,
            Some(Split { name, missing, .. }) => note(format_args!(
                "warning: the tables of {name} leave out recordings that have no audio: {missing}; `sedge dataset check` names them"
            )),
            None if part.no_archive.is_none() => note(format_args!(
                "warning: the part {} has no audio here",
                part.name
            )),
            None => {}
        }
        note_missing_archive(part, folder);
    }
    if json {
        return print_json(&splits);
    }
    let mut out = io::stdout().lock();
    for split in &splits {
        writeln!(out, "{} (recordings: {})", split.name, split.recordings)?;
        writeln!(out, "  audio   {}", split.audio.display())?;
        for (kind, table) in [
            ("strong", &split.strong),
            ("weak", &split.weak),
            ("soft", &split.soft),
        ] {
            if let Some(table) = table {
                writeln!(out, "  {kind:<6}  {}", table.display())?;
            }
        }
    }
    Ok(())
}

fn note_missing_archive(part: &Part, folder: &Path) {
    if let Some(reason) = &part.no_archive {
        note(format_args!(
            "The part {} has no archive: {reason}. Put them in {} and run `sedge dataset prepare`.",
            part.name,
            folder.join(&part.audio).display()
        ));
    }
}

fn check(dataset: &Dataset, folder: &Path, chosen: &[String], json: bool) -> Result<()> {
    let names: Vec<_> = dataset.parts.iter().map(|part| &*part.name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(usage(format!(
            "no part is named {unknown:?}; the parts are {}",
            names.join(", ")
        )));
    }
    ensure!(
        folder.is_dir(),
        "there is no folder {}; fetch the data set, or name its folder with --dir",
        folder.display()
    );
    let mut table = Table::new(
        &dataset.title,
        [
            "part",
            "published",
            "readable",
            "hours",
            "missing",
            "faults",
        ],
    );
    let (mut reports, mut lines, mut incomplete) = (Map::new(), String::new(), Vec::new());
    for part in dataset
        .parts
        .iter()
        .filter(|part| chosen.is_empty() || chosen.contains(&part.name))
    {
        let meter = Meter::new();
        meter.start("file", 0, part.recordings);
        let report = dataset.check(part, folder, || meter.advance());
        drop(meter);
        lines.extend(
            report
                .missing
                .iter()
                .map(|it| format!("{}: missing\n", it.display())),
        );
        lines.extend(report.faults.iter().map(|fault| format!("{fault}\n")));
        table.rows.push(vec![
            part.name.clone(),
            part.recordings.to_string(),
            report.readable.to_string(),
            format!("{:.2}", report.seconds / 3600.0),
            report.missing.len().to_string(),
            report.faults.len().to_string(),
        ]);
        if !report.is_complete() {
            incomplete.push(&*part.name);
            note_missing_archive(part, folder);
        }
        reports.insert(part.name.clone(), serde_json::to_value(report)?);
    }
    let printed = if json {
        print_json(&reports)
    } else {
        write!(io::stdout(), "{lines}{table}").map_err(Into::into)
    };
    ensure!(
        incomplete.is_empty(),
        "these parts are incomplete: {}",
        incomplete.join(", ")
    );
    printed
}
