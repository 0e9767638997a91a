//! A model in training.

use std::borrow::Cow;

use rayon::prelude::*;
use sedge_compute::Flat;
use sedge_model::{Crnn, Mode, Model, NamedTensors};
use sedge_recipes::{Kept, Recipe, TeacherStart, Training};

use crate::{
    Error, Example, Feed,
    adam::{self, Adam},
    augment::{self, rearrange::rearrange, shift::shift},
    guess::guess,
    objective::{Kind, Pass, Term},
    sampler::Purpose,
    teacher,
};

const MOMENT_PREFIXES: [&str; 2] = ["adam.mean.", "adam.square."];
const TEACHER_PREFIX: &str = "teacher.";

/// A point in a schedule.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The steps done before it.
    pub step: usize,
    pub steps: usize,
}

impl Position {
    /// The warm-up, times the decay.
    fn rate_factor(self, training: &Training) -> f64 {
        let done = if training.cosine_decay {
            self.step as f64 / self.steps as f64
        } else {
            0.0
        };
        self.ramp(training.warm_up) * (1.0 + (std::f64::consts::PI * done).cos()) / 2.0
    }

    /// exp(-5 (1 - x)²), where x runs from 0 to 1 over the first `share` of the schedule.
    pub fn ramp(self, share: f64) -> f64 {
        let len = share * self.steps as f64;
        if (self.step as f64) < len {
            (-5.0 * (1.0 - self.step as f64 / len).powi(2)).exp()
        } else {
            1.0
        }
    }
}

/// A model with its optimiser, and perhaps a teacher.
pub struct Learner {
    /// The student.
    pub model: Model,
    teacher: Option<Crnn>,
    recipe: Recipe,
    optimiser: Adam,
    seed: u64,
    steps_done: usize,
}

impl Learner {
    pub fn new(model: Model, recipe: &Recipe, seed: u64, with_teacher: bool) -> Self {
        let student = &model.network;
        let teacher = with_teacher.then(|| match recipe.teacher.start {
            TeacherStart::Copy => student.clone(),
            TeacherStart::Random => {
                let seed = Purpose::TeacherWeights.seed(seed);
                Crnn::random(
                    &recipe.network,
                    recipe.features.bands,
                    student.classes(),
                    seed,
                    &student.device(),
                )
            }
        });
        let optimiser = Adam::new(student.slots());
        Self {
            model,
            teacher,
            recipe: recipe.clone(),
            optimiser,
            seed,
            steps_done: 0,
        }
    }

    pub fn steps_done(&self) -> usize {
        self.steps_done
    }

    /// The model that the recipe validates and saves.
    pub fn kept(&self) -> Model {
        let mut model = self.model.clone();
        if let (Kept::Teacher, Some(teacher)) = (self.recipe.teacher.keep, &self.teacher) {
            model.network = teacher.clone();
        }
        model
    }

    /// Makes the next update of a schedule of `steps`, on the examples at `indices`, with the
    /// recipe's rate times `rate_scale`. It waits for the device only for a teacher's labels.
    pub fn step(
        &mut self,
        feed: &Feed,
        indices: &[usize],
        steps: usize,
        rate_scale: f64,
    ) -> Result<Vec<Term>, Error> {
        let (recipe, step) = (&self.recipe, self.steps_done);
        let (training, at) = (&recipe.training, Position { step, steps });
        let mut random = Purpose::Mixup { step }.generator(self.seed);
        let (seed, bands) = (self.seed, recipe.features.bands);
        let (mut indices, mut guessed) = (indices.to_vec(), Vec::new());
        let gives_labels = recipe.teacher.gives_labels();
        if let Some(teacher) = self.teacher.as_ref().filter(|_| gives_labels) {
            if step as f64 >= recipe.teacher.labels_after * steps as f64 {
                guessed = guess(teacher, feed, &indices)?;
            } else {
                indices.retain(|&index| !feed.examples()[index].is_unlabelled);
            }
        }
        let change = |examples: &mut [Cow<Example>]| {
            for (place, example) in guessed {
                examples[place] = Cow::Owned(example);
            }
            examples
                .par_iter_mut()
                .enumerate()
                .try_for_each(|(clip, example)| {
                    let random = &mut Purpose::Rearrange { step, clip }.generator(seed);
                    if let Some(changed) = rearrange(example, &feed.donors, recipe, random)? {
                        *example = Cow::Owned(changed);
                    }
                    Ok::<(), Error>(())
                })?;
            augment::mix_up(examples, training, &mut random)
        };
        let for_student = |clip, features: &mut [f32]| {
            shift(
                features,
                bands,
                recipe.augment.shift_bands,
                &mut Purpose::Shift { step, clip }.generator(seed),
            );
        };
        let shifts = recipe.augment.shift_bands > 0.0;
        let batch = feed.batch(&indices, 1, change, shifts.then_some(&for_student))?;
        let tracked = self.model.network.tracked();
        let mode = Mode::Training {
            seed: Purpose::Dropout { step }.seed(self.seed),
        };
        let to_match = self.teacher.as_mut().filter(|_| !gives_labels);
        let mut pass = Pass::run(&tracked, recipe, &batch, mode, to_match.is_some());
        let mut terms = std::mem::take(&mut pass.terms);
        if let Some(teacher) = to_match {
            let mut input = batch.input.clone();
            if shifts || recipe.teacher.noise > 0.0 {
                input = feed.input(&batch.examples, batch.frames, &|clip, features| {
                    let random = &mut Purpose::TeacherShift { step, clip }.generator(seed);
                    shift(features, bands, recipe.augment.shift_bands, random);
                    if recipe.teacher.noise > 0.0 {
                        let random = &mut Purpose::Noise { step, clip }.generator(seed);
                        augment::add_noise(features, recipe.teacher.noise, random);
                    }
                })?;
            }
            if recipe.teacher.pause_strong && teacher::in_sequential_phase(recipe, at) {
                terms.retain(|term| term.kind != Kind::Strong);
            }
            let seed = Purpose::TeacherDropout { step }.seed(self.seed);
            terms.extend(teacher::consistency(
                teacher, input, seed, &pass, &batch, recipe, at,
            ));
        }

        self.steps_done += 1;
        let weighted = terms.iter().map(|term| term.mean.clone() * term.weight);
        if let Some(total) = weighted.reduce(|sum, term| sum + term) {
            let mut gradients = tracked.gradients(&total.backward());
            if training.max_gradient_norm.is_finite() {
                adam::clip(&mut gradients, training.max_gradient_norm);
            }
            let (student, rate) = (
                &mut self.model.network,
                training.learning_rate * rate_scale * at.rate_factor(training),
            );
            self.optimiser
                .update(student.slots_mut(), &gradients, rate, self.steps_done);
            student.track_statistics(&pass.output);
        }
        if let Some(teacher) = &mut self.teacher {
            teacher.follow(
                &self.model.network,
                teacher::decay(recipe, self.steps_done),
                gives_labels,
            );
        }
        Ok(terms
            .into_iter()
            .map(|term| Term {
                mean: term.mean.without_autodiff(),
                ..term
            })
            .collect())
    }

    /// The optimiser's state and the teacher, named after the weights that they belong to.
    pub(crate) fn state_tensors(&self) -> NamedTensors {
        let moments = MOMENT_PREFIXES
            .into_iter()
            .zip(self.optimiser.moments.iter().map(Vec::as_slice));
        let teacher = self
            .teacher
            .as_ref()
            .map(|teacher| (TEACHER_PREFIX, teacher.slots()));
        let named = moments.chain(teacher).flat_map(|(prefix, slots)| {
            let tensors = self.model.network.name(slots).into_iter();
            tensors.map(move |(name, values)| (format!("{prefix}{name}"), values))
        });
        named.collect()
    }

    /// The reverse of [`state_tensors`](Self::state_tensors).
    pub(crate) fn restore(
        &mut self,
        tensors: &NamedTensors,
        steps_done: usize,
    ) -> Result<(), String> {
        let moments = self.optimiser.moments.iter_mut().map(Vec::as_mut_slice);
        let teacher = self
            .teacher
            .as_mut()
            .map(|teacher| (TEACHER_PREFIX, teacher.slots_mut()));
        for (prefix, slots) in MOMENT_PREFIXES.into_iter().zip(moments).chain(teacher) {
            let own = tensors.iter().filter_map(|(name, values)| {
                Some((name.strip_prefix(prefix)?.to_owned(), values.clone()))
            });
            let restored: Vec<Flat> = self.model.network.lay_out(&own.collect())?;
            slots.clone_from_slice(&restored);
        }
        self.steps_done = steps_done;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ramp_rises_from_e_to_the_minus_five_to_one() {
        let ramp = |step, share| Position { step, steps: 100 }.ramp(share);
        assert_eq!(
            [ramp(0, 0.5), ramp(25, 0.5)],
            [(-5.0f64).exp(), (-1.25f64).exp()]
        );
        assert_eq!([ramp(50, 0.5), ramp(99, 0.5), ramp(0, 0.0)], [1.0; 3]);
    }
}
