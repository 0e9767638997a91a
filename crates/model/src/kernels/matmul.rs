//! The CPU kernels' matrix product.
//!
//! Its operands are tiles that are already in cache, so it packs nothing. A general library's
//! packing would cost as much as the product.

use fearless_simd::prelude::*;

use super::simd::{Floats, splat, vectorised};

/// A matrix within a slice.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a> Matrix<'a> {
    /// The rows that fill `values`.
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self::spaced(values, values.len() / columns, columns, columns)
    }

    /// Rows that start `row_step` values apart.
    pub fn spaced(values: &'a [f32], rows: usize, columns: usize, row_step: usize) -> Self {
        assert!((rows - 1) * row_step + columns <= values.len());
        Self {
            values,
            rows,
            columns,
            row_step,
            column_step: 1,
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            values: self.values,
            rows: self.columns,
            columns: self.rows,
            row_step: self.column_step,
            column_step: self.row_step,
        }
    }

    pub fn row(&self, row: usize) -> &'a [f32] {
        assert_eq!(self.column_step, 1);
        &self.values[row * self.row_step..][..self.columns]
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// A row-major copy.
    pub fn to_scratch(self) -> sedge_compute::Scratch {
        let mut copy = sedge_compute::Scratch::stale(self.rows * self.columns);
        for (row, values) in copy.chunks_exact_mut(self.columns).enumerate() {
            for (column, value) in values.iter_mut().enumerate() {
                *value = self.values[row * self.row_step + column * self.column_step];
            }
        }
        copy
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    /// The same bias in each row.
    Bias(&'a [f32]),
    /// What the output already holds.
    Output,
}

/// Writes `start + left * right` to rows of `output` that are `output_step` apart.
/// `right` is not transposed, and has a multiple of [`super::LANES`] columns.
pub fn multiply(left: Matrix, right: Matrix, start: Start, output: &mut [f32], output_step: usize) {
    assert_eq!(left.columns, right.rows);
    assert!(right.column_step == 1 && right.columns.is_multiple_of(super::LANES));
    assert!((left.rows - 1) * output_step + right.columns <= output.len());
    assert!(!matches!(start, Start::Bias(bias) if bias.len() < right.columns));
    let mut product = Product {
        left,
        right,
        start,
        output,
        output_step,
    };
    vectorised!(simd => product.run(simd));
}

struct Product<'a> {
    left: Matrix<'a>,
    right: Matrix<'a>,
    start: Start<'a>,
    output: &'a mut [f32],
    output_step: usize,
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S) {
        let lanes = Floats::<S>::LEN;
        // Six rows of four vectors need the 32 registers of AVX-512 or NEON.
        let many_registers = lanes == 16 || cfg!(target_arch = "aarch64");
        let mut column = 0;
        while column < self.right.columns {
            column += match (self.right.columns - column) / lanes {
                4.. if many_registers => self.panel::<S, 4>(simd, column),
                3 if many_registers => self.panel::<S, 3>(simd, column),
                2.. => self.panel::<S, 2>(simd, column),
                _ => self.panel::<S, 1>(simd, column),
            };
        }
    }

    /// Computes `WIDTH` vectors of every row, and returns how many columns that is.
    #[inline(always)]
    fn panel<S: Simd, const WIDTH: usize>(&mut self, simd: S, column: usize) -> usize {
        let mut row = 0;
        while row < self.left.rows {
            row += match self.left.rows - row {
                6.. => self.tile::<S, 6, WIDTH>(simd, row, column),
                4.. => self.tile::<S, 4, WIDTH>(simd, row, column),
                2.. => self.tile::<S, 2, WIDTH>(simd, row, column),
                _ => self.tile::<S, 1, WIDTH>(simd, row, column),
            };
        }
        WIDTH * Floats::<S>::LEN
    }

    /// Computes one tile in registers, and returns its height.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices address memory too")]
    fn tile<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let (left, right, lanes) = (self.left, self.right, Floats::<S>::LEN);
        let mut sums = [[splat(simd, 0.0); WIDTH]; HEIGHT];
        // SAFETY: the tile lies within `left.rows` and `right.columns`, and `Matrix::spaced` and
        // `multiply` have checked each slice against the whole extent of its matrix.
        unsafe {
            let output = self
                .output
                .as_mut_ptr()
                .add(row * self.output_step + column);
            let initial = match self.start {
                Start::Zero => None,
                Start::Bias(bias) => Some((bias.as_ptr().add(column), 0)),
                Start::Output => Some((output.cast_const(), self.output_step)),
            };
            if let Some((first, step)) = initial {
                for r in 0..HEIGHT {
                    for w in 0..WIDTH {
                        sums[r][w] = read(simd, first.add(r * step + w * lanes));
                    }
                }
            }
            let left_rows = left.values.as_ptr().add(row * left.row_step);
            let right_columns = right.values.as_ptr().add(column);
            for k in 0..left.columns {
                let mut vectors = [splat(simd, 0.0); WIDTH];
                for w in 0..WIDTH {
                    vectors[w] = read(simd, right_columns.add(k * right.row_step + w * lanes));
                }
                for r in 0..HEIGHT {
                    let factor = *left_rows.add(r * left.row_step + k * left.column_step);
                    for w in 0..WIDTH {
                        sums[r][w] = vectors[w].mul_add(factor, sums[r][w]);
                    }
                }
            }
            for r in 0..HEIGHT {
                for w in 0..WIDTH {
                    let target = output.add(r * self.output_step + w * lanes);
                    sums[r][w].store_slice(std::slice::from_raw_parts_mut(target, lanes));
                }
            }
        }
        HEIGHT
    }
}

/// # Safety
/// A whole vector must be readable at `first`.
#[inline(always)]
unsafe fn read<S: Simd>(simd: S, first: *const f32) -> Floats<S> {
    // SAFETY: the caller's promise.
    let values = unsafe { std::slice::from_raw_parts(first, Floats::<S>::LEN) };
    Floats::<S>::from_slice(simd, values)
}
