//! Results on standard output; progress and warnings on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::Mutex,
    time::{Duration, Instant},
};

use clap::error::ErrorKind;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use sedge_report::Table;
use serde::Serialize;

/// How often a log file, which cannot show a bar, gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Wrong usage that shows only after parsing.
pub fn usage(message: impl std::fmt::Display) -> anyhow::Error {
    clap::Error::raw(ErrorKind::ValueValidation, format!("{message}\n")).into()
}

pub fn print_json(result: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string_pretty(result)?
    )?)
}

pub fn print_tables(tables: &[Table]) -> io::Result<()> {
    let texts: Vec<_> = tables.iter().map(Table::to_string).collect();
    io::stdout().write_all(texts.join("\n").as_bytes())
}

/// Prints a line. Work goes on if nobody is reading.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A progress bar with the time left, or now and then a line where there is no terminal.
pub struct Meter {
    bar: ProgressBar,
    logged_at: Mutex<Instant>,
}

impl Meter {
    pub fn new() -> Self {
        let template = "{prefix} {pos}/{len} {wide_bar} {msg} {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self {
            bar: ProgressBar::no_length().with_style(style),
            logged_at: Mutex::new(Instant::now()),
        }
    }

    /// Starts counting `unit`s, of which `done` were done before.
    pub fn start(&self, unit: &'static str, done: usize, total: usize) {
        self.bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        self.bar.set_prefix(unit);
        self.bar.reset_eta();
    }

    pub fn set_message(&self, message: String) {
        self.bar.set_message(message);
    }

    pub fn advance(&self) {
        let bar = &self.bar;
        bar.inc(1);
        if bar.is_hidden()
            && let Ok(mut logged_at) = self.logged_at.lock()
            && logged_at.elapsed() >= LOG_INTERVAL
        {
            *logged_at = Instant::now();
            let (total, left) = (bar.length().unwrap_or(0), HumanDuration(bar.eta()));
            note(format_args!(
                "{} {}/{total}  {}{left} left",
                bar.prefix(),
                bar.position(),
                bar.message()
            ));
        }
    }

    /// Prints a line above the bar.
    pub fn note(&self, line: impl Display) {
        self.bar.suspend(|| note(line));
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
