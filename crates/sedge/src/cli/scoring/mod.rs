//! What `evaluate` and `compare` share.

pub mod curves;
pub mod figures;
pub mod metrics;
pub mod options;
pub mod reference;
pub mod standings;
pub mod tables;
pub mod warnings;

use std::io::{self, Write};

use clap::error::ErrorKind;
use sedge_report::Table;
use serde::Serialize;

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
