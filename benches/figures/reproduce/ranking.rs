//! `ranking`: our selection and ranking of candidate tests, on the results that others have recorded.

use std::{collections::BTreeMap, fs, path::PathBuf};

use clap::Args;
use regminer::reproduce::rank::{self, Failing};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::{
    Context,
    support::{self, Result},
};

const DEPTHS: [usize; 3] = [1, 3, 5];

/// How many bugs are selected, and how often a test that reproduces one ranks first, third or fifth
#[derive(Args)]
pub struct Ranking {
    /// A CSV file of failing tests and their features, as LIBRO's ranking_features_*.csv
    features: PathBuf,
    /// JSON with each test's failure message, as LIBRO's example2_n50_GHRB.json [default: infer the clusters]
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    #[arg(long, value_name = "N", default_value_t = 1)]
    threshold: usize,
}

#[derive(Deserialize)]
struct Row {
    bug_id: String,
    test_path: String,
    #[serde(deserialize_with = "flag")]
    success: bool,
    test_length: usize,
    #[serde(rename = "clus_size_output_fib")]
    cluster_size: usize,
    #[serde(rename = "num_fib_tests")]
    copies: usize,
    #[serde(rename = "is_crash", deserialize_with = "flag")]
    report_tells_of_crash: bool,
    #[serde(deserialize_with = "flag")]
    actual_crash: bool,
    #[serde(deserialize_with = "flag")]
    actual_value_match: bool,
    #[serde(deserialize_with = "flag")]
    exception_type_match: bool,
    #[serde(deserialize_with = "flag")]
    test_exception_type_match: bool,
}

fn flag<'de, D: Deserializer<'de>>(cell: D) -> std::result::Result<bool, D::Error> {
    Ok(String::deserialize(cell)?.eq_ignore_ascii_case("true"))
}

impl Ranking {
    pub fn run(self, context: &Context) -> Result<()> {
        let results: Option<Value> =
            self.results.map(fs::read).transpose()?.map(|it| serde_json::from_slice(&it)).transpose()?;
        let mut bugs = BTreeMap::<_, Vec<Row>>::new();
        for row in csv::Reader::from_path(&self.features)?.deserialize::<Row>() {
            let row = row?;
            bugs.entry(row.bug_id.clone()).or_default().push(row);
        }
        let mut first_successes = Vec::new();
        for rows in bugs.values() {
            let failures = results.as_ref().map_or_else(|| Ok(inferred(rows)), |results| recorded(rows, results))?;
            let tests = rows.iter().zip(failures).map(|(row, failure)| Failing {
                failure,
                copies: row.copies,
                length: row.test_length,
                failure_agrees: if row.report_tells_of_crash {
                    row.exception_type_match
                } else {
                    row.actual_value_match
                },
                code_agrees: row.test_exception_type_match,
            });
            let clusters = rank::clusters(&tests.collect::<Vec<_>>());
            if rank::is_selected(&clusters, self.threshold) {
                first_successes.push(rank::in_turn(&clusters).position(|(_, test)| rows[test].success));
            }
        }
        let within = |depth: usize| first_successes.iter().flatten().filter(|place| **place < depth).count();
        let (selected, reproduced, [one, three, five]) =
            (first_successes.len(), within(usize::MAX), DEPTHS.map(within));
        let row = [bugs.len(), selected, reproduced, one, three, five].map(|count| count.to_string());
        support::print_table(["Bugs with a failing test", "selected", "reproduced", "acc@1", "acc@3", "acc@5"], [row]);
        context.save("ranking", &json!({ "selected": selected, "reproduced": reproduced, "acc": [one, three, five] }))
    }
}

fn recorded(rows: &[Row], results: &Value) -> Result<Vec<String>> {
    let message = |row: &Row| {
        let result = &results[&row.bug_id][row.test_path.trim_end_matches(".txt")]["buggy"]["failure_message"];
        Ok(result.as_str().ok_or_else(|| format!("the results lack {}", row.test_path))?.trim().to_owned())
    };
    rows.iter().map(message).collect()
}

/// The features tell only a cluster's size. Tests with equal features fill clusters of that size in the file's order.
fn inferred(rows: &[Row]) -> Vec<String> {
    let mut clusters = Vec::<(_, usize)>::new();
    let cluster_of = |row: &Row| {
        let kind = (row.cluster_size, row.actual_crash, row.actual_value_match, row.exception_type_match);
        let place = clusters.iter().position(|(other, size)| *other == kind && size + row.copies <= row.cluster_size);
        let place = place.unwrap_or_else(|| {
            clusters.push((kind, 0));
            clusters.len() - 1
        });
        clusters[place].1 += row.copies;
        place.to_string()
    };
    rows.iter().map(cluster_of).collect()
}
