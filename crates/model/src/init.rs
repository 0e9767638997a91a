//! The distributions of initial weights. They are drawn on the host, so that one seed gives one
//! network on every device.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

#[derive(Clone, Copy)]
pub enum Init {
    Constant(f32),
    /// Between the bound and its negative.
    Uniform(f64),
    Normal {
        mean: f64,
        deviation: f64,
    },
    /// A matrix with orthonormal rows or columns, whichever are fewer.
    Orthogonal,
}

impl Init {
    pub const ZERO: Self = Self::Constant(0.0);

    /// PyTorch's default.
    pub fn for_fan_in(fan_in: usize) -> Self {
        Self::Uniform((fan_in as f64).sqrt().recip())
    }

    pub fn draw(self, shape: &[usize], random: &mut impl Rng) -> Vec<f32> {
        let values = 0..shape.iter().product();
        match self {
            Self::Constant(value) => values.map(|_| value).collect(),
            Self::Uniform(bound) => values
                .map(|_| random.random_range(-bound..bound) as f32)
                .collect(),
            Self::Normal { mean, deviation } => values
                .map(|_| (mean + deviation * random.sample::<f64, _>(StandardNormal)) as f32)
                .collect(),
            Self::Orthogonal => {
                let (rows, columns) = (shape[0], shape[1]);
                let basis = orthonormal(rows.min(columns), rows.max(columns), random);
                let value = |row: usize, column: usize| {
                    if rows < columns {
                        basis[row][column]
                    } else {
                        basis[column][row]
                    }
                };
                values
                    .map(|at| value(at / columns, at % columns) as f32)
                    .collect()
            }
        }
    }
}

/// Gram-Schmidt on Gaussian vectors, which is uniform over all such bases.
fn orthonormal(count: usize, len: usize, random: &mut impl Rng) -> Vec<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut basis: Vec<Vec<f64>> = Vec::with_capacity(count);
    for _ in 0..count {
        let mut vector: Vec<f64> = (0..len).map(|_| random.sample(StandardNormal)).collect();
        for earlier in &basis {
            let overlap = dot(&vector, earlier);
            vector
                .iter_mut()
                .zip(earlier)
                .for_each(|(value, other)| *value -= overlap * other);
        }
        let norm = dot(&vector, &vector).sqrt();
        basis.push(vector.iter().map(|value| value / norm).collect());
    }
    basis
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn a_tall_orthogonal_matrix_has_orthonormal_columns() {
        let matrix = Init::Orthogonal.draw(&[12, 4], &mut Xoshiro256PlusPlus::seed_from_u64(1));
        for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
            let dot: f32 = matrix.chunks(4).map(|row| row[a] * row[b]).sum();
            assert!((dot - f32::from(a == b)).abs() < 1e-6);
        }
    }
}
