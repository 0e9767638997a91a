//! Random changes to a batch. They act on linear features, before the logarithm.

pub mod rearrange;
pub mod shift;

use std::borrow::Cow;

use rand::{Rng, RngExt, seq::SliceRandom};
use rand_distr::{Beta, StandardNormal};
use sedge_loss::NO_TARGET;
use sedge_recipes::Training;

use crate::{Error, Example};

/// Uniform between a limit and its negative.
fn up_to(limit: f64, random: &mut impl Rng) -> f64 {
    limit * random.random_range(-1.0..1.0)
}

/// Adds the magnitude of Gaussian noise to each value.
pub fn add_noise(features: &mut [f32], deviation: f64, random: &mut impl Rng) {
    for value in features {
        *value += deviation as f32 * random.sample::<f32, _>(StandardNormal).abs();
    }
}

/// On the recipe's share of steps, mixes each labelled clip with another of its stream, by one
/// weight per stream. Two sequences have no mixture, so a clip that has one stays as it is.
pub fn mix_up(
    batch: &mut [Cow<Example>],
    training: &Training,
    random: &mut impl Rng,
) -> Result<(), Error> {
    if !random.random_bool(training.mixup) {
        return Ok(());
    }
    let beta = Beta::new(training.mixup_alpha, training.mixup_alpha).expect("the recipe is valid");
    let is_mixable = |example: &Example| {
        example.tokens.is_none() && !example.is_unlabelled && !example.is_guessed
    };
    for has_frames in [true, false] {
        let is_member = |&clip: &usize| {
            is_mixable(&batch[clip]) && batch[clip].activity.is_some() == has_frames
        };
        let members: Vec<_> = (0..batch.len()).filter(is_member).collect();
        let mut partners = members.clone();
        partners.shuffle(random);
        let weight = random.sample(beta) as f32;
        let pairs = members.iter().zip(partners);
        let mixed: Vec<_> = pairs
            .map(|(&own, other)| mix(&batch[own], &batch[other], weight))
            .collect();
        for (clip, mixed) in members.into_iter().zip(mixed) {
            batch[clip] = Cow::Owned(mixed?);
        }
    }
    Ok(())
}

/// The shorter clip counts as silent after its end.
fn mix(own: &Example, other: &Example, weight: f32) -> Result<Example, Error> {
    let blend = |own: &[f32], other: &[f32]| {
        let mut mixed: Vec<_> = own.iter().map(|value| weight * value).collect();
        mixed.resize(own.len().max(other.len()), 0.0);
        mixed
            .iter_mut()
            .zip(other)
            .for_each(|(sum, value)| *sum += (1.0 - weight) * value);
        mixed
    };
    let targets = |own: &Option<Vec<f32>>, other: &Option<Vec<f32>>| {
        let (own, other) = (own.as_ref()?, other.as_ref()?);
        let mut mixed = blend(own, other);
        for part in [own, other] {
            let unknown = mixed
                .iter_mut()
                .zip(part)
                .filter(|&(_, &value)| value == NO_TARGET);
            unknown.for_each(|(target, _)| *target = NO_TARGET);
        }
        Some(mixed)
    };
    Ok(Example {
        features: blend(&own.features.linear()?, &other.features.linear()?).into(),
        frames: own.frames.max(other.frames),
        seconds: own.seconds.max(other.seconds),
        activity: targets(&own.activity, &other.activity),
        tags: targets(&own.tags, &other.tags),
        ..Example::default()
    })
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
    use sedge_recipes::Recipe;

    use super::*;

    #[test]
    fn features_and_targets_mix_alike_and_only_within_a_stream() {
        let training = Recipe::load("dcase2023", &["training.mixup_alpha=5"])
            .unwrap()
            .training;
        let plain = |value: f32| Example {
            features: vec![value].into(),
            ..Example::default()
        };
        let strong = [0.0, 0.1, 0.2].map(|value| Example {
            activity: Some(vec![value]),
            ..plain(value)
        });
        let weak = [0.8, 0.9, 1.0].map(|value| Example {
            tags: Some(vec![value]),
            ..plain(value)
        });
        let unlabelled = [5.0, 6.0].map(|value| Example {
            is_unlabelled: true,
            ..plain(value)
        });
        let examples = [&strong[..], &weak, &unlabelled].concat();
        let mut mixed_steps = 0;
        for seed in 0..200 {
            let mut batch: Vec<_> = examples.iter().map(Cow::Borrowed).collect();
            mix_up(
                &mut batch,
                &training,
                &mut Xoshiro256PlusPlus::seed_from_u64(seed),
            )
            .unwrap();
            mixed_steps += usize::from(matches!(batch[0], Cow::Owned(_)));
            let features: Vec<_> = batch
                .iter()
                .map(|clip| clip.features.linear().unwrap()[0])
                .collect();
            let targets: Vec<_> = batch
                .iter()
                .flat_map(|clip| clip.activity.iter().chain(&clip.tags))
                .flatten()
                .copied()
                .collect();
            assert_eq!(features, [&targets[..], &[5.0, 6.0]].concat());
            assert!((features[..3].iter().sum::<f32>() - 0.3).abs() < 1e-6);
        }
        assert!((80..120).contains(&mixed_steps));
    }

    #[test]
    fn noise_is_half_normal() {
        let mut features = vec![1.0; 40_000];
        add_noise(
            &mut features,
            0.25,
            &mut Xoshiro256PlusPlus::seed_from_u64(1),
        );
        let mean = features.iter().map(|value| value - 1.0).sum::<f32>() / 40_000.0;
        assert!(
            features.iter().all(|&value| value >= 1.0) && (mean - 0.25 * 0.797_88).abs() < 0.003
        );
    }
}
