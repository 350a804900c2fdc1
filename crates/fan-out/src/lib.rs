//! A parallel map on rayon's threads, for items that each take a microsecond or more.
//!
//! Rayon's iterators compile their scheduler afresh at every use, which came to half of Tacit's machine
//! code. Here it is compiled once. This crate is internal, and makes no promise of stability.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

pub use rayon::join;
use rayon::prelude::*;

/// `work` of each item, in order.
pub fn map<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let cells: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each_index(cells.len(), &|index| {
        let mut cell = cells[index].lock().unwrap_or_else(PoisonError::into_inner);
        cell.1 = cell.0.take().map(&work);
    });
    cells.into_iter().filter_map(|cell| cell.into_inner().unwrap_or_else(PoisonError::into_inner).1).collect()
}

/// As [`map`], but no item is started after one has failed.
pub fn try_map<I: Send, T: Send, E: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let failed = AtomicBool::new(false);
    let attempt = |item| work(item).inspect_err(|_| failed.store(true, Ordering::Relaxed));
    map(items, |item| (!failed.load(Ordering::Relaxed)).then(|| attempt(item)))
        .into_iter()
        .flatten()
        .collect()
}

/// `long` on this thread, and `short` on the pool if that has several threads. A [`join`] would give the pool both,
/// and other work would then wait behind `long`.
pub fn beside<A, B: Send>(long: impl FnOnce() -> A, short: impl Fn() -> B + Sync) -> (A, B) {
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        if rayon::current_num_threads() > 1 {
            scope.spawn(|_| second = Some(short()));
        }
        long()
    });
    (first, second.unwrap_or_else(short))
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    // Items are large and uneven, so any one of them may go to another thread.
    (0..count).into_par_iter().with_max_len(1).for_each(work);
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_their_order_and_a_failure_is_never_lost() {
        assert_eq!(super::map(0..1000, |i| 2 * i), Vec::from_iter((0..2000).step_by(2)));
        assert_eq!(super::try_map(0..3, Ok::<_, ()>), Ok(vec![0, 1, 2]));
        for bad in [0, 500, 999] {
            assert_eq!(super::try_map(0..1000, |i| if i == bad { Err(i) } else { Ok(i) }), Err(bad));
        }
    }

    #[test]
    fn long_work_stays_on_its_own_thread() {
        let own = || std::thread::current().id();
        assert_eq!(super::beside(own, || 2), (own(), 2));
    }
}
