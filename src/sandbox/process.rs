//! A running child: its own process group, output by lines, and a time limit on every wait.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, PipeReader, Read, Write},
    os::unix::process::CommandExt,
    process::{ChildStdin, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::{Exit, MachineFault, SandboxError, Timer, memory::Lease, quota::Quota, usage::ProcessTree};
use crate::model::Control;

/// A longer line is handed on in pieces.
pub const MAX_LINE_BYTES: u64 = 8 << 20;
const MAX_LOG_BYTES: usize = 64 << 10;
const CANCEL_POLL: Duration = Duration::from_millis(50);
/// How long output is awaited from grandchildren that outlive the child and hold its pipe.
const PIPE_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum Output {
    /// A line of standard output or standard error, without its end.
    Line(String),
    Ended(Exit),
}

/// How a run ended, and the end of what it printed.
#[derive(Debug)]
pub struct Finished {
    pub exit: Exit,
    pub log: String,
}

pub struct Process {
    input: Option<ChildStdin>,
    output: Receiver<Output>,
    group: Pid,
    quota: Quota,
    tree: ProcessTree,
    lease: Lease,
    started: Instant,
    /// None while it runs.
    exit: Option<Exit>,
    /// Dropping this lets the keeper reap the child. Until then its id cannot be reused.
    release: Option<SyncSender<()>>,
    keeper: Option<JoinHandle<()>>,
}

impl Process {
    pub(super) fn start(mut command: Command, quota: Quota, lease: Lease) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let (lines, output) = mpsc::sync_channel(16);
        let (started, start) = mpsc::channel();
        let (release, released) = mpsc::sync_channel::<()>(0);
        // A child is told to die when the *thread* that started it ends, so each gets a thread that outlives it.
        let keeper = thread::spawn(move || {
            let spawned = command.spawn();
            drop(command);
            let mut child = match spawned {
                Ok(child) => child,
                Err(error) => return drop(started.send(Err(error))),
            };
            let group = Pid::from_child(&child);
            let _ = started.send(Ok((group, child.stdin.take())));
            let drained = forward_lines(reader, lines.clone());
            let status = rustix::process::waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            kill(group);
            let _ = drained.recv_timeout(PIPE_GRACE);
            let status = status.ok().flatten();
            let exit = match status.and_then(|status| status.exit_status()) {
                Some(code) => Exit::Code(code),
                None => Exit::Signal(status.and_then(|status| status.terminating_signal()).unwrap_or(0)),
            };
            let _ = lines.send(Output::Ended(exit));
            let _ = released.recv();
            let _ = child.wait();
        });
        let (group, input) = start.recv().map_err(io::Error::other)??;
        Ok(Self {
            input,
            output,
            group,
            quota,
            tree: ProcessTree::new(group.as_raw_pid().unsigned_abs()),
            lease,
            started: Instant::now(),
            exit: None,
            release: Some(release),
            keeper: Some(keeper),
        })
    }

    pub fn id(&self) -> i32 {
        self.group.as_raw_pid()
    }

    /// Writes to its standard input. If it has ended, the next wait says so.
    pub fn send(&mut self, bytes: &[u8]) {
        if let Some(input) = &mut self.input {
            let _ = input.write_all(bytes);
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// The next line, or how it ended. Starving it for long is an error.
    pub fn next(&mut self, timer: &mut Timer, control: &Control) -> Result<Output, SandboxError> {
        let output = loop {
            control.check()?;
            if timer.left().is_zero() {
                break Output::Ended(Exit::TimedOut);
            }
            if let Some(limit) = self.quota.exceeded() {
                break Output::Ended(Exit::WroteTooMuch { limit });
            }
            let received = self.output.recv_timeout(timer.left().min(CANCEL_POLL));
            timer.sample(|| {
                let usage = self.tree.usage();
                self.lease.resize(self.tree.memory());
                usage
            });
            match received {
                Ok(output) => break output,
                Err(RecvTimeoutError::Timeout) if timer.is_hopeless() => return Err(MachineFault::Starved.into()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break Output::Ended(self.exit.unwrap_or(Exit::Signal(0))),
            }
        };
        if let Output::Ended(exit) = output {
            self.exit = Some(exit);
        }
        Ok(output)
    }

    /// Waits for its end, handing each line that it prints to `on_line`.
    pub(super) fn finish(
        mut self,
        limit: Duration,
        control: &Control,
        mut on_line: impl FnMut(&str),
    ) -> Result<Finished, SandboxError> {
        let mut timer = Timer::start(limit);
        self.close_input();
        let mut log = Log::default();
        let exit = loop {
            match self.next(&mut timer, control)? {
                Output::Line(line) => {
                    on_line(&line);
                    log.push(&line);
                }
                Output::Ended(exit) => break exit,
            }
        };
        let log = log.into_text();
        if let Some(fault) = MachineFault::of_exit(exit, &log) {
            return Err(fault.into());
        }
        if exit != Exit::Code(0) {
            self.check_disk()?;
        }
        Ok(Finished { exit, log })
    }

    /// Its CPU time so far, with that of its descendants. What is new of it is added to [`super::thread_cpu_time`].
    pub fn cpu_time(&mut self) -> Duration {
        self.tree.cpu_time()
    }

    /// Says that it waits for its next request. Until [`Self::resume`], it may be ended to make room for another.
    pub fn park(&mut self) {
        let group = self.group;
        self.lease.resize(self.tree.memory());
        self.lease.park(move || kill(group));
    }

    /// False if it was ended while it was parked.
    pub fn resume(&mut self) -> bool {
        self.lease.resume()
    }

    /// To be asked when the program reports a failure, which a full disk may have caused.
    pub fn check_disk(&self) -> Result<(), MachineFault> {
        if self.quota.is_disk_full() { Err(MachineFault::DiskFull) } else { Ok(()) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let cpu_ms = self.cpu_time().as_millis();
        let ended_by = self.exit.map_or("regminer".to_owned(), |exit| exit.to_string());
        let wall_ms = self.started.elapsed().as_millis();
        tracing::debug!(pid = self.id(), ended_by, wall_ms, cpu_ms, "process ended");
        // The pool must not signal its id once that may be another's.
        self.lease.resume();
        kill(self.group);
        self.output = mpsc::channel().1;
        self.release = None;
        if let Some(keeper) = self.keeper.take() {
            let _ = keeper.join();
        }
    }
}

/// With no grace period: nothing that these programs could tidy up is kept.
fn kill(group: Pid) {
    let _ = rustix::process::kill_process_group(group, Signal::KILL);
}

/// Sends on each line of the pipe. The receiver returned is closed once the pipe has ended.
fn forward_lines(pipe: PipeReader, lines: SyncSender<Output>) -> Receiver<()> {
    let (open, drained) = mpsc::channel();
    thread::spawn(move || {
        let _open = open;
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while pipe.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            let text = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into_owned();
            // Read on when nobody listens, so that the pipe's end still tells when every writer has gone.
            let _ = lines.send(Output::Line(text));
            line.clear();
        }
    });
    drained
}

/// The last lines of some output, in bounded memory.
#[derive(Debug, Default)]
pub struct Log {
    lines: VecDeque<String>,
    bytes: usize,
}

impl Log {
    pub fn push(&mut self, line: &str) {
        let line = &line[..line.floor_char_boundary(MAX_LOG_BYTES / 4)];
        self.bytes += line.len() + 1;
        self.lines.push_back(format!("{line}\n"));
        while self.bytes > MAX_LOG_BYTES {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len());
        }
    }

    pub fn into_text(self) -> String {
        self.lines.into_iter().collect()
    }
}
