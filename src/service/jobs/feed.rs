//! A job's latest events, kept for subscribers who come late or read slowly.

use std::collections::VecDeque;

use crate::model::Event;

const MAX_EVENTS: usize = 5000;
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Feed {
    /// The events, each with its number, counted from 1.
    events: VecDeque<(u64, Event)>,
    bytes: usize,
    /// Whether no more events will come from this process.
    pub is_closed: bool,
}

impl Feed {
    pub(super) fn closed() -> Self {
        Self { is_closed: true, ..Self::default() }
    }

    pub(super) fn push(&mut self, event: Event) {
        let number = self.events.back().map_or(1, |(last, _)| last + 1);
        // Progress is a state, and only its latest value matters.
        if let Some((_, last)) = self.events.back()
            && supersedes(&event, last)
        {
            self.events.pop_back();
        }
        self.bytes += text_bytes(&event);
        self.events.push_back((number, event));
        while self.events.len() > MAX_EVENTS || self.bytes > MAX_BYTES && self.events.len() > 1 {
            self.bytes -= self.events.pop_front().map_or(0, |(_, dropped)| text_bytes(&dropped));
        }
    }

    /// The events that are still kept, oldest first.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().map(|(_, event)| event)
    }

    /// The oldest event that is still kept and later than number `seen`.
    pub fn after(&self, seen: u64) -> Option<(u64, Event)> {
        self.events.get(self.events.partition_point(|(number, _)| *number <= seen)).cloned()
    }
}

fn supersedes(new: &Event, old: &Event) -> bool {
    match (new, old) {
        (Event::Mining { progress: new }, Event::Mining { progress: old }) => new.project == old.project,
        (Event::Repeating { version: new, .. }, Event::Repeating { version: old, .. }) => new == old,
        (Event::Transfer { what: new, .. }, Event::Transfer { what: old, .. }) => new == old,
        _ => false,
    }
}

fn text_bytes(event: &Event) -> usize {
    match event {
        Event::Note { text } | Event::Console { text } => text.len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_events_go_when_there_are_too_many_or_they_are_too_large() {
        let oldest_of = |count: usize, length: usize| {
            let mut feed = Feed::default();
            (0..count).for_each(|_| feed.push(Event::Console { text: "x".repeat(length) }));
            feed.after(0).unwrap().0
        };
        assert_eq!((oldest_of(5000, 1), oldest_of(5001, 1)), (1, 2));
        assert_eq!((oldest_of(4, 1 << 18), oldest_of(5, 1 << 18)), (1, 2));
    }

    #[test]
    fn progress_replaces_the_progress_before_it_and_still_counts_as_new() {
        let mut feed = Feed::default();
        let transfer = |done| Event::Transfer { what: "jdk".into(), done, total: 9 };
        (1..=3).for_each(|done| feed.push(transfer(done)));
        assert_eq!((feed.after(0), feed.after(3)), (Some((3, transfer(3))), None));
    }
}
