//! What a piece of work costs.
//!
//! JVMs are killed inside PID namespaces, so `getrusage` never learns of their time. CPU time is therefore
//! that of the whole machine, which must be otherwise idle.

use std::{fs, iter::Sum, ops::Add, time::Instant};

use serde::Serialize;

use super::Result;

/// `USER_HZ`, the unit of `/proc/stat`.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
}

impl Cost {
    pub fn of<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let (busy, start) = (busy_seconds()?, Instant::now());
        let value = work()?;
        Ok((value, Self { cpu_seconds: busy_seconds()? - busy, wall_seconds: start.elapsed().as_secs_f64() }))
    }

    pub fn mean(costs: impl ExactSizeIterator<Item = Self>) -> Self {
        let count = costs.len().max(1) as f64;
        costs.sum::<Self>().times(1.0 / count)
    }

    pub fn times(self, factor: f64) -> Self {
        Self { cpu_seconds: self.cpu_seconds * factor, wall_seconds: self.wall_seconds * factor }
    }

    /// CPU and wall seconds, for a table.
    pub fn cells(self) -> [String; 2] {
        [self.cpu_seconds, self.wall_seconds].map(|seconds| format!("{seconds:.2}"))
    }
}

impl Add for Cost {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { cpu_seconds: self.cpu_seconds + other.cpu_seconds, wall_seconds: self.wall_seconds + other.wall_seconds }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// The most resident memory that a running process has had.
pub fn peak_bytes(process: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(peak.ok_or("the system does not tell a peak")?.parse::<u64>()? * 1024)
}

/// The CPU time of the whole machine since it started.
pub fn busy_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/stat")?;
    let ticks: Vec<u64> = stat.split_whitespace().skip(1).map_while(|word| word.parse().ok()).collect();
    let [user, nice, system, _idle, _iowait, irq, softirq, ..] = ticks[..] else {
        return Err("/proc/stat does not start with the processors' times".into());
    };
    Ok((user + nice + system + irq + softirq) as f64 / TICKS_PER_SECOND)
}
