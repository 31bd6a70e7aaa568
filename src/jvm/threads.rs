//! What the agent reports of a run's threads. It is the host's end of `ThreadReport.java`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::{Action, Site};

#[derive(Debug, Default, Deserialize)]
pub struct ThreadReport {
    /// In the order in which they were first reached.
    pub sites: Vec<VisitedSite>,
    /// The first pauses of the schedule.
    pub pauses: Vec<Pause>,
    pub stuck: Vec<WaitingThread>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct VisitedSite {
    #[serde(deserialize_with = "parse_site")]
    pub site: Site,
    pub hits: u32,
    /// The first few threads that came to it once the test had started one, by their numbers. Each has the times of its
    /// first visits, in milliseconds.
    pub threads: BTreeMap<u32, Vec<u32>>,
    /// Whether a thread came to it that held no lock.
    pub was_unlocked: bool,
}

/// What happened around one pause of a thread.
#[derive(Debug, Default, Deserialize)]
pub struct Pause {
    /// The last steps of that thread.
    pub before: Vec<Visit>,
    /// The first visit of each site by each other thread.
    pub meanwhile: Vec<Visit>,
    /// The next steps of that thread. The first is at the site of the pause.
    pub after: Vec<Visit>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Visit {
    pub thread: String,
    #[serde(deserialize_with = "parse_site")]
    pub site: Site,
    pub holds_lock: bool,
}

/// A thread that is blocked, or waits with no time limit, at the end of a run.
#[derive(Debug, Deserialize)]
pub struct WaitingThread {
    pub thread: String,
    pub lock: Option<String>,
    pub owner: Option<String>,
    pub is_deadlocked: bool,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

#[derive(Debug, Deserialize)]
pub struct Frame {
    pub class: String,
    pub method: String,
    /// 0 if it is not known.
    pub line: u32,
}

/// Parses `pkg.Class:method:LINE:ACTION:TARGET`. A JVM knows no paths, so the site's is empty.
fn parse_site<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Site, D::Error> {
    use serde::de::{Error, IntoDeserializer};
    let text = String::deserialize(text)?;
    let [class, method, line, action, target] = text.splitn(5, ':').collect::<Vec<_>>()[..] else {
        return Err(D::Error::custom("a site has five parts"));
    };
    Ok(Site {
        path: String::new(),
        line: line.parse().map_err(D::Error::custom)?,
        class: class.into(),
        method: method.into(),
        action: Action::deserialize(IntoDeserializer::<D::Error>::into_deserializer(action))?,
        target: target.into(),
    })
}
