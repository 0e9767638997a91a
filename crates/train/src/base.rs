//! The model that a run starts from.

use sedge_compute::Processor;
use sedge_labels::ReadOptions;
use sedge_loss::NO_TARGET;
use sedge_model::{Crnn, Description, Model};
use sedge_recipes::Recipe;

use crate::{Error, Job, data::Data, sampler::Purpose};

/// Batches hold more of a rare class than the recordings do.
const LEAST_PRIOR: f64 = 0.01;

/// An earlier model, to go on from.
pub struct Base {
    model: Model,
    /// What each of its classes is called now, unless it is left out.
    names: Vec<Option<String>>,
}

impl Base {
    pub fn new(model: Model, options: &ReadOptions) -> Self {
        let classes = model.description.classes.iter();
        let names = classes
            .map(|class| options.new_name(class).map(String::from))
            .collect();
        Self { model, names }
    }

    pub fn classes(&self) -> impl Iterator<Item = &String> {
        self.names.iter().flatten()
    }

    /// Its weights are of use only with its own features and network.
    pub fn impose_on(&self, recipe: &mut Recipe) {
        recipe.features = self.model.description.features.clone();
        recipe.network = self.model.description.network.clone();
        recipe.fit.retain(|setting| !setting.shapes_the_input());
    }

    /// The model with other classes. Those that it knows keep their weights and their decoding.
    fn continued(&self, classes: Vec<String>, recipe: &Recipe, seed: u64) -> Model {
        let origin = |class| {
            self.names
                .iter()
                .position(|name| name.as_ref() == Some(class))
        };
        let origins: Vec<_> = classes.iter().map(origin).collect();
        let description = &self.model.description;
        let decoding = origins
            .iter()
            .map(|origin| origin.map_or(&recipe.decoding, |it| &description.decoding[it]));
        Model {
            network: self.model.network.with_classes(&origins, seed),
            standardiser: self.model.standardiser.clone(),
            description: Description {
                decoding: decoding.cloned().collect(),
                classes,
                ..description.clone()
            },
        }
    }
}

pub fn initial_model(
    job: &Job,
    base: Option<&Base>,
    data: &Data,
    processor: &Processor,
) -> Result<Model, Error> {
    let (classes, seed) = (data.classes.clone(), Purpose::Weights.seed(job.seed));
    if let Some(base) = base {
        return Ok(base.continued(classes, &job.recipe, seed));
    }
    let (features, mut network) = (job.recipe.features.clone(), job.recipe.network.clone());
    // Detection pads to the window, so it must be no longer than what training has seen.
    let longest = data
        .training
        .iter()
        .map(|example| example.frames)
        .max()
        .unwrap_or(1);
    network.window_frames = network.window_frames.min(longest * network.time_pool());
    let mut model = Model {
        standardiser: data.standardiser(
            features.bands,
            network.window_frames,
            network.padding_value,
        )?,
        network: Crnn::random(
            &network,
            features.bands,
            classes.len(),
            seed,
            processor.device(),
        ),
        description: Description {
            decoding: vec![job.recipe.decoding.clone(); classes.len()],
            features,
            network,
            classes,
        },
    };
    if job.recipe.training.start_at_priors && job.recipe.network.head.has_attention() {
        model = starting_at_priors(&model, data);
    }
    Ok(model)
}

/// Sets each class's first scores to its share of the frames. A network that must learn that rare
/// share first does so by saturating its GRU, and is slow to recover.
fn starting_at_priors(model: &Model, data: &Data) -> Model {
    let (mut file, classes) = (model.to_file(), data.classes.len());
    let rows = || {
        data.training
            .iter()
            .filter_map(|it| it.activity.as_ref())
            .flat_map(|it| it.chunks_exact(classes))
    };
    let biases = file
        .tensors
        .get_mut("frame_head.bias")
        .into_iter()
        .flat_map(|bias| &mut bias.values);
    for (class, bias) in biases.enumerate() {
        let targets = rows()
            .map(|row| row[class])
            .filter(|&target| target != NO_TARGET);
        let (active, all) = targets.fold((0.0, 0.0), |(active, all), target| {
            (active + f64::from(target), all + 1.0)
        });
        let prior = ((active + 1.0) / (all + 10.0)).clamp(LEAST_PRIOR, 0.5);
        *bias = (prior / (1.0 - prior)).ln() as f32;
    }
    Model::from_file(file, &model.network.device()).expect("only values changed")
}
