//! Which events get a clip.

use std::collections::BTreeMap;

use twox_hash::XxHash3_64;

use crate::Recording;

struct Candidate {
    recording: usize,
    event: usize,
    confidence: f64,
    /// Breaks ties without favouring early recordings or early events.
    lot: u64,
}

/// For each recording, the indices of its chosen events in order of onset.
///
/// A class's events are ranked by confidence and cut into `limit` equal groups. Each group gives
/// one event, from the recording that has given the fewest.
pub(crate) fn choose(recordings: &[Recording], limit: usize) -> Vec<Vec<usize>> {
    let mut classes = BTreeMap::<&str, Vec<Candidate>>::new();
    for (recording, Recording { name, events, .. }) in recordings.iter().enumerate() {
        for (index, event) in events.iter().enumerate() {
            classes.entry(&event.class).or_default().push(Candidate {
                recording,
                event: index,
                confidence: event.confidence.unwrap_or(0.0),
                lot: XxHash3_64::oneshot_with_seed(event.onset.to_bits(), name.as_bytes()),
            });
        }
    }
    let mut chosen = vec![Vec::new(); recordings.len()];
    for mut ranked in classes.into_values() {
        ranked.sort_by(|a, b| (a.confidence.total_cmp(&b.confidence)).then(a.lot.cmp(&b.lot)));
        let groups = limit.min(ranked.len());
        let edge = |group: usize| group * ranked.len() / groups;
        let mut given = vec![0usize; recordings.len()];
        for group in 0..groups {
            let members = ranked[edge(group)..edge(group + 1)].iter();
            if let Some(pick) = members.min_by_key(|it| (given[it.recording], it.lot)) {
                given[pick.recording] += 1;
                chosen[pick.recording].push(pick.event);
            }
        }
    }
    for (chosen, Recording { events, .. }) in chosen.iter_mut().zip(recordings) {
        chosen.sort_by(|&a, &b| events[a].onset.total_cmp(&events[b].onset));
    }
    chosen
}

#[cfg(test)]
mod tests {
    use sedge_labels::Event;

    use super::*;

    fn recording(class: &str, count: usize) -> Recording {
        let event = |index| Event {
            confidence: Some(index as f64 / count as f64),
            ..Event::new((count - index) as f64, 1e6, class)
        };
        Recording {
            name: format!("{class}{count}.wav"),
            path: "".into(),
            seconds: 1e6,
            start: None,
            events: (0..count).map(event).collect(),
        }
    }

    #[test]
    fn a_sample_spans_confidences_and_recordings_and_spares_rare_classes() {
        let recordings = [
            recording("owl", 1000),
            recording("owl", 100),
            recording("rail", 3),
        ];
        let chosen = choose(&recordings, 10);
        assert_eq!([chosen[0].len(), chosen[1].len()], [5, 5]);
        assert_eq!(chosen[2], [2, 1, 0]);
        let mut tenths: Vec<_> = (chosen[0].iter().map(|index| index / 100))
            .chain(chosen[1].iter().map(|index| index / 10))
            .collect();
        tenths.sort();
        assert_eq!(tenths, Vec::from_iter(0..10));
        assert!(choose(&recordings, 0).iter().all(Vec::is_empty));
    }
}
