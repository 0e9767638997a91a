//! A test binary of its own, since it counts every allocation of its process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sedge_eval::{PsdsSettings, Scored, Setup};
use sedge_labels::{Event, FrameScores, ScoreSet, StrongTable};

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(
            HELD.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn cross_triggers_of_300_classes_need_no_table_of_class_pairs_by_thresholds() {
    let (classes, clips, frames) = (300, 100, 20);
    let mut reference = StrongTable::new();
    let mut set = ScoreSet {
        classes: (0..classes).map(|class| class.to_string()).collect(),
        recordings: Default::default(),
    };
    for clip in 0..clips {
        let event = |slot: usize| {
            Event::new(
                5.0 * slot as f64,
                5.0 * slot as f64 + 4.0,
                (3 * clip + slot).to_string(),
            )
        };
        reference.insert(&clip.to_string(), (0..3).map(event).collect());
        // Every score is a threshold of its own.
        let rows: Vec<_> = (0..frames * classes)
            .map(|at| ((clip * frames * classes + at) as f64).sin().abs())
            .collect();
        set.recordings.insert(
            &clip.to_string(),
            FrameScores::new((0..=frames).map(|edge| edge as f64).collect(), &rows),
        );
    }

    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    let scored = Scored::new(&reference, &set, &Setup::default()).unwrap();
    scored.psds(&PsdsSettings::PSDS2).unwrap();
    // Such a table of 32-bit counts would take 720 MB.
    assert!(PEAK.load(Relaxed) - before < 50 << 20);
}
