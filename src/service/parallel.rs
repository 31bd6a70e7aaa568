//! Doing one thing for many regressions, on several threads.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use parking_lot::Mutex;

use crate::model::{Cancelled, Control, Event};

/// The results of `work` in the order of the items, which is also the order in which they are taken up. Each thread
/// has a state of its own, such as its JVMs. `what` is shown with the progress.
pub(super) fn map<T: Sync, State: Default, R: Send>(
    items: &[T],
    jobs: usize,
    what: &str,
    control: &Control,
    work: impl Fn(&T, &mut State) -> R + Sync,
) -> Result<Vec<R>, Cancelled> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let progress =
        |done: usize| control.emit(Event::Transfer { what: what.into(), done: done as u64, total: items.len() as u64 });
    let worker = || {
        let mut state = State::default();
        while let place = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(place).filter(|_| control.check().is_ok())
        {
            let result = work(item, &mut state);
            let mut results = results.lock();
            results.push((place, result));
            progress(results.len());
        }
    };
    if !items.is_empty() {
        progress(0);
    }
    thread::scope(|scope| (0..jobs.min(items.len())).for_each(|_| drop(scope.spawn(worker))));
    control.check()?;
    let mut results = results.into_inner();
    results.sort_by_key(|(place, _)| *place);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
