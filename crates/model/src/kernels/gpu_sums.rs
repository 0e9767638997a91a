//! Sums over the rows of a matrix on the GPU, in two stages and without atomics.

use cubecl::prelude::*;
use sedge_compute::{Buffer, GROUP_SIZE, Gpu};

/// Four neighbouring channels, which one instruction loads.
pub type Quad = Vector<f32, Const<4>>;

/// About as many threads as keep a large GPU busy.
const BUSY_THREADS: usize = 1 << 16;

/// A split of rows into chunks that each give one row of partial sums.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub count: usize,
    pub rows_each: usize,
}

impl Chunks {
    pub fn new(rows: usize, threads_per_chunk: usize) -> Self {
        let rows_each = rows
            .div_ceil(BUSY_THREADS.div_ceil(threads_per_chunk))
            .max(32);
        Self {
            count: rows.div_ceil(rows_each),
            rows_each,
        }
    }
}

const COLUMNS_PER_GROUP: usize = 8;
const ROW_LANES: usize = GROUP_SIZE / COLUMNS_PER_GROUP;

/// Writes `scale` times the sum of the `rows` rows of `partials` to `total`.
pub fn sum_rows(
    gpu: &Gpu,
    partials: &Buffer,
    [rows, columns]: [usize; 2],
    scale: f32,
    total: &Buffer,
) {
    sum_rows_kernel::launch(
        &gpu.client,
        gpu.threads(columns.div_ceil(COLUMNS_PER_GROUP) * GROUP_SIZE),
        gpu.group(),
        partials.arg(),
        total.arg(),
        rows,
        columns,
        scale,
    );
}

#[cube(launch)]
fn sum_rows_kernel(partials: &[f32], total: &mut [f32], rows: usize, columns: usize, scale: f32) {
    let thread = UNIT_POS as usize;
    let column = CUBE_POS * COLUMNS_PER_GROUP + thread % COLUMNS_PER_GROUP;
    let mut sum = 0.0f32;
    if column < columns {
        for row in range_stepped(thread / COLUMNS_PER_GROUP, rows, ROW_LANES) {
            sum += partials[row * columns + column];
        }
    }
    let mut sums = Shared::<[f32]>::new_slice(GROUP_SIZE);
    sums[thread] = sum;
    sync_cube();
    if thread < COLUMNS_PER_GROUP && column < columns {
        for lane in 1..ROW_LANES {
            sum += sums[lane * COLUMNS_PER_GROUP + thread];
        }
        total[column] = sum * scale;
    }
}

/// Per channel, the mean of `first` and the mean of `first * second`, as `[2, channels]`.
pub fn channel_means(
    gpu: &Gpu,
    [first, second]: [&Buffer; 2],
    rows: usize,
    channels: usize,
) -> Buffer {
    let quads = channels / 4;
    let chunks = Chunks::new(rows, quads);
    let partials = gpu.buffer(chunks.count * 2 * channels);
    channel_sums::launch(
        &gpu.client,
        gpu.threads(chunks.count * quads),
        gpu.group(),
        first.arg(),
        second.arg(),
        partials.arg(),
        rows,
        chunks.rows_each,
        quads,
    );
    let means = gpu.buffer(2 * channels);
    let scale = 1.0 / rows as f32;
    sum_rows(gpu, &partials, [chunks.count, 2 * channels], scale, &means);
    means
}

#[cube(launch)]
fn channel_sums(
    first: &[Quad],
    second: &[Quad],
    partials: &mut [Quad],
    rows: usize,
    rows_each: usize,
    #[comptime] quads: usize,
) {
    let chunk = ABSOLUTE_POS / quads;
    let quad = ABSOLUTE_POS % quads;
    let start = chunk * rows_each;
    if start < rows {
        let mut sum = Quad::new(0.0);
        let mut product = Quad::new(0.0);
        for row in start..min(start + rows_each, rows) {
            let value = first[row * quads + quad];
            sum += value;
            product += value * second[row * quads + quad];
        }
        partials[2 * chunk * quads + quad] = sum;
        partials[(2 * chunk + 1) * quads + quad] = product;
    }
}

/// The logistic function, without an overflow for large arguments.
#[cube]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + min(-x, 60.0).exp())
}
