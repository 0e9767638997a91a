//! CTL straight from its definition in f64, and the check of the kernels against it.

use burn::tensor::Device;
use sedge_compute::{
    Flat,
    check::{Check, compare, noise},
    download, upload, with_gradient,
};

use super::{Ctl, FLOOR, Sequence};

/// z of every token (less 1) at every position, for scores of `[frames, classes]`.
pub(super) fn boundary_probabilities(scores: &[f64], classes: usize) -> Vec<Vec<f64>> {
    let edge = vec![FLOOR; classes];
    let padded: Vec<_> = [&edge, scores, &edge]
        .concat()
        .iter()
        .map(|y| y.clamp(FLOOR, 1.0 - FLOOR))
        .collect();
    let frames: Vec<_> = padded.chunks(classes).collect();
    let position = |pair: &[&[f64]]| {
        let rises = pair[1]
            .iter()
            .zip(pair[0])
            .map(|(after, before)| after - before);
        rises
            .flat_map(|rise| [rise.max(FLOOR), (-rise).max(FLOOR)])
            .collect()
    };
    frames.windows(2).map(position).collect()
}

/// ln P of one clip.
pub(super) fn log_probability(
    scores: &[f64],
    classes: usize,
    tokens: &[u32],
    concurrency: usize,
) -> f64 {
    let mut alpha = vec![0.0; tokens.len() + 1];
    alpha[0] = 1.0;
    for z in boundary_probabilities(scores, classes) {
        let no_boundary: f64 = z.iter().map(|z| 1.0 - z).product();
        let odds = |&token: &u32| z[token as usize - 1] / (1.0 - z[token as usize - 1]);
        let reach = |i: usize| {
            let term = |k| alpha[i - k] * tokens[i - k..i].iter().map(odds).product::<f64>();
            no_boundary * (0..=concurrency.min(i)).map(term).sum::<f64>()
        };
        alpha = (0..alpha.len()).map(reach).collect();
    }
    alpha[tokens.len()].ln()
}

/// ln P of each clip, with central differences as its gradient.
fn by_differences(
    scores: Flat,
    classes: usize,
    sequences: &[Option<Sequence>],
    concurrency: usize,
) -> Flat {
    const STEP: f64 = 1e-8;
    let all: Vec<f64> = download(scores.clone())
        .into_iter()
        .map(f64::from)
        .collect();
    let (clips, clip_len) = (sequences.len(), all.len() / sequences.len());
    let (mut values, mut gradient) = (vec![0.0; clips], vec![0.0; all.len()]);
    for (clip, sequence) in sequences.iter().enumerate() {
        let Some(Sequence { frames, tokens }) = *sequence else {
            continue;
        };
        let own = &all[clip * clip_len..][..frames * classes];
        let moved = |at: usize, by: f64| {
            let mut scores = own.to_vec();
            scores[at] += by;
            log_probability(&scores, classes, tokens, concurrency)
        };
        values[clip] = moved(0, 0.0) as f32;
        for at in 0..own.len() {
            gradient[clip * clip_len + at] =
                ((moved(at, STEP) - moved(at, -STEP)) / (2.0 * STEP)) as f32;
        }
    }
    let device = scores.device().without_autodiff();
    let gradient = upload(gradient, &device).reshape([clips, clip_len]);
    with_gradient([&scores], upload(values, &device), move |_, upstream| {
        [(gradient * upstream.reshape([clips, 1])).reshape([-1])]
    })
}

/// Checks a batch of clips with these numbers of frames and tokens, and one clip with no target.
pub(super) fn check(
    device: &Device,
    sizes: &[(usize, usize)],
    classes: usize,
    concurrency: usize,
    seed: u64,
) -> Check {
    let token = |value: &f32| (value.abs() * (2 * classes) as f32) as u32 + 1;
    let tokens: Vec<Vec<u32>> = (seed..)
        .zip(sizes)
        .map(|(seed, size)| noise(size.1, 0.999, seed).iter().map(token).collect())
        .collect();
    let targets = sizes
        .iter()
        .zip(&tokens)
        .map(|(&(frames, _), tokens)| Some(Sequence { frames, tokens }));
    let sequences: Vec<_> = targets.chain([None]).collect();
    let frames = sizes.iter().map(|size| size.0).max().unwrap_or(1);
    let shape = [sequences.len(), frames, classes];
    let scores = noise(shape.iter().product(), 0.49, !seed);
    compare(
        format!(
            "CTL, {}x{frames}x{classes}, K = {concurrency}",
            sequences.len()
        ),
        device,
        [scores.iter().map(|value| value + 0.5).collect()],
        |[scores]| Ctl::new(&sequences, concurrency).log_probabilities(scores.reshape(shape)),
        |[scores]| by_differences(scores, classes, &sequences, concurrency),
    )
}

/// Checks the kernel on `device`, with clips and sequences of unequal length.
pub fn checks(device: &Device) -> impl Iterator<Item = Check> {
    let sizes = [(40, 14), (17, 0), (5, 6), (29, 4)];
    [1, 3]
        .into_iter()
        .map(move |concurrency| check(device, &sizes, 4, concurrency, 1))
}
