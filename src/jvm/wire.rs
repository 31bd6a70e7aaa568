//! The host's end of `Wire.java`.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::JvmError;
use crate::{
    model::Control,
    sandbox::{Exit, Log, MAX_LINE_BYTES, MachineFault, Output, Process, Sandbox, Spec, Timer},
};

/// The JVM says this when a test has reached its limit, and waits to be told how much longer it may run.
const OVERDUE: &str = "overdue";
/// The JVM says this when the code in it has called `System.exit`.
const EXITING: &str = "exiting";
/// A test gets no extension for less lost time than this.
const MIN_EXTENSION: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: usize = 256 << 20;

/// How a request ended.
pub(super) enum Reply<T> {
    Answer(T),
    /// The code in the JVM ended it, or made it pass one of our limits.
    Ended(Exit),
}

/// Options and their values.
#[derive(Default)]
pub(super) struct Request(Vec<String>);

impl Request {
    pub fn add(&mut self, option: &str, values: impl IntoIterator<Item = impl ToString>) -> &mut Self {
        self.0.extend(values.into_iter().flat_map(|value| [option.to_owned(), value.to_string()]));
        self
    }
}

pub(super) struct Wire {
    process: Process,
    /// What precedes a reply. It is random, so that nothing a test prints is taken for a reply.
    mark: String,
}

impl Wire {
    pub fn start(sandbox: &Sandbox, spec: &Spec, control: &Control) -> Result<Self, JvmError> {
        let mark = format!("\u{1}{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0));
        let mut wire = Self { process: sandbox.spawn(spec, control)?, mark };
        wire.send(&Request(vec![wire.mark.clone()]));
        Ok(wire)
    }

    pub fn send(&mut self, Request(words): &Request) {
        let mut bytes = Vec::from((words.len() as u32).to_be_bytes());
        for word in words {
            bytes.extend((word.len() as u32).to_be_bytes());
            bytes.extend(word.as_bytes());
        }
        self.process.send(&bytes);
    }

    /// The next reply, and the end of what else was printed. That also goes to `on_line` as it comes.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        timer: &mut Timer,
        control: &Control,
        mut on_line: impl FnMut(&str),
    ) -> Result<(Reply<T>, String), JvmError> {
        let mut log = Log::default();
        let mut extended = Duration::ZERO;
        let mut is_exiting = false;
        let exit = loop {
            let line = match self.next_line(timer, control)? {
                Output::Line(line) => line,
                Output::Ended(exit) => break exit,
            };
            let (printed, message) = line.split_once(&self.mark).map_or((&*line, None), |(a, b)| (a, Some(b)));
            if !printed.is_empty() || message.is_none() {
                on_line(printed);
                log.push(printed);
            }
            match message {
                None => {}
                Some(EXITING) => is_exiting = true,
                Some(OVERDUE) => {
                    let owed = Some(timer.lost().saturating_sub(extended)).filter(|owed| *owed >= MIN_EXTENSION);
                    extended += owed.unwrap_or_default();
                    self.send(&Request(vec![owed.unwrap_or_default().as_millis().to_string()]));
                }
                Some(json) => {
                    // A leaked thread may print in the middle of a reply.
                    let answer = serde_json::from_str(json).map_err(|_| MachineFault::GarbledReply)?;
                    let cpu_ms = self.process.cpu_time().as_millis();
                    tracing::trace!(
                        pid = self.process.id(),
                        wall_ms = timer.spent().as_millis(),
                        cpu_ms,
                        "JVM replied"
                    );
                    return Ok((Reply::Answer(answer), log.into_text()));
                }
            }
        };
        let log = log.into_text();
        match MachineFault::of_exit(exit, &log).filter(|_| !is_exiting) {
            Some(fault) => Err(fault.into()),
            None => Ok((Reply::Ended(exit), log)),
        }
    }

    /// A long line comes in pieces. Those of a reply are joined.
    fn next_line(&mut self, timer: &mut Timer, control: &Control) -> Result<Output, JvmError> {
        let mut reply = String::new();
        loop {
            let piece = match self.process.next(timer, control)? {
                Output::Line(piece) => piece,
                ended => return Ok(ended),
            };
            let is_cut = piece.len() as u64 >= MAX_LINE_BYTES;
            let is_reply = !reply.is_empty() || piece.contains(&self.mark);
            reply = if reply.is_empty() { piece } else { reply + &piece };
            if !is_cut || !is_reply || reply.len() > MAX_REPLY_BYTES {
                return Ok(Output::Line(reply));
            }
        }
    }

    /// See [`Process::check_disk`].
    pub fn check_disk(&self) -> Result<(), MachineFault> {
        self.process.check_disk()
    }
}

/// Keeps the JVMs that were used last, since a history seldom alternates between more than two kinds.
pub(super) struct IdleJvms<K>(Vec<(K, Wire)>);

impl<K: PartialEq> IdleJvms<K> {
    const KEPT: usize = 2;

    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// The JVM that is kept for a key, unless it was ended to make room for another.
    pub fn take(&mut self, key: &K) -> Option<Wire> {
        let place = self.0.iter().position(|(kept, _)| kept == key)?;
        let (_, mut wire) = self.0.remove(place);
        wire.process.resume().then_some(wire)
    }

    pub fn keep(&mut self, key: K, mut wire: Wire) {
        wire.process.park();
        self.0.insert(0, (key, wire));
        self.0.truncate(Self::KEPT);
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&K) -> bool) {
        self.0.retain(|(key, _)| is_wanted(key));
    }
}
