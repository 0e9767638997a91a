//! Small kernels whose one text serves both devices.

/// Makes a kernel from a `#[cube]` function that does the work of one index.
///
/// Such a function is plain Rust too, so the CPU calls it in a loop and the GPU gives each index
/// a thread. It takes the index, the inputs, the outputs and the scalars, in that order, and must
/// keep to `if` and the methods of `f32`: CubeCL's free functions exist only on the GPU.
///
/// The result is `fn NAME(indices, inputs, output_lengths, scalars...) -> outputs`.
#[macro_export]
macro_rules! indexed_kernel {
    (fn $name:ident = $at:ident([$($input:ident),+] -> [$($output:ident),+] $(, $scalar:ident: $type:ty)*)) => {
        fn $name(
            indices: usize,
            inputs: [&$crate::Flat; [$(stringify!($input)),+].len()],
            lengths: [usize; [$(stringify!($output)),+].len()],
            $($scalar: $type,)*
        ) -> [$crate::Flat; [$(stringify!($output)),+].len()] {
            const I: usize = [$(stringify!($input)),+].len();
            const O: usize = [$(stringify!($output)),+].len();

            struct Indexed {
                indices: usize,
                lengths: [usize; O],
                $($scalar: $type,)*
            }

            impl $crate::Kernel<I, O> for Indexed {
                fn output_lengths(&self) -> [usize; O] {
                    self.lengths
                }

                fn cpu(&self, [$($input),+]: [&[f32]; I], [$($output),+]: [&mut [f32]; O]) {
                    for index in 0..self.indices {
                        $at(index, $($input,)+ $($output,)+ $(self.$scalar,)*);
                    }
                }

                fn gpu(&self, gpu: &$crate::Gpu, [$($input),+]: [&$crate::Buffer; I], [$($output),+]: [&$crate::Buffer; O]) {
                    $name::each::launch(
                        &gpu.client,
                        gpu.threads(self.indices),
                        gpu.group(),
                        $($input.arg(),)+
                        $($output.arg(),)+
                        self.indices,
                        $(self.$scalar,)*
                    );
                }
            }

            $crate::Kernel::run(&Indexed { indices, lengths, $($scalar,)* }, inputs)
        }

        mod $name {
            use cubecl::prelude::*;

            // `#[cube]` expands a call in the scope of its name, so the name must be this macro's.
            use super::$at as work;

            #[cube(launch)]
            pub fn each($($input: &[f32],)+ $($output: &mut [f32],)+ indices: usize, $($scalar: $type,)*) {
                if ABSOLUTE_POS < indices {
                    work(ABSOLUTE_POS, $($input,)+ $($output,)+ $($scalar,)*);
                }
            }
        }
    };
}
