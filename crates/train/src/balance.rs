//! Keeps the rare events of long recordings from drowning in the rest.

use rand::{Rng, RngExt, seq::SliceRandom};

use crate::{
    Example,
    cutter::{Cutter, Recording},
};

/// However common another class is, one event is not drawn more often than this.
const MOST_DRAWS_PER_EVENT: usize = 8;

/// The windows of recordings that are cut into several, and whose events are all known.
pub fn is_balanced(cutter: &Cutter, recording: &Recording) -> bool {
    let source = recording.source;
    cutter.recipe.training.balance
        && cutter.recipe.loss.strong > 0.0
        && source.events.is_some()
        && source.soft.is_none()
        && cutter.frames(recording) > cutter.window()
}

/// Adds windows around the events of each class that is in under half of its equal share of the
/// clips with events. `long` are the training recordings that are [`is_balanced`].
pub fn draw_rare_classes(
    cutter: &Cutter,
    long: &[&Recording],
    examples: &mut Vec<Example>,
    random: &mut impl Rng,
) {
    let eventful = examples
        .iter()
        .filter_map(|it| it.events.as_ref())
        .filter(|events| !events.is_empty());
    let (mut all, mut counts) = (0, vec![0; cutter.classes.len()]);
    for events in eventful {
        all += 1;
        for (count, class) in counts.iter_mut().zip(cutter.classes) {
            *count += usize::from(events.iter().any(|event| event.class == *class));
        }
    }
    let wanted: usize = all / (2 * cutter.classes.len());
    for (count, class) in counts.into_iter().zip(cutter.classes) {
        let mut events = Vec::new();
        for &recording in long {
            let own = recording.source.events.iter().flatten();
            let own = own.filter(|event| event.class == *class && event.onset < recording.seconds);
            events.extend(own.map(|event| (recording, cutter.span(event))));
        }
        events.shuffle(random);
        let draws = wanted
            .saturating_sub(count)
            .min(MOST_DRAWS_PER_EVENT * events.len());
        for (recording, span) in events.iter().cycle().take(draws) {
            // Between these starts, the window holds the whole event or lies within it.
            let ending_with_it = span.end.saturating_sub(cutter.window());
            let start = random
                .random_range(ending_with_it.min(span.start)..=ending_with_it.max(span.start));
            let start = start.min(cutter.frames(recording) - cutter.window());
            examples.push(cutter.clip(recording, start..start + cutter.window(), start));
        }
    }
}

/// Makes a stream of the empty windows at `candidates`, if they are most of the clips with frame
/// targets. They then get no more than an equal share of each batch, and do not lengthen an epoch.
pub fn set_background_apart(examples: &mut [Example], candidates: &[usize]) {
    let timed = examples.iter().filter(|it| it.activity.is_some()).count();
    if 2 * candidates.len() > timed {
        candidates
            .iter()
            .for_each(|&index| examples[index].is_background = true);
    }
}
