//! Simulated voters with known competences.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sedge_labels::{Durations, Event, StrongTable, Vote, VoteTable};

use crate::{Error, MAX_OPINIONS};

/// Voters who behave as MACE assumes: on each class in a window, they know or they guess.
#[derive(Debug, Clone, PartialEq)]
pub struct SimulatedCrowd {
    /// For each voter, the probability of knowing an answer.
    pub competences: Vec<f64>,
    /// The probability that a guess is "yes".
    pub yes_share: f64,
    pub voters_per_window: usize,
    pub window_seconds: f64,
    pub hop_seconds: f64,
    pub seed: u64,
}

impl SimulatedCrowd {
    /// MAESTRO's protocol: five voters on each 10 s window, and a window every second.
    pub fn new(competences: Vec<f64>, seed: u64) -> Self {
        Self {
            competences,
            yes_share: 0.5,
            voters_per_window: 5,
            window_seconds: 10.0,
            hop_seconds: 1.0,
            seed,
        }
    }

    /// The votes on every recording of `truth`. A class is in a window if an event overlaps it.
    ///
    /// The voters' names sort in the order of their competences.
    pub fn vote(&self, truth: &StrongTable, durations: &Durations) -> Result<VoteTable, Error> {
        self.check()?;
        let classes = truth.classes();
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut voters: Vec<_> = (0..self.competences.len()).collect();
        let digits = voters.len().to_string().len();
        let mut table = VoteTable::new();
        for recording in truth.recordings() {
            let name = &recording.filename;
            let duration = *durations
                .get(name)
                .ok_or_else(|| Error::NoDuration(name.clone()))?;
            let votes = table.entry(name);
            for (onset, offset) in self.windows(duration, classes.len())? {
                let overlaps = |event: &&Event| event.onset < offset && event.offset > onset;
                let present: Vec<_> = recording
                    .labels
                    .iter()
                    .filter(overlaps)
                    .map(|it| &it.class)
                    .collect();
                for &voter in &*voters.partial_shuffle(random, self.voters_per_window).0 {
                    let ticks = |class: &&String| {
                        if random.random_bool(self.competences[voter]) {
                            present.contains(class)
                        } else {
                            random.random_bool(self.yes_share)
                        }
                    };
                    votes.push(Vote {
                        onset,
                        offset,
                        voter: format!("simulated-{:0digits$}", voter + 1),
                        heard: classes.iter().filter(ticks).cloned().collect(),
                        offered: Vec::new(),
                    });
                }
            }
        }
        Ok(table)
    }

    /// Windows until one reaches the end of the recording, where it is cut.
    fn windows(
        &self,
        duration: f64,
        classes: usize,
    ) -> Result<impl Iterator<Item = (f64, f64)>, Error> {
        let last = ((duration - self.window_seconds) / self.hop_seconds).ceil() as usize;
        let votes = last
            .saturating_add(1)
            .saturating_mul(self.voters_per_window);
        if votes.saturating_mul(classes.max(1)) > MAX_OPINIONS {
            return Err(Error::TooManyOpinions { votes, classes });
        }
        // Whole microseconds make an offset equal the later onset that it should meet.
        let rounded = |seconds: f64| (seconds * 1e6).round() / 1e6;
        let window = move |index: usize| {
            let onset = index as f64 * self.hop_seconds;
            (
                rounded(onset),
                rounded(onset + self.window_seconds).min(duration),
            )
        };
        Ok((0..=last)
            .map(window)
            .filter(|(onset, offset)| onset < offset))
    }

    fn check(&self) -> Result<(), Error> {
        let mut probabilities = self.competences.iter().chain([&self.yes_share]);
        let cause = if !probabilities.all(|it| (0.0..=1.0).contains(it)) {
            "competences and the share of yes must be from 0 to 1"
        } else if !(1..=self.competences.len()).contains(&self.voters_per_window) {
            "a window needs at least one voter, and no more than there are"
        } else if !(self.window_seconds >= 1e-3
            && (1e-3..f64::INFINITY).contains(&self.hop_seconds))
        {
            "the window and the hop must be at least a millisecond"
        } else {
            return Ok(());
        };
        Err(Error::Simulation(cause))
    }
}
