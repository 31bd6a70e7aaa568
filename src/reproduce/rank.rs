//! Which failing tests are worth showing, and in what order? It knows nothing of Java.

use std::cmp::Reverse;

/// A test that fails, with all its duplicates.
#[derive(Debug, Clone)]
pub struct Failing<Failure> {
    /// Tests that fail alike are a cluster.
    pub failure: Failure,
    /// How often it was written.
    pub copies: usize,
    /// In tokens.
    pub length: usize,
    /// Whether the report tells of this exception or this wrong value.
    pub failure_agrees: bool,
    /// Whether it catches an exception that the report tells of.
    pub code_agrees: bool,
}

/// Tests that fail in the same way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailureCluster {
    /// The places of its tests among all, best first.
    pub tests: Vec<usize>,
    /// With duplicates.
    pub size: usize,
}

/// Groups tests by their failure. Best first: those that agree with the report, then the larger, then the shorter.
pub fn clusters<Failure: PartialEq>(tests: &[Failing<Failure>]) -> Vec<FailureCluster> {
    let mut clusters = Vec::<FailureCluster>::new();
    for (place, test) in tests.iter().enumerate() {
        match clusters.iter_mut().find(|cluster| tests[cluster.tests[0]].failure == test.failure) {
            Some(cluster) => {
                cluster.tests.push(place);
                cluster.size += test.copies;
            }
            None => clusters.push(FailureCluster { tests: vec![place], size: test.copies }),
        }
    }
    clusters.sort_by_key(|cluster| {
        let length: usize = cluster.tests.iter().map(|place| tests[*place].length).sum();
        (!tests[cluster.tests[0]].failure_agrees, Reverse(cluster.size), length)
    });
    for cluster in &mut clusters {
        cluster.tests.sort_by_key(|place| (!tests[*place].code_agrees, tests[*place].length));
    }
    clusters
}

/// Whether enough tests fail alike to believe any.
pub fn is_selected(clusters: &[FailureCluster], threshold: usize) -> bool {
    clusters.iter().any(|cluster| cluster.size > threshold)
}

/// One test from each cluster in turn, as the places of the cluster and of the test.
pub fn in_turn(clusters: &[FailureCluster]) -> impl Iterator<Item = (usize, usize)> {
    let turns = clusters.iter().map(|cluster| cluster.tests.len()).max().unwrap_or(0);
    (0..turns).flat_map(move |turn| {
        clusters.iter().enumerate().filter_map(move |(place, cluster)| Some((place, *cluster.tests.get(turn)?)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test(failure: char, copies: usize, length: usize) -> Failing<char> {
        Failing { failure, copies, length, failure_agrees: failure == 'A', code_agrees: length == 99 }
    }

    #[test]
    fn agreement_goes_before_size_and_size_before_shortness_and_clusters_take_turns() {
        let tests = [
            test('d', 1, 30),
            test('b', 1, 20),
            test('c', 1, 10),
            test('b', 3, 10),
            test('A', 1, 50),
            test('b', 1, 99),
        ];
        assert_eq!(in_turn(&clusters(&tests)).map(|(_, test)| test).collect::<Vec<_>>(), [4, 5, 2, 0, 3, 1]);
    }

    #[test]
    fn duplicates_count_towards_the_threshold() {
        assert!(!is_selected(&clusters(&[test('a', 1, 1), test('b', 1, 1)]), 1));
        assert!(is_selected(&clusters(&[test('a', 2, 1)]), 1));
        assert!(!is_selected(&clusters::<char>(&[]), 0));
    }
}
