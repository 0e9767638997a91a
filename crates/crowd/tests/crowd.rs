//! MACE and the soft labels, on simulated voters.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sedge_crowd::{Error, Poll, SimulatedCrowd, Threshold};
use sedge_labels::{Durations, Event, StrongTable, Vote, VoteTable};

const CLASSES: [&str; 5] = ["bird", "car", "dog", "rain", "speech"];
const SECONDS: u32 = 240;
/// Four of the ten mostly guess.
const PLANTED: [f64; 10] = [0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.2, 0.1, 0.0, 0.0];

fn scenes(seed: u64) -> (StrongTable, Durations) {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut truth = StrongTable::new();
    for (name, class) in ["a.wav", "b.wav"]
        .into_iter()
        .flat_map(|it| CLASSES.map(|class| (it, class)))
    {
        for _ in 0..5 {
            let onset = f64::from(random.random_range(0..SECONDS - 20));
            let length = f64::from(random.random_range(1..20));
            truth
                .entry(name)
                .push(Event::new(onset, onset + length, class));
        }
    }
    let durations = truth.map(|_| f64::from(SECONDS));
    (truth, durations)
}

/// Whether each class is active in each second of each recording.
fn activity(table: &StrongTable) -> Vec<bool> {
    let mut cells = Vec::new();
    for recording in table.recordings() {
        for class in CLASSES {
            cells.extend((0..SECONDS).map(|second| {
                let covers =
                    |it: &Event| (it.onset..it.offset).contains(&(f64::from(second) + 0.5));
                recording
                    .labels
                    .iter()
                    .any(|it| it.class == class && covers(it))
            }));
        }
    }
    cells
}

#[test]
fn mace_recovers_planted_competences() {
    for (seed, yes_share) in [(1, 0.5), (2, 0.2), (3, 0.8)] {
        let (truth, durations) = scenes(seed);
        let crowd = SimulatedCrowd {
            yes_share,
            ..SimulatedCrowd::new(PLANTED.into(), seed)
        };
        let found = Poll::new(&crowd.vote(&truth, &durations).unwrap())
            .unwrap()
            .competences(seed);
        let errors = found.iter().zip(PLANTED).map(|(a, b)| (a - b).abs());
        let (mean, worst) = (
            errors.clone().sum::<f64>() / 10.0,
            errors.fold(0.0, f64::max),
        );
        println!("yes share {yes_share}: mean error {mean:.3}, worst {worst:.3}");
        assert!(mean < 0.04 && worst < 0.1, "{found:?}");
    }
}

#[test]
fn competences_beat_the_majority_vote() {
    for seed in 1..=3 {
        let (truth, durations) = scenes(seed);
        // With windows of one second, all errors are the voters'.
        let crowd = SimulatedCrowd {
            window_seconds: 1.0,
            ..SimulatedCrowd::new(PLANTED.into(), seed)
        };
        let poll = Poll::new(&crowd.vote(&truth, &durations).unwrap()).unwrap();
        let wrong = |competences: &[f64]| {
            let found = activity(&poll.consensus(competences).to_strong(Threshold::Half));
            found
                .iter()
                .zip(activity(&truth))
                .filter(|(a, b)| *a != b)
                .count()
        };
        let (weighted, majority) = (wrong(&poll.competences(0)), wrong(&[1.0; 10]));
        println!("seed {seed}: {weighted} wrong when weighted, {majority} by majority");
        assert!(2 * weighted < majority);
    }
}

#[test]
fn soft_labels_are_the_weighted_share_of_the_votes_that_cover_them() {
    let (truth, durations) = scenes(4);
    let crowd = SimulatedCrowd {
        hop_seconds: 3.3,
        ..SimulatedCrowd::new(PLANTED.into(), 4)
    };
    let votes = crowd.vote(&truth, &durations).unwrap();
    let weights = PLANTED.map(|it| it + 0.01);
    let poll = Poll::new(&votes).unwrap();
    let weight = |vote: &Vote| weights[poll.voters().partition_point(|it| it.name < vote.voter)];
    let soft = poll.consensus(&weights).soft;
    let labels = soft.get("b.wav").unwrap();
    for (second, class) in (0..SECONDS).flat_map(|it| CLASSES.map(|class| (it, class))) {
        let time = f64::from(second) + 0.55;
        let covering = votes
            .get("b.wav")
            .unwrap()
            .iter()
            .filter(|it| (it.onset..it.offset).contains(&time));
        let ticking = covering
            .clone()
            .filter(|it| it.heard.iter().any(|heard| heard == class));
        let expected = ticking.map(weight).sum::<f64>() / covering.map(weight).sum::<f64>();
        let found = labels
            .iter()
            .filter(|it| it.class == class && (it.onset..it.offset).contains(&time));
        assert!((found.map(|it| it.value).sum::<f64>() - expected).abs() < 1e-8);
    }
}

#[test]
fn seeds_decide_votes_and_competences() {
    let (truth, durations) = scenes(5);
    let votes = |seed| {
        let crowd = SimulatedCrowd {
            hop_seconds: 20.0,
            ..SimulatedCrowd::new(PLANTED.into(), seed)
        };
        crowd.vote(&truth, &durations).unwrap()
    };
    assert_eq!(votes(1), votes(1));
    assert_ne!(votes(1), votes(2));
    let mut reversed = votes(1);
    reversed.entry("a.wav").reverse();
    let competences = |votes: &VoteTable| Poll::new(votes).unwrap().competences(7);
    assert_eq!(competences(&votes(1)), competences(&reversed));
}

#[test]
fn thousands_of_voters_on_one_window_do_not_underflow() {
    let truth = StrongTable::from_iter([("a.wav", vec![Event::new(0.0, 1.0, "dog")])]);
    let crowd = SimulatedCrowd {
        voters_per_window: 3000,
        ..SimulatedCrowd::new(vec![0.5; 3000], 0)
    };
    let poll = Poll::new(&crowd.vote(&truth, &truth.map(|_| 1.0)).unwrap()).unwrap();
    assert_eq!(
        poll.consensus(&poll.competences(0))
            .to_strong(Threshold::Half),
        truth
    );
}

#[test]
fn impossible_crowds_are_refused() {
    let (truth, durations) = scenes(6);
    let good = SimulatedCrowd::new(PLANTED.into(), 0);
    for crowd in [
        SimulatedCrowd::new(vec![0.5; 4], 0),
        SimulatedCrowd::new(vec![1.5; 5], 0),
        SimulatedCrowd {
            hop_seconds: 0.0,
            ..good.clone()
        },
    ] {
        assert!(matches!(
            crowd.vote(&truth, &durations),
            Err(Error::Simulation(_))
        ));
    }
    let unknown = good.vote(&truth, &Durations::new());
    assert_eq!(unknown, Err(Error::NoDuration("a.wav".into())));
    let endless = good.vote(&truth, &truth.map(|_| 1e9));
    assert!(matches!(endless, Err(Error::TooManyOpinions { .. })));
}
