//! The recipe `default`, and the work around it that has no peer.

use std::{convert::Infallible, path::Path};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sedge::{
    Detector, Model,
    detect::{Decoder, Frame},
    feature::list_audio,
    recipes::{Boxes, Decoding},
    synth::{Settings, generate},
};
use sedge_report::Table;

use super::{
    case::Case,
    context::{Context, Cost, json},
    detection::{Bench, TORCH_ENGINES},
    training,
};

const CLIPS: u32 = 1000;
/// As it is fitted to most data.
const PCEN: &str =
    "features.compression={ kind = 'pcen', min_magnitude = 1e-5, smoothing = 0.025, bias = 1.5 }";

pub fn run(context: &Context) -> Result<()> {
    let mut steps =
        training::table("A training step of default on the command line: 16 clips of 10 s");
    steps.rows.push(training::compare(
        context,
        "default",
        &Case::new("default", 10.0, &[PCEN])?,
    )?);
    println!("{steps}");

    let folder = context.scratch.join("default-clips");
    generate_clips(&folder, CLIPS, 10.0)?;
    let cases = [("", folder.join("audio"))];
    let (audio, bench) = (
        &cases[0].1,
        Bench::train(context, "default", &[&cases[0].1])?,
    );
    let peer = bench.time_peers(&cases, &TORCH_ENGINES)?[0];
    let detection = bench.time_command(audio, 3)?;
    let agreement = bench.agreement(audio)?;
    ensure!(
        agreement > 0.8,
        "the peer's events match sedge's with an F of only {agreement}"
    );

    let (synth, training) = time_synth(context, audio)?;

    let mut table = Table::new(
        format!("{CLIPS} clips of 10 s at 16 kHz"),
        ["Job", "sedge", "PyTorch", "Ratio"],
    );
    for (job, cost, peer) in [
        ("detection with default", detection, Some(peer)),
        (
            "of that, decoding every class with boxes",
            time_decoder(context, &bench.model, audio)?,
            None,
        ),
        ("sedge synth", synth, None),
        (
            "training on those for the shortest schedule",
            training,
            None,
        ),
    ] {
        let [time, ratio] =
            peer.map_or_else(Default::default, |peer| [peer.time(), cost.ratio(&peer)]);
        table.rows.push(vec![job.into(), cost.time(), time, ratio]);
    }
    println!("{table}");
    Ok(())
}

fn generate_clips(folder: &Path, count: u32, seconds: f64) -> Result<()> {
    let settings = Settings {
        count,
        seconds,
        sample_rate: 16_000,
        seed: 1,
    };
    generate(folder, &settings)?;
    Ok(())
}

/// Times the mixing of soundscapes, and the training that they are for.
fn time_synth(context: &Context, backgrounds: &Path) -> Result<(Cost, Cost)> {
    // Its audio folder stands for a class.
    let (sounds, mixed) = (
        context.scratch.join("sounds"),
        context.scratch.join("mixed"),
    );
    generate_clips(&sounds, 100, 2.0)?;
    let mut synth = context.timer(3);
    synth
        .arg(&context.sedge)
        .args(["synth", "--json", &format!("--count={CLIPS}")]);
    synth
        .arg("--events")
        .arg(&sounds)
        .arg("--backgrounds")
        .arg(backgrounds);
    let synth = json(synth.arg("--out").arg(&mixed))?;

    let mut train = context.timed_sedge(1, "train");
    train
        .arg("--audio")
        .arg(mixed.join("audio"))
        .arg("--strong")
        .arg(mixed.join("strong.tsv"));
    let train = json(
        train
            .args(["--steps=500", "--out"])
            .arg(context.scratch.join("on-mixed")),
    )?;
    Ok((synth, train))
}

fn time_decoder(context: &Context, model: &Model, audio: &Path) -> Result<Cost> {
    let decoded = |boxes| {
        let mut model = model.clone();
        model.description.decoding.fill(Decoding {
            threshold: 0.5,
            median_frames: 1,
            boxes,
        });
        model
    };
    let unfiltered = Detector::new(decoded(None), &context.processor)?;
    let mut clips = Vec::new();
    for file in list_audio(audio)? {
        let mut scores = Vec::new();
        unfiltered.score_file(file.path, |frame| {
            scores.extend_from_slice(frame.scores);
            Ok(())
        })?;
        clips.push(scores);
    }
    let boxed = decoded(Some(Boxes {
        step_frames: 13,
        merge_ratio: 1.5,
        merge_difference: 0.0,
        longest_frames: 200,
    }))
    .description;
    Cost::of(5, || {
        clips.par_iter().for_each(|scores| {
            let (mut decoder, ignore) = (Decoder::new(&boxed), |_: Frame| Ok::<(), Infallible>(()));
            let Ok(()) = decoder.push(scores, ignore);
            let Ok(found) = decoder.finish(10.0, ignore);
            std::hint::black_box(found);
        });
        Ok(())
    })
}
