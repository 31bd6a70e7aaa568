//! Summaries, and the names of methods that they are made from.

use std::fs;

use serde_json::json;

use crate::support::{Regminer, calculator};

#[test]
fn a_mined_regression_is_summarised_and_a_written_summary_outlasts_a_catalogue_and_verification() {
    let (mined, found) = (calculator().copy(), calculator().record("doubles"));
    let id = found.id.to_string();
    assert_eq!(found.summary, "CalcTest.doubles fails an assertion after a change to Calc.twice, until a fix there.");
    assert_eq!(found.fixing.methods, ["Calc.twice"]);

    let written = "Doubling 3 gives 9, because it squares.";
    let annotate = |text: String| {
        fs::write(mined.path("summaries.csv"), text).unwrap();
        mined.run(&["annotate", "--summaries", "summaries.csv", "--summary-by", "model"])
    };
    annotate(format!("id,summary\n{id},{written}\n0000,Another\n")).exits(2).says("line 3: no regression has the id");
    assert_eq!(mined.json(&["show", &id])["summary_by"], "facts");
    annotate(format!("id,summary\n{id:.6},{written}\n")).exits(0);

    let other = Regminer::new();
    mined.json(&["dump", "--format", "catalogue", "-o", &other.path("facts.jsonl")]);
    other.json(&["import", "facts.jsonl"]);
    other.json(&[
        "--mirror",
        calculator().repository.parent().unwrap().to_str().unwrap(),
        "check",
        &format!("id:{id}"),
    ]);
    let shown = other.json(&["show", &id]);
    assert_eq!(
        json!([shown["status"], shown["summary"], shown["summary_by"], shown["inducing"]["critical_methods"]]),
        json!(["verified", written, "model", ["Calc.twice"]])
    );

    other.json(&["annotate", &id, "--summary", " My own\nwords. "]);
    assert_eq!(other.json(&["import", "facts.jsonl"])["kept"], json!([id]));
    assert!(other.run(&["search"]).exits(0).stdout.contains("  My own words."));
}
