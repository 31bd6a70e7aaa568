//! The kinds of IO bug that the direction of a change shows: what the code does where the test passes, and no longer
//! does where it fails. Those that the classes in use show have their rules in `rules.txt`.

use super::{Observation, observe::STREAM_MEMBERS, rules::RULES};
use crate::{
    git::{File, GitError, Tree},
    model::{Clue, ClueSource, Evidence, LineChange, Lines, Side, Version, Versions},
};

const IO: &str = "io";
const RESOURCE_LEAK: &str = "resource-leak";
const PARTIAL_READ: &str = "partial-read";
const LOST_WRITE: &str = "lost-write";
/// The tags of `rules.txt` that hold only beside `io`.
const KINDS_IN_RULES: [&str; 2] = ["file-system", "archive"];

/// Parts of the names of classes that hold back what is written until they are flushed or closed.
const BUFFERS: [&str; 5] = ["Writer", "BufferedOutput", "ZipOutput", "GZIPOutput", "DeflaterOutput"];

/// Lines of one change, with how much they count and why.
pub(super) struct WeighedChange<'a> {
    pub side: Side,
    pub lines: &'a LineChange,
    pub weight: f64,
    pub source: ClueSource,
}

/// Adds the kinds that the changes show, and `io` with them. Without `io`, it removes the kinds of the rules.
pub(super) fn refine(
    evidence: &mut Vec<Evidence>,
    changes: &[WeighedChange],
    observation: &Observation,
    files: &Versions<Tree>,
) -> Result<(), GitError> {
    let mut found = Vec::new();
    for side in Side::ALL {
        let changes: Vec<_> = changes.iter().filter(|change| change.side == side).collect();
        let good = if side == Side::Ric { Version::Wc } else { Version::Rfc };
        let bad = if side == Side::Ric { Version::Ric } else { Version::Buggy };
        let good = End::new(good, &changes, observation, files)?;
        let bad = End::new(bad, &changes, observation, files)?;
        let gained = good.uses.iter().filter(|(_, clue)| good.count(member(clue)) > bad.count(member(clue)));
        found.extend(gained.filter_map(|used| Some((kind_if_gained(&used.1)?, used.clone()))));
        // A read may give fewer bytes than were asked for, so it needs a loop.
        let reads = good.uses.iter().chain(&bad.uses).filter(|(_, clue)| matches!(member(clue), "read" | "skip"));
        found.extend(reads.filter(|_| good.loops > bad.loops).map(|used| (PARTIAL_READ, used.clone())));
        let guesses = bad.uses.iter().filter(|(_, clue)| member(clue) == "available" && good.count("available") == 0);
        found.extend(guesses.map(|used| (PARTIAL_READ, used.clone())));
    }
    found.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    for (kind, (strength, clue)) in found {
        for tag in [IO, kind] {
            if evidence.iter().all(|it| it.tag != tag) {
                evidence.push(Evidence { tag: tag.to_owned(), strength, clues: vec![clue.clone()] });
            }
        }
    }
    if evidence.iter().all(|it| it.tag != IO) {
        evidence.retain(|it| !KINDS_IN_RULES.contains(&it.tag.as_str()));
    }
    Ok(())
}

fn is_io(what: &str) -> bool {
    RULES.iter().any(|rule| rule.tag == IO && rule.weight(what) > 0.0)
}

fn member(clue: &Clue) -> &str {
    clue.what.rsplit('.').next().unwrap_or_default()
}

/// The kind of bug that it is if only the passing version makes this call.
fn kind_if_gained(clue: &Clue) -> Option<&'static str> {
    match member(clue) {
        "close" if BUFFERS.iter().any(|name| clue.what.contains(name)) => Some(LOST_WRITE),
        "close" => Some(RESOURCE_LEAK),
        "flush" | "finish" | "force" | "sync" | "APPEND" => Some(LOST_WRITE),
        "readFully" | "readNBytes" | "readAllBytes" => Some(PARTIAL_READ),
        _ => None,
    }
}

/// The changed lines at one end of a change.
#[derive(Default)]
struct End {
    /// What they do with streams, each with its weight.
    uses: Vec<(f64, Clue)>,
    loops: usize,
}

impl End {
    fn new(
        version: Version,
        changes: &[&WeighedChange],
        observation: &Observation,
        files: &Versions<Tree>,
    ) -> Result<Self, GitError> {
        let mut end = Self::default();
        for change in changes {
            let path = &change.lines.path;
            let lines = if version == change.side.base() { change.lines.old } else { change.lines.new };
            let Some(run) = observation[version].files.get(path) else { continue };
            for (line, what) in run.uses.iter().filter(|(line, _)| lines.numbers().contains(line)) {
                let path = Some(path.clone());
                let clue = Clue { source: change.source, what: what.clone(), version, path, line: Some(*line) };
                if is_io(what) && STREAM_MEMBERS.contains(&member(&clue)) {
                    end.uses.push((change.weight, clue));
                }
            }
            end.loops += loops(&files[version].get(path).map(File::read).transpose()?.unwrap_or_default(), lines);
        }
        Ok(end)
    }

    fn count(&self, name: &str) -> usize {
        self.uses.iter().filter(|(_, clue)| member(clue) == name).count()
    }
}

fn loops(source: &[u8], lines: Lines) -> usize {
    let tokens = crate::java::tokens(source).unwrap_or_default();
    let within = tokens.iter().filter(|token| lines.numbers().contains(&(token.lines.start + 1)));
    within.filter(|token| matches!(&source[token.range.clone()], b"while" | b"for")).count()
}
