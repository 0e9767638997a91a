//! Counting what the host asks of a GPU.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use cubecl::logging::{LaunchObservation, LaunchObserver};

pub(crate) static UPLOADED: AtomicUsize = AtomicUsize::new(0);
pub(crate) static DOWNLOADED: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn count(total: &AtomicUsize, values: usize) {
    total.fetch_add(values * size_of::<f32>(), Ordering::Relaxed);
}

/// What some work asked of a GPU. It counts every thread of the process.
#[derive(Clone, Debug)]
pub struct Traffic {
    /// By kernel, burn's own included.
    pub launches: BTreeMap<&'static str, usize>,
    /// Bytes of tensor data, without the launches' few scalar arguments.
    pub uploaded: usize,
    /// Bytes.
    pub downloaded: usize,
}

#[derive(Default)]
struct Launches(Mutex<BTreeMap<&'static str, usize>>);

impl LaunchObserver for Launches {
    fn launched(&self, kernel: &'static str) {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *counts.entry(kernel).or_default() += 1;
    }
}

impl Traffic {
    /// Runs `work`, and counts.
    pub fn of(work: impl FnOnce()) -> Self {
        let totals = || [&UPLOADED, &DOWNLOADED].map(|total| total.load(Ordering::Relaxed));
        let (launches, before) = (Arc::new(Launches::default()), totals());
        let observation = LaunchObservation::new(launches.clone());
        work();
        drop(observation);
        let (counts, after) = (launches.0.lock(), totals());
        Self {
            launches: counts.unwrap_or_else(PoisonError::into_inner).clone(),
            uploaded: after[0] - before[0],
            downloaded: after[1] - before[1],
        }
    }
}
