//! The weighted share of "yes" at each moment, and the events that it implies.

use sedge_labels::{SoftLabel, SoftTable, StrongTable};

use crate::poll::{Poll, Window};

/// Weights are whole numbers, so that a window leaves the running sums exactly as it found them.
const FULL_WEIGHT: f64 = (1_u64 << 32) as f64;

/// Where soft labels turn into events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Threshold {
    /// Above 0.5.
    Half,
    /// Above the middle between the lowest and the highest value of the class.
    MidRange,
}

/// What the crowd heard.
#[derive(Debug, Clone)]
pub struct Consensus {
    /// A row for each class with a value above 0, between each two neighbouring window edges.
    pub soft: SoftTable,
    /// The time before a recording's last window that no vote covers. Its value is 0.
    pub unheard_seconds: f64,
    classes: Vec<String>,
    /// The lowest and the highest value of each class where it has opinions.
    ranges: Vec<(f64, f64)>,
}

impl Poll {
    /// Weights each voter's opinions by their competence. Equal ones give the plain vote share.
    ///
    /// # Panics
    /// Unless there is one competence from 0 to 1 for each of the [`voters`](Self::voters).
    pub fn consensus(&self, competences: &[f64]) -> Consensus {
        assert_eq!(competences.len(), self.voters().len());
        assert!(competences.iter().all(|it| (0.0..=1.0).contains(it)));
        let weights: Vec<_> = competences
            .iter()
            .map(|it| (it * FULL_WEIGHT).ceil() as i64)
            .collect();
        let mut consensus = Consensus {
            soft: SoftTable::new(),
            unheard_seconds: 0.0,
            classes: self.classes().to_vec(),
            ranges: vec![(1.0, 0.0); self.classes().len()],
        };
        consensus.soft = self.windows.map(|it| consensus.sweep(&it.labels, &weights));
        consensus
    }
}

impl Consensus {
    fn sweep(&mut self, windows: &[Window], weights: &[i64]) -> Vec<SoftLabel> {
        let mut edges: Vec<_> = windows
            .iter()
            .flat_map(|it| [(it.onset, 1, it), (it.offset, -1, it)])
            .collect();
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut labels = Vec::new();
        let mut sums = vec![[0_i64; 2]; self.classes.len()];
        let (mut onset, mut open_windows) = (0.0, 0);
        for (offset, sign, window) in edges {
            if open_windows == 0 {
                self.unheard_seconds += offset - onset;
            } else if offset > onset {
                self.label(onset, offset, &sums, &mut labels);
            }
            for (class, opinions) in window.questions() {
                opinions.for_each(|it| sums[class][it.answer()] += sign * weights[it.voter()]);
            }
            open_windows += sign;
            onset = offset;
        }
        labels
    }

    fn label(&mut self, onset: f64, offset: f64, sums: &[[i64; 2]], labels: &mut Vec<SoftLabel>) {
        for ((class, range), &[no, yes]) in self.classes.iter().zip(&mut self.ranges).zip(sums) {
            if no + yes == 0 {
                continue;
            }
            let value = yes as f64 / (no + yes) as f64;
            *range = (range.0.min(value), range.1.max(value));
            if yes > 0 {
                labels.push(SoftLabel {
                    onset,
                    offset,
                    class: class.clone(),
                    value,
                });
            }
        }
    }

    /// The value above which each of the poll's classes is active.
    ///
    /// A class whose value never changes has no range to halve, and gets 0.5.
    pub fn thresholds(&self, threshold: Threshold) -> Vec<f64> {
        let of_range = |&(lowest, highest): &(f64, f64)| match threshold {
            Threshold::MidRange if lowest < highest => lowest.midpoint(highest),
            _ => 0.5,
        };
        self.ranges.iter().map(of_range).collect()
    }

    /// The events in which a class stays above its threshold.
    pub fn to_strong(&self, threshold: Threshold) -> StrongTable {
        let thresholds = self.thresholds(threshold);
        let is_active = |label: &&SoftLabel| {
            label.value > thresholds[self.classes.partition_point(|class| *class < label.class)]
        };
        let certain = |label: &SoftLabel| SoftLabel {
            value: 1.0,
            ..label.clone()
        };
        let active: SoftTable = self
            .soft
            .map(|it| it.labels.iter().filter(is_active).map(certain).collect());
        active.to_strong()
    }
}
