//! `sedge aggregate`: soft or hard labels from a crowd's votes.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use sedge_crowd::{Poll, Threshold};
use sedge_labels::{AtomicFile, VoteTable};
use sedge_report::Table;
use serde_json::{Value, json};

use super::console::{note, print_json, print_tables, usage};

#[derive(clap::Args)]
pub struct Args {
    /// A table of filename, onset, offset, voter and event_labels
    votes: PathBuf,
    /// The table of soft labels to write, or of events with --hard
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Write the events in which the soft label stays above a threshold
    #[arg(long, value_name = "THRESHOLD")]
    hard: Option<Hard>,
    /// Count all voters alike, without estimating their competences
    #[arg(long)]
    equal_weights: bool,
    /// Decides the starting points of the estimate
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        conflicts_with = "equal_weights"
    )]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Hard {
    /// The same for every class
    #[value(name = "0.5")]
    Half,
    /// Halfway between the lowest and the highest value of each class
    MidRange,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    if args
        .out
        .canonicalize()
        .is_ok_and(|out| args.votes.canonicalize().is_ok_and(|it| it == out))
    {
        return Err(usage("--out would overwrite the votes"));
    }
    let poll = Poll::new(&VoteTable::read(&args.votes)?)
        .with_context(|| args.votes.display().to_string())?;
    let competences = if args.equal_weights {
        vec![1.0; poll.voters().len()]
    } else {
        poll.competences(args.seed)
    };
    let consensus = poll.consensus(&competences);
    if consensus.unheard_seconds > 0.0 {
        note(format_args!(
            "warning: no vote covers {:.3} s of the recordings; every class is 0 there",
            consensus.unheard_seconds
        ));
    }
    let threshold = args.hard.map(|hard| match hard {
        Hard::Half => Threshold::Half,
        Hard::MidRange => Threshold::MidRange,
    });
    AtomicFile::write_with(&args.out, |file| match threshold {
        Some(threshold) => consensus.to_strong(threshold).write(file),
        None => consensus.soft.write(file),
    })?;

    let voters = poll.voters().iter().zip(competences);
    let thresholds = threshold.map(|it| poll.classes().iter().zip(consensus.thresholds(it)));
    if json {
        let voters = voters.map(|(voter, competence)| {
            (
                &voter.name,
                json!({"votes": voter.votes, "competence": competence}),
            )
        });
        return print_json(&json!({
            "recordings": consensus.soft.len(),
            "classes": poll.classes(),
            "voters": voters.collect::<Value>(),
            "thresholds": thresholds.map(Value::from_iter),
            "unheard_seconds": consensus.unheard_seconds,
            "out": args.out.to_string_lossy(),
        }));
    }
    let mut tables = vec![Table {
        rows: voters
            .map(|(voter, competence)| {
                vec![
                    voter.name.clone(),
                    voter.votes.to_string(),
                    format!("{competence:.3}"),
                ]
            })
            .collect(),
        ..Table::new("Voters", ["voter", "votes", "competence"])
    }];
    tables.extend(thresholds.map(|thresholds| {
        Table {
            rows: thresholds
                .map(|(class, it)| vec![class.clone(), format!("{it:.3}")])
                .collect(),
            ..Table::new("Thresholds", ["class", "threshold"])
        }
    }));
    print_tables(&tables)?;
    let (recordings, classes, out) = (
        consensus.soft.len(),
        poll.classes().len(),
        args.out.display(),
    );
    Ok(writeln!(
        io::stdout(),
        "\nWrote {out} (recordings: {recordings}, classes: {classes})"
    )?)
}
