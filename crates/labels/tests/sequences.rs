//! From events to frames and to boundary sequences.

use sedge_labels::{Event, FrameGrid, FrameMatrix, Rounding, UnknownClass, sequence_of, tokens_of};

const TENTHS: FrameGrid = FrameGrid {
    samples_per_frame: 1600,
    sample_rate: 16000,
};

fn classes() -> Vec<String> {
    vec!["Cat".into(), "Dog".into()]
}

fn matrix(events: &[Event], rounding: Rounding) -> FrameMatrix {
    FrameMatrix::from_events(events, &classes(), 10, TENTHS, rounding).unwrap()
}

#[test]
fn times_and_frames_give_one_sequence() {
    let events = [
        Event::new(0.3, 0.5, "Dog"),
        Event::new(0.0, 0.3, "Dog"),
        Event::new(0.5, 7.0, "Cat"),
        Event::new(0.7, 1.0, "Dog"),
        Event::new(0.2, 0.2, "Cat"),
        Event::new(2.0, 3.0, "Dog"),
    ];
    let expected = [3, 4, 1, 3, 2, 4];
    assert_eq!(
        tokens_of(&sequence_of(&events, Some(1.0)), &classes()).unwrap(),
        expected
    );
    assert_eq!(matrix(&events, Rounding::Floor).tokens(), expected);
}

#[test]
fn rounding_decides_whether_a_short_event_survives() {
    let click = [Event::new(0.31, 0.39, "Dog")];
    assert_eq!(matrix(&click, Rounding::Floor).tags(), [0.0, 0.0]);
    assert!(matrix(&click, Rounding::Floor).tokens().is_empty());
    let kept = matrix(&click, Rounding::Ceil);
    assert_eq!(kept.tags(), [0.0, 1.0]);
    assert_eq!(
        (0..10)
            .filter(|&frame| kept.is_active(frame, 1))
            .collect::<Vec<_>>(),
        [3]
    );
}

#[test]
fn a_frame_edge_maps_back_to_its_frame_after_hours() {
    let grid = FrameGrid {
        samples_per_frame: 8 * 511,
        sample_rate: 44100,
    };
    for frame in (0..400_000).step_by(997) {
        for rounding in [Rounding::Floor, Rounding::Ceil] {
            assert_eq!(grid.frame(grid.seconds(frame), rounding), frame);
        }
    }
}

#[test]
fn an_unknown_class_is_named() {
    let owl = [Event::new(0.0, 1.0, "Owl")];
    let result = FrameMatrix::from_events(&owl, &classes(), 10, TENTHS, Rounding::Floor);
    assert_eq!(result, Err(UnknownClass("Owl".into())));
}
