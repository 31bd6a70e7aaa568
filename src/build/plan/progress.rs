//! Shows how far a slow build has come, from lines such as `regminer: 3/10 Maven is resolving dependencies`.

use std::time::{Duration, Instant};

use crate::model::{Control, Event};

/// A build that ends sooner shows nothing.
const SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Progress<'a> {
    control: &'a Control,
    shown_from: Instant,
    /// The activity that is being shown, and its number of steps.
    current: Option<(String, u64)>,
}

impl<'a> Progress<'a> {
    pub fn new(control: &'a Control) -> Self {
        Self { control, shown_from: Instant::now() + SILENCE, current: None }
    }

    /// Shows a line of the build's output if it tells of progress, and says whether it does.
    pub fn show(&mut self, line: &str) -> bool {
        let Some((what, done, total)) = parse(line) else { return false };
        if Instant::now() >= self.shown_from {
            if self.current.as_ref().is_some_and(|(current, _)| current != what) {
                self.finish();
            }
            self.control.emit(Event::Transfer { what: what.to_owned(), done, total });
            self.current = Some((what.to_owned(), total));
        }
        true
    }

    fn finish(&mut self) {
        if let Some((what, total)) = self.current.take() {
            self.control.emit(Event::Transfer { what, done: total, total });
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.finish();
    }
}

fn parse(line: &str) -> Option<(&str, u64, u64)> {
    let (steps, what) = line.split_once("regminer: ")?.1.split_once(' ')?;
    let (done, total) = steps.split_once('/')?;
    Some((what, done.parse().ok()?, total.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn each_activity_of_a_slow_build_is_shown_and_ended() {
        let (sender, events) = mpsc::channel();
        let control = Control::new(move |event| sender.send(event).unwrap());
        let mut progress = Progress { control: &control, shown_from: Instant::now(), current: None };
        let lines = ["regminer: 1/4 resolving", "[WARNING] 1/4 done", "regminer: 0/2 planning"];
        assert_eq!(lines.map(|line| progress.show(line)), [true, false, true]);
        drop(progress);
        let shown = [("resolving", 1, 4), ("resolving", 4, 4), ("planning", 0, 2), ("planning", 2, 2)];
        assert!(events.try_iter().eq(shown.map(|(what, done, total)| Event::Transfer {
            what: what.into(),
            done,
            total
        })));
    }
}
