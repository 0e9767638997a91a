//! Scoring a model on the held-out clips.

use std::convert::Infallible;

use sedge_compute::download;
use sedge_detect::{Decoder, Frame};
use sedge_eval::{Collars, Criteria, Decisions, Setup};
use sedge_labels::{Event, StrongTable};
use sedge_model::{Description, Mode, Model};
use sedge_recipes::{Recipe, Selection};
use serde::{Deserialize, Serialize};

use crate::{Error, Example, Feed, Term, objective::Pass};

/// A model's figures on the held-out clips.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub loss: f64,
    /// Macro, on the clips with strong labels.
    pub event_f: Option<f64>,
    /// The same by overlap, if the recipe selects by it.
    pub intersection_f: Option<f64>,
    /// Macro, on the clips with weak labels and no strong ones.
    pub tagging_f: Option<f64>,
}

impl Validation {
    /// By the sum of the chosen F scores that the labels give, and then by loss.
    pub(crate) fn beats(&self, other: &Self, selection: Selection) -> bool {
        let rank = |of: &Self| {
            let scores = match selection {
                Selection::EventF => [of.event_f, of.tagging_f],
                Selection::IntersectionF => [of.intersection_f, of.tagging_f],
                Selection::Loss => [None; 2],
            };
            (
                scores.iter().flatten().fold(0.0, |sum, score| sum + score),
                -of.loss,
            )
        };
        rank(self) > rank(other)
    }

    pub(crate) fn measure(
        model: &Model,
        recipe: &Recipe,
        feed: &Feed,
        batch_len: usize,
    ) -> Result<Self, Error> {
        let description = &model.description;
        let mut sums = [(0.0, 0); 3];
        let (mut timed, mut tagged) = (Comparison::default(), Comparison::default());
        let add_term = |term: &Term| {
            let (sum, count) = &mut sums[term.kind as usize];
            *sum += f64::from(term.value()) * term.weight * term.count as f64;
            *count += term.count;
        };
        for_each_clip(
            model,
            recipe,
            feed,
            batch_len,
            add_term,
            |example, frames, clip| {
                if let Some(events) = &example.events {
                    timed.add(events.clone(), decode(description, frames, example.seconds));
                } else if let Some(tags) = &example.tags {
                    tagged.add(
                        tags_as_events(description, tags),
                        tags_as_events(description, clip),
                    );
                }
            },
        )?;
        let means = sums.iter().map(|&(sum, count)| sum / count.max(1) as f64);
        Ok(Self {
            loss: means.sum(),
            intersection_f: (recipe.training.select == Selection::IntersectionF)
                .then(|| timed.macro_f(|decisions| decisions.intersection(&Criteria::default())))
                .transpose()?
                .flatten(),
            event_f: timed.macro_f(|decisions| decisions.event(&Collars::default()))?,
            tagging_f: tagged.macro_f(|decisions| decisions.tagging())?,
        })
    }
}

/// Runs a model on a feed. `on_clip` gets each example, its frame scores, and its clip scores if
/// it has tags.
pub fn for_each_clip(
    model: &Model,
    recipe: &Recipe,
    feed: &Feed,
    batch_len: usize,
    mut on_term: impl FnMut(&Term),
    mut on_clip: impl FnMut(&Example, &[f32], &[f32]),
) -> Result<(), Error> {
    let (network, classes) = (&model.description.network, model.description.classes.len());
    let indices: Vec<_> = (0..feed.examples().len()).collect();
    for indices in indices.chunks(batch_len) {
        let batch = feed.batch(
            indices,
            network.window_frames / network.time_pool(),
            |_| Ok(()),
            None,
        )?;
        let pass = Pass::run(&model.network, recipe, &batch, Mode::Inference, false);
        pass.terms.iter().for_each(&mut on_term);
        let frame_scores = download(pass.output.frames);
        let clip_scores = pass.clip_scores.map(download).unwrap_or_default();
        let mut clip_scores = clip_scores.chunks(classes);
        for (example, scores) in batch
            .examples
            .iter()
            .zip(frame_scores.chunks(batch.frames * classes))
        {
            on_clip(
                example,
                &scores[..example.frames * classes],
                clip_scores.next().unwrap_or_default(),
            );
        }
    }
    Ok(())
}

fn decode(description: &Description, scores: &[f32], seconds: f64) -> Vec<Event> {
    let ignore = |_: Frame| Ok::<(), Infallible>(());
    let mut decoder = Decoder::new(description);
    let Ok(()) = decoder.push(scores, ignore);
    let Ok(found) = decoder.finish(seconds, ignore);
    found.events
}

fn tags_as_events(description: &Description, scores: &[f32]) -> Vec<Event> {
    let present = description
        .classes
        .iter()
        .zip(scores)
        .filter(|&(_, &score)| score >= 0.5);
    present
        .map(|(class, _)| Event::new(0.0, 1.0, class))
        .collect()
}

#[derive(Default)]
struct Comparison {
    reference: StrongTable,
    detections: StrongTable,
}

impl Comparison {
    fn add(&mut self, reference: Vec<Event>, detections: Vec<Event>) {
        let name = self.reference.len().to_string();
        self.reference.insert(&name, reference);
        self.detections.insert(&name, detections);
    }

    fn macro_f(
        &self,
        metric: impl Fn(&Decisions) -> sedge_eval::Result<sedge_eval::Summary>,
    ) -> Result<Option<f64>, Error> {
        if self.reference.is_empty() {
            return Ok(None);
        }
        Ok(metric(&Decisions::new(
            &self.reference,
            &self.detections,
            &Setup::default(),
        ))?
        .macro_f())
    }
}
