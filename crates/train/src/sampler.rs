//! Every random choice of a run. Each depends only on the seed and on its own place in the run,
//! so a resumed run makes the same choices without any saved generator.

use std::collections::{BTreeMap, HashMap};

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use twox_hash::XxHash3_64;

use crate::{Example, example::Stream, sources::Source};

/// What a random choice is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Weights,
    Split,
    Order { stream: usize, pass: usize },
    Dropout { step: usize },
    TeacherWeights,
    TeacherDropout { step: usize },
    Noise { step: usize, clip: usize },
    Mixup { step: usize },
    Windows,
    Rearrange { step: usize, clip: usize },
    Shift { step: usize, clip: usize },
    TeacherShift { step: usize, clip: usize },
}

impl Purpose {
    pub fn seed(self, run_seed: u64) -> u64 {
        let words = match self {
            Self::Weights => [0, 0, 0],
            Self::Split => [1, 0, 0],
            Self::Order { stream, pass } => [2, stream, pass],
            Self::Dropout { step } => [3, step, 0],
            Self::TeacherWeights => [4, 0, 0],
            Self::TeacherDropout { step } => [5, step, 0],
            Self::Noise { step, clip } => [6, step, clip],
            Self::Mixup { step } => [7, step, 0],
            Self::Windows => [8, 0, 0],
            Self::Rearrange { step, clip } => [9, step, clip],
            Self::Shift { step, clip } => [10, step, clip],
            Self::TeacherShift { step, clip } => [11, step, clip],
        };
        XxHash3_64::oneshot_with_seed(
            run_seed,
            words.map(|word| (word as u64).to_le_bytes()).as_flattened(),
        )
    }

    pub fn generator(self, run_seed: u64) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.seed(run_seed))
    }
}

/// Marks `share` of the recordings of each kind of label for validation, but never the last one
/// of a kind or of a class. `by_class` gives each class about that share too.
pub fn hold_out(sources: &[Source], share: f64, by_class: bool, seed: u64) -> Vec<bool> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut remaining: HashMap<_, usize> = HashMap::new();
    for (index, source) in sources
        .iter()
        .enumerate()
        .filter(|(_, source)| !source.is_unlabelled && !source.is_only_reviewed())
    {
        let kind = (
            source.events.is_some(),
            source.events.is_none() && source.sequence.is_some(),
        );
        kinds.entry(kind).or_default().push(index);
        for class in source.classes() {
            *remaining.entry(class).or_default() += 1;
        }
    }
    let mut held_out = vec![false; sources.len()];
    for mut members in kinds.into_values() {
        members.shuffle(&mut Purpose::Split.generator(seed));
        if by_class {
            members = interleaved(&members, |index| {
                sources[index]
                    .classes()
                    .into_iter()
                    .min_by_key(|class| remaining[class])
            });
        }
        let mut wanted = ((members.len() as f64 * share).round() as usize).min(members.len() - 1);
        for index in members {
            let classes = sources[index].classes();
            if wanted > 0 && classes.iter().all(|class| remaining[class] > 1) {
                for class in classes {
                    remaining.entry(class).and_modify(|count| *count -= 1);
                }
                held_out[index] = true;
                wanted -= 1;
            }
        }
    }
    held_out
}

/// The members in an order of which every beginning has about the same share of each group.
fn interleaved<G: Ord>(members: &[usize], group: impl Fn(usize) -> G) -> Vec<usize> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &member in members {
        groups.entry(group(member)).or_default().push(member);
    }
    let mut placed = Vec::new();
    for group in groups.values() {
        let places = (0..group.len()).map(|rank| (rank as f64 + 0.5) / group.len() as f64);
        placed.extend(places.zip(group.iter().copied()));
    }
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    placed.into_iter().map(|(_, member)| member).collect()
}

/// Draws batches in which each kind of label has an equal share. Beside unlabelled clips that share
/// is a quarter at most, and those fill the rest.
pub struct Sampler {
    streams: Vec<Queue>,
    seed: u64,
}

struct Queue {
    members: Vec<usize>,
    per_batch: usize,
    /// The latest pass over the members, and their order in it.
    shuffled: Option<(usize, Vec<usize>)>,
}

impl Queue {
    /// A pass drops the clips that do not fill a last batch.
    fn steps_per_pass(&self) -> usize {
        self.members.len() / self.per_batch
    }
}

impl Sampler {
    /// Where a teacher `gives_labels`, its clips share one half of the batch and the others the rest.
    pub fn new(examples: &[Example], batch: usize, gives_labels: bool, seed: u64) -> Self {
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, example) in examples.iter().enumerate() {
            if let Some(stream) = example.stream() {
                kinds.entry(stream).or_default().push(index);
            }
        }
        let is_taught = |stream: Stream| {
            stream == Stream::Unlabelled || gives_labels && stream.can_be_guessed()
        };
        let taught = kinds.keys().filter(|&&stream| is_taught(stream)).count();
        let labelled = kinds.len() - taught;
        let for_labelled = match (labelled, taught) {
            (0, _) => 0,
            (_, 0) => batch,
            _ if gives_labels => batch.div_ceil(2),
            _ => labelled * (batch / (2 * labelled.max(2))),
        };
        // The clips and the streams that are left, without a teacher and with one.
        let mut left = [(for_labelled, labelled), (batch - for_labelled, taught)];
        let streams = kinds.into_iter().map(|(stream, members)| {
            let (clips, streams) = &mut left[usize::from(is_taught(stream))];
            let share = clips.div_ceil(*streams);
            (*clips, *streams) = (*clips - share, *streams - 1);
            Queue {
                per_batch: share.clamp(1, members.len()),
                members,
                shuffled: None,
            }
        });
        Self {
            streams: streams.collect(),
            seed,
        }
    }

    pub fn batch_len(&self) -> usize {
        self.streams.iter().map(|stream| stream.per_batch).sum()
    }

    /// One pass over the stream that runs out first.
    pub fn steps_per_epoch(&self) -> usize {
        self.streams
            .iter()
            .map(Queue::steps_per_pass)
            .min()
            .unwrap_or(1)
    }

    /// The examples of a step, counted from 0.
    pub fn batch(&mut self, step: usize) -> Vec<usize> {
        let mut batch = Vec::new();
        for (index, stream) in self.streams.iter_mut().enumerate() {
            let (pass, place) = (
                step / stream.steps_per_pass(),
                step % stream.steps_per_pass(),
            );
            stream
                .shuffled
                .take_if(|(shuffled_for, _)| *shuffled_for != pass);
            let (_, order) = stream.shuffled.get_or_insert_with(|| {
                let mut order = stream.members.clone();
                order.shuffle(
                    &mut Purpose::Order {
                        stream: index,
                        pass,
                    }
                    .generator(self.seed),
                );
                (pass, order)
            });
            batch.extend(&order[place * stream.per_batch..][..stream.per_batch]);
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn batches_mix_kinds_evenly_and_a_pass_repeats_no_clip() {
        let strong = Example {
            activity: Some(vec![]),
            ..Example::default()
        };
        let weak = Example {
            tags: Some(vec![]),
            ..Example::default()
        };
        let examples = [vec![strong; 13], vec![weak; 7]].concat();
        let mut sampler = Sampler::new(&examples, 6, false, 1);
        assert_eq!(sampler.steps_per_epoch(), 2);
        let batches: Vec<_> = (0..8).map(|step| sampler.batch(step)).collect();
        let strong_of = |batches: &[Vec<usize>]| -> Vec<_> {
            batches
                .concat()
                .into_iter()
                .filter(|&index| index < 13)
                .collect()
        };
        assert_eq!(BTreeSet::from_iter(strong_of(&batches[..4])).len(), 12);
        assert_ne!(strong_of(&batches[..4]), strong_of(&batches[4..]));
        assert_eq!(Sampler::new(&examples, 6, false, 1).batch(5), batches[5]);
    }

    #[test]
    fn a_teachers_clips_get_their_share() {
        let strong = vec![
            Example {
                activity: Some(vec![]),
                ..Example::default()
            };
            30
        ];
        let weak = vec![
            Example {
                tags: Some(vec![]),
                ..Example::default()
            };
            30
        ];
        let unlabelled = vec![
            Example {
                is_unlabelled: true,
                ..Example::default()
            };
            30
        ];
        let shares = |kinds: &[&[Example]], gives_labels| {
            Sampler::new(&kinds.concat(), 24, gives_labels, 1)
                .streams
                .iter()
                .map(|queue| queue.per_batch)
                .collect::<Vec<_>>()
        };
        assert_eq!(shares(&[&strong, &weak, &unlabelled], false), [6, 6, 12]);
        assert_eq!(shares(&[&weak, &unlabelled], false), [6, 18]);
        assert_eq!(shares(&[&strong, &weak, &unlabelled], true), [12, 6, 6]);
        assert_eq!(shares(&[&strong, &unlabelled], true), [12, 12]);
    }

    #[test]
    fn each_class_can_get_its_share_of_the_validation() {
        let tagged = |index: usize| Source {
            tags: Some(vec![(index / 5).to_string()]),
            ..Source::default()
        };
        let sources: Vec<_> = (0..40).map(tagged).collect();
        for class in hold_out(&sources, 0.2, true, 1).chunks(5) {
            assert_eq!(class.iter().filter(|&&held| held).count(), 1);
        }
    }

    #[test]
    fn the_only_recording_of_a_class_always_trains() {
        let tagged = |class: &str| Source {
            tags: Some(vec![class.into()]),
            ..Source::default()
        };
        let sources = [vec![tagged("rare")], vec![tagged("common"); 9]].concat();
        for seed in 0..20 {
            let held_out = hold_out(&sources, 0.5, seed % 2 == 0, seed);
            assert!(!held_out[0]);
            assert_eq!(held_out.iter().filter(|&&held| held).count(), 5);
        }
    }
}
