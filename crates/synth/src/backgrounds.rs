//! Samples a background of any length in one pass, and loops a short one.

use std::f32::consts::FRAC_PI_2;
use std::ops::ControlFlow;
use std::path::Path;

use rand::RngExt;
use sedge_feature::read_resampled;

use crate::bank::Loaded;
use crate::scene::Scenes;
use crate::spool::Spool;
use crate::{Error, Random};

/// Cuts a recording into stretches of two clips' length, and keeps at most `quota`, each with the
/// same chance (reservoir sampling). Only a recording shorter than a clip gives a shorter stretch.
pub(crate) fn load(
    path: &Path,
    scenes: &Scenes,
    quota: usize,
    spool: &Spool,
    random: &mut Random,
) -> Result<Loaded, Error> {
    let (mut stretches, mut seen) = (Vec::new(), 0);
    let mut offer = |samples: &[f32]| -> Result<(), Error> {
        if samples.iter().all(|&sample| sample == samples[0]) {
            return Ok(());
        }
        seen += 1;
        if stretches.len() < quota {
            stretches.push(spool.put(samples, None)?);
        } else if let Some(kept) = stretches.get_mut(random.random_range(0..seen)) {
            *kept = spool.put(samples, Some(*kept))?;
        }
        Ok(())
    };
    let mut rest = Vec::new();
    let summary = read_resampled::<Error>(path, scenes.sample_rate, |block| {
        rest.extend_from_slice(block);
        while rest.len() >= 3 * scenes.length {
            offer(&rest[..2 * scenes.length])?;
            rest.drain(..2 * scenes.length);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    offer(&rest)?;
    Ok(Loaded {
        stretches,
        warnings: summary.warnings,
    })
}

/// Repeats `samples` from a random start, with the end faded into the beginning at equal power.
pub(crate) fn looped(mut samples: Vec<f32>, length: usize, random: &mut Random) -> Vec<f32> {
    let end = samples.split_off(samples.len() - samples.len() / 8);
    for (index, (sample, fading)) in samples.iter_mut().zip(&end).enumerate() {
        let (rise, fall) = (FRAC_PI_2 * index as f32 / end.len() as f32).sin_cos();
        *sample = rise * *sample + fall * fading;
    }
    let start = random.random_range(0..samples.len());
    samples
        .into_iter()
        .cycle()
        .skip(start)
        .take(length)
        .collect()
}
