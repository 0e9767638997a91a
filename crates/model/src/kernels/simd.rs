//! SIMD arithmetic that the CPU kernels share.

use fearless_simd::prelude::*;

/// The CPU's native vector of `f32`.
pub type Floats<S> = <S as Simd>::f32s;

/// Runs `$body` compiled for this CPU's instructions, with `$simd` as the proof of them.
/// Whatever it calls on vectors must be `#[inline(always)]`.
macro_rules! vectorised {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(sedge_simd::level(), $simd => $body)
    };
}
pub(crate) use vectorised;

/// The first index of each vector in `len` values.
#[inline(always)]
pub fn vector_starts<S: Simd>(len: usize) -> impl Iterator<Item = usize> {
    (0..len / Floats::<S>::LEN).map(|vector| vector * Floats::<S>::LEN)
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Floats<S> {
    Floats::<S>::splat(simd, value)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> Floats<S> {
    Floats::<S>::from_slice(simd, &values[at..at + Floats::<S>::LEN])
}

#[inline(always)]
pub fn store<S: Simd>(vector: Floats<S>, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + Floats::<S>::LEN]);
}

#[inline(always)]
pub fn add_to<S: Simd>(simd: S, vector: Floats<S>, values: &mut [f32], at: usize) {
    store::<S>(load(simd, values, at) + vector, values, at);
}

/// The logistic function, within 2e-7.
#[inline(always)]
pub fn sigmoid<S: Simd>(simd: S, x: Floats<S>) -> Floats<S> {
    // Adding this leaves the nearest integer in the low bits of the mantissa.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    // A minimax fit of 2^f on [-0.5, 0.5], highest power first.
    const EXP2: [f32; 6] = [
        0.001_327_647,
        0.009_675_541,
        0.055_507_13,
        0.240_221_2,
        0.693_146_9,
        1.000_000_1,
    ];

    // The bound keeps products of the result clear of subnormal numbers, which are slow.
    let exponent = (x * -std::f32::consts::LOG2_E).max(-50.0).min(50.0);
    let rounded = exponent + ROUNDER;
    let fraction = exponent - (rounded - ROUNDER);
    let mut power = splat(simd, EXP2[0]);
    for &coefficient in &EXP2[1..] {
        power = power.mul_add(fraction, coefficient);
    }
    let power = Floats::<S>::from_bits(power.to_bits() + (rounded.to_bits() << 23));
    splat(simd, 1.0) / (power + 1.0)
}

/// The gradients of `linear * open`, where `open` is a sigmoid: to `linear`, and to the sigmoid's
/// argument.
#[inline(always)]
pub fn gate_gradients<S: Simd>(
    upstream: Floats<S>,
    linear: Floats<S>,
    open: Floats<S>,
) -> [Floats<S>; 2] {
    let to_linear = upstream * open;
    [to_linear, to_linear * (-linear).mul_add(open, linear)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sigmoid_is_accurate_from_end_to_end() {
        for x in (-4000..4000)
            .map(|step| step as f32 / 37.0)
            .chain([-1e30, 1e30])
        {
            let fast = vectorised!(simd => sigmoid(simd, splat(simd, x))[0]);
            let exact = 1.0 / (1.0 + f64::from(-x).exp());
            assert!((f64::from(fast) - exact).abs() < 2e-7, "{x}: {fast}");
        }
    }
}
