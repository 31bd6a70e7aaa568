//! Results as the XML that JUnit's Ant task made common.

use askama::Template;

use super::{Outcome, Status};

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
{%- for class in classes %}
  <testsuite name="{{ class[0].test.class() }}" tests="{{ class.len() }}" failures="{{ self::count(class, Status::Failed) }}" errors="0" skipped="{{ self::count(class, Status::Skipped) }}" time="{{ self::seconds(class) }}">
  {%- for case in class.chunks(1) %}{% let outcome = case[0] %}
    <testcase classname="{{ outcome.test.class() }}" name="{{ outcome.test.method() }}" time="{{ self::seconds(case) }}">
    {%- match outcome.status %}
      {%- when Status::Failed %}<failure type="{{ outcome.exception }}" message="{{ outcome.message }}">{{ outcome.trace }}</failure>
      {%- when Status::Flaky %}<flakyFailure type="{{ outcome.exception }}" message="{{ outcome.message }}"><stackTrace>{{ outcome.trace }}</stackTrace></flakyFailure>
      {%- when Status::Skipped %}<skipped message="{{ outcome.message }}"/>
      {%- when Status::Passed %}
    {%- endmatch -%}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
"#
)]
struct Report<'a> {
    classes: Vec<&'a [&'a Outcome]>,
}

pub fn junit_xml(outcomes: &[Outcome]) -> String {
    let mut sorted = Vec::from_iter(outcomes);
    sorted.sort_by_key(|outcome| &outcome.test);
    let report = Report { classes: sorted.chunk_by(|a, b| a.test.class() == b.test.class()).collect() };
    // XML has no way at all to write these.
    let is_barred = |c: char| c < ' ' && !"\t\n\r".contains(c) || "\u{fffe}\u{ffff}".contains(c);
    report.to_string().replace(is_barred, "\u{fffd}") + "\n"
}

fn count(outcomes: &[&Outcome], status: Status) -> usize {
    outcomes.iter().filter(|outcome| outcome.status == status).count()
}

fn seconds(outcomes: &[&Outcome]) -> f64 {
    outcomes.iter().map(|outcome| outcome.millis).sum::<u64>() as f64 / 1000.0
}
