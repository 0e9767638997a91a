//! Training steps against PyTorch's.

use anyhow::Result;
use sedge_report::Table;

use super::{
    case::Case,
    context::{Context, Cost},
};

const MODES: [&str; 3] = ["eager", "channels-last", "compile"];

pub fn table(title: &str) -> Table {
    Table::new(
        title,
        [
            "Case",
            "sedge",
            "PyTorch",
            "Its mode",
            "Ratio",
            "sedge's memory",
            "PyTorch's",
            "Share of peak",
        ],
    )
}

fn row(
    context: &Context,
    name: &str,
    case: &Case,
    ours: Cost,
    (mode, peer): &(String, Cost),
) -> Vec<String> {
    let share = format!(
        "{:.0}%",
        100.0 * case.flop() / ours.seconds / context.peak_flops
    );
    vec![
        name.into(),
        ours.time(),
        peer.time(),
        mode.clone(),
        ours.ratio(peer),
        ours.memory(),
        peer.memory(),
        share,
    ]
}

/// Times the command line beside the faster of PyTorch's channels-last modes.
pub fn compare(context: &Context, name: &str, case: &Case) -> Result<Vec<String>> {
    eprintln!("timing {name}");
    let peer = case.time_peer(context, &MODES[1..])?;
    Ok(row(context, name, case, case.time_command(context)?, &peer))
}

pub fn run(context: &Context) -> Result<()> {
    let case = Case::dcase2019()?;
    let mut table = table("A dcase2019 training step: 24 clips of 10 s, 10 classes");
    let peer = case.time_peer(context, &MODES)?;
    table.rows.push(row(
        context,
        "command line",
        &case,
        case.time_command(context)?,
        &peer,
    ));
    table.rows.push(row(
        context,
        "library",
        &case,
        case.time_library(&context.processor)?,
        &peer,
    ));
    if let Some(held) = context.held_to_avx2() {
        table
            .rows
            .push(compare(&held, "command line, AVX2", &case)?);
    }
    println!("{table}");
    Ok(())
}

pub fn run_recipes(context: &Context) -> Result<()> {
    let mut table = table("A training step of each other system, on the command line");
    for (name, case) in [
        (
            "dcase2019 with its teacher",
            Case {
                labels: "teacher",
                ..Case::dcase2019()?
            },
        ),
        (
            "dcase2023 with its teacher",
            Case {
                labels: "teacher",
                ..Case::new("dcase2023", 10.0, &[])?
            },
        ),
        (
            "dcase2023-4b",
            Case {
                classes: 17,
                ..Case::new("dcase2023-4b", 40.0, &[])?
            },
        ),
    ] {
        table.rows.push(compare(context, name, &case)?);
    }
    println!("{table}");
    Ok(())
}

pub fn run_shapes(context: &Context) -> Result<()> {
    let with = |setting: String| Case::new("dcase2019", 10.0, &[&setting]);
    let mut cases = Vec::new();
    for labels in ["weak", "sequential"] {
        cases.push((
            format!("{labels} labels"),
            Case {
                labels,
                ..Case::dcase2019()?
            },
        ));
    }
    for channels in [16, 48, 128] {
        cases.push((
            format!("{channels} channels"),
            with(format!("network.channels={:?}", [channels; 3]))?,
        ));
    }
    cases.push(("128 bands".into(), with("features.bands=128".into())?));
    for seconds in [3.0, 40.0] {
        cases.push((
            format!("{seconds} s clips"),
            Case::new("dcase2019", seconds, &[])?,
        ));
    }
    for batch in [1, 8, 48] {
        cases.push((
            format!("batch of {batch}"),
            with(format!("training.batch={batch}"))?,
        ));
    }
    for (name, classes) in [("1 class", 1), ("200 classes", 200)] {
        cases.push((
            name.into(),
            Case {
                classes,
                ..Case::dcase2019()?
            },
        ));
    }
    let mut table = table("A training step on the command line, with one change from dcase2019");
    for (name, case) in cases {
        table.rows.push(compare(context, &name, &case)?);
    }
    println!("{table}");
    Ok(())
}
