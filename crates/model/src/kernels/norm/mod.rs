//! Batch norm, as the gate and the rectifier share it. Each applies it on the way in, and calls
//! its backward pass last.
//!
//! Statistics are a mean and a variance, and the norm's weights a scale and a shift, each
//! `[2, channels]`. The backward pass takes the statistics to be those of the input.

pub mod cpu;
pub mod gpu;
