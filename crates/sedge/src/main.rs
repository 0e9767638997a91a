//! The `sedge` command.

mod cli;

use std::{
    io::{self, Write},
    panic,
    process::ExitCode,
};

use clap::{CommandFactory, Parser};

/// Sound event detection: train on labelled audio, detect events, score the result.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Generate audio, train on it, and score the detections in unseen clips
    Demo(cli::demo::Args),
    /// Train a detector on strong, weak, sequential and soft labels
    Train(cli::train::Args),
    /// Find events in recordings
    Detect(cli::detect::Args),
    /// Join the shards of a detection run
    Merge(cli::merge::Args),
    /// Make a page on which to hear, accept and reject detections
    Review(cli::review::Args),
    /// Score a system's events or frame scores against a reference
    Evaluate(cli::evaluate::Args),
    /// Rank several systems by each metric
    Compare(cli::compare::Args),
    /// Turn one kind of label table into another
    Convert(cli::convert::Args),
    /// Make soft or hard labels from a crowd's votes
    Aggregate(cli::aggregate::Args),
    /// Mix labelled soundscapes from folders of events and backgrounds
    Synth(cli::synth::Args),
    /// List, fetch and check public data sets
    Dataset(cli::dataset::Args),
    /// List and print the built-in recipes
    Recipe(cli::recipe::Args),
    /// List the devices, and check every kernel on one
    Doctor(cli::doctor::Args),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    // symphonia panics on some damaged files, and the reader turns that into an error of its own.
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info
            .location()
            .is_some_and(|at| at.file().contains("symphonia"))
        {
            print_panic(info);
        }
    }));
    let Arguments { command, json } = Arguments::parse();
    let result = match command {
        Command::Demo(args) => cli::demo::run(args, json),
        Command::Train(args) => cli::train::run(args, json),
        Command::Detect(args) => cli::detect::run(args, json),
        Command::Evaluate(args) => cli::evaluate::run(args, json),
        Command::Compare(args) => cli::compare::run(args, json),
        Command::Convert(args) => cli::convert::run(args, json),
        Command::Aggregate(args) => cli::aggregate::run(args, json),
        Command::Synth(args) => cli::synth::run(args, json),
        Command::Dataset(args) => cli::dataset::run(args, json),
        Command::Merge(args) => cli::merge::run(args, json),
        Command::Review(args) => cli::review::run(args, json),
        Command::Recipe(args) => cli::recipe::run(args, json),
        Command::Doctor(args) => cli::doctor::run(args, json),
        Command::Completions { shell } => print_completions(shell),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // The reader, such as `head`, has all that it wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    cli::console::note(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sedge", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
