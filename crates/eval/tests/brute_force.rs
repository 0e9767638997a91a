//! The fast paths against slow, plain ones, on seeded random cases.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sedge_eval::{
    Collars, Counting, Criteria, Decisions, Figure, Interval, Pooling, PsdsSettings, Resolution,
    Scalar, Scored, Setup, Summary, Unit,
};
use sedge_labels::{FrameScores, ScoreSet, SoftLabel, SoftTable};

const CLASSES: usize = 3;
const TICKS_PER_SECOND: usize = 10;

/// Scores and reference values of each class in each tenth of a second.
#[derive(Clone)]
struct Clip {
    scores: Vec<[f64; CLASSES]>,
    values: Vec<[f64; CLASSES]>,
}

fn random_clips(seed: u64) -> Vec<Clip> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let levels = [2.0, 5.0, 1000.0][seed as usize % 3];
    let clip = |_| {
        let ticks = TICKS_PER_SECOND * random.random_range(1..6);
        let (mut scores, mut values) = (vec![[0.0; CLASSES]; ticks], vec![[0.0; CLASSES]; ticks]);
        for class in 0..CLASSES {
            let (is_present, mut value, mut score) = (random.random_bool(0.6), 0.0, 0.0);
            for tick in 0..ticks {
                if is_present && random.random_bool(0.15) {
                    value = [0.0, 0.0, 0.3, 0.8, 1.0][random.random_range(0..5)];
                }
                if random.random_bool(0.4) {
                    score =
                        ((0.3 * value + 0.7 * random.random::<f64>()) * levels).round() / levels;
                }
                (scores[tick][class], values[tick][class]) = (score, value);
            }
        }
        Clip { scores, values }
    };
    (0..3 + seed % 4).map(clip).collect()
}

fn tables(clips: &[Clip]) -> (SoftTable, ScoreSet) {
    let time = |tick: usize| tick as f64 / TICKS_PER_SECOND as f64;
    let mut reference = SoftTable::new();
    let mut scores = ScoreSet {
        classes: (0..CLASSES).map(|it| it.to_string()).collect(),
        recordings: Default::default(),
    };
    for (number, clip) in clips.iter().enumerate() {
        let name = number.to_string();
        let labels = reference.entry(&name);
        for (tick, values) in clip.values.iter().enumerate() {
            let label = |(class, &value): (&String, &f64)| SoftLabel {
                onset: time(tick),
                offset: time(tick + 1),
                class: class.clone(),
                value,
            };
            labels.extend(
                scores
                    .classes
                    .iter()
                    .zip(values)
                    .map(label)
                    .filter(|label| label.value > 0.0),
            );
        }
        let edges = (0..=clip.scores.len()).map(time).collect();
        scores
            .recordings
            .insert(&name, FrameScores::new(edges, clip.scores.as_flattened()));
    }
    (reference, scores)
}

fn of_summary(summary: Summary) -> Vec<Figure> {
    let rows = [summary.macro_average, summary.micro]
        .into_iter()
        .chain(summary.classes.iter().map(|it| it.rates));
    rows.flat_map(|it| {
        [it.f, it.precision, it.recall]
            .into_iter()
            .chain(it.error_rate)
    })
    .collect()
}

fn of_scalar(scalar: Scalar) -> Vec<Figure> {
    std::iter::once(scalar.overall)
        .chain(scalar.classes.into_iter().map(|(_, figure)| figure))
        .collect()
}

/// Every figure of the metrics that can leave out segments, and then, if asked, of all others.
fn all_figures(clips: &[Clip], interval: Option<Interval>, unit: Unit) -> Vec<Figure> {
    let (reference, scores) = tables(clips);
    let setup = Setup {
        classes: Some(&scores.classes),
        interval,
        ..Setup::default()
    };
    let scored = Scored::with_soft_reference(&reference, &scores, &setup).unwrap();
    // The durations make the silent seconds at the end of a clip count as segments.
    let durations = scores.recordings.map(|it| it.labels.end());
    let setup = Setup {
        durations: Some(&durations),
        ..setup
    };
    let decisions = Decisions::new(
        &reference.to_strong(),
        &scored.detections(&[0.6; CLASSES]),
        &setup,
    );
    let soft = scored.soft(Resolution::default()).unwrap();
    let mut summaries = vec![
        Ok(soft.soft),
        scored.best_f(&Counting::default()),
        decisions.segment(1.0),
    ];
    let mut scalars = vec![soft.mse, soft.kld];
    if unit == Unit::File {
        summaries.extend([
            decisions.event(&Collars::default()),
            decisions.intersection(&Criteria::default()),
            decisions.tagging(),
            scored.best_f(&Counting::Events(Collars::default())),
        ]);
        scalars.extend([
            scored
                .psds(&PsdsSettings {
                    max_efpr: 600.0,
                    ..PsdsSettings::PSDS2
                })
                .unwrap()
                .score,
            scored.average_precision(&Counting::default()).unwrap(),
            scored.partial_auc(1.0, 0.3).unwrap(),
        ]);
    }
    let of_summaries = summaries
        .into_iter()
        .flat_map(|summary| of_summary(summary.unwrap()));
    of_summaries
        .chain(scalars.into_iter().flat_map(of_scalar))
        .collect()
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: Option<f64>, what: impl std::fmt::Debug) {
    let is_near = found
        .zip(expected)
        .map_or(found == expected, |(a, b)| (a - b).abs() < 1e-9);
    assert!(is_near, "{what:?}: found {found:?}, expected {expected:?}");
}

/// Evaluates everything again without each of the `units` in turn.
fn check_jackknife(seed: u64, clips: &[Clip], units: &[Clip], unit: Unit) {
    let without = |left_out: usize| {
        all_figures(
            &[&units[..left_out], &units[left_out + 1..]].concat(),
            None,
            unit,
        )
    };
    let replicates: Vec<_> = (0..units.len()).map(without).collect();
    let plain = all_figures(clips, None, unit);
    let corrected = seed.is_multiple_of(2);
    let found = all_figures(clips, Some(Interval::Jackknife { unit, corrected }), unit);
    for (index, figure) in found.iter().enumerate() {
        let values: Vec<f64> = replicates
            .iter()
            .filter_map(|figures| figures[index].value)
            .collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance =
            (count - 1.0) / count * values.iter().map(|it| (it - mean).powi(2)).sum::<f64>();
        let centre = plain[index].value.filter(|_| count > 1.0);
        let centre = centre.map(|full| {
            if corrected {
                count * full - (count - 1.0) * mean
            } else {
                full
            }
        });
        for (end, sign) in [(0, -1.0), (1, 1.0)] {
            let expected = centre.map(|centre| centre + sign * 1.96 * variance.sqrt());
            assert_near(
                figure.interval.map(|ends| ends[end]),
                expected,
                (seed, index),
            );
        }
    }
}

#[test]
fn the_jackknife_over_segments_equals_evaluating_again() {
    for seed in 0..60 {
        let clips = random_clips(seed);
        let seconds = clips.iter().flat_map(|it| {
            it.scores
                .chunks(TICKS_PER_SECOND)
                .zip(it.values.chunks(TICKS_PER_SECOND))
        });
        let seconds: Vec<_> = seconds
            .map(|(scores, values)| Clip {
                scores: scores.into(),
                values: values.into(),
            })
            .collect();
        check_jackknife(seed, &clips, &seconds, Unit::Segment);
    }
}

#[test]
fn the_jackknife_over_files_equals_evaluating_again() {
    for seed in 0..60 {
        let clips = random_clips(seed);
        check_jackknife(seed, &clips, &clips, Unit::File);
    }
}

/// Two clips have three resamplings, and among many each makes up more than 5%.
#[test]
fn the_bootstrap_of_two_clips_spans_their_resamplings() {
    for seed in 0..10 {
        let clips = &random_clips(seed)[..2];
        let resampled = [[0, 0], [0, 1], [1, 1]]
            .map(|it| all_figures(&it.map(|clip| clips[clip].clone()), None, Unit::File));
        let found = all_figures(
            clips,
            Some(Interval::Bootstrap { samples: 200, seed }),
            Unit::File,
        );
        for (index, figure) in found.iter().enumerate() {
            let values = || resampled.iter().filter_map(|figures| figures[index].value);
            assert_near(figure.value, resampled[1][index].value, (seed, index));
            assert_near(
                figure.interval.map(|[low, _]| low),
                values().reduce(f64::min),
                (seed, index),
            );
            assert_near(
                figure.interval.map(|[_, high]| high),
                values().reduce(f64::max),
                (seed, index),
            );
        }
    }
}

#[test]
fn soft_metrics_equal_their_formulas() {
    // Segments of 0.7 s leave a shorter one at the end of most clips.
    let segments = |pooling| Resolution::Segments {
        length: 0.7,
        pooling,
    };
    let settings = [
        (segments(Pooling::Mean), 7),
        (segments(Pooling::Max), 7),
        (Resolution::Frames, 1),
    ];
    for (seed, (resolution, ticks)) in (0..90).zip(settings.into_iter().flat_map(|it| [it; 30])) {
        let clips = random_clips(seed);
        let (reference, scores) = tables(&clips);
        let scored = Scored::with_soft_reference(&reference, &scores, &Setup::default()).unwrap();
        let found = scored.soft(resolution).unwrap();
        for class in 0..CLASSES {
            let pool = |rows: &[[f64; CLASSES]]| match resolution {
                Resolution::Segments {
                    pooling: Pooling::Max,
                    ..
                } => rows.iter().map(|row| row[class]).fold(0.0, f64::max),
                _ => rows.iter().map(|row| row[class]).sum::<f64>() / rows.len() as f64,
            };
            let cells = clips.iter().flat_map(|it| {
                it.scores
                    .chunks(ticks)
                    .map(pool)
                    .zip(it.values.chunks(ticks).map(pool))
            });
            let mean = |term: fn(f64, f64) -> f64| {
                cells.clone().map(|(p, y)| term(p, y)).sum::<f64>() / cells.clone().count() as f64
            };
            let cross_entropy = mean(|p, y| {
                -y * p.clamp(1e-7, 1.0 - 1e-7).ln()
                    - (1.0 - y) * (1.0 - p.clamp(1e-7, 1.0 - 1e-7)).ln()
            });
            let entropy = mean(|_, y| {
                [y, 1.0 - y]
                    .iter()
                    .filter(|&&it| it > 0.0)
                    .map(|it| -it * it.ln())
                    .sum()
            });
            let rates = found.soft.classes[class].rates;
            for (figure, expected) in [
                (rates.precision, mean(f64::min) / mean(|p, _| p)),
                (rates.recall, mean(f64::min) / mean(|_, y| y)),
                (rates.f, 2.0 * mean(f64::min) / mean(|p, y| p + y)),
                (found.mse.classes[class].1, mean(|p, y| (p - y).powi(2))),
                (found.kld.classes[class].1, cross_entropy - entropy),
            ] {
                assert_near(
                    figure.value,
                    Some(expected).filter(|it| !it.is_nan()),
                    (seed, class),
                );
            }
        }
    }
}

#[test]
fn the_sweep_equals_thresholding_at_every_score() {
    let (collars, criteria) = (
        Collars {
            onset: Some(0.5),
            ..Collars::default()
        },
        Criteria { dtc: 0.3, gtc: 0.7 },
    );
    for seed in 0..18 {
        let (soft, scores) = tables(&random_clips(seed));
        let (reference, setup) = (
            soft.to_strong(),
            Setup {
                classes: Some(&scores.classes),
                ..Setup::default()
            },
        );
        let scored = Scored::new(&reference, &scores, &setup).unwrap();
        let countings = [
            Counting::Segments(0.7),
            Counting::Events(collars),
            Counting::Intersections(criteria),
        ];
        let curves = countings.map(|counting| scored.curve(0, &counting).unwrap());
        for &threshold in scores
            .recordings
            .recordings()
            .iter()
            .flat_map(|it| it.labels.class(0))
            .step_by(2)
        {
            let decisions = Decisions::new(&reference, &scored.detections(&[threshold]), &setup);
            let summaries = [
                decisions.segment(0.7),
                decisions.event(&collars),
                decisions.intersection(&criteria),
            ];
            for (curve, summary) in curves.iter().zip(summaries) {
                let point = curve.iter().rfind(|point| point.score > threshold).unwrap();
                let errors = point.false_alarms + point.references - point.hits;
                let rates = summary.unwrap().classes[0].rates;
                for (figure, count) in [
                    (rates.recall, point.hits),
                    (rates.error_rate.unwrap(), errors),
                ] {
                    assert_near(
                        figure.value,
                        (point.references > 0.0).then_some(count / point.references),
                        (seed, threshold),
                    );
                }
            }
        }
    }
}
