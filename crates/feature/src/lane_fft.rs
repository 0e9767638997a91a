//! Magnitude spectra of power-of-two length, for as many frames at once as a vector has lanes.
//!
//! With one frame in each lane, the butterflies need no shuffles and every twiddle is a scalar.
//! A real frame of `2n` samples is transformed as `n` complex points, in place.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;

/// The most lanes that a vector has.
pub(crate) const MAX_LANES: usize = 16;

type Twiddle = [f32; 2];

pub(crate) struct LaneFft {
    /// The butterfly passes, depth first, so that the short ones find their points in cache.
    passes: Vec<Pass>,
    /// `exp(-2πi k / size)`.
    twiddles: Vec<Twiddle>,
}

/// Splits each run of `span` points between `start` and `end`, in four or (a span of 2) in two.
struct Pass {
    start: usize,
    end: usize,
    span: usize,
}

/// Points that fit in the first-level cache together.
const CACHED_POINTS: usize = 256;

impl LaneFft {
    /// `None` unless `size` is a power of two that fills a vector.
    pub(crate) fn new(size: usize) -> Option<Self> {
        if !size.is_power_of_two() || size < MAX_LANES {
            return None;
        }
        let twiddle = |k: usize| {
            let (sin, cos) = (-TAU * k as f64 / size as f64).sin_cos();
            [cos as f32, sin as f32]
        };
        let mut passes = Vec::new();
        plan(0, size / 2, &mut passes);
        Some(Self {
            passes,
            twiddles: (0..size * 3 / 4).map(twiddle).collect(),
        })
    }

    /// Writes bin `k` of the frame in lane `l` to `magnitudes[k * lanes + l]`.
    ///
    /// `frames` has a frame for each lane, and `points` has room for all of their samples.
    #[inline(always)]
    pub(crate) fn magnitudes<S: Simd>(
        &self,
        simd: S,
        frames: &[&[f32]; MAX_LANES],
        window: &[f32],
        points: &mut [f32],
        magnitudes: &mut [f32],
    ) {
        let stride = 2 * S::f32s::LEN;
        load(simd, frames, window, points);
        for pass in &self.passes {
            let points = &mut points[pass.start * stride..pass.end * stride];
            match pass.span {
                2 => split_in_two(simd, points),
                span => split_in_four(simd, points, span, &self.twiddles, window.len() / span),
            }
        }
        self.unpack(simd, points, window.len() / 2, magnitudes);
    }

    /// Separates the spectra of the even and odd samples, and joins them into the real frame's.
    #[inline(always)]
    fn unpack<S: Simd>(&self, simd: S, points: &[f32], count: usize, magnitudes: &mut [f32]) {
        let lanes = S::f32s::LEN;
        // The passes leave the spectrum in bit-reversed order.
        let offset = |k: usize| (k.reverse_bits() >> (usize::BITS - count.ilog2())) * 2 * lanes;
        for (k, &twiddle) in self.twiddles[..=count / 2].iter().enumerate() {
            let low = Point::load(simd, &points[offset(k)..]);
            let high = Point::load(simd, &points[offset(count - k)..]);
            let even = Point::<S> {
                re: low.re + high.re,
                im: low.im - high.im,
            };
            let odd = Point::<S> {
                re: low.im + high.im,
                im: high.re - low.re,
            }
            .times(twiddle);
            let (sum, difference) = even.butterfly(odd);
            (sum.magnitude() * 0.5).store_slice(&mut magnitudes[k * lanes..][..lanes]);
            (difference.magnitude() * 0.5)
                .store_slice(&mut magnitudes[(count - k) * lanes..][..lanes]);
        }
    }
}

fn plan(start: usize, count: usize, passes: &mut Vec<Pass>) {
    let end = start + count;
    if count > CACHED_POINTS {
        passes.push(Pass {
            start,
            end,
            span: count,
        });
        (0..4).for_each(|quarter| plan(start + quarter * count / 4, count / 4, passes));
    } else {
        let spans = std::iter::successors(Some(count), |span| Some(span / 4));
        passes.extend(
            spans
                .take_while(|&span| span >= 2)
                .map(|span| Pass { start, end, span }),
        );
    }
}

/// Windows the frames and transposes them, so that vector `i` holds sample `i` of every frame.
#[inline(always)]
fn load<S: Simd>(simd: S, frames: &[&[f32]; MAX_LANES], window: &[f32], points: &mut [f32]) {
    let lanes = S::f32s::LEN;
    let tiles = window
        .chunks_exact(lanes)
        .zip(points.chunks_exact_mut(lanes * lanes));
    for (index, (window, tile)) in tiles.enumerate() {
        let window = S::f32s::from_slice(simd, window);
        let mut rows = [window; MAX_LANES];
        for lane in 0..lanes {
            rows[lane] *= S::f32s::from_slice(simd, &frames[lane][index * lanes..][..lanes]);
        }
        for _ in 0..lanes.ilog2() {
            let before = rows;
            for row in 0..lanes / 2 {
                (rows[2 * row], rows[2 * row + 1]) =
                    before[row].interleave(before[row + lanes / 2]);
            }
        }
        for row in 0..lanes {
            rows[row].store_slice(&mut tile[row * lanes..][..lanes]);
        }
    }
}

#[inline(always)]
fn split_in_two<S: Simd>(simd: S, points: &mut [f32]) {
    let stride = 2 * S::f32s::LEN;
    for pair in points.chunks_exact_mut(2 * stride) {
        let (a, b) = pair.split_at_mut(stride);
        let (sum, difference) = Point::load(simd, a).butterfly(Point::load(simd, b));
        sum.store(a);
        difference.store(b);
    }
}

/// Two radix-2 steps of decimation in frequency. `step` turns a point's index into a twiddle's.
#[inline(always)]
fn split_in_four<S: Simd>(
    simd: S,
    points: &mut [f32],
    span: usize,
    twiddles: &[Twiddle],
    step: usize,
) {
    let stride = 2 * S::f32s::LEN;
    let quarter = span / 4 * stride;
    for run in points.chunks_exact_mut(4 * quarter) {
        let (front, back) = run.split_at_mut(2 * quarter);
        let ((a, b), (c, d)) = (front.split_at_mut(quarter), back.split_at_mut(quarter));
        let front = a.chunks_exact_mut(stride).zip(b.chunks_exact_mut(stride));
        let back = c.chunks_exact_mut(stride).zip(d.chunks_exact_mut(stride));
        for (index, ((a, b), (c, d))) in front.zip(back).enumerate() {
            let (even_sum, even_difference) = Point::load(simd, a).butterfly(Point::load(simd, c));
            let (odd_sum, odd_difference) = Point::load(simd, b).butterfly(Point::load(simd, d));
            let turned = Point::<S> {
                re: odd_difference.im,
                im: -odd_difference.re,
            };
            let (first, mut second) = even_sum.butterfly(odd_sum);
            let (mut third, mut fourth) = even_difference.butterfly(turned);
            if index > 0 {
                second = second.times(twiddles[2 * index * step]);
                third = third.times(twiddles[index * step]);
                fourth = fourth.times(twiddles[3 * index * step]);
            }
            first.store(a);
            second.store(b);
            third.store(c);
            fourth.store(d);
        }
    }
}

/// A complex number in each lane, stored as the real vector and then the imaginary one.
#[derive(Clone, Copy)]
struct Point<S: Simd> {
    re: S::f32s,
    im: S::f32s,
}

impl<S: Simd> Point<S> {
    #[inline(always)]
    fn load(simd: S, values: &[f32]) -> Self {
        let (re, im) = values[..2 * S::f32s::LEN].split_at(S::f32s::LEN);
        Self {
            re: S::f32s::from_slice(simd, re),
            im: S::f32s::from_slice(simd, im),
        }
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        let (re, im) = values.split_at_mut(S::f32s::LEN);
        self.re.store_slice(re);
        self.im.store_slice(im);
    }

    /// The sum and the difference.
    #[inline(always)]
    fn butterfly(self, other: Self) -> (Self, Self) {
        (
            Self {
                re: self.re + other.re,
                im: self.im + other.im,
            },
            Self {
                re: self.re - other.re,
                im: self.im - other.im,
            },
        )
    }

    #[inline(always)]
    fn times(self, [re, im]: Twiddle) -> Self {
        Self {
            re: self.re.mul_sub(re, self.im * im),
            im: self.im.mul_add(re, self.re * im),
        }
    }

    #[inline(always)]
    fn magnitude(self) -> S::f32s {
        self.re.mul_add(self.re, self.im * self.im).sqrt()
    }
}
