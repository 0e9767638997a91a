//! Places sounds over a background, and keeps their times.

use rand::{Rng, RngExt};
use sedge_labels::Event;

/// Long enough to avoid a click, and short enough that a sound is heard up to its edges.
const FADE_SECONDS: f64 = 0.005;
const PLACEMENT_TRIES: usize = 20;

/// How close events may come to each other.
#[derive(Clone, Copy)]
pub(crate) struct Spacing {
    /// The least seconds between two events of one class.
    pub gap: f64,
    /// The most events at once.
    pub overlap: Option<u32>,
}

impl Spacing {
    fn allows(&self, new: &Event, others: &[Event]) -> bool {
        let keeps_gap = |other: &Event| {
            other.class != new.class
                || other.offset + self.gap <= new.onset
                || new.offset + self.gap <= other.onset
        };
        let covers = |event: &Event, time| (event.onset..event.offset).contains(&time);
        // The number of events at once rises only at an onset.
        let has_room = |most: u32| {
            let onsets = others.iter().chain([new]).map(|event| event.onset);
            onsets
                .filter(|&time| covers(new, time))
                .all(|time| others.iter().filter(|it| covers(it, time)).count() < most as usize)
        };
        others.iter().all(keeps_gap) && self.overlap.is_none_or(has_room)
    }
}

/// One soundscape in the making. Levels are root mean squares in dB.
pub(crate) struct Mixer {
    samples: Vec<f32>,
    events: Vec<Event>,
    sample_rate: f64,
    background_decibels: f32,
    spacing: Spacing,
}

impl Mixer {
    /// Starts with `background`, scaled to `decibels` relative to full scale.
    pub fn new(
        mut background: Vec<f32>,
        sample_rate: u32,
        decibels: f32,
        spacing: Spacing,
    ) -> Self {
        let gain = gain_to(decibels, &background);
        background.iter_mut().for_each(|sample| *sample *= gain);
        Self {
            samples: background,
            events: Vec::new(),
            sample_rate: sample_rate.into(),
            background_decibels: decibels,
            spacing,
        }
    }

    /// Adds `sound` at a random time, `decibels` above the background.
    ///
    /// If it is empty or silent, or no room is found, nothing is added and the result is `false`.
    pub fn place(
        &mut self,
        class: &str,
        sound: &[f32],
        decibels: f32,
        random: &mut impl Rng,
    ) -> bool {
        let gain = gain_to(self.background_decibels + decibels, sound);
        let Some(latest) = self
            .samples
            .len()
            .checked_sub(sound.len())
            .filter(|_| gain > 0.0)
        else {
            return false;
        };
        let seconds = |sample: usize| sample as f64 / self.sample_rate;
        let mut tries = (0..PLACEMENT_TRIES).map(|_| {
            let start = random.random_range(0..=latest);
            (
                start,
                Event::new(seconds(start), seconds(start + sound.len()), class),
            )
        });
        let Some((start, event)) = tries.find(|(_, it)| self.spacing.allows(it, &self.events))
        else {
            return false;
        };

        let fade = fade_length(sound.len(), self.sample_rate);
        for (index, (mixed, sample)) in self.samples[start..].iter_mut().zip(sound).enumerate() {
            let from_edge = (index + 1).min(sound.len() - index) as f32;
            *mixed += gain * sample * (from_edge / fade).min(1.0);
        }
        self.events.push(event);
        true
    }

    /// The mix, turned down if it would pass full scale, and its events by onset.
    pub fn finish(mut self) -> (Vec<f32>, Vec<Event>) {
        let peak = self
            .samples
            .iter()
            .fold(1.0, |peak, sample| sample.abs().max(peak));
        self.samples.iter_mut().for_each(|sample| *sample /= peak);
        self.events.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        (self.samples, self.events)
    }
}

/// The samples over which a sound fades in and out. A bat's whole call may last 5 ms.
pub(crate) fn fade_length(length: usize, sample_rate: f64) -> f32 {
    (FADE_SECONDS * sample_rate).min(length as f64 / 10.0) as f32
}

/// Takes away a recorder's constant offset, which would count as level.
pub(crate) fn centre(samples: &mut [f32]) {
    let mean = samples.iter().copied().map(f64::from).sum::<f64>() / samples.len() as f64;
    samples.iter_mut().for_each(|sample| *sample -= mean as f32);
}

/// The factor that brings `samples` to a level, or 0 for silence.
fn gain_to(decibels: f32, samples: &[f32]) -> f32 {
    let energy: f64 = samples
        .iter()
        .map(|&sample| f64::from(sample).powi(2))
        .sum();
    let rms = (energy / samples.len() as f64).sqrt() as f32;
    if rms > 0.0 {
        10f32.powf(decibels / 20.0) / rms
    } else {
        0.0
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;

    const SPACING: Spacing = Spacing {
        gap: 0.6,
        overlap: None,
    };

    #[test]
    fn a_sound_covers_exactly_its_label_at_its_level() {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(0);
        let mut mixer = Mixer::new(vec![0.0; 1000], 1000, -40.0, SPACING);
        assert!(!mixer.place("long", &[1.0; 1001], 20.0, random));
        assert!(!mixer.place("silent", &[0.0; 10], 20.0, random));
        assert!(mixer.place("beep", &[3.0; 300], 20.0, random));
        assert!(!mixer.place("beep", &[3.0; 300], 20.0, random));

        let (samples, events) = mixer.finish();
        let [event] = &events[..] else {
            panic!("{events:?}")
        };
        let span = (event.onset * 1e3).round() as usize..(event.offset * 1e3).round() as usize;
        assert!((samples[span.start + 150] - 0.1).abs() < 1e-6);
        assert!(
            samples
                .iter()
                .enumerate()
                .all(|(i, &sample)| (sample > 0.0) == span.contains(&i))
        );
    }

    #[test]
    fn a_loud_mix_is_turned_down_and_not_clipped() {
        assert_eq!(
            Mixer::new(vec![1.0, -2.0], 1000, 20.0, SPACING).finish().0,
            [0.5, -1.0]
        );
    }
}
