//! What the GPU version of a kernel works with.

use burn::tensor::{DType, Shape};
use burn_cubecl::{
    CubeDevice, kernel::into_contiguous, ops::numeric::empty_device_dtype, tensor::CubeTensor,
};
use cubecl::{calculate_cube_count_elemwise, prelude::*};

/// Threads in a workgroup: the most that Vulkan guarantees.
pub const GROUP_SIZE: usize = 128;

/// A contiguous run of `f32` values on the GPU.
#[derive(Clone)]
pub struct Buffer(pub(crate) CubeTensor);

impl Buffer {
    pub(crate) fn new(tensor: CubeTensor) -> Self {
        Self(into_contiguous(tensor))
    }

    /// The buffer as an argument of a launch.
    pub fn arg(&self) -> BufferArg {
        self.0.clone().into_buffer_arg()
    }
}

/// The GPU that a kernel's inputs are on.
pub struct Gpu {
    /// The queue that launches go to.
    pub client: Client,
    device: CubeDevice,
}

impl Gpu {
    pub(crate) fn holding(buffer: &Buffer) -> Self {
        Self {
            client: buffer.0.client.clone(),
            device: buffer.0.device.clone(),
        }
    }

    /// Allocates `len` values, and leaves them unset.
    pub fn buffer(&self, len: usize) -> Buffer {
        let (client, device) = (self.client.clone(), self.device.clone());
        Buffer(empty_device_dtype(
            client,
            device,
            Shape::new([len]),
            DType::F32,
        ))
    }

    /// The shape of every workgroup.
    pub fn group(&self) -> CubeDim {
        CubeDim::new_1d(GROUP_SIZE as u32)
    }

    /// Enough workgroups for `count` threads. The kernel must idle the threads past `count`.
    pub fn threads(&self, count: usize) -> CubeCount {
        calculate_cube_count_elemwise(&self.client, count, self.group())
    }

    /// Exactly `count` workgroups, up to 65,535.
    pub fn groups(&self, count: usize) -> CubeCount {
        CubeCount::Static(count as u32, 1, 1)
    }
}
