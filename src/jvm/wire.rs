//! The host's end of `Wire.java`.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::JvmError;
use crate::{
    model::{Cancelled, Control},
    sandbox::{Exit, Output, Process, Sandbox, Spec},
};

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
    /// Unguessable, so that nothing a test prints is taken for a reply.
    mark: String,
}

impl Wire {
    pub fn start(sandbox: &Sandbox, spec: &Spec) -> Result<Self, JvmError> {
        let mark = format!("\u{1}{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0));
        let mut wire = Self { process: sandbox.spawn(spec)?, mark };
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

    /// The next reply, or how the JVM ended without one. Other lines go to `on_line`.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        limit: Duration,
        control: &Control,
        mut on_line: impl FnMut(&str),
    ) -> Result<Result<T, Exit>, Cancelled> {
        let deadline = Instant::now() + limit;
        loop {
            let line = match self.process.next(deadline, control)? {
                Output::Line(line) => line,
                Output::Ended(exit) => return Ok(Err(exit)),
            };
            let Some((before, reply)) = line.split_once(&self.mark) else {
                on_line(&line);
                continue;
            };
            if !before.is_empty() {
                on_line(before);
            }
            // A reply can be torn by a leaked thread that prints at the same moment. The JVM is of no use then.
            return Ok(serde_json::from_str(reply).map_err(|_| Exit::Signal(0)));
        }
    }
}
