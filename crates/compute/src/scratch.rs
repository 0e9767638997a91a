//! Reused CPU buffers.
//!
//! The system allocator hands large blocks back to the kernel when they are freed, and faulting
//! their pages in again costs as much as the arithmetic of a training step.

use std::{
    cell::RefCell,
    mem::MaybeUninit,
    ops::{Deref, DerefMut},
    sync::{Mutex, MutexGuard, PoisonError},
};

use cubecl::bytes::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

const CACHE_LINE: usize = 64;
const SLACK: usize = CACHE_LINE / size_of::<f32>();

/// Free buffers by the logarithm of their size. Pages past the part in use are never touched.
type Shelves = [Vec<Vec<f32>>; usize::BITS as usize];

fn shelves() -> MutexGuard<'static, Shelves> {
    static SHELVES: Mutex<Shelves> = Mutex::new([const { Vec::new() }; usize::BITS as usize]);
    SHELVES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each thread keeps a few small buffers to itself. They are still in its cache, and many cores
/// would queue for the shared shelves.
const OWN_SHELVES: usize = 19;
const OWN_BUFFERS_PER_SHELF: usize = 3;

thread_local! {
    static OWN: RefCell<[Vec<Vec<f32>>; OWN_SHELVES]> = const { RefCell::new([const { Vec::new() }; OWN_SHELVES]) };
}

/// Frees the buffers that are waiting for reuse, but for a few megabytes per thread.
pub fn release_scratch() {
    shelves().fill(Vec::new());
}

/// A buffer that starts on a cache line, and is kept for reuse when dropped.
pub struct Scratch {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Scratch {
    /// A buffer that still holds whatever its last user left in it.
    pub fn stale(len: usize) -> Self {
        let size = len.next_power_of_two();
        let shelf = size.ilog2() as usize;
        let own = OWN.with_borrow_mut(|own| own.get_mut(shelf)?.pop());
        let reused = own.or_else(|| shelves()[shelf].pop());
        let storage = reused.unwrap_or_else(|| vec![0.0; size + SLACK]);
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        Self {
            storage,
            start,
            len,
        }
    }

    /// A buffer of zeros.
    pub fn zeros(len: usize) -> Self {
        let mut buffer = Self::stale(len);
        buffer.fill(0.0);
        buffer
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        let len = size_of_val(&*self);
        // SAFETY: the controller exposes exactly `len` bytes, all of them initialised.
        unsafe { Bytes::from_controller(Box::new(self), len) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let shelf = (self.storage.len() - SLACK).ilog2() as usize;
        let mut storage = Some(std::mem::take(&mut self.storage));
        // A thread that is ending has no shelves of its own any more.
        let _ = OWN.try_with(|own| {
            if let Some(own) = own
                .borrow_mut()
                .get_mut(shelf)
                .filter(|own| own.len() < OWN_BUFFERS_PER_SHELF)
            {
                own.extend(storage.take());
            }
        });
        if let Some(storage) = storage {
            shelves()[shelf].push(storage);
        }
    }
}

impl Deref for Scratch {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..][..self.len]
    }
}

impl AllocationController for Scratch {
    fn alloc_align(&self) -> usize {
        align_of::<f32>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        let len = size_of_val(&**self);
        // SAFETY: the bytes are those of this buffer, any bits are a valid `f32`, and the caller
        // writes only initialised data.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr().cast(), len) })
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the bytes are those of this buffer, borrowed for as long as `self`.
        Ok(unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), size_of_val(&**self)) })
    }
}
