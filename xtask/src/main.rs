//! Benchmarks, and reproductions of the papers' tables: `cargo xtask --help`.

mod bench;
mod table3;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time sedge beside its Python peers
    Bench(bench::Args),
    /// Train the seven label combinations of the sequential-label paper's Table 3
    ReproduceTable3(table3::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::ReproduceTable3(args) => table3::run(args),
    }
}

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Cargo's folder for this profile, which holds this program.
fn build_folder() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program
        .parent()
        .context("this program is in no folder")?
        .into())
}
