//! `sedge merge`

use std::path::PathBuf;

use anyhow::Result;

use super::{
    console::note,
    outputs::{OutputArgs, conclude},
};

#[derive(clap::Args)]
pub struct Args {
    /// The shards' folders, or the folder that holds them
    #[arg(value_name = "DIR", required = true)]
    inputs: Vec<PathBuf>,
    /// The folder that gets the joined results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    outputs: OutputArgs,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let totals = sedge::detect::merge(&args.inputs, &args.out, &args.outputs.outputs(), |name| {
        note(format_args!(
            "error: {name} failed in its shard, whose log has the cause"
        ))
    })?;
    conclude(totals, &args.out, json)
}
