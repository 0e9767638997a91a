//! Holding a kernel against its oracle, for `sedge doctor` and for tests.

use burn::tensor::Device;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{Flat, download, upload};

/// The largest error that passes, as a share of a tensor's largest value.
pub const TOLERANCE: f32 = 1e-4;

/// How far an operation on one device is from its oracle.
#[derive(Clone, Debug)]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// The [`relative_error`] of its output.
    pub forward: f32,
    /// The largest [`relative_error`] among its gradients.
    pub backward: f32,
}

impl Check {
    /// Whether both errors are within [`TOLERANCE`].
    pub fn passed(&self) -> bool {
        self.forward <= TOLERANCE && self.backward <= TOLERANCE
    }
}

/// The largest difference, as a share of the largest expected value. NaN gives infinity.
pub fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    let differences = actual.iter().zip(expected).map(|(a, e)| (a - e).abs());
    if actual.len() != expected.len() || differences.clone().any(f32::is_nan) {
        return f32::INFINITY;
    }
    let largest = |values: &mut dyn Iterator<Item = f32>| values.fold(0.0, f32::max);
    let scale = largest(&mut expected.iter().map(|value| value.abs()));
    largest(&mut differences.clone()) / scale.max(f32::MIN_POSITIVE)
}

/// Seeded values, uniform between `-bound` and `bound`.
pub fn noise(len: usize, bound: f32, seed: u64) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..len)
        .map(|_| random.random_range(-bound..bound))
        .collect()
}

/// Runs `operation` on `device` and `oracle` on the CPU, forwards and backwards.
pub fn compare<const N: usize>(
    name: String,
    device: &Device,
    inputs: [Vec<f32>; N],
    operation: impl Fn([Flat; N]) -> Flat,
    oracle: impl Fn([Flat; N]) -> Flat,
) -> Check {
    let run = |device: &Device, function: &dyn Fn([Flat; N]) -> Flat| {
        let leaves = inputs
            .clone()
            .map(|values| upload(values, device).autodiff().require_grad());
        let output = function(leaves.clone());
        let upstream = upload(noise(output.dims()[0], 1.0, 0), device);
        let gradients = (output.clone() * upstream).sum().backward();
        let gradients = leaves.map(|leaf| leaf.grad(&gradients).map_or_else(Vec::new, download));
        (download(output), gradients)
    };
    let (output, gradients) = run(device, &operation);
    let (expected_output, expected_gradients) = run(&Device::flex(), &oracle);
    let errors = gradients.iter().zip(&expected_gradients);
    Check {
        name,
        forward: relative_error(&output, &expected_output),
        backward: errors
            .map(|(actual, expected)| relative_error(actual, expected))
            .fold(0.0, f32::max),
    }
}

/// The devices that a test runs on: both CPU backends, and the GPU if there is one.
///
/// # Panics
/// If there is no GPU and `SEDGE_NO_SKIP` is set.
pub fn test_processors() -> Vec<crate::Processor> {
    use crate::DeviceChoice::{Cpu, Gpu, NdArray};
    let open = |choice| crate::Processor::open(choice).inspect_err(skip_test).ok();
    [Cpu, NdArray, Gpu].into_iter().filter_map(open).collect()
}

/// Says that a test, or part of one, is skipped for want of something to install.
///
/// # Panics
/// If `SEDGE_NO_SKIP` is set.
pub fn skip_test(reason: &impl std::fmt::Display) {
    use std::io::Write;
    let allowed = std::env::var_os("SEDGE_NO_SKIP").is_none();
    assert!(allowed, "SEDGE_NO_SKIP forbids a skip: {reason}");
    // `eprintln!` would be captured, and shown only if the test failed.
    let _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_value_gradient_or_nan_fails() {
        let check = |operation: fn([Flat; 1]) -> Flat| {
            let inputs = [noise(9, 1.0, 1)];
            compare(String::new(), &Device::flex(), inputs, operation, |[x]| {
                x * 2
            })
        };
        assert!(check(|[x]| x.clone() + x).passed());
        assert!(!check(|[x]| x * 2 + 0.01).passed());
        assert!(!check(|[x]| x.clone() + x.detach()).passed());
        assert!(!check(|[x]| x * f32::NAN).passed());
    }
}
