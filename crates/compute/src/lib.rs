//! Devices, and the bridge from sedge's CPU and GPU kernels to burn.
//!
//! A [`Kernel`] is one computation with a CPU version on plain slices and a CubeCL version for
//! wgpu. [`with_gradient`] joins a forward and a backward kernel into an operation that burn's
//! autodiff follows. [`check`] holds such an operation against its oracle.

pub mod check;
mod device;
mod gpu;
mod gradient;
mod indexed;
mod kernel;
mod scratch;
mod traffic;

pub use device::{Adapter, DeviceChoice, NoGpu, Processor, adapters};
pub use gpu::{Buffer, GROUP_SIZE, Gpu};
pub use gradient::with_gradient;
pub use kernel::{Flat, Kernel, download, upload, upload_scratch};
pub use scratch::{Scratch, release_scratch};
pub use traffic::Traffic;
