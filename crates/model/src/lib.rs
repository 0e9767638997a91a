//! The CRNN of sedge, its fused kernels and its model file.
//!
//! [`Crnn`] is the network. [`Model`] adds what detection needs around it, and is what
//! `model.safetensors` holds.

mod heads;
mod init;
mod kernels;
mod layout;
mod model;
mod network;
pub mod oracle;
mod tensor_file;

pub use model::{Description, MODEL_FILE, Model, Standardiser};
pub use network::{Crnn, Mode, Output};
pub use tensor_file::{FileError, NamedTensors, TensorFile, Values};
