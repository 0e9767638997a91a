//! A network with everything that detection needs around it, and its file.

use std::{io, path::Path};

use burn::tensor::Device;
use sedge_feature::FeatureConfig;
use sedge_labels::FrameGrid;
use sedge_recipes::{Decoding, Network, Scaling};
use serde::{Deserialize, Serialize};

use crate::{Crnn, FileError, TensorFile, Values, tensor_file::checksum};

/// The name of the model within a run folder.
pub const MODEL_FILE: &str = "model.safetensors";
const MEAN: &str = "input.mean";
const DEVIATION: &str = "input.deviation";

/// What `model.safetensors` holds.
#[derive(Clone)]
pub struct Model {
    pub description: Description,
    pub standardiser: Standardiser,
    pub network: Crnn,
}

/// The settings of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub features: FeatureConfig,
    /// Its window is the recipe's, or the longest training clip if that is shorter.
    pub network: Network,
    pub classes: Vec<String>,
    /// Per class.
    pub decoding: Vec<Decoding>,
}

impl Description {
    /// The output frames in time.
    pub fn grid(&self) -> FrameGrid {
        self.network.output_grid(&self.features)
    }

    fn validate(&self) -> Result<(), String> {
        self.network.validate(&self.features)?;
        if self.classes.is_empty() || self.decoding.len() != self.classes.len() {
            return Err("it lacks classes or their thresholds".into());
        }
        self.decoding.iter().try_for_each(Decoding::validate)
    }
}

/// The mean and deviation of each band over the training clips. Min-max scaling ignores them.
#[derive(Clone, Debug, PartialEq)]
pub struct Standardiser {
    pub mean: Vec<f32>,
    pub deviation: Vec<f32>,
}

impl Model {
    /// Writes one clip of the network's input: compressed features, padded and scaled.
    pub fn write_input(&self, features: &[f32], input: &mut [f32]) {
        let Standardiser { mean, deviation } = &self.standardiser;
        input[..features.len()].copy_from_slice(features);
        input[features.len()..].fill(self.description.network.padding_value as f32);
        if self.description.network.scaling == Scaling::MinMax {
            let extend = |(low, high): (f32, f32), &value: &f32| (low.min(value), high.max(value));
            let (low, high) = input
                .iter()
                .fold((f32::INFINITY, f32::NEG_INFINITY), extend);
            input
                .iter_mut()
                .for_each(|value| *value = (*value - low) / (high - low + 1e-8));
            return;
        }
        for frame in input.chunks_exact_mut(mean.len()) {
            for ((value, mean), deviation) in frame.iter_mut().zip(mean).zip(deviation) {
                *value = (*value - mean) / deviation;
            }
        }
    }

    /// Reads a model file, or the one in a run folder.
    pub fn load(path: &Path, device: &Device) -> Result<Self, FileError> {
        let path = &if path.is_dir() {
            path.join(MODEL_FILE)
        } else {
            path.into()
        };
        Self::from_file(TensorFile::read(path)?, device)
            .map_err(|cause| FileError::damaged(path, cause))
    }

    /// Writes the model atomically.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        self.to_file().write(path)
    }

    /// Tells this model from any other.
    pub fn fingerprint(&self) -> String {
        let TensorFile {
            description,
            tensors,
        } = self.to_file();
        let text =
            serde_json::to_string(&description).expect("a description has only what JSON holds");
        format!("{:016x}", u64::from_le_bytes(checksum(&text, &tensors)))
    }

    pub fn to_file(&self) -> TensorFile<Description> {
        let mut tensors = self.network.name(self.network.slots());
        let Standardiser { mean, deviation } = self.standardiser.clone();
        for (name, values) in [(MEAN, mean), (DEVIATION, deviation)] {
            tensors.insert(
                name.into(),
                Values {
                    shape: vec![values.len()],
                    values,
                },
            );
        }
        TensorFile {
            description: self.description.clone(),
            tensors,
        }
    }

    /// The reverse of [`to_file`](Self::to_file), or what is wrong with the file.
    pub fn from_file(file: TensorFile<Description>, device: &Device) -> Result<Self, String> {
        let TensorFile {
            description,
            tensors,
        } = file;
        description.validate()?;
        let bands = description.features.bands;
        let per_band = |name: &str| match tensors.get(name) {
            Some(found) if found.shape == [bands] => Ok(found.values.clone()),
            _ => Err(format!("it has no tensor {name} of shape [{bands}]")),
        };
        Ok(Self {
            standardiser: Standardiser {
                mean: per_band(MEAN)?,
                deviation: per_band(DEVIATION)?,
            },
            network: Crnn::new(
                &description.network,
                bands,
                description.classes.len(),
                &tensors,
                device,
            )?,
            description,
        })
    }
}
