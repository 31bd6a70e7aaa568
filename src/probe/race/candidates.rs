//! Which schedules are worth a run, and in which order? Those that delay a thread near the changed lines, or where
//! threads meet, come first.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::search::SearchBudget;
use crate::{
    git::{self, GitError, Tree},
    java,
    jvm::VisitedSite,
    model::{Action, AnchoredSite, Delay, Schedule, Site},
    probe::sites::CodeLines,
};

/// A larger change says nothing about where to look.
const MAX_CHANGED_LINES: usize = 400;
const MAX_SITES: usize = 40;
const MAX_SITES_OF_LINE: usize = 3;
/// How many of a thread's best sites are paired with those of the other threads.
const PAIRED_SITES: usize = 16;
const PAIRED_THREADS: usize = 6;
const DETOURS: usize = 3;
/// Calls into these classes are everywhere, and share nothing.
const PLAIN_VALUES: [&str; 8] = [
    "java.lang.String",
    "java.lang.Integer",
    "java.lang.Long",
    "java.lang.Boolean",
    "java.lang.Character",
    "java.lang.Math",
    "java.lang.Object.<init>",
    "java.util.Objects",
];
/// A changed line that has a word with one of these starts deals with threads.
const THREAD_WORDS: [&str; 16] = [
    "synchronized",
    "volatile",
    "Atomic",
    "Concurrent",
    "Thread",
    "lock",
    "unlock",
    "wait",
    "await",
    "notify",
    "signal",
    "join",
    "start",
    "interrupt",
    "shutdown",
    "countDown",
];

/// The length of a pause, and how many hits of how many threads get one.
#[derive(Clone, Copy)]
struct Shape {
    millis: u32,
    hits: u32,
    threads: u32,
}

const USUAL: Shape = Shape { millis: 50, hits: 3, threads: 4 };
/// For a site in a loop.
const FREQUENT: Shape = Shape { millis: 10, hits: 40, threads: 4 };
/// For threads that come far apart.
const LONG: Shape = Shape { millis: 400, hits: 1, threads: 1 };
const PAIRED: Shape = Shape { millis: 100, hits: 1, threads: 2 };

impl Shape {
    fn at(self, site: AnchoredSite, partner: Option<AnchoredSite>) -> Schedule {
        let Self { millis, hits, threads } = self;
        Schedule::of(Delay { site, millis, hits, threads, partner })
    }
}

/// Of two threads' times of visits, how far the nearest two are apart, and their places. The first visits are preferred
/// unless others are clearly nearer.
fn nearest(one: &[u32], other: &[u32]) -> (u32, [u32; 2]) {
    let pairs = (0..).zip(one).flat_map(|(i, a)| (0..).zip(other).map(move |(j, b)| (a.abs_diff(*b), [i, j])));
    pairs.min_by_key(|(apart, [i, j])| apart + USUAL.millis * (i + j)).unwrap_or_default()
}

/// The files before and after a change.
#[derive(Debug, Clone)]
pub struct CodeChange {
    pub old: Tree,
    pub new: Tree,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Candidates {
    /// The likeliest first.
    pub schedules: Vec<Schedule>,
    /// Whether the first change touches synchronisation, or state that several threads used.
    pub change_concerns_threads: bool,
}

/// Where the changes are in one version.
#[derive(Default)]
pub(super) struct Focus {
    /// By the name of each changed file, its changed lines. Each comes with the number of its change.
    lines: HashMap<String, Vec<(u32, u32)>>,
    /// The words on the lines of the first change.
    words: HashSet<String>,
}

impl Focus {
    /// `sources` has the code of the version's files, by their paths. The most telling change comes first.
    pub fn of(changes: &[CodeChange], sources: &HashMap<String, CodeLines>) -> Result<Self, GitError> {
        let mut focus = Self::default();
        for (number, CodeChange { old, new }) in (0..).zip(changes) {
            let paths = old.differences(new).into_iter();
            for path in paths.filter(|path| path.ends_with(".java") && !java::is_test_path(path)) {
                let name = git::split(path).1;
                let read = |tree: &Tree| tree.get(path).map(git::File::read).transpose().map(Option::unwrap_or_default);
                let texts = [read(old)?, read(new)?];
                let sides = texts.each_ref().map(|text| CodeLines::of(text));
                for side in [0, 1] {
                    let changed = sides[side].changed_from(&sides[1 - side])?.into_iter();
                    let changed: Vec<_> =
                        changed.flat_map(|(first, last)| first..=last).take(MAX_CHANGED_LINES).collect();
                    if number == 0 {
                        focus.add_words(&texts[side], &changed);
                    }
                    for (_, own) in sources.iter().filter(|(path, _)| git::split(path).1 == name) {
                        let carried = changed.iter().filter_map(|line| sides[side].carry(*line, own));
                        focus.lines.entry(name.into()).or_default().extend(carried.map(|line| (line, number)));
                    }
                }
            }
        }
        Ok(focus)
    }

    fn add_words(&mut self, source: &[u8], lines: &[u32]) {
        let text = String::from_utf8_lossy(source);
        let changed = (1..).zip(text.lines()).filter(|(number, _)| lines.contains(number));
        let words = changed.flat_map(|(_, line)| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
        self.words.extend(words.map(str::to_owned));
    }

    fn lines_in(&self, site: &Site) -> Option<&Vec<(u32, u32)>> {
        self.lines.get(git::split(&site.path).1)
    }
}

/// The sites that some runs came to in production code, in the order of their first visits.
pub(super) struct Profile<'a> {
    sites: &'a [VisitedSite],
    focus: &'a Focus,
    /// The first and the last line that ran of each method, by its class and its name.
    methods: HashMap<(&'a str, &'a str), (u32, u32)>,
    /// The names of the fields that several threads used.
    shared: HashSet<&'a str>,
    /// The names of the fields that were written after their object was made.
    written: HashSet<&'a str>,
}

impl<'a> Profile<'a> {
    pub fn new(sites: &'a [VisitedSite], focus: &'a Focus) -> Self {
        let mut methods = HashMap::<_, (u32, u32)>::new();
        let mut users = HashMap::<_, BTreeSet<u32>>::new();
        let mut written = HashSet::new();
        for VisitedSite { site, threads, .. } in sites {
            let extent = methods.entry((&*site.class, &*site.method)).or_insert((site.line, site.line));
            *extent = (extent.0.min(site.line), extent.1.max(site.line));
            if site.is_field_access() {
                users.entry(site.member()).or_default().extend(threads.keys());
            }
            written.extend((site.action == Action::Write && site.method != "<init>").then(|| site.member()));
        }
        let shared = users.into_iter().filter(|(_, threads)| threads.len() > 1).map(|(field, _)| field).collect();
        Self { sites, focus, methods, shared, written }
    }

    /// `hint` is a schedule that worked in another version. `anchor` gives a site its context.
    pub fn candidates(&self, hint: Option<&Schedule>, anchor: impl Fn(&Site) -> AnchoredSite) -> Candidates {
        let ranked = self.ranked(hint);
        let single = |site: &VisitedSite, shape: Shape| shape.at(anchor(&site.site), None);
        // The shapes take turns, by these places in the queue.
        let mut queue = Vec::new();
        for (rank, site) in ranked.iter().enumerate().take(MAX_SITES) {
            queue.push((2 * rank, single(site, USUAL)));
            queue.extend((site.hits > USUAL.hits).then(|| (4 * rank + 7, single(site, FREQUENT))));
            queue.push((6 * rank + 9, single(site, LONG)));
        }
        let threads: BTreeSet<_> = ranked.iter().flat_map(|site| site.threads.keys()).collect();
        let sites_of = |thread: u32| ranked.iter().filter(move |site| site.threads.contains_key(&thread));
        // Two threads cannot meet within one lock, so the places where they are about to take one come first.
        let meeting_places = |thread: u32| {
            let mut own = Vec::from_iter(sites_of(thread));
            own.sort_by_cached_key(|it| {
                (!it.was_unlocked, it.site.action != Action::Lock, !self.locks_again(&it.site))
            });
            own.into_iter().take(PAIRED_SITES).enumerate()
        };
        for &&thread in threads.iter().take(PAIRED_THREADS) {
            // A test that depends on how fast any one thread is shows that here.
            queue.extend(sites_of(thread).next().map(|site| (9, single(site, LONG))));
            for &&other in threads.iter().take(PAIRED_THREADS).filter(|other| ***other != thread) {
                for (rank, site) in meeting_places(thread) {
                    let partners = meeting_places(other).filter(|(_, partner)| partner.site != site.site);
                    for (other_rank, partner) in partners {
                        // Visits at nearly the same time are those whose order may change by itself.
                        let (apart, [skipped, other_skipped]) =
                            nearest(&site.threads[&thread], &partner.threads[&other]);
                        let place = 12 + 2 * (rank + other_rank) + apart.min(Delay::MEETING_MILLIS) as usize / 4;
                        let partner = AnchoredSite { skipped: other_skipped, ..anchor(&partner.site) };
                        queue.push((place, PAIRED.at(AnchoredSite { skipped, ..anchor(&site.site) }, Some(partner))));
                    }
                }
            }
        }
        if self.focus.words.contains("volatile") {
            queue.push((3, Schedule { delay: None, optimizing_compiler: true }));
        }
        queue.sort_by_key(|(place, _)| *place);
        let mut seen = HashSet::new();
        let schedules = queue.into_iter().map(|(_, schedule)| schedule).filter(|it| seen.insert(it.clone()));
        let schedules = schedules.take(2 * SearchBudget::LARGE.schedules as usize);
        Candidates { schedules: schedules.collect(), change_concerns_threads: self.change_concerns_threads() }
    }

    /// Delays that hold back each of a few threads in turn. The others may then get to code that they seldom reach.
    pub fn detours(&self, hint: Option<&Schedule>, anchor: impl Fn(&Site) -> AnchoredSite) -> Vec<Schedule> {
        let mut held = HashSet::new();
        let holds_another = |it: &&VisitedSite| it.threads.keys().filter(|thread| held.insert(**thread)).count() > 0;
        let sites = self.ranked(hint).into_iter().filter(holds_another).take(DETOURS);
        sites.map(|it| USUAL.at(anchor(&it.site), None)).collect()
    }

    /// Whether it takes a lock in a method that has taken one before. What the method found under that may no longer hold.
    fn locks_again(&self, site: &Site) -> bool {
        let is_earlier =
            |other: &Site| (&other.class, &other.method) == (&site.class, &site.method) && other.line < site.line;
        site.action == Action::Lock
            && self.sites.iter().any(|it| it.site.action == Action::Lock && is_earlier(&it.site))
    }

    fn change_concerns_threads(&self) -> bool {
        let is_shared = |site: &Site| site.is_field_access() && self.shared.contains(site.member());
        let is_in_change = |site: &Site| self.nearest_change(site).is_some_and(|(number, _)| number == 0);
        let words = &self.focus.words;
        words
            .iter()
            .any(|word| THREAD_WORDS.iter().any(|start| word.starts_with(start)) || self.shared.contains(&**word))
            || self.sites.iter().any(|it| is_in_change(&it.site) && (it.site.synchronizes() || is_shared(&it.site)))
    }

    /// The number of the first change that touches the site's method, and how many lines away it is.
    fn nearest_change(&self, site: &Site) -> Option<(u32, u32)> {
        let (first, last) = self.methods[&(&*site.class, &*site.method)];
        // A method's heading comes before its first line of code.
        let within =
            self.focus.lines_in(site)?.iter().filter(|(line, _)| (first.saturating_sub(2)..=last).contains(line));
        within.map(|(line, number)| (*number, line.abs_diff(site.line))).min()
    }

    /// The sites that are worth a delay, the likeliest first.
    fn ranked(&self, hint: Option<&Schedule>) -> Vec<&'a VisitedSite> {
        let mut costs: Vec<_> = self.sites.iter().filter_map(|it| Some((self.cost(it, hint)?, it))).collect();
        costs.sort_by_key(|(cost, _)| *cost);
        let mut on_line = HashMap::<_, usize>::new();
        let has_room = |it: &&'a VisitedSite| {
            let count = on_line.entry((&it.site.path, it.site.line)).or_default();
            *count += 1;
            *count <= MAX_SITES_OF_LINE
        };
        costs.into_iter().map(|(_, site)| site).filter(has_room).collect()
    }

    /// Roughly, how many lines from the change a site would have to be to deserve its place. None if it has none.
    fn cost(
        &self,
        VisitedSite { site, threads, was_unlocked, .. }: &VisitedSite,
        hint: Option<&Schedule>,
    ) -> Option<u32> {
        let is_mutable = site.is_field_access() && self.written.contains(site.member());
        if threads.is_empty()
            || site.is_field_access() && !is_mutable
            || PLAIN_VALUES.iter().any(|start| site.target.starts_with(start))
        {
            return None;
        }
        let is_shared = is_mutable && self.shared.contains(site.member());
        let starts_task = site.action == Action::Enter && ["run", "call"].contains(&&*site.method);
        let is_meeting_point = is_shared || starts_task || site.synchronizes() || site.member().starts_with("access$");
        let is_hinted = |other: &Site| other.method == site.method && other.top_level_class() == site.top_level_class();
        let hinted = hint.is_some_and(|hint| hint.sites().any(is_hinted)).then_some((0, 5));
        let is_beside_change = |other: &VisitedSite| {
            git::split(&other.site.path).0 == git::split(&site.path).0 && self.focus.lines_in(&other.site).is_some()
        };
        let cost = match self.nearest_change(site).into_iter().chain(hinted).min() {
            Some((change, distance)) => 16 * change + distance.min(15) + if is_meeting_point { 0 } else { 6 },
            None if !is_meeting_point => return None,
            None if is_shared && self.focus.words.contains(site.member()) => 8,
            None if self.focus.lines_in(site).is_some() => 30,
            None if self.sites.iter().any(is_beside_change) => 45,
            None => 60,
        };
        // An object that is being made is seldom shared yet, and a pause within a lock mostly stops the others too.
        let is_shielded = site.method == "<init>" || !was_unlocked && site.action != Action::Lock;
        Some(cost + if is_shielded { 12 } else { 0 })
    }
}
