//! End-to-end tests that drive the `sedge` binary. They are one test binary, so that burn is
//! linked once.

mod aggregate;
mod compare;
mod convert;
mod dataset;
mod detect;
mod devices;
mod evaluate;
mod features;
mod formats;
mod parity;
mod report;
mod support;
mod teacher;
mod train;
