//! The mean teacher: a moving average of the student, whose outputs the student must match on
//! every clip, labelled or not. A teacher that gives labels in place of that is in `guess`.

use sedge_compute::Flat;
use sedge_loss::ctl_against_teacher;
use sedge_model::{Crnn, Mode};
use sedge_recipes::Recipe;

use crate::{
    Batch,
    learner::Position,
    objective::{Kind, Pass, Term},
    sources::Source,
};

/// Whether any recording is there for a teacher.
pub fn is_needed(recipe: &Recipe, sources: &[Source]) -> bool {
    let has_only_tags = |source: &Source| source.is_untimed() && source.sequence.is_none();
    let takes_tags = recipe.teacher.gives_labels() && recipe.loss.weak > 0.0;
    sources
        .iter()
        .any(|source| source.is_unlabelled || takes_tags && has_only_tags(source))
}

/// Whether CTL stands in for the MSE of the frames at this point.
pub fn in_sequential_phase(recipe: &Recipe, at: Position) -> bool {
    recipe.teacher.sequential_phase && 2 * at.step < at.steps
}

/// The share of its weights that the teacher keeps after update number `updates`. At first it is
/// a plain mean of all weights so far, so that it soon forgets its random start.
pub fn decay(recipe: &Recipe, updates: usize) -> f64 {
    (1.0 - 1.0 / (updates + 1) as f64).min(recipe.teacher.decay)
}

/// Runs the teacher on `input`, and returns the terms that tie the student to it. Like the
/// student it runs with dropout and batch statistics, and it keeps running statistics of its own.
pub fn consistency(
    teacher: &mut Crnn,
    input: Flat,
    seed: u64,
    student: &Pass,
    batch: &Batch,
    recipe: &Recipe,
    at: Position,
) -> Vec<Term> {
    let lengths = batch.lengths();
    let output = teacher.forward(input, lengths.len(), Mode::Training { seed });
    teacher.track_statistics(&output);
    let weight = recipe.teacher.weight * at.ramp(recipe.teacher.ramp);
    let term = |kind, mean| Term {
        kind,
        mean,
        weight,
        count: 0,
    };

    let clips = student
        .clip_scores
        .clone()
        .zip(teacher.clip_scores(&output, &lengths));
    let clips =
        clips.map(|(ours, theirs)| term(Kind::TeacherClips, (ours - theirs).square().mean()));
    let (ours, theirs) = (student.output.frames.clone(), output.frames.clone());
    let frames = if in_sequential_phase(recipe, at) {
        let (median, concurrency) = (recipe.teacher.median_frames, recipe.loss.concurrency);
        term(
            Kind::TeacherSequence,
            ctl_against_teacher(ours, theirs, &lengths, median, concurrency),
        )
    } else {
        let count = lengths.iter().sum::<usize>() * teacher.classes();
        term(
            Kind::TeacherFrames,
            ((ours - theirs) * output.mask(&lengths)).square().sum() / count as f32,
        )
    };
    clips.into_iter().chain([frames]).collect()
}
