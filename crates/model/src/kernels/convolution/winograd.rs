//! The transforms of Winograd's F(4x4, 3x3), after Lavin and Gray (arXiv 1509.09308).
//!
//! A 4x4 tile of output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A for a 6x6 tile of input x: 36 products where
//! the direct sum has 144. Each function here applies one of those matrices along one axis.

use fearless_simd::prelude::*;

use crate::kernels::simd::{Floats, splat};

/// The side of an output tile.
pub const SIDE: usize = 4;
/// The side of an input tile, and of every transformed tile.
pub const SPAN: usize = 6;
/// The values in a transformed tile.
pub const POINTS: usize = SPAN * SPAN;

/// Applies `line` along both axes of the tile that `read` gives, and hands the result to `write`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are coordinates")]
pub fn transform<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    line: impl Fn([Floats<S>; FROM]) -> [Floats<S>; TO],
    read: impl Fn(usize, usize) -> Floats<S>,
    mut write: impl FnMut(usize, usize, Floats<S>),
) {
    let zero = splat(simd, 0.0);
    let mut columns = [[zero; FROM]; TO];
    for row in 0..FROM {
        let mut values = [zero; FROM];
        for column in 0..FROM {
            values[column] = read(row, column);
        }
        let values = line(values);
        for column in 0..TO {
            columns[column][row] = values[column];
        }
    }
    for column in 0..TO {
        let values = line(columns[column]);
        for row in 0..TO {
            write(row, column, values[row]);
        }
    }
}

/// Bᵀ
#[inline(always)]
pub fn spread_input<S: Simd>([a, b, c, d, e, f]: [Floats<S>; SPAN]) -> [Floats<S>; SPAN] {
    let (even, odd) = (c.mul_add(-4.0, e), b.mul_add(-4.0, d));
    let (near_even, near_odd) = (e - c, d - b);
    [
        a.mul_add(4.0, c.mul_add(-5.0, e)),
        even + odd,
        even - odd,
        near_odd.mul_add(2.0, near_even),
        near_odd.mul_add(-2.0, near_even),
        b.mul_add(4.0, d.mul_add(-5.0, f)),
    ]
}

/// G
#[inline(always)]
pub fn spread_weights<S: Simd>([a, b, c]: [Floats<S>; 3]) -> [Floats<S>; SPAN] {
    let (ends, weighted) = (a + c, c.mul_add(4.0, a));
    [
        a * 0.25,
        (ends + b) * (-1.0 / 6.0),
        (ends - b) * (-1.0 / 6.0),
        b.mul_add(2.0, weighted) * (1.0 / 24.0),
        b.mul_add(-2.0, weighted) * (1.0 / 24.0),
        c,
    ]
}

/// Gᵀ
#[inline(always)]
pub fn gather_weights<S: Simd>([a, b, c, d, e, f]: [Floats<S>; SPAN]) -> [Floats<S>; 3] {
    let (inner, outer) = ((b + c) * (-1.0 / 6.0), d + e);
    [
        a.mul_add(0.25, outer.mul_add(1.0 / 24.0, inner)),
        (d - e).mul_add(1.0 / 12.0, (c - b) * (1.0 / 6.0)),
        outer.mul_add(1.0 / 6.0, inner) + f,
    ]
}

/// A
#[inline(always)]
pub fn spread_output<S: Simd>([a, b, c, d]: [Floats<S>; SIDE]) -> [Floats<S>; SPAN] {
    let (even, odd) = (a + c, b + d);
    let (far_even, far_odd) = (c.mul_add(4.0, a), d.mul_add(4.0, b));
    [
        a,
        even + odd,
        even - odd,
        far_odd.mul_add(2.0, far_even),
        far_odd.mul_add(-2.0, far_even),
        d,
    ]
}

/// Aᵀ
#[inline(always)]
pub fn gather_output<S: Simd>([a, b, c, d, e, f]: [Floats<S>; SPAN]) -> [Floats<S>; SIDE] {
    let (inner_sum, inner_difference) = (b + c, b - c);
    let (outer_sum, outer_difference) = (d + e, d - e);
    [
        a + inner_sum + outer_sum,
        outer_difference.mul_add(2.0, inner_difference),
        outer_sum.mul_add(4.0, inner_sum),
        outer_difference.mul_add(8.0, inner_difference) + f,
    ]
}
