//! Reads `rules.txt`.

use std::sync::LazyLock;

pub(super) const CONCURRENCY: &str = "concurrency";
/// Constructs of the language, which the rules list among the names of classes.
pub(super) const SYNCHRONIZED: &str = "synchronized";
pub(super) const VOLATILE: &str = "volatile";
/// The use of a field of the project's that is neither final nor volatile. It speaks for no tag by itself.
pub(super) const MUTABLE_FIELD: &str = "field";
pub(super) const ARITHMETIC: &str = "arithmetic";

/// Which classes and constructs speak for one tag.
pub(super) struct TagRule {
    pub tag: &'static str,
    /// How much a use counts that is near a change, and not in it.
    pub spread: f64,
    prefixes: Vec<(&'static str, f64)>,
}

impl TagRule {
    /// How much a use of `what` speaks for the tag, from 0 to 1. The longest prefix that matches decides.
    pub fn weight(&self, what: &str) -> f64 {
        let matching = self.prefixes.iter().filter(|(prefix, _)| what.starts_with(prefix));
        matching.max_by_key(|(prefix, _)| prefix.len()).map_or(0.0, |(_, weight)| *weight)
    }
}

pub(super) static RULES: LazyLock<Vec<TagRule>> = LazyLock::new(|| {
    let number = |text: &str| text.parse().expect("the rules are fixed");
    let mut rules = Vec::<TagRule>::new();
    let lines = include_str!("rules.txt").lines().filter(|line| !line.starts_with('#'));
    for (first, rest) in lines.filter_map(|line| line.split_once(' ')) {
        if let Some(tag) = first.strip_prefix('[') {
            rules.push(TagRule { tag, spread: number(rest.trim_end_matches(']')), prefixes: Vec::new() });
        } else if let Some(rule) = rules.last_mut() {
            rule.prefixes.extend(rest.split(' ').map(|prefix| (prefix, number(first))));
        }
    }
    rules
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_decides() {
        let tags = |what| Vec::from_iter(RULES.iter().filter(|rule| rule.weight(what) > 0.0).map(|rule| rule.tag));
        assert_eq!(tags("java.util.concurrent.Future.get"), ["concurrency"]);
        assert_eq!(tags("java.util.concurrent.TimeUnit.toMillis"), ["time"]);
        assert_eq!(tags("java.nio.channels.SocketChannel.read"), ["io", "socket"]);
        assert_eq!(tags("java.io.PrintStream.println"), [""; 0]);
        assert_eq!(tags("java.io.ObjectOutput.writeFloat"), ["serialisation"]);
        assert_eq!(tags("java.io.Externalizable"), [""; 0]);
    }
}
