//! A schedule: a small change to the timing of a test's threads, under which its race shows every time.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Schedule {
    pub delay: Option<Delay>,
    /// Whether the JVM's optimising compiler is on, under which a thread may never see another's write.
    pub optimizing_compiler: bool,
}

/// A pause of the threads that come to one site.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Delay {
    pub site: AnchoredSite,
    pub millis: u32,
    /// How many of each thread's first visits are delayed.
    pub hits: u32,
    /// How many threads are delayed: the first that come.
    pub threads: u32,
    /// If set, there is one pause, which begins when another thread is at this site. Whichever of the two comes first
    /// waits up to 400 ms for the other.
    pub partner: Option<AnchoredSite>,
}

impl Delay {
    pub const MEETING_MILLIS: u32 = 400;
    /// The most that a delay may add to a time limit.
    pub const MAX_TOTAL_MILLIS: u32 = 10_000;

    /// The most time that one thread loses to it.
    pub fn total_millis(&self) -> u32 {
        let meeting = if self.partner.is_some() { Self::MEETING_MILLIS } else { 0 };
        self.millis.saturating_add(meeting).saturating_mul(self.hits)
    }
}

/// A site, with what it takes to find it again in another version of its source.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct AnchoredSite {
    #[serde(flatten)]
    pub site: Site,
    /// Checksums of the lines of code around the site, whose own line is in the middle.
    pub context: Vec<u32>,
    /// How many of each thread's first visits are let through, before those that are delayed.
    pub skipped: u32,
}

/// An operation on one line of the project's code.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Site {
    /// The source file.
    pub path: String,
    pub line: u32,
    /// The binary name of the class.
    pub class: String,
    pub method: String,
    pub action: Action,
    /// The field or the method that it acts on, as `pkg.Class.member`. It is empty for other actions.
    pub target: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Enter,
    Return,
    /// Taking a monitor, for a block or a method.
    Lock,
    Unlock,
    Read,
    Write,
    Call,
}

impl Site {
    /// The class of its target.
    pub fn owner(&self) -> &str {
        self.target.rsplit_once('.').map_or("", |(owner, _)| owner)
    }

    /// The name of its target within that class.
    pub fn member(&self) -> &str {
        self.target.rsplit('.').next().unwrap_or_default()
    }

    /// The class that is around its own, or else its own. Anonymous classes get other numbers from version to version.
    pub fn top_level_class(&self) -> &str {
        let name = self.class.rfind('.').map_or(0, |dot| dot + 1);
        let dollar = self.class.match_indices('$').find(|(place, _)| *place > name);
        dollar.map_or(&self.class, |(place, _)| &self.class[..place])
    }

    /// What threads may share here: a field by its name, or one of the JDK's collections or atomics by its class.
    pub fn variable(&self) -> Option<&str> {
        let owner = self.owner();
        let is_container =
            ["Map", "List", "Set", "Queue", "Deque", "Collection", "Iterator"].iter().any(|it| owner.ends_with(it));
        let is_shareable =
            owner.starts_with("java.util.") && is_container || owner.starts_with("java.util.concurrent.atomic.");
        if self.is_field_access() { Some(self.member()) } else { is_shareable.then_some(owner) }
    }

    /// Whether it may change its variable.
    pub fn may_change(&self) -> bool {
        let only_reads =
            ["get", "is", "contains", "has", "size", "peek"].iter().any(|it| self.member().starts_with(it));
        self.action == Action::Write
            || self.action == Action::Call && (!only_reads || self.member().starts_with("getAnd"))
    }

    pub fn is_signal(&self) -> bool {
        self.action == Action::Call && ["notify", "notifyAll", "signal", "signalAll"].contains(&self.member())
    }

    pub fn is_field_access(&self) -> bool {
        matches!(self.action, Action::Read | Action::Write)
    }

    /// Whether it takes or releases a lock, or calls the JDK's classes for threads.
    pub fn synchronizes(&self) -> bool {
        let is_for_threads = ["java.util.concurrent.", "java.util.Timer"].iter().any(|it| self.target.starts_with(it))
            && !self.target.starts_with("java.util.concurrent.TimeUnit");
        let is_of_thread = ["wait", "notify", "notifyAll", "start", "join", "interrupt"].contains(&self.member());
        matches!(self.action, Action::Lock | Action::Unlock)
            || self.action == Action::Call && (is_for_threads || is_of_thread)
    }

    /// The name of its file, and its line: `Pool.java:12`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.path.rsplit('/').next().unwrap_or_default(), self.line)
    }

    /// What a thread does there, such as "writes Pool.size".
    pub fn operation(&self) -> String {
        let target = format!("{}.{}", self.owner().rsplit('.').next().unwrap_or_default(), self.member());
        match self.action {
            Action::Enter => format!("enters {}", self.method),
            Action::Return => format!("returns from {}", self.method),
            Action::Lock => format!("takes a lock in {}", self.method),
            Action::Unlock => format!("releases a lock in {}", self.method),
            Action::Read => format!("reads {target}"),
            Action::Write => format!("writes {target}"),
            Action::Call => format!("calls {target}"),
        }
    }
}

impl Schedule {
    pub fn of(delay: Delay) -> Self {
        Self { delay: Some(delay), optimizing_compiler: false }
    }

    /// The most time that one thread loses to it.
    pub fn total_millis(&self) -> u32 {
        self.delay.as_ref().map_or(0, Delay::total_millis)
    }

    /// The most time that a run loses to it, if its threads are paused one after another.
    pub fn longest(&self) -> Duration {
        let threads = self.delay.as_ref().map_or(0, |delay| delay.threads);
        Duration::from_millis(self.total_millis().saturating_mul(threads).min(Delay::MAX_TOTAL_MILLIS).into())
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        let anchored = self.delay.iter().flat_map(|delay| [Some(&delay.site), delay.partner.as_ref()]);
        anchored.flatten().map(|anchored| &anchored.site)
    }
}

impl fmt::Display for AnchoredSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let visit =
            if self.skipped == 0 { String::new() } else { format!(", visit {}", self.skipped.saturating_add(1)) };
        write!(f, "{} ({}{visit})", self.site.operation(), self.site.place())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Delay { site, millis, hits, threads, partner }) = &self.delay else {
            return f.write_str("The JVM runs with its optimising compiler.");
        };
        let who = match threads {
            _ if partner.is_some() => "A thread".into(),
            1 => "One thread".into(),
            _ => format!("Each of up to {threads} threads"),
        };
        write!(f, "{who} pauses for {millis} ms before it {site}")?;
        match (partner, hits) {
            (Some(partner), _) => write!(f, ", just as another {partner}."),
            (None, 1) => f.write_str(", the first time that it gets there."),
            (None, _) => write!(f, ", the first {hits} times that it gets there."),
        }
    }
}
