//! End-to-end tests that drive the `sedge` binary. They are one test binary, so that burn is
//! linked once.

mod aggregate;
mod batch;
mod browser;
mod compare;
mod convert;
mod dataset;
mod detect;
mod devices;
mod evaluate;
mod features;
mod field_training;
mod fitting;
mod formats;
mod interruption;
mod live;
mod parity;
mod report;
mod review;
mod support;
mod synth;
mod teacher;
mod train;
