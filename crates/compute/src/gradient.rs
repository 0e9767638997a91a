//! Hand-written backward passes in burn's autodiff graph.

use std::fmt;

use burn::{
    backend::{Backend, Cube, DispatchDevice, DispatchKindConversion, DispatchTensor, Flex},
    tensor::Tensor,
};
use burn_autodiff::{
    Autodiff,
    checkpoint::{base::Checkpointer, strategy::NoCheckpointing},
    grads::Gradients,
    ops::{Backward, Ops},
};

use crate::Flat;

const ONE_DEVICE: &str = "an operation's tensors are on one device";

/// Records `output` as a function of `inputs`.
///
/// `backward` maps the output's gradient to the inputs' gradients. It is given the inputs again,
/// and anything else that it captures must be free of autodiff, as a kernel's outputs are. If no
/// input uses autodiff, this returns `output` as it is.
pub fn with_gradient<const N: usize>(
    inputs: [&Flat; N],
    output: Flat,
    backward: impl FnOnce([Flat; N], Flat) -> [Flat; N] + Send + 'static,
) -> Flat {
    if !inputs.iter().any(|input| input.is_autodiff()) {
        return output;
    }
    let values = inputs.map(|input| input.clone().without_autodiff());
    let step = Step(Box::new(|gradient| backward(values, gradient)));
    match output.device().as_dispatch() {
        DispatchDevice::Cube(_) => step.record::<Cube>(inputs, output),
        DispatchDevice::Flex(_) => step.record::<Flex>(inputs, output),
        #[expect(deprecated, reason = "users can still select it")]
        _ => step.record::<burn::backend::NdArray>(inputs, output),
    }
}

struct Step<const N: usize>(Box<dyn FnOnce(Flat) -> [Flat; N] + Send>);

impl<const N: usize> Step<N> {
    fn record<B: Backend>(self, inputs: [&Flat; N], output: Flat) -> Flat
    where
        DispatchTensor: DispatchKindConversion<B> + DispatchKindConversion<Autodiff<B>>,
    {
        let nodes = inputs.map(|input| {
            let primitive = input.clone().autodiff().try_into_primitive::<Autodiff<B>>();
            primitive.expect(ONE_DEVICE).node()
        });
        let output = output.try_into_primitive::<B>().expect(ONE_DEVICE);
        let prepared = Backward::<B, N>::prepare::<NoCheckpointing>(self, nodes);
        Tensor::from_primitive::<Autodiff<B>>(prepared.compute_bound().stateless(output))
    }
}

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("hand-written backward pass")
    }
}

impl<B: Backend, const N: usize> Backward<B, N> for Step<N>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let upstream = Tensor::from_primitive::<B>(gradients.consume::<B>(&ops.node));
        for (parent, gradient) in ops.parents.into_iter().zip(self.0(upstream)) {
            if let Some(parent) = parent {
                let gradient = gradient.try_into_primitive::<B>().expect(ONE_DEVICE);
                gradients.register::<B>(parent.id, gradient);
            }
        }
    }
}
