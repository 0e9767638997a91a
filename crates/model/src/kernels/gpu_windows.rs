//! Where a GPU thread's pooling window lies.

use cubecl::prelude::*;

use super::FixedPooling;

/// The positions of a window. Those past the edge of the clip repeat the last one inside.
#[cube]
fn positions(
    clip: usize,
    row: usize,
    column: usize,
    frames: usize,
    #[comptime] shape: FixedPooling,
) -> Array<usize> {
    let window = comptime![shape.window_frames * shape.window_bands];
    let mut positions = Array::<usize>::new(window);
    #[unroll]
    for at in 0..window {
        let frame = min(
            row * shape.window_frames + at / shape.window_bands,
            frames - 1,
        );
        let band = min(
            column * shape.window_bands + at % shape.window_bands,
            comptime![shape.bands - 1],
        );
        positions[at] = (clip * frames + frame) * shape.bands + band;
    }
    positions
}

/// The positions behind one position of the output.
#[cube]
pub fn whole_window(window: usize, frames: usize, #[comptime] shape: FixedPooling) -> Array<usize> {
    let columns = comptime![shape.bands / shape.window_bands];
    let rows = frames / shape.window_frames;
    positions(
        window / columns / rows,
        window / columns % rows,
        window % columns,
        frames,
        shape,
    )
}

/// A window of a backward pass. The ragged ones at the edges get threads too, which write the
/// zero gradient there.
#[derive(CubeType)]
pub struct Window {
    pub positions: Array<usize>,
    pub is_whole: bool,
    /// Its position in the output, if it is whole.
    pub pooled: usize,
}

#[cube]
pub fn ragged_window(window: usize, frames: usize, #[comptime] shape: FixedPooling) -> Window {
    let columns = comptime![shape.bands.div_ceil(shape.window_bands)];
    let rows = (frames + comptime![shape.window_frames - 1]) / shape.window_frames;
    let clip = window / columns / rows;
    let row = window / columns % rows;
    let column = window % columns;
    let whole_columns = comptime![shape.bands / shape.window_bands];
    let whole_rows = frames / shape.window_frames;
    Window {
        positions: positions(clip, row, column, frames, shape),
        is_whole: row < whole_rows && column < whole_columns,
        pooled: (clip * whole_rows + row) * whole_columns + column,
    }
}
