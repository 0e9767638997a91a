//! Votes as yes or no opinions, grouped by window.

use std::collections::{BTreeMap, BTreeSet};

use sedge_labels::{Table, Vote, VoteTable};

use crate::Error;

/// The most votes times classes in one poll: a hundred times MAESTRO Real.
pub const MAX_OPINIONS: usize = 100_000_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Voter {
    pub name: String,
    /// The number of windows that they voted on.
    pub votes: usize,
}

/// One voter's yes or no, packed as twice the voter's index, plus one for yes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Opinion(u32);

impl Opinion {
    pub fn new(voter: usize, is_yes: bool) -> Self {
        Self(2 * voter as u32 + u32::from(is_yes))
    }

    pub fn voter(self) -> usize {
        self.0 as usize / 2
    }

    /// 0 for no and 1 for yes.
    pub fn answer(self) -> usize {
        self.0 as usize % 2
    }
}

#[derive(Debug)]
pub(crate) struct Window {
    pub onset: f64,
    pub offset: f64,
    /// Each with the index of its class, sorted.
    opinions: Vec<(u32, Opinion)>,
}

impl Window {
    /// The opinions on each class that was offered.
    pub fn questions(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = Opinion>)> {
        self.opinions
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0 as usize, same.iter().map(|it| it.1)))
    }
}

/// A table of votes, ready to be counted.
#[derive(Debug)]
pub struct Poll {
    voters: Vec<Voter>,
    classes: Vec<String>,
    pub(crate) windows: Table<Vec<Window>>,
}

impl Poll {
    pub fn new(table: &VoteTable) -> Result<Self, Error> {
        let mut votes_by_voter = BTreeMap::new();
        let mut classes = BTreeSet::new();
        for vote in table.votes() {
            *votes_by_voter.entry(&vote.voter).or_insert(0) += 1;
            classes.extend(vote.heard.iter().chain(&vote.offered));
        }
        let votes: usize = votes_by_voter.values().sum();
        match classes.len() {
            0 => return Err(Error::NoClasses),
            classes if votes.saturating_mul(classes) > MAX_OPINIONS => {
                return Err(Error::TooManyOpinions { votes, classes });
            }
            _ => {}
        }
        let voter = |(name, votes): (&String, usize)| Voter {
            name: name.clone(),
            votes,
        };
        let mut poll = Self {
            voters: votes_by_voter.into_iter().map(voter).collect(),
            classes: classes.into_iter().cloned().collect(),
            windows: Table::new(),
        };
        poll.windows = table.map(|recording| poll.windows_of(&recording.labels));
        Ok(poll)
    }

    /// The voters, sorted by name. Competences come in this order.
    pub fn voters(&self) -> &[Voter] {
        &self.voters
    }

    /// The names of the classes, sorted.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    fn windows_of(&self, votes: &[Vote]) -> Vec<Window> {
        let order = |a: &&Vote, b: &&Vote| {
            a.onset
                .total_cmp(&b.onset)
                .then(a.offset.total_cmp(&b.offset))
        };
        let mut votes: Vec<_> = votes.iter().collect();
        votes.sort_by(order);
        let window = |votes: &[&Vote]| {
            let mut opinions: Vec<_> = votes
                .iter()
                .flat_map(|vote| self.opinions_in(vote))
                .collect();
            opinions.sort_unstable();
            opinions.shrink_to_fit();
            Window {
                onset: votes[0].onset,
                offset: votes[0].offset,
                opinions,
            }
        };
        votes
            .chunk_by(|a, b| order(a, b).is_eq())
            .map(window)
            .collect()
    }

    fn opinions_in(&self, vote: &Vote) -> impl Iterator<Item = (u32, Opinion)> {
        let voter = self.voters.partition_point(|it| it.name < vote.voter);
        let mut answers = vec![vote.offered.is_empty().then_some(false); self.classes.len()];
        for (names, answer) in [(&vote.offered, false), (&vote.heard, true)] {
            for name in names {
                answers[self.classes.partition_point(|class| class < name)] = Some(answer);
            }
        }
        (0..)
            .zip(answers)
            .filter_map(move |(class, answer)| Some((class, Opinion::new(voter, answer?))))
    }
}
