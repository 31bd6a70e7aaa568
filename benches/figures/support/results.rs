//! Verdicts from the JUnit XML reports that Surefire and Gradle write.

use regminer::{
    git::Tree,
    model::{Signature, TestId, Verdict},
};

use super::Result;

pub struct Case {
    class: String,
    name: String,
    verdict: Verdict,
}

pub fn is_report(path: &str) -> bool {
    // TestNG writes a second copy of its own.
    let (dir, name) = regminer::git::split(path);
    name.starts_with("TEST-") && name.ends_with(".xml") && !dir.ends_with("junitreports")
}

pub fn cases(reports: &Tree) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (_, file) in reports.iter() {
        // Old versions of Surefire write a test's control characters as they are, or as references.
        let text = String::from_utf8_lossy(&file.read()?).replace(char::is_control, " ").replace("&#", "&amp;#");
        // A JVM that is killed leaves half a report.
        let Ok(document) = roxmltree::Document::parse(&text) else { continue };
        for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
            let child = |tag| case.children().find(|node| node.has_tag_name(tag));
            let verdict = match (child("failure").or(child("error")), child("skipped")) {
                (Some(fault), _) => {
                    let [exception, message] = ["type", "message"].map(|it| fault.attribute(it).unwrap_or("").into());
                    Verdict::Fail { signature: Signature { exception, message, ..Signature::default() } }
                }
                (None, Some(_)) => Verdict::NotRun { reason: "skipped".into() },
                (None, None) => Verdict::Pass,
            };
            let [class, name] = ["classname", "name"].map(|it| case.attribute(it).unwrap_or("").into());
            cases.push(Case { class, name, verdict });
        }
    }
    Ok(cases)
}

/// A sibling's failure never counts, and neither does that of the class's set-up.
pub fn verdict(test: &TestId, cases: &[Case]) -> Option<Verdict> {
    // A report may give a class another name, such as that of its suite.
    let has_class = cases.iter().any(|case| case.class == test.class());
    let of_class = || cases.iter().filter(|case| !has_class || case.class == test.class());
    let of_method = || of_class().filter(|case| case.name.split(['[', '(', '{', ' ']).next() == Some(test.method()));
    let label = test.case().map(|label| format!("[{label}]"));
    let of_case = of_method().find(|case| label.as_ref().is_some_and(|label| case.name.ends_with(label)));
    // TestNG's reports name a row of data by its values, or not at all, but keep the rows in order.
    let of_row = || of_method().nth(test.case()?.parse().ok()?);
    let worst = || of_method().min_by_key(|case| (!case.verdict.shows_bug(), !case.verdict.is_pass()));
    of_case.or_else(of_row).or_else(worst).map(|case| case.verdict.clone())
}
