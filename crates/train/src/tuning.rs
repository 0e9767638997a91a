//! Choosing each class's filter and threshold on the validation clips.

use rayon::prelude::*;
use sedge_detect::Filter;
use sedge_eval::{Collars, Counting, Criteria, Scored, Setup};
use sedge_labels::{FrameScores, ScoreSet, StrongTable};
use sedge_model::{Description, Model};
use sedge_recipes::{Boxes, Decoding, Recipe};

use crate::{Error, Example, Feed, Progress, validation};

/// With fewer validation events, a class's own best decoding would be luck.
pub const LEAST_EVENTS: usize = 5;
const MEDIAN_FRAMES: [usize; 7] = [1, 3, 5, 9, 15, 25, 41];
const STEP_FRAMES: [usize; 5] = [2, 3, 5, 8, 13];
/// The ratio and the difference under which boxes merge.
const MERGES: [(f64, f64); 4] = [(1.5, 0.0), (3.0, 0.0), (1.0, 0.15), (1.0, 0.3)];
/// In twentieths, from 0.1 to 0.9.
const THRESHOLDS: std::ops::RangeInclusive<u8> = 2..=18;
/// Each class's choice leans on that of all classes, as if those were so many events of its own.
const SHARED_WEIGHT: f64 = 10.0;

/// Gives each class the decoding with the highest mean of event F and intersection F. `model`'s
/// own stays where there is too little to go by.
pub fn tune(
    model: &mut Model,
    recipe: &Recipe,
    feed: &Feed,
    batch_len: usize,
    report: &dyn Fn(Progress),
) -> Result<(), Error> {
    let mut clips = Vec::new();
    validation::for_each_clip(
        model,
        recipe,
        feed,
        batch_len,
        |_| (),
        |example, scores, _| {
            clips.extend(
                example
                    .events
                    .is_some()
                    .then(|| (example.clone(), scores.to_vec())),
            );
        },
    )?;
    let description = &mut model.description;
    let events = || {
        clips
            .iter()
            .flat_map(|(example, _)| example.events.iter().flatten())
    };
    let counts: Vec<_> = description
        .classes
        .iter()
        .map(|class| events().filter(|it| it.class == *class).count())
        .collect();
    let all: usize = counts.iter().sum();
    let scarce = description
        .classes
        .iter()
        .zip(&counts)
        .filter(|&(_, &count)| count < LEAST_EVENTS);
    let scarce: Vec<_> = scarce
        .map(|(class, count)| format!("{class} ({count})"))
        .collect();
    if !scarce.is_empty() {
        let remedy = if all < LEAST_EVENTS {
            "their decoding is not tuned"
        } else {
            "they get the decoding that suits all classes"
        };
        report(Progress::Warning(format!(
            "too few validation events with times to judge {}, so {remedy}; label more of them, in more recordings",
            scarce.join(", ")
        )));
    }
    if all < LEAST_EVENTS {
        return Ok(());
    }

    let filters = filters(description.network.window_frames / description.network.time_pool());
    let rated: Vec<_> = filters
        .par_iter()
        .map(|filter| rate(filter, &clips, description))
        .collect::<Result<_, _>>()?;
    let choices: Vec<(Decoding, Vec<f64>)> = rated.into_iter().flatten().collect();
    let shared = |figures: &[f64]| {
        figures
            .iter()
            .zip(&counts)
            .map(|(f, &count)| f * (count as f64).sqrt())
            .sum::<f64>()
            / counts
                .iter()
                .map(|&count| (count as f64).sqrt())
                .sum::<f64>()
    };
    let shared: Vec<_> = choices.iter().map(|(_, figures)| shared(figures)).collect();
    for (class, &count) in counts.iter().enumerate() {
        let own_weight = if count < LEAST_EVENTS {
            0.0
        } else {
            count as f64
        };
        let merit =
            |index: usize| own_weight * choices[index].1[class] + SHARED_WEIGHT * shared[index];
        // Of equals, the simplest filter and the most central threshold win.
        let centrality = |index: usize| -(choices[index].0.threshold - 0.5).abs();
        let best = (0..choices.len()).rev().max_by(|&a, &b| {
            merit(a)
                .total_cmp(&merit(b))
                .then(centrality(a).total_cmp(&centrality(b)))
        });
        let best = best.expect("there are filters");
        description.decoding[class] = choices[best].0.clone();
        if count >= LEAST_EVENTS {
            let Decoding {
                threshold,
                median_frames,
                boxes,
            } = description.decoding[class];
            let filter = boxes.map_or_else(
                || format!("a median of {median_frames} frames"),
                |it| format!("boxes with a step of {} frames", it.step_frames),
            );
            report(Progress::Chose(format!(
                "{filter} and a threshold of {threshold} for {}: F {:.2} on its {count} validation events",
                description.classes[class], choices[best].1[class]
            )));
        }
    }
    Ok(())
}

fn filters(window: usize) -> Vec<Decoding> {
    let filter = |median_frames, boxes| Decoding {
        threshold: 0.5,
        median_frames,
        boxes,
    };
    let boxes = STEP_FRAMES.into_iter().flat_map(|step_frames| {
        MERGES.map(|(merge_ratio, merge_difference)| Boxes {
            step_frames,
            merge_ratio,
            merge_difference,
            longest_frames: window,
        })
    });
    MEDIAN_FRAMES
        .map(|frames| filter(frames, None))
        .into_iter()
        .chain(boxes.map(|boxes| filter(1, Some(boxes))))
        .collect()
}

/// A filter with each threshold, and each class's F with it. That F includes the neighbouring
/// thresholds', so that a narrow peak does not win.
fn rate(
    filter: &Decoding,
    clips: &[(Example, Vec<f32>)],
    model: &Description,
) -> Result<Vec<(Decoding, Vec<f64>)>, Error> {
    let (classes, grid) = (model.classes.len(), model.grid());
    let mut reference = StrongTable::new();
    let mut set = ScoreSet {
        classes: model.classes.clone(),
        recordings: Default::default(),
    };
    for (index, (example, scores)) in clips.iter().enumerate() {
        let (mut rows, mut filtered) = (vec![0.0; scores.len()], Vec::new());
        for class in 0..classes {
            Filter::new(filter).push(
                scores[class..].iter().step_by(classes).copied(),
                true,
                &mut filtered,
            );
            rows[class..]
                .iter_mut()
                .step_by(classes)
                .zip(filtered.drain(..))
                .for_each(|(cell, score)| {
                    // Only these levels matter, and few levels make a short sweep.
                    *cell = (f64::from(score) * 20.0).floor();
                });
        }
        let edges = (0..=example.frames)
            .map(|frame| grid.seconds(frame))
            .collect();
        set.recordings
            .insert(&index.to_string(), FrameScores::new(edges, &rows));
        reference.insert(
            &index.to_string(),
            example.events.clone().unwrap_or_default(),
        );
    }
    let scored = Scored::new(&reference, &set, &Setup::default())?;

    let mut figures = vec![vec![0.0; classes]; THRESHOLDS.len()];
    for (place, name) in scored.classes().iter().enumerate() {
        let class = model
            .classes
            .binary_search(name)
            .expect("the classes are the model's");
        for counting in [
            Counting::Events(Collars::default()),
            Counting::Intersections(Criteria::default()),
        ] {
            let curve = scored.curve(place, &counting)?;
            let f = |level: u8| {
                let point = curve[curve.partition_point(|point| point.score >= level.into()) - 1];
                2.0 * point.hits / (point.hits + point.false_alarms + point.references).max(1.0)
            };
            for (figures, level) in figures.iter_mut().zip(THRESHOLDS) {
                figures[class] += (f(level - 1) + 2.0 * f(level) + f(level + 1)) / 8.0;
            }
        }
    }
    let decodings = THRESHOLDS.map(|level| Decoding {
        threshold: f64::from(level) / 20.0,
        ..filter.clone()
    });
    Ok(decodings.zip(figures).collect())
}
