//! One pool for the memory of all child processes, whichever job they work for.
//!
//! A process is admitted if there is room for it. To make room, resident JVMs that wait for their next request are
//! ended, the longest idle first. If that is not enough, the new process waits until a busy one is done.

use std::{
    env, fs,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use crate::model::{Cancelled, Control};

pub(super) const BUDGET_VARIABLE: &str = "REGMINER_JVM_MEMORY";
/// What a process counts for at least. This also bounds their number.
const MIN_BYTES: u64 = 128 << 20;
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(super) struct MemoryPool {
    budget: u64,
    members: Mutex<PooledProcesses>,
    room_made: Condvar,
}

#[derive(Default)]
struct PooledProcesses {
    /// Of the idle ones, the longest idle comes first.
    list: Vec<PooledProcess>,
    next_id: u64,
}

struct PooledProcess {
    id: u64,
    bytes: u64,
    /// Set while it is idle. It ends the process.
    evict: Option<Box<dyn FnOnce() + Send>>,
}

impl MemoryPool {
    fn new(budget: u64) -> Arc<Self> {
        Arc::new(Self { budget, members: Mutex::default(), room_made: Condvar::new() })
    }

    /// The pool of this process. None if [`BUDGET_VARIABLE`] is no number of mebibytes.
    pub fn shared() -> Option<Arc<Self>> {
        static POOL: OnceLock<Option<Arc<MemoryPool>>> = OnceLock::new();
        let budget = || match env::var_os(BUDGET_VARIABLE) {
            Some(mebibytes) => mebibytes.to_str()?.trim().parse::<u64>().ok()?.checked_mul(1 << 20),
            None => Some(available_memory() / 2),
        };
        POOL.get_or_init(|| budget().map(Self::new)).clone()
    }

    /// Waits for room. One process is always admitted, however small the budget.
    pub fn admit(self: &Arc<Self>, control: &Control) -> Result<Lease, Cancelled> {
        let mut members = self.members.lock();
        while !members.shrink_to(self.budget.saturating_sub(MIN_BYTES)) {
            control.check()?;
            self.room_made.wait_for(&mut members, CANCEL_POLL);
        }
        let id = members.next_id;
        members.next_id += 1;
        members.list.push(PooledProcess { id, bytes: MIN_BYTES, evict: None });
        Ok(Lease { pool: self.clone(), id })
    }
}

impl PooledProcesses {
    /// Evicts idle members until the rest fit. False if the busy ones alone do not.
    fn shrink_to(&mut self, bytes: u64) -> bool {
        while self.list.iter().map(|member| member.bytes).sum::<u64>() > bytes {
            let Some(place) = self.list.iter().position(|member| member.evict.is_some()) else { return false };
            tracing::debug!("ending an idle JVM to make room");
            self.list.remove(place).evict.into_iter().for_each(|evict| evict());
        }
        true
    }
}

/// One process's place in the pool. It is given up when dropped.
pub(super) struct Lease {
    pool: Arc<MemoryPool>,
    id: u64,
}

impl Lease {
    /// Tells what the process uses now.
    pub fn resize(&self, bytes: u64) {
        let mut members = self.pool.members.lock();
        members.list.iter_mut().filter(|it| it.id == self.id).for_each(|own| own.bytes = bytes.max(MIN_BYTES));
        members.shrink_to(self.pool.budget);
    }

    /// Until [`Self::resume`], the pool may call `evict` and take the place back.
    pub fn park(&self, evict: impl FnOnce() + Send + 'static) {
        let list = &mut self.pool.members.lock().list;
        if let Some(place) = list.iter().position(|member| member.id == self.id) {
            let own = list.remove(place);
            list.push(PooledProcess { evict: Some(Box::new(evict)), ..own });
        }
        self.pool.room_made.notify_all();
    }

    /// False if the process was evicted.
    pub fn resume(&self) -> bool {
        let list = &mut self.pool.members.lock().list;
        list.iter_mut().find(|member| member.id == self.id).map(|own| own.evict = None).is_some()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.members.lock().list.retain(|member| member.id != self.id);
        self.pool.room_made.notify_all();
    }
}

/// The machine's memory, or less if our control group or one above it has a limit.
fn available_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let limit = |group: &Path| fs::read_to_string(Path::new("/sys/fs/cgroup").join(group).join("memory.max")).ok();
    let limits = Path::new(own).ancestors().filter_map(|group| limit(group)?.trim().parse().ok());
    limits.fold(machine.totalram * u64::from(machine.mem_unit), u64::min)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn the_longest_idle_process_makes_room_and_a_busy_one_never_does() {
        let pool = MemoryPool::new(3 * MIN_BYTES);
        let stopped = Control::silent();
        stopped.cancel();
        let [first, second, third] = [(); 3].map(|()| pool.admit(&stopped).unwrap());
        assert!(pool.admit(&stopped).is_err(), "a fourth has to wait");

        let (sender, evicted) = mpsc::channel();
        for (lease, name) in [(&second, "second"), (&first, "first")] {
            let sender = sender.clone();
            lease.park(move || sender.send(name).unwrap());
        }
        let _fourth = pool.admit(&stopped).unwrap();
        assert_eq!(Vec::from_iter(evicted.try_iter()), ["second"]);
        third.resize(2 * MIN_BYTES);
        assert_eq!(Vec::from_iter(evicted.try_iter()), ["first"]);
        assert_eq!([&first, &second, &third].map(Lease::resume), [false, false, true]);
    }

    #[test]
    fn one_process_runs_however_small_the_budget() {
        let pool = MemoryPool::new(1);
        let lease = pool.admit(&Control::silent()).unwrap();
        let waiting = std::thread::spawn(move || pool.admit(&Control::silent()).is_ok());
        drop(lease);
        assert!(waiting.join().unwrap());
    }
}
