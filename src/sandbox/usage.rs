//! What the kernel says of our child processes: their CPU time and memory, and how long they had to wait for a core.

use std::{cell::Cell, collections::HashMap, fs, time::Duration};

/// `USER_HZ`, the unit of the times in `/proc/<pid>/stat`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

thread_local! {
    /// The CPU time of the children that this thread has waited for.
    static CHILDREN_CPU: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The CPU time of the calling thread and of the child processes that worked for it.
pub fn thread_cpu_time() -> Duration {
    CHILDREN_CPU.get() + schedstat("/proc/thread-self", 0).unwrap_or_default()
}

/// A process and its descendants.
pub(super) struct ProcessTree {
    root: u32,
    /// As they were last listed.
    members: Vec<u32>,
    cpu_time: Duration,
}

/// The state of a process tree at one moment.
#[derive(Debug, Default)]
pub(super) struct Usage {
    pub cpu_time: Duration,
    /// Whether a signal or a debugger has stopped one of the processes.
    pub is_stopped: bool,
    /// For each thread, how long it has been ready to run without getting a core.
    pub waits: HashMap<u32, Duration>,
}

impl ProcessTree {
    pub fn new(root: u32) -> Self {
        Self { root, members: Vec::new(), cpu_time: Duration::ZERO }
    }

    /// Reads every thread of every process.
    pub fn usage(&mut self) -> Usage {
        let mut waits = HashMap::new();
        let mut pending = vec![self.root];
        self.members.clear();
        while let Some(process) = pending.pop() {
            self.members.push(process);
            let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
            for thread in threads.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()) {
                let dir = format!("/proc/{process}/task/{thread}");
                waits.extend(schedstat(&dir, 1).map(|wait| (thread, wait)));
                let children = fs::read_to_string(format!("{dir}/children")).unwrap_or_default();
                pending.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
            }
        }
        let is_stopped = self.read_members();
        Usage { cpu_time: self.cpu_time, is_stopped, waits }
    }

    /// The CPU time so far. It is cheap enough to ask after every request.
    pub fn cpu_time(&mut self) -> Duration {
        if self.members.is_empty() {
            self.usage();
        } else {
            self.read_members();
        }
        self.cpu_time
    }

    /// The resident memory of the processes that were last listed, in bytes.
    pub fn memory(&self) -> u64 {
        let kibibytes = |member: &u32| {
            let status = fs::read_to_string(format!("/proc/{member}/status")).ok()?;
            status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<u64>().ok()
        };
        self.members.iter().filter_map(kibibytes).sum::<u64>() << 10
    }

    /// Adds new CPU time to the calling thread's account, and tells whether a member is stopped.
    fn read_members(&mut self) -> bool {
        let mut is_stopped = false;
        let mut ticks = 0;
        for stat in self.members.iter().filter_map(|member| fs::read_to_string(format!("/proc/{member}/stat")).ok()) {
            // The fields follow the program's name, which may hold anything.
            let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
            is_stopped |= matches!(fields.first(), Some(&"T" | &"t"));
            // utime, stime, and the same of the children that it has reaped.
            ticks += fields.iter().skip(11).take(4).filter_map(|field| field.parse::<u32>().ok()).sum::<u32>();
        }
        let gain = (CLOCK_TICK * ticks).saturating_sub(self.cpu_time);
        self.cpu_time += gain;
        CHILDREN_CPU.set(CHILDREN_CPU.get() + gain);
        is_stopped
    }
}

/// Field 0 is a thread's time on a core, and field 1 its time in the queue for one.
fn schedstat(thread_dir: &str, field: usize) -> Option<Duration> {
    let text = fs::read_to_string(format!("{thread_dir}/schedstat")).ok()?;
    text.split_whitespace().nth(field)?.parse().ok().map(Duration::from_nanos)
}
