//! How long work talks to whoever asked for it. The library itself prints nothing.

use std::{
    fs::TryLockError,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, BlockingRetryable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MiningProgress, RegressionId, RunCounts, Side, Step, Version};

/// What an error means for the caller. Front ends turn it into an exit code or a status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    BadInput,
    NotFound,
    Environment,
    Cancelled,
}

/// How much of the work an error keeps from going on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The work on one commit stays pending, and other commits go on.
    Commit,
    /// Other repositories go on.
    Repository,
    /// Nothing can go on here.
    Machine,
}

/// The innermost cause. HTTP clients wrap "connection refused" in layers that say nothing.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// One sentence for the user.
    Note {
        text: String,
    },
    /// What the compiler or a test printed.
    Console {
        text: String,
    },
    /// Any counted work, such as a download. It is over when `done` reaches `total`.
    Transfer {
        what: String,
        done: u64,
        total: u64,
    },
    Mining {
        progress: MiningProgress,
    },
    Found {
        id: RegressionId,
    },
    /// One of several runs of a version has ended. It is over when `most` is reached, which a search does not know.
    Repeating {
        version: Version,
        counts: RunCounts,
        most: Option<u32>,
    },
    /// A probe of delta debugging. `number` counts from 0, and starts again if the search does.
    Reducing {
        of: Side,
        units: u32,
        number: u32,
        step: Step,
    },
    /// The analysis of a regression has come to a stage.
    Analysing {
        id: RegressionId,
        stage: AnalysisStage,
    },
}

/// What is computed of a regression, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AnalysisStage {
    /// The critical change of ric.
    Ric,
    /// The critical change of rfc.
    Rfc,
    Tags,
    Checks,
}

impl From<Side> for AnalysisStage {
    fn from(side: Side) -> Self {
        if side == Side::Ric { Self::Ric } else { Self::Rfc }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("stopped on request")]
pub struct Cancelled;

/// Carries events out of a piece of work, and the wish to stop into it.
#[derive(Clone)]
pub struct Control {
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
    parent: Option<Arc<Control>>,
    listener: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Control {
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { cancelled: Arc::default(), deadline: None, parent: None, listener: Arc::new(listener) }
    }

    pub fn silent() -> Self {
        Self::new(|_| {})
    }

    /// A control that stops with this one, and can also be stopped by itself.
    pub fn child(&self) -> Self {
        let parent = Some(Arc::new(self.clone()));
        Self { cancelled: Arc::default(), deadline: None, parent, listener: self.listener.clone() }
    }

    /// A child that stops by itself once this time is spent.
    pub fn with_budget(&self, budget: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(budget), ..self.child() }
    }

    /// As [`Self::child`], but its events go to another listener.
    pub fn heard_by(&self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self.child() }
    }

    /// A child that keeps what tests print to itself.
    pub fn without_console(&self) -> Self {
        let listener = self.listener.clone();
        self.heard_by(move |event| {
            if !matches!(event, Event::Console { .. }) {
                listener(event);
            }
        })
    }

    pub fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    pub fn note(&self, text: impl Into<String>) {
        self.emit(Event::Note { text: text.into() });
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Waits, unless it is stopped meanwhile.
    pub fn pause(&self, time: Duration) -> Result<(), Cancelled> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        self.check()
    }

    /// Repeats `attempt` while its error `is_transient` and `backoff` allows it. `pause` is given the error and the
    /// backoff's delay, and says how long to wait, as a server may have asked for another time.
    pub fn retry<T, E: From<Cancelled>>(
        &self,
        backoff: impl BackoffBuilder,
        mut attempt: impl FnMut() -> Result<T, E>,
        is_transient: impl FnMut(&E) -> bool,
        mut pause: impl FnMut(&E, Duration) -> Duration,
    ) -> Result<T, E> {
        let unless_cancelled = || {
            self.check()?;
            attempt()
        };
        // backon's own sleep can neither be cancelled nor see the error.
        let wait = |error: &E, delay| self.pause(pause(error, delay)).unwrap_or_default();
        unless_cancelled.retry(backoff).when(is_transient).notify(wait).sleep(|_| {}).call()
    }

    /// Asks for a lock until it is given, unless it is stopped meanwhile.
    pub fn wait_for(&self, try_lock: impl Fn() -> Result<(), TryLockError>) -> Result<io::Result<()>, Cancelled> {
        loop {
            self.check()?;
            match try_lock() {
                Ok(()) => return Ok(Ok(())),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Ok(Err(error)),
            }
        }
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Cancelled);
        }
        self.parent.as_ref().map_or(Ok(()), |parent| parent.check())
    }
}

/// Cancels the work on every way out of a scope, a panic included.
pub struct CancelOnDrop(pub Control);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
