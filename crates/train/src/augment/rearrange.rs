//! Changes to what happens when in a clip. The frame targets change with it.

use rand::{Rng, RngExt, seq::IndexedRandom};
use sedge_feature::background;
use sedge_loss::NO_TARGET;
use sedge_recipes::Recipe;

use super::up_to;
use crate::{Error, Example};

/// Pasted sound is this much louder or softer at most.
const PASTE_DECIBELS: f64 = 6.0;
/// Against digital silence, no gain would make two backgrounds level.
const SILENCE: f32 = 1e-9;
const MOST_GAIN: f32 = 30.0;
/// So many times its background level holds nearly all of a pasted clip's noise.
const NOISE_CEILING: f32 = 2.0;

/// Only frame targets can follow such changes.
fn is_movable(example: &Example) -> bool {
    example.activity.is_some() && example.tags.is_none() && example.tokens.is_none()
}

/// The clips that may be pasted onto others: those with events, and with all their labels known.
pub fn donors(examples: &[Example]) -> Vec<&Example> {
    let has_events = |example: &&Example| {
        example
            .events
            .as_ref()
            .is_some_and(|events| !events.is_empty())
    };
    examples
        .iter()
        .filter(|example| is_movable(example))
        .filter(has_events)
        .collect()
}

/// A clip's linear features and frame targets, each in rows.
struct Clip {
    features: Vec<f32>,
    activity: Vec<f32>,
}

impl Clip {
    /// Keeps what stands above this clip's background, and makes it stand as far above another's.
    /// A background that came along would drown the other's faint events.
    fn lift_onto(&mut self, other: &Self, bands: usize) {
        let levels = background(&self.features, bands);
        let gain = |(own, other): (&f32, f32)| {
            ((other + SILENCE) / (own + SILENCE)).clamp(MOST_GAIN.recip(), MOST_GAIN)
        };
        let gains: Vec<_> = levels
            .iter()
            .zip(background(&other.features, bands))
            .map(gain)
            .collect();
        for frame in self.features.chunks_exact_mut(bands) {
            for ((value, level), gain) in frame.iter_mut().zip(&levels).zip(&gains) {
                *value = gain
                    * (value.powi(2) - (NOISE_CEILING * level).powi(2))
                        .max(0.0)
                        .sqrt();
            }
        }
    }

    fn add(&mut self, other: &Self, gain: f32) {
        for (own, added) in self.features.iter_mut().zip(&other.features) {
            // The powers of unrelated sounds add up.
            *own = (own.powi(2) + (gain * added).powi(2)).sqrt();
        }
        for (own, &added) in self.activity.iter_mut().zip(&other.activity) {
            if *own != NO_TARGET || added == 1.0 {
                *own = own.max(added);
            }
        }
    }
}

/// `None` if the clip stays as it is.
pub fn rearrange(
    example: &Example,
    donors: &[&Example],
    recipe: &Recipe,
    random: &mut impl Rng,
) -> Result<Option<Example>, Error> {
    let augment = &recipe.augment;
    let pastes = (0..=augment.paste_repeats)
        .filter(|_| random.random_bool(augment.paste))
        .count();
    let donors: Vec<_> = (0..pastes).filter_map(|_| donors.choose(random)).collect();
    if !is_movable(example) || (donors.is_empty() && augment.stretch == 0.0) {
        return Ok(None);
    }
    let mut clip = played(example, example.frames, recipe, random)?;
    for donor in donors {
        let mut added = played(donor, example.frames, recipe, random)?;
        if recipe.features.compression.removes_background() {
            added.lift_onto(&clip, recipe.features.bands);
        }
        clip.add(
            &added,
            10f64.powf(up_to(PASTE_DECIBELS, random) / 20.0) as f32,
        );
    }
    Ok(Some(Example {
        features: clip.features.into(),
        activity: Some(clip.activity),
        frames: example.frames,
        seconds: example.seconds,
        is_guessed: example.is_guessed,
        ..Example::default()
    }))
}

/// So many output frames of a clip on a loop, from a random start and at a random speed.
fn played(
    example: &Example,
    frames: usize,
    recipe: &Recipe,
    random: &mut impl Rng,
) -> Result<Clip, Error> {
    let (bands, pool) = (recipe.features.bands, recipe.network.time_pool());
    let (features, activity) = (
        example.features.linear()?,
        example.activity.as_deref().unwrap_or_default(),
    );
    let (classes, len) = (activity.len() / example.frames, features.len() / bands);
    let start = random.random_range(0..len) as f64;
    let speed = (1.0 + recipe.augment.stretch).powf(up_to(1.0, random));
    let source = |frame: usize| (start + (frame as f64 + 0.5) * speed) as usize % len;

    let mut clip = Clip {
        features: Vec::with_capacity(frames * pool * bands),
        activity: vec![0.0; frames * classes],
    };
    for frame in 0..frames * pool {
        clip.features
            .extend_from_slice(&features[source(frame) * bands..][..bands]);
        let targets = &activity[source(frame) / pool * classes..][..classes];
        // An output frame that now straddles an edge gets the share that the event covers.
        for (sum, &target) in clip.activity[frame / pool * classes..]
            .iter_mut()
            .zip(targets)
        {
            *sum = if *sum == NO_TARGET || target == NO_TARGET {
                NO_TARGET
            } else {
                (*sum + target / pool as f32).min(1.0)
            };
        }
    }
    Ok(clip)
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
    use sedge_labels::Event;

    use super::*;

    #[test]
    fn targets_follow_their_sound_and_unknown_ones_stay_unknown() {
        let mut recipe =
            Recipe::load("default", &["augment.paste=1", "augment.paste_repeats=0"]).unwrap();
        recipe.features.bands = 2;
        // Each class sounds in its own band, in output frames 3 to 7 of 20.
        let clip = |class: usize, rest: f32| {
            let is_active = |frame: usize, column| column == class && (3..8).contains(&frame);
            let features = (0..80).map(|at| f32::from(is_active(at / 4, at % 2)));
            let activity = (0..40).map(|at| {
                if at % 2 == class {
                    f32::from(is_active(at / 2, class))
                } else {
                    rest
                }
            });
            Example {
                features: features.collect::<Vec<_>>().into(),
                activity: Some(activity.collect()),
                events: Some(vec![Event::new(0.0, 1.0, "x")]),
                frames: 20,
                ..Example::default()
            }
        };
        let (donor, mut onsets) = (clip(1, 0.0), std::collections::BTreeSet::new());
        for (seed, rest) in (0..100).zip([0.0, NO_TARGET].into_iter().cycle()) {
            let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
            let mixed = rearrange(&clip(0, rest), &[&donor], &recipe, random)
                .unwrap()
                .unwrap();
            let (features, activity) = (mixed.features.linear().unwrap(), mixed.activity.unwrap());
            for (at, &target) in activity.iter().enumerate() {
                let heard =
                    [0, 2].map(|step| f32::from(features[at / 2 * 4 + at % 2 + step] > 0.0));
                let share = heard[0].midpoint(heard[1]);
                let is_unknown = at % 2 == 1 && rest == NO_TARGET && share < 1.0;
                assert_eq!(target, if is_unknown { NO_TARGET } else { share });
            }
            onsets.insert(activity.iter().position(|&target| target > 0.0));
        }
        assert!(onsets.len() > 10);
    }

    #[test]
    fn a_pasted_sound_keeps_its_contrast_and_leaves_its_background_behind() {
        let clip = |features: [f32; 4]| Clip {
            features: features.into(),
            activity: Vec::new(),
        };
        let (mut quiet, mut loud) = (clip([1.0; 4]), clip([10.0, 10.0, 70.0, 10.0]));
        loud.lift_onto(&quiet, 1);
        quiet.add(&loud, 1.0);
        assert!(
            sedge_compute::check::relative_error(&quiet.features, &[1.0, 1.0, 46f32.sqrt(), 1.0])
                < 1e-6
        );
    }
}
