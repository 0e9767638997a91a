//! Running a kernel on whichever device its inputs are on.

use burn::{
    backend::{Cube, DispatchDevice, Flex},
    tensor::{DType, Device, Tensor, TensorData},
};

use crate::{Buffer, Gpu, Scratch, traffic};

/// Values in row-major order. A kernel knows their shape.
pub type Flat = Tensor<1>;

/// Copies values to a device.
pub fn upload(values: Vec<f32>, device: &Device) -> Flat {
    let len = values.len();
    traffic::count(&traffic::UPLOADED, len);
    Tensor::from_data(TensorData::new(values, [len]), device)
}

/// As [`upload`]. The CPU's tensor takes the buffer over, without a copy.
pub fn upload_scratch(values: Scratch, device: &Device) -> Flat {
    let len = values.len();
    traffic::count(&traffic::UPLOADED, len);
    Tensor::from_data(
        TensorData::from_bytes(values.into_bytes(), [len], DType::F32),
        device,
    )
}

/// Copies a tensor's values to the host, in row-major order.
pub fn download<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    traffic::count(&traffic::DOWNLOADED, tensor.shape().num_elements());
    tensor.into_data().iter().collect()
}

/// A computation from `I` tensors to `O` tensors, outside autodiff.
///
/// Both versions must write every value of every output, and see no empty tensor.
pub trait Kernel<const I: usize, const O: usize> {
    /// The number of values in each output.
    fn output_lengths(&self) -> [usize; O];

    /// The version for burn-flex and burn-ndarray. Its result must not depend on the number of
    /// threads.
    fn cpu(&self, inputs: [&[f32]; I], outputs: [&mut [f32]; O]);

    /// The version for wgpu.
    fn gpu(&self, gpu: &Gpu, inputs: [&Buffer; I], outputs: [&Buffer; O]);

    /// Runs the version that fits the inputs' device.
    fn run(&self, inputs: [&Flat; I]) -> [Flat; O] {
        const ONE_DEVICE: &str = "a kernel's inputs are f32 tensors on one device";
        let inputs = inputs.map(|input| input.clone().without_autodiff());
        let device = inputs[0].device();
        let on_cpu = |inputs: [Option<&[f32]>; I]| {
            let mut outputs = self.output_lengths().map(Scratch::stale);
            self.cpu(
                inputs.map(|input| input.expect(ONE_DEVICE)),
                outputs.each_mut().map(|output| &mut **output),
            );
            outputs.map(|output| upload_scratch(output, &device))
        };
        match device.as_dispatch() {
            DispatchDevice::Cube(_) => {
                let inputs = inputs.map(|input| {
                    Buffer::new(input.try_into_primitive::<Cube>().expect(ONE_DEVICE))
                });
                let gpu = Gpu::holding(&inputs[0]);
                let outputs = self.output_lengths().map(|len| gpu.buffer(len));
                self.gpu(&gpu, inputs.each_ref(), outputs.each_ref());
                outputs.map(|output| Tensor::from_primitive::<Cube>(output.0))
            }
            // Borrowed in place: `into_data` would copy a tensor that the graph still holds.
            DispatchDevice::Flex(_) => {
                let inputs = inputs.map(|input| {
                    let primitive = input.try_into_primitive::<Flex>().expect(ONE_DEVICE);
                    primitive.to_contiguous()
                });
                on_cpu(inputs.each_ref().map(|input| input.as_slice()))
            }
            _ => {
                let inputs = inputs.map(Tensor::into_data);
                on_cpu(inputs.each_ref().map(|input| input.as_slice().ok()))
            }
        }
    }
}
