//! Benchmarks, and reproductions of the papers' tables: `cargo xtask --help`.

mod bench;
mod cargo;
mod study;

use anyhow::Result;
use clap::Parser;

use study::{Study, soft_labels, tables};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time sedge beside its Python peers
    Bench(bench::Args),
    /// The sequential-label paper's Table 1: CTC and CTL, alone and beside strong labels
    ReproduceTable1(study::Args),
    /// Its Table 2: sequential labels on long recordings
    ReproduceTable2(study::Args),
    /// Its Table 3: the seven combinations of strong, weak and sequential labels
    ReproduceTable3(study::Args),
    /// Its Table 4: three mean teachers
    ReproduceTable4(study::Args),
    /// The soft-label paper's ranking of systems by soft and thresholded metrics
    ReproduceSoftLabels(study::Args),
    /// Whether CTL recovers what noisy timestamps lose
    NoisyTimestamps(study::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::ReproduceTable1(args) => tables::table1(&Study::open(args, "desed2019")?),
        Task::ReproduceTable2(args) => tables::table2(&Study::open(args, "tut2016")?),
        Task::ReproduceTable3(args) => tables::table3(&Study::open(args, "desed2019")?),
        Task::ReproduceTable4(args) => tables::table4(&Study::open(args, "desed2019")?),
        Task::ReproduceSoftLabels(args) => soft_labels::run(&Study::open(args, "maestro-real")?),
        Task::NoisyTimestamps(args) => tables::noisy_timestamps(&Study::open(args, "desed2019")?),
    }
}
