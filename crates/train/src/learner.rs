//! A model in training.

use sedge_compute::Flat;
use sedge_model::{Mode, Model, NamedTensors};
use sedge_recipes::Recipe;

use crate::{
    Batch,
    adam::{self, Adam},
    objective::{Pass, weights},
    sampler::Purpose,
};

const MOMENT_PREFIXES: [&str; 2] = ["adam.mean.", "adam.square."];

/// A model with its optimiser.
pub struct Learner {
    pub model: Model,
    recipe: Recipe,
    optimiser: Adam,
    seed: u64,
    steps_done: usize,
}

impl Learner {
    pub fn new(model: Model, recipe: &Recipe, seed: u64) -> Self {
        let optimiser = Adam::new(model.network.slots());
        Self {
            model,
            recipe: recipe.clone(),
            optimiser,
            seed,
            steps_done: 0,
        }
    }

    pub fn steps_done(&self) -> usize {
        self.steps_done
    }

    /// Makes one update. Returns the strong, weak and sequential terms of the loss where the batch
    /// has them, unweighted and still on the device, which this does not wait for.
    pub fn step(&mut self, batch: &Batch) -> [Option<Flat>; 3] {
        let Recipe { loss, training, .. } = &self.recipe;
        let seed = Purpose::Dropout {
            step: self.steps_done,
        }
        .seed(self.seed);
        self.steps_done += 1;
        let tracked = self.model.network.tracked();
        let pass = Pass::run(&tracked, loss, batch, Mode::Training { seed });
        let terms = pass.terms.map(|term| term.map(|term| term.mean));
        let weighted = terms
            .iter()
            .zip(weights(loss))
            .filter_map(|(term, weight)| Some(term.clone()? * weight));
        if let Some(total) = weighted.reduce(|sum, term| sum + term) {
            let mut gradients = tracked.gradients(&total.backward());
            if training.max_gradient_norm.is_finite() {
                adam::clip(&mut gradients, training.max_gradient_norm);
            }
            let network = &mut self.model.network;
            self.optimiser.update(
                network.slots_mut(),
                &gradients,
                training.learning_rate,
                self.steps_done,
            );
            network.track_statistics(&pass.output);
        }
        terms.map(|term| term.map(Flat::without_autodiff))
    }

    /// The optimiser's state, named after the weights that it belongs to.
    pub(crate) fn optimiser_tensors(&self) -> NamedTensors {
        let moments = MOMENT_PREFIXES.iter().zip(&self.optimiser.moments);
        let named = moments.flat_map(|(prefix, slots)| {
            let tensors = self.model.network.name(slots).into_iter();
            tensors.map(move |(name, values)| (format!("{prefix}{name}"), values))
        });
        named.collect()
    }

    /// The reverse of [`optimiser_tensors`](Self::optimiser_tensors).
    pub(crate) fn restore(
        &mut self,
        tensors: &NamedTensors,
        steps_done: usize,
    ) -> Result<(), String> {
        for (prefix, slots) in MOMENT_PREFIXES.iter().zip(&mut self.optimiser.moments) {
            let own = tensors.iter().filter_map(|(name, values)| {
                Some((name.strip_prefix(prefix)?.to_owned(), values.clone()))
            });
            *slots = self.model.network.lay_out(&own.collect())?;
        }
        self.steps_done = steps_done;
        Ok(())
    }
}
