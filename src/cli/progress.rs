//! Shows events on stderr: as bars on a terminal, and as a line now and then in a log.

use std::{
    collections::HashMap,
    io::{self, Write},
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::text::printable;
use crate::model::{Event, MiningProgress};

const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct ProgressDisplay {
    screen: MultiProgress,
    tasks: Mutex<HashMap<String, ProgressLine>>,
}

struct ProgressLine {
    bar: ProgressBar,
    logged: Option<Instant>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        Self { screen: MultiProgress::new(), tasks: Mutex::default() }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Note { text } | Event::Console { text } => self.line(&text),
            Event::Found { id } => self.line(&format!("Found regression {id}")),
            Event::Analysing { .. } => {}
            Event::Reducing { of, units, number, step } => {
                let kept: u32 = step.kept.iter().map(|[first, end]| end - first).sum();
                let status = format!("probe {}: {kept} of {units} parts, which {}", number + 1, step.effect);
                self.advance(format!("Reducing {of}"), (units - kept).into(), units.into(), &status, false);
            }
            Event::Repeating { version, counts, most } => {
                let limit = most.map(|most| format!("of up to {most} ")).unwrap_or_default();
                let status = format!("{} failures in {} {limit}runs", counts.failures, counts.runs);
                let is_over = most.is_some_and(|most| counts.runs >= most);
                let total = most.unwrap_or(counts.runs);
                self.advance(format!("Running {version}"), counts.runs.into(), total.into(), &status, is_over);
            }
            Event::Transfer { what, done, total } => {
                let percent = (u128::from(done) * 100).checked_div(total.into()).unwrap_or(100);
                self.advance(what, done, total, &format!("{percent}%"), done >= total);
            }
            Event::Mining { progress } => {
                let total = progress.funnel.candidates;
                let done = total.saturating_sub(progress.funnel.pending);
                let status = format!("{done}/{total} candidates, {}", mining_status(&progress));
                // A count that reaches its total can grow again, so the bar stays until the command ends.
                self.advance(progress.project, done, total, &status, false);
            }
        }
    }

    pub fn clear(&self) {
        self.tasks.lock().drain().for_each(|(_, task)| self.remove(&task));
    }

    /// Prints above the bars.
    pub fn line(&self, text: &str) {
        let text = printable(text.strip_suffix('\n').unwrap_or(text));
        self.screen.suspend(|| writeln!(io::stderr(), "{text}").ok());
    }

    fn advance(&self, name: String, done: u64, total: u64, status: &str, is_over: bool) {
        let mut tasks = self.tasks.lock();
        if is_over {
            return tasks.remove(&name).iter().for_each(|task| self.remove(task));
        }
        let task = tasks.entry(name.clone()).or_insert_with(|| ProgressLine { bar: self.bar(&name), logged: None });
        task.bar.set_length(total);
        task.bar.set_position(done);
        task.bar.set_message(status.to_owned());
        if self.screen.is_hidden() && task.logged.is_none_or(|logged| logged.elapsed() >= LOG_INTERVAL) {
            task.logged = Some(Instant::now());
            self.line(&format!("{name}: {status}"));
        }
    }

    fn bar(&self, name: &str) -> ProgressBar {
        let style = ProgressStyle::with_template("{prefix:.bold} [{bar:24}] {wide_msg}").expect("a valid template");
        self.screen.add(ProgressBar::no_length().with_style(style.progress_chars("=> ")).with_prefix(printable(name)))
    }

    fn remove(&self, task: &ProgressLine) {
        task.bar.finish_and_clear();
        self.screen.remove(&task.bar);
    }
}

fn mining_status(progress: &MiningProgress) -> String {
    let left = progress.seconds_left.map(|seconds| format!(", {} left", HumanDuration(Duration::from_secs(seconds))));
    format!("{} regressions, {} probes{}", progress.funnel.regressions, progress.probes, left.unwrap_or_default())
}
