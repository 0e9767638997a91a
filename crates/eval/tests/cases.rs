//! Small cases that can be checked with a pencil.

use sedge_eval::{
    Collars, Compat, Confusion, Counting, Criteria, Decisions, Error, Figure, Pooling,
    PsdsSettings, Ranking, Resolution, Scored, Setup, ranking_score,
};
use sedge_labels::{Durations, Event, FrameScores, ScoreSet, SoftLabel, SoftTable, StrongTable};

fn table(events: &[(f64, f64, &str)]) -> StrongTable {
    let events = events
        .iter()
        .map(|&(onset, offset, class)| Event::new(onset, offset, class));
    [("a.wav", events.collect())].into_iter().collect()
}

/// Scores of the class Dog in frames of one second.
fn dog_scores(scores: &[f64]) -> ScoreSet {
    let edges = (0..=scores.len()).map(|edge| edge as f64).collect();
    ScoreSet {
        classes: vec!["Dog".into()],
        recordings: [("a", FrameScores::new(edges, scores))]
            .into_iter()
            .collect(),
    }
}

fn decide(
    reference: &[(f64, f64, &str)],
    detections: &[(f64, f64, &str)],
    compat: Compat,
) -> Decisions {
    Decisions::new(
        &table(reference),
        &table(detections),
        &Setup {
            compat,
            ..Setup::default()
        },
    )
}

fn event_f(decisions: &Decisions) -> Option<f64> {
    decisions.event(&Collars::default()).unwrap().macro_f()
}

#[track_caller]
fn assert_near(figure: Figure, expected: f64) {
    assert!(
        (figure.value.unwrap() - expected).abs() < 1e-12,
        "{figure:?} is not {expected}"
    );
}

#[test]
fn a_class_that_is_never_detected_scores_zero_except_in_sed_evals_segments() {
    let (reference, detections) = ([(0.0, 1.0, "Cat"), (2.0, 3.0, "Dog")], [(2.0, 3.0, "Dog")]);
    for (compat, segment_f, classes) in [(Compat::Off, 0.5, 2), (Compat::SedEval, 1.0, 1)] {
        let decisions = decide(&reference, &detections, compat);
        assert_eq!(event_f(&decisions), Some(0.5));
        let segment = decisions.segment(1.0).unwrap();
        assert_eq!(
            (segment.macro_f(), segment.classes_in_mean),
            (Some(segment_f), classes)
        );
    }
}

#[test]
fn a_distance_of_exactly_the_tolerance_matches() {
    let (reference, detections) = ([(0.7, 2.0, "Dog")], [(0.9, 2.0, "Dog")]);
    assert_eq!(
        event_f(&decide(&reference, &detections, Compat::Off)),
        Some(1.0)
    );
    assert_eq!(
        event_f(&decide(&reference, &detections, Compat::SedEval)),
        Some(0.0)
    );
    let overlap = decide(&[(0.1, 1.1, "Dog")], &[(0.4, 1.4, "Dog")], Compat::Off);
    assert_eq!(
        overlap
            .intersection(&Criteria { dtc: 0.7, gtc: 0.7 })
            .unwrap()
            .macro_f(),
        Some(1.0)
    );
    assert_eq!(
        overlap
            .intersection(&Criteria {
                dtc: 0.71,
                gtc: 0.7
            })
            .unwrap()
            .macro_f(),
        Some(0.0)
    );
    let on_an_edge = decide(&[(0.3, 0.4, "Dog")], &[(0.31, 0.39, "Dog")], Compat::Off);
    assert_eq!(on_an_edge.segment(0.1).unwrap().macro_f(), Some(1.0));
}

#[test]
fn matching_gives_up_a_first_choice_for_one_more_pair() {
    let reference = [(1.2, 3.0, "Dog"), (0.9, 3.0, "Dog")];
    assert_eq!(
        event_f(&decide(
            &reference,
            &[(1.05, 3.0, "Dog"), (1.35, 3.0, "Dog")],
            Compat::Off
        )),
        Some(1.0)
    );
}

#[test]
fn a_wrong_class_at_the_right_time_is_one_error() {
    let decisions = decide(&[(0.0, 1.0, "Cat")], &[(0.0, 1.0, "Dog")], Compat::Off);
    for summary in [
        decisions.event(&Collars::default()),
        decisions.segment(1.0),
        decisions.tagging(),
    ] {
        let summary = summary.unwrap();
        assert_near(summary.micro.error_rate.unwrap(), 1.0);
        assert_eq!(summary.classes[1].rates.f.value, None);
    }
    assert_eq!(decisions.notes().classes_without_references, ["Dog"]);
    let of_cat = |detected| Confusion {
        reference: Some(0),
        detected,
        count: 1,
    };
    assert_eq!(decisions.confusions(), [of_cat(None), of_cat(Some(1))]);
}

#[test]
fn durations_cut_segments_and_must_be_complete() {
    let (reference, detections) = (table(&[(0.0, 2.0, "Dog")]), table(&[(0.0, 4.0, "Dog")]));
    let segment = |name: &str| {
        let durations: Durations = [(name, 2.0)].into_iter().collect();
        Decisions::new(
            &reference,
            &detections,
            &Setup {
                durations: Some(&durations),
                ..Setup::default()
            },
        )
        .segment(1.0)
    };
    assert_eq!(segment("a").unwrap().macro_f(), Some(1.0));
    assert_eq!(
        segment("b"),
        Err(Error::NoDuration {
            count: 1,
            first: "a.wav".into()
        })
    );
}

#[test]
fn huge_inputs_are_scored_or_refused_at_once() {
    let ages = [(0.0, 1e12, "Dog")];
    assert_near(
        decide(&ages, &[(0.0, 5e11, "Dog")], Compat::Off)
            .segment(1.0)
            .unwrap()
            .micro
            .recall,
        0.5,
    );
    let scores = dog_scores(&[0.5]);
    let scored = Scored::new(&table(&ages), &scores, &Setup::default()).unwrap();
    assert!(matches!(
        scored.best_f(&Counting::default()),
        Err(Error::TooManySegments { .. })
    ));
    let crowd = vec![(0.0, 1.0, "Dog"); 10_000];
    assert!(matches!(
        decide(&crowd, &crowd, Compat::Off).event(&Collars::default()),
        Err(Error::TooManyPairs { .. })
    ));
}

#[test]
fn curves_merge_references_that_overlap_or_touch() {
    let scores = dog_scores(&[0.9, 0.9, 0.1, 0.1]);
    for reference in [
        [(0.0, 2.0, "Dog"), (0.5, 1.0, "Dog")],
        [(0.0, 1.0, "Dog"), (1.0, 2.0, "Dog")],
    ] {
        let scored = Scored::new(&table(&reference), &scores, &Setup::default()).unwrap();
        assert_eq!(scored.notes().merged_references, 1);
        assert_near(
            scored.psds(&PsdsSettings::PSDS1).unwrap().score.overall,
            1.0,
        );
    }
}

#[test]
fn areas_and_the_best_threshold_of_four_segments() {
    let scores = dog_scores(&[0.8, 0.6, 0.4, 0.2]);
    let scored = Scored::new(
        &table(&[(0.0, 1.0, "Dog"), (2.0, 3.0, "Dog")]),
        &scores,
        &Setup::default(),
    )
    .unwrap();
    let best = &scored.best_f(&Counting::default()).unwrap().classes[0];
    assert_near(best.rates.f, 0.8);
    assert!((best.threshold.unwrap() - 0.3).abs() < 1e-12);
    assert_near(
        scored
            .average_precision(&Counting::default())
            .unwrap()
            .overall,
        (1.0 + 2.0 / 3.0) / 2.0,
    );
    assert_near(scored.partial_auc(1.0, 1.0).unwrap().overall, 0.75);
    assert_near(scored.partial_auc(1.0, 0.1).unwrap().overall, 0.5);
}

#[test]
fn soft_rates_of_three_segments() {
    let label = |onset, value| SoftLabel {
        onset,
        offset: onset + 1.0,
        class: "Dog".into(),
        value,
    };
    let reference: SoftTable = [("a", vec![label(0.0, 0.8), label(1.0, 0.2)])]
        .into_iter()
        .collect();
    let scores = dog_scores(&[0.6, 0.4, 0.2]);
    let scored = Scored::with_soft_reference(&reference, &scores, &Setup::default()).unwrap();
    let result = scored.soft(Resolution::default()).unwrap();
    assert_near(result.soft.micro.precision, 2.0 / 3.0);
    assert_near(result.soft.micro.recall, 0.8);
    assert_near(result.soft.micro.f, 8.0 / 11.0);
    assert_near(result.mse.overall, 0.04);
}

#[test]
fn soft_rates_of_binary_maxima_are_the_segment_rates() {
    let (reference, scores) = (
        table(&[(0.5, 2.5, "Dog")]),
        dog_scores(&[1.0, -3.0, 7.0, 1.0, 1.0]),
    );
    let scored = Scored::new(&reference, &scores, &Setup::default()).unwrap();
    let result = scored
        .soft(Resolution::Segments {
            length: 1.0,
            pooling: Pooling::Max,
        })
        .unwrap();
    let hard = Decisions::new(&reference, &scored.detections(&[0.5]), &Setup::default())
        .segment(1.0)
        .unwrap();
    assert_eq!(
        (result.soft.micro.precision, result.soft.micro.recall),
        (hard.micro.precision, hard.micro.recall)
    );
    assert_eq!(result.clamped, 2);
}

#[test]
fn scores_must_cover_the_reference() {
    let scores = dog_scores(&[0.5]);
    let mut reference = table(&[(0.0, 1.0, "Cat")]);
    let refusal =
        |reference: &StrongTable| Scored::new(reference, &scores, &Setup::default()).err();
    assert_eq!(
        refusal(&reference),
        Some(Error::NoColumn(vec!["Cat".into()]))
    );
    reference.entry("b.wav");
    assert_eq!(
        refusal(&reference),
        Some(Error::NoScores {
            count: 1,
            first: "b.wav".into()
        })
    );
}

#[test]
fn ranks_share_ties_and_stars_need_a_gap() {
    let figures = [0.5, 0.9, 0.5, 0.45].map(|it| Figure {
        value: Some(it),
        interval: Some([it - 0.1, it + 0.1]),
    });
    let ranking = Ranking::new(&figures, true);
    assert_eq!(ranking.ranks, [2.5, 1.0, 2.5, 4.0].map(Some));
    assert_eq!(ranking.stars, [false, true, false, false]);
    assert_eq!(ranking.spearman(&Ranking::new(&figures, false)), Some(-1.0));
    let untied = Ranking::new(
        &[3.0, 4.0, 2.0, 1.0].map(|it| Figure {
            value: Some(it),
            interval: None,
        }),
        true,
    );
    assert!((ranking.spearman(&untied).unwrap() - 0.9_f64.sqrt()).abs() < 1e-12);
    assert_eq!(
        ranking.spearman(&Ranking::new(&[figures[0]; 4], true)),
        None
    );
    assert_eq!(ranking_score([0.5, 0.75], [0.25, 0.75]), Some(1.5));
    assert_eq!(ranking_score([0.5, 0.75], [0.0, 0.75]), None);
}
