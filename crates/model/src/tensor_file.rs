//! The container of models and checkpoints: a safetensors file with a JSON description and a
//! checksum.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hasher,
    io::{self, Write},
    path::{Path, PathBuf},
};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use sedge_labels::AtomicFile;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use twox_hash::XxHash3_64;

/// Raise this when an earlier release could no longer read a stored file. Later versions only add
/// settings, whose defaults are what version 1 did.
const FORMAT_VERSION: u32 = 3;

// One key, because safetensors writes several in no fixed order.
const METADATA_KEY: &str = "sedge";
const CHECKSUM_TENSOR: &str = "checksum";

/// A tensor on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Vec<f32>,
}

pub type NamedTensors = BTreeMap<String, Values>;

/// A model or checkpoint that cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: damaged, or not written by `sedge train`: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{}: format version {version} needs a newer sedge", path.display())]
    TooNew { path: PathBuf, version: u32 },
}

impl FileError {
    pub fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

/// Tensors, and a description of them.
pub struct TensorFile<D> {
    pub description: D,
    pub tensors: NamedTensors,
}

#[derive(Serialize, Deserialize)]
struct Header<D> {
    format_version: u32,
    description: D,
}

impl<D: Serialize> TensorFile<D> {
    /// Writes the file atomically.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let header = Header {
            format_version: FORMAT_VERSION,
            description: &self.description,
        };
        let header = serde_json::to_string(&header)?;
        let checksum = checksum(&header, &self.tensors);
        let mut views = vec![(
            CHECKSUM_TENSOR,
            TensorView::new(Dtype::U8, vec![8], &checksum),
        )];
        for (name, Values { shape, values }) in &self.tensors {
            views.push((
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)),
            ));
        }
        let views = views
            .into_iter()
            .map(|(name, view)| (name, view.expect("values fill their shape")));
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), header)]);
        let bytes = safetensors::serialize(views, Some(metadata)).map_err(io::Error::other)?;
        AtomicFile::write_with(path, |file| file.write_all(&bytes))
    }
}

impl<D: DeserializeOwned> TensorFile<D> {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let damaged = |cause: &dyn std::fmt::Display| FileError::damaged(path, cause);
        let bytes = std::fs::read(path).map_err(|cause| FileError::Unreadable {
            path: path.into(),
            cause,
        })?;
        let (_, metadata) = SafeTensors::read_metadata(&bytes).map_err(|cause| damaged(&cause))?;
        let text = metadata
            .metadata()
            .as_ref()
            .and_then(|keys| keys.get(METADATA_KEY));
        let text = text.ok_or_else(|| damaged(&"it has no description"))?;
        let header: Header<serde_json::Value> =
            serde_json::from_str(text).map_err(|cause| damaged(&cause))?;
        if header.format_version > FORMAT_VERSION {
            return Err(FileError::TooNew {
                path: path.into(),
                version: header.format_version,
            });
        }

        let file = SafeTensors::deserialize(&bytes).map_err(|cause| damaged(&cause))?;
        let floats = file.iter().filter(|(_, view)| view.dtype() == Dtype::F32);
        let tensors: NamedTensors = floats
            .map(|(name, view)| {
                let values = view
                    .data()
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&bytes| f32::from_le_bytes(bytes));
                (
                    name.to_owned(),
                    Values {
                        shape: view.shape().to_vec(),
                        values: values.collect(),
                    },
                )
            })
            .collect();
        let stored = file
            .tensor(CHECKSUM_TENSOR)
            .map_err(|cause| damaged(&cause))?;
        if stored.data() != checksum(text, &tensors) {
            return Err(damaged(&"its checksum does not match"));
        }
        let description =
            serde_json::from_value(header.description).map_err(|cause| damaged(&cause))?;
        Ok(Self {
            description,
            tensors,
        })
    }
}

pub(crate) fn checksum(header: &str, tensors: &NamedTensors) -> [u8; 8] {
    let mut hasher = XxHash3_64::new();
    hasher.write(header.as_bytes());
    for tensor in tensors.values() {
        hasher.write(bytemuck::cast_slice(&tensor.values));
    }
    hasher.finish().to_le_bytes()
}
