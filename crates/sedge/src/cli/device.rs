//! The `--device` option.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, ensure};
use sedge::{DeviceChoice, Processor, model::oracle::agrees_with_cpu, recipes::Network};

use super::console::note;

#[derive(clap::Args, Clone, Copy)]
pub struct DeviceArg {
    /// Where the network runs: auto (a hardware GPU if one works, else the CPU), cpu, gpu or ndarray
    #[arg(long, value_name = "DEVICE", default_value = "auto")]
    pub device: DeviceChoice,
}

impl DeviceArg {
    /// Opens the device and says which it is. A faulty driver can give wrong numbers in silence,
    /// so a GPU must first agree with the CPU on a small batch.
    pub fn open_for(self, network: &Network, bands: usize, training: bool) -> Result<Processor> {
        let mut processor = Processor::open(self.device)?;
        let agrees =
            AssertUnwindSafe(|| agrees_with_cpu(network, bands, training, processor.device()));
        if processor.adapter().is_some() && !catch_unwind(agrees).unwrap_or(false) {
            let fault =
                format!("{processor} gives wrong results; `sedge doctor --device gpu` shows where");
            ensure!(self.device == DeviceChoice::Auto, fault);
            note(format_args!("warning: {fault}"));
            processor = Processor::cpu();
        }
        note(format_args!("device: {processor}"));
        Ok(processor)
    }
}
