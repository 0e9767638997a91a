//! `sedge synth`: labelled soundscapes from recordings of events and backgrounds.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow, ensure};
use sedge::synth::{Error, Mix, Mixed, Progress, mix};
use sedge_report::Table;
use serde_json::json;

use super::console::{Meter, note, print_json, print_tables, usage};

#[derive(clap::Args)]
pub struct Args {
    /// A folder with one subfolder of recordings per class
    #[arg(long, value_name = "DIR")]
    events: PathBuf,
    /// Recordings of any length in which those classes do not occur
    #[arg(long, value_name = "DIR")]
    backgrounds: PathBuf,
    /// How many clips to mix
    #[arg(long, value_name = "N")]
    count: u32,
    /// Where audio/, strong.tsv and durations.tsv go
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The length of a clip
    #[arg(long, default_value_t = Mix::SECONDS)]
    seconds: f64,
    /// The clips' sample rate [default: the median of the event recordings]
    #[arg(long, value_name = "HZ")]
    sample_rate: Option<u32>,
    /// An event's level above the background, in dB
    #[arg(long, value_name = "LOW..HIGH", default_value_t = Span(Mix::LEVEL), allow_hyphen_values = true)]
    level: Span<f32>,
    /// The number of events in a clip
    #[arg(long, value_name = "LOW..HIGH", default_value_t = Span(Mix::PER_CLIP))]
    per_clip: Span<u32>,
    /// The most events at once; with 1, none overlap [default: no limit]
    #[arg(long, value_name = "N")]
    overlap: Option<u32>,
    /// The pause that parts two events of a class [default: 3% of the clip, at most 0.3]
    #[arg(long, value_name = "SECONDS")]
    gap: Option<f64>,
    /// What is this far below an event recording's loudest part counts as silence
    #[arg(long, value_name = "DB", default_value_t = Mix::TRIM)]
    trim: f32,
    /// Decides every random choice, and is part of the clips' names
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Remove an earlier set from --out
    #[arg(long)]
    replace: bool,
}

/// `LOW..HIGH` with both ends, or one number.
#[derive(Clone)]
struct Span<T>(RangeInclusive<T>);

impl<T: FromStr> FromStr for Span<T> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        let number = |text: &str| {
            text.parse()
                .or(Err("write a range such as 1..4, or one number"))
        };
        Ok(Self(number(low)?..=number(high)?))
    }
}

impl<T: Display> Display for Span<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}..{}", self.0.start(), self.0.end())
    }
}

#[derive(Default, serde::Serialize)]
struct Total {
    events: usize,
    seconds: f64,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let settings = Mix {
        events: args.events,
        backgrounds: args.backgrounds,
        count: args.count,
        seconds: args.seconds,
        sample_rate: args.sample_rate,
        level: args.level.0,
        per_clip: args.per_clip.0,
        overlap: args.overlap,
        gap: args.gap,
        trim: args.trim,
        seed: args.seed,
        replace: args.replace,
    };
    let (meter, skipped) = (Meter::new(), AtomicUsize::new(0));
    let mixed = mix(&args.out, &settings, |progress| match progress {
        Progress::Reading(total) => meter.start("recordings", 0, total),
        Progress::Mixing(total) => meter.start("clips", 0, total),
        Progress::Advanced => meter.advance(),
        Progress::Warning(text) => meter.note(format_args!("warning: {text}")),
        Progress::Skipped(error) => {
            skipped.fetch_add(1, Ordering::Relaxed);
            meter.note(format_args!("error: {error}"));
        }
    });
    drop(meter);
    let Mixed {
        labels,
        sample_rate,
        left_out,
    } = mixed.map_err(|error| match error {
        Error::Limit { .. } => usage(error),
        Error::EarlierSet(_) => anyhow!("{error}; add --replace, or choose another folder"),
        _ => error.into(),
    })?;
    if left_out > 0 {
        note(format_args!(
            "warning: {left_out} of the events found no room; try a lower --per-clip, or more --seconds or --overlap"
        ));
    }

    let mut classes = BTreeMap::<&str, Total>::new();
    for event in labels.recordings().iter().flat_map(|clip| &clip.labels) {
        let total = classes.entry(&event.class).or_default();
        total.events += 1;
        total.seconds += event.offset - event.onset;
    }
    let (clips, seconds, skipped) = (labels.len(), args.seconds, skipped.into_inner());
    if json {
        print_json(&json!({
            "clips": clips,
            "seconds": seconds,
            "sample_rate": sample_rate,
            "classes": classes,
            "left_out": left_out,
            "skipped": skipped,
            "out": args.out.to_string_lossy(),
        }))?;
    } else {
        let row = |(class, total): (&str, Total)| {
            vec![
                class.into(),
                total.events.to_string(),
                format!("{:.1}", total.seconds),
            ]
        };
        print_tables(&[Table {
            rows: classes.into_iter().map(row).collect(),
            ..Table::new("Events", ["class", "events", "seconds"])
        }])?;
        let out = args.out.display();
        writeln!(
            io::stdout(),
            "\nWrote {out} (clips: {clips}, each {seconds} s at {sample_rate} Hz)"
        )?;
    }
    ensure!(
        skipped == 0,
        "{skipped} of the recordings could not be used; the set is made from the others"
    );
    Ok(())
}
