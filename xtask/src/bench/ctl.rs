//! CTL's forward and backward passes against a batched PyTorch version.

use anyhow::{Context as _, Result};
use sedge::{
    compute::{check::noise, download, upload},
    loss::{Ctl, Sequence},
};
use sedge_report::Table;

use super::{
    case::Case,
    context::{Context, Cost, json},
};

/// The longest sequence in DESED's synthetic set.
const LONGEST: usize = 22;

pub fn run(context: &Context) -> Result<()> {
    let case = Case::dcase2019()?;
    let (clips, frames, classes) = (
        case.recipe.training.batch,
        case.output_frames(),
        case.classes,
    );
    let sizes = [
        ("clips", clips),
        ("frames", frames),
        ("classes", classes),
        ("longest", LONGEST),
    ];
    let peer: Cost = json(
        context
            .peer("ctl.py")
            .args(sizes.map(|(name, size)| format!("--{name}={size}"))),
    )?;

    let tokens: Vec<_> = (0..LONGEST)
        .map(|at| (at * 7 % (2 * classes) + 1) as u32)
        .collect();
    let sequence = |clip| {
        Some(Sequence {
            frames,
            tokens: &tokens[clip % LONGEST..],
        })
    };
    let sequences: Vec<_> = (0..clips).map(sequence).collect();
    let scores = upload(
        noise(clips * frames * classes, 0.5, 1),
        context.processor.device(),
    ) + 0.5;
    let ours = Cost::of(101, || {
        let scores = scores.clone().autodiff().require_grad();
        let loss = Ctl::new(&sequences, 1).loss(scores.clone().reshape([clips, frames, classes]));
        download(scores.grad(&loss.backward()).context("no gradient")?.sum());
        Ok(())
    })?;

    let step = case.time_library(&context.processor)?;
    let title = format!(
        "CTL forwards and backwards: {clips} clips, {frames} frames, {classes} classes, 1 to {LONGEST} tokens"
    );
    let mut table = Table::new(title, ["sedge", "PyTorch", "Ratio", "Share of a step"]);
    table.rows.push(vec![
        ours.time(),
        peer.time(),
        ours.ratio(&peer),
        format!("{:.1}%", 100.0 * ours.seconds / step.seconds),
    ]);
    println!("{table}");
    Ok(())
}
