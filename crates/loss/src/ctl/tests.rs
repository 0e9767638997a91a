use sedge_compute::{
    Processor,
    check::{noise, relative_error, test_processors},
    download,
};

use super::*;

/// The same scores for each sequence.
fn batch(
    processor: &Processor,
    scores: &[f32],
    classes: usize,
    targets: &[&[u32]],
    concurrency: usize,
) -> (Ctl, Tensor<3>) {
    let frames = scores.len() / classes;
    let sequences: Vec<_> = targets
        .iter()
        .map(|tokens| Some(Sequence { frames, tokens }))
        .collect();
    let scores = upload(scores.repeat(targets.len()), processor.device());
    (
        Ctl::new(&sequences, concurrency),
        scores.reshape([targets.len(), frames, classes]),
    )
}

fn assert_probabilities(processor: &Processor, (ctl, scores): (Ctl, Tensor<3>), expected: &[f64]) {
    let actual = download(ctl.log_probabilities(scores));
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.into_iter().zip(expected) {
        let error = (f64::from(actual) - expected.ln()).abs();
        assert!(
            error < 1e-5,
            "{processor}: {} is not {expected}",
            actual.exp()
        );
    }
}

#[test]
fn gives_the_worked_examples() {
    let scores = [0.1, 0.9, 0.9, 0.1, 0.9, 0.9, 0.1, 0.9, 0.9, 0.1, 0.9, 0.1];
    let targets: [&[u32]; 4] = [&[3, 5, 6, 4], &[3, 4], &[5, 6], &[]];
    for processor in test_processors() {
        for (concurrency, first, loss) in [
            (1, 9.44783e-9, 1.848_596_9),
            (2, 0.436_961_62, 0.966_118_4),
            (3, 0.436_961_63, 0.966_118_4),
        ] {
            let (ctl, scores) = batch(&processor, &scores, 3, &targets, concurrency);
            assert!(
                (download(ctl.loss(scores.clone()))[0] - loss).abs() < 2e-6,
                "{processor}"
            );
            assert_probabilities(
                &processor,
                (ctl, scores),
                &[first, 0.011_809_79, 0.005_394_60, 1.458_002e-4],
            );
        }
        let one_class = batch(&processor, &[0.2, 0.9, 0.4], 1, &[&[1, 2], &[]], 1);
        assert_probabilities(&processor, one_class, &[0.309_999_9, 0.072]);
    }
}

/// Sums the probability of every way to hand the tokens, in order, to the positions.
fn enumerate(positions: &[Vec<f64>], tokens: &[u32], concurrency: usize) -> f64 {
    let Some((z, later)) = positions.split_first() else {
        return f64::from(tokens.is_empty());
    };
    let ways = (0..=concurrency.min(tokens.len())).map(|count| {
        let (now, rest) = tokens.split_at(count);
        let emitted = now
            .iter()
            .map(|&token| z[token as usize - 1])
            .map(|z| z / (1.0 - z));
        let here: f64 = z.iter().map(|z| 1.0 - z).chain(emitted).product();
        here * enumerate(later, rest, concurrency)
    });
    ways.sum()
}

#[test]
fn agrees_with_enumeration() {
    let targets: [&[u32]; 5] = [&[], &[1], &[1, 2], &[1, 3, 2, 4], &[3, 4, 1, 3, 4]];
    for processor in test_processors() {
        for seed in 0..12 {
            let scores: Vec<_> = noise(10, 0.5, seed)
                .iter()
                .map(|value| value + 0.5)
                .collect();
            let wide: Vec<_> = scores.iter().map(|&score| f64::from(score)).collect();
            let positions = oracle::boundary_probabilities(&wide, 2);
            let concurrency = 1 + seed as usize % 6;
            let expected = targets.map(|tokens| enumerate(&positions, tokens, concurrency));
            assert_probabilities(
                &processor,
                batch(&processor, &scores, 2, &targets, concurrency),
                &expected,
            );
        }
    }
}

#[test]
fn agrees_with_finite_differences() {
    for processor in test_processors() {
        for seed in 0..8 {
            let concurrency = 1 + seed as usize % 4;
            let sizes = [(1, 2), (12, 9), (3, 4 * concurrency), (7, 0), (30, 11)];
            let check = oracle::check(
                processor.device(),
                &sizes,
                1 + seed as usize % 3,
                concurrency,
                seed,
            );
            assert!(check.passed(), "{processor}: {check:?}");
        }
    }
}

#[test]
fn an_infeasible_clip_leaves_the_loss_and_its_denominator() {
    for processor in test_processors() {
        let (ctl, scores) = batch(
            &processor,
            &[0.2, 0.9, 0.4],
            1,
            &[&[1, 2], &[1, 2, 1, 2, 1]],
            1,
        );
        let expected = -0.309_999_9_f32.ln() / 4.0;
        assert!(
            (download(ctl.loss(scores))[0] - expected).abs() < 1e-6,
            "{processor}"
        );
    }
}

/// P is near e^-2000 here, and there are more states than threads in a workgroup.
#[test]
fn long_unlikely_sequences_and_saturated_scores_stay_accurate() {
    let tokens: Vec<u32> = (0..300).map(|at| at * 7 % 20 + 1).collect();
    let mut scores: Vec<_> = noise(400 * 10, 0.01, 1)
        .iter()
        .map(|value| value + 0.5)
        .collect();
    scores[50..60].fill(1.0);
    scores[60..80].fill(0.0);
    let results: Vec<_> = test_processors()
        .iter()
        .map(|processor| {
            let (ctl, scores) = batch(processor, &scores, 10, &[&tokens], 2);
            let scores = scores.autodiff().require_grad();
            let loss = ctl.loss(scores.clone());
            [
                download(scores.grad(&loss.backward()).unwrap()),
                download(loss),
            ]
        })
        .collect();
    for (actual, expected) in results[1..]
        .iter()
        .flat_map(|result| result.iter().zip(&results[0]))
    {
        let error = relative_error(actual, expected);
        assert!(error < 1e-4, "{error}");
    }
}
