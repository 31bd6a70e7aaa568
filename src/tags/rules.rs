//! Reads `rules.txt`.

use std::sync::LazyLock;

pub(super) const CONCURRENCY: &str = "concurrency";
/// Constructs, which stand among the names of classes.
pub(super) const SYNCHRONIZED: &str = "synchronized";
pub(super) const VOLATILE: &str = "volatile";
pub(super) const ARITHMETIC: &str = "arithmetic";

pub(super) struct Rule {
    pub tag: &'static str,
    /// How much a use counts that is near a change, and not in it.
    pub spread: f64,
    starts: Vec<(&'static str, f64)>,
}

impl Rule {
    /// From 0 to 1.
    pub fn weight(&self, what: &str) -> f64 {
        let fitting = self.starts.iter().filter(|(start, _)| what.starts_with(start));
        fitting.max_by_key(|(start, _)| start.len()).map_or(0.0, |(_, weight)| *weight)
    }
}

pub(super) static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let number = |text: &str| text.parse().expect("the rules are fixed");
    let mut rules = Vec::<Rule>::new();
    let lines = include_str!("rules.txt").lines().filter(|line| !line.starts_with('#'));
    for (first, rest) in lines.filter_map(|line| line.split_once(' ')) {
        if let Some(tag) = first.strip_prefix('[') {
            rules.push(Rule { tag, spread: number(rest.trim_end_matches(']')), starts: Vec::new() });
        } else if let Some(rule) = rules.last_mut() {
            rule.starts.extend(rest.split(' ').map(|start| (start, number(first))));
        }
    }
    rules
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_start_decides() {
        let tags = |what| Vec::from_iter(RULES.iter().filter(|rule| rule.weight(what) > 0.0).map(|rule| rule.tag));
        assert_eq!(tags("java.util.concurrent.Future.get"), ["concurrency"]);
        assert_eq!(tags("java.util.concurrent.TimeUnit.toMillis"), ["time"]);
        assert_eq!(tags("java.nio.channels.SocketChannel.read"), ["io", "socket"]);
        assert_eq!(tags("java.io.PrintStream.println"), [""; 0]);
    }
}
