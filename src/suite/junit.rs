//! Results as the XML that JUnit's Ant task made common.

use askama::Template;

use super::{TestOutcome, TestStatus};

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
{%- for class in classes %}
  <testsuite name="{{ class[0].test.class() }}" tests="{{ class.len() }}" failures="{{ self::count(class, TestStatus::Failed) }}" errors="0" skipped="{{ self::count(class, TestStatus::Skipped) }}" time="{{ self::seconds(class) }}">
  {%- for case in class.chunks(1) %}{% let outcome = case[0] %}
    <testcase classname="{{ outcome.test.class() }}" name="{{ outcome.test.method() }}" time="{{ self::seconds(case) }}">
    {%- match outcome.status %}
      {%- when TestStatus::Failed %}<failure type="{{ outcome.exception }}" message="{{ outcome.message }}">{{ outcome.trace }}</failure>
      {%- when TestStatus::Flaky %}<flakyFailure type="{{ outcome.exception }}" message="{{ outcome.message }}"><stackTrace>{{ outcome.trace }}</stackTrace></flakyFailure>
      {%- when TestStatus::Skipped %}<skipped message="{{ outcome.message }}"/>
      {%- when TestStatus::Passed %}
    {%- endmatch -%}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
"#
)]
struct JunitReport<'a> {
    classes: Vec<&'a [&'a TestOutcome]>,
}

pub fn junit_xml(outcomes: &[TestOutcome]) -> String {
    let mut sorted = Vec::from_iter(outcomes);
    sorted.sort_by_key(|outcome| &outcome.test);
    let report = JunitReport { classes: sorted.chunk_by(|a, b| a.test.class() == b.test.class()).collect() };
    // XML has no way at all to write these.
    let is_barred = |c: char| c < ' ' && !"\t\n\r".contains(c) || "\u{fffe}\u{ffff}".contains(c);
    report.to_string().replace(is_barred, "\u{fffd}") + "\n"
}

fn count(outcomes: &[&TestOutcome], status: TestStatus) -> usize {
    outcomes.iter().filter(|outcome| outcome.status == status).count()
}

fn seconds(outcomes: &[&TestOutcome]) -> f64 {
    outcomes.iter().map(|outcome| outcome.millis).sum::<u64>() as f64 / 1000.0
}
