//! What `evaluate` and `compare` share.

pub mod curves;
pub mod figures;
pub mod metrics;
pub mod options;
pub mod reader;
pub mod reference;
pub mod standings;
pub mod tables;
pub mod warnings;
