//! The commands. Each has its `Args` and a `run`; the work is done in the library crates.

pub mod aggregate;
pub mod compare;
pub mod console;
pub mod convert;
pub mod dataset;
pub mod demo;
pub mod detect;
mod device;
pub mod doctor;
pub mod evaluate;
mod label_options;
pub mod merge;
mod outputs;
pub mod recipe;
pub mod review;
mod scoring;
pub mod synth;
pub mod train;
