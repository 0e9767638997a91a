//! What `detect` and `merge` share: the choice of tables, and the summary.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sedge::detect::{EVENTS_FILE, Format, LOWEST_THRESHOLD, Outputs, Thresholds, Totals};
use serde_json::json;

use super::console::{note, print_json};

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Also write the events in these forms
    #[arg(long, value_name = "FORMAT", value_delimiter = ',', ignore_case = true,
          value_parser = PossibleValuesParser::new(Format::NAMES).try_map(|name| name.parse::<Format>()))]
    format: Vec<Format>,
    /// The least confidence of an event, from 0.1 to 1, for all classes or for one [default: the model's]
    #[arg(long, value_name = "[CLASS=]X", value_parser = parse_threshold)]
    threshold: Vec<(Option<String>, f64)>,
}

impl OutputArgs {
    pub fn outputs(self) -> Outputs {
        let mut thresholds = Thresholds::default();
        for (class, value) in self.threshold {
            match class {
                Some(class) => _ = thresholds.by_class.insert(class, value),
                None => thresholds.all = Some(value),
            }
        }
        Outputs {
            formats: self.format,
            thresholds,
        }
    }
}

fn parse_threshold(text: &str) -> Result<(Option<String>, f64), String> {
    let (class, number) = text
        .rsplit_once('=')
        .map_or((None, text), |(class, number)| {
            (Some(class.trim().into()), number)
        });
    match number.trim().replace(',', ".").parse() {
        Ok(value) if (LOWEST_THRESHOLD..=1.0).contains(&value) => Ok((class, value)),
        _ => Err(format!("expected a number from {LOWEST_THRESHOLD} to 1")),
    }
}

/// Prints what a run came to, and fails if any recording did.
pub fn conclude(totals: Totals, out: &Path, json: bool) -> Result<()> {
    let Totals {
        recordings,
        failed,
        seconds,
        events,
        kept,
    } = totals;
    for path in &kept {
        note(format_args!(
            "warning: {} is not as sedge wrote it, so it stays; move it away for this run's results to take its place",
            path.display()
        ));
    }
    let printed = if json {
        print_json(
            &json!({"recordings": recordings, "failed": failed, "seconds": seconds, "events": events, "out": out.to_string_lossy()}),
        )
    } else if recordings > 0 || failed == 0 {
        Ok(writeln!(
            io::stdout(),
            "{}: {events} events in {recordings} recordings, {seconds:.1} s of audio",
            out.join(EVENTS_FILE).display()
        )?)
    } else {
        Ok(())
    };
    ensure!(
        failed == 0,
        "{failed} of {} recordings failed",
        failed + recordings
    );
    ensure!(
        kept.is_empty(),
        "{} changed files were not replaced",
        kept.len()
    );
    printed
}
