//! Our parsers, on seeded mutations of sound input. `REGMINER_FUZZ_SECONDS` makes each run that long.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use fastrand::Rng;
use regminer::{
    dataset::{DatasetError, Document, catalogue, list},
    jvm::RunReport,
    model::{Control, Verdict},
    package::{Spool, unpack},
    reproduce::{BugReport, TestCandidate},
    store::{
        Store,
        search::{Query, SearchRequest},
    },
    suite::Matrix,
};
use serde_json::{Value, json};

use crate::support::{Archive, Regminer, put_records, record};

const ODD: &[&str] = &[
    "\"",
    "'",
    "\\",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    ":",
    ";",
    ",",
    "\t",
    "\n",
    "\r",
    " ",
    "#",
    "*",
    "-",
    "..",
    "/",
    "@",
    "=",
    "é",
    "İ",
    "ß",
    "𝄞",
    "\u{feff}",
    "\u{a0}",
    "\u{2028}",
    "\0",
    "0",
    "-1",
    "4294967296",
    "99999999999999999999",
];

fn mutate(random: &mut Rng, seeds: &[&str]) -> String {
    let pick = |random: &mut Rng| seeds[random.usize(..seeds.len())].chars().collect::<Vec<_>>();
    let span = |random: &mut Rng, length: usize| {
        let (start, longest) = (random.usize(..=length), 1 << random.u32(..7));
        start..length.min(start + random.usize(..=longest))
    };
    let mut text = pick(random);
    for _ in 0..1 << random.u32(..4) {
        let (place, other) = (span(random, text.len()), pick(random));
        let piece = match random.u32(..4) {
            0 => Vec::new(),
            1 => ODD[random.usize(..ODD.len())].chars().collect(),
            2 => text[place.clone()].repeat(random.usize(2..40)),
            _ => other[span(random, other.len())].to_vec(),
        };
        text.splice(place, piece);
    }
    text.into_iter().collect()
}

/// Stays JSON, and so gets past the library's parser to ours.
fn mutate_json(random: &mut Rng, value: &mut Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() && random.u32(..30) > 0 => {
            let name = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            match random.u32(..12) {
                0 => drop(fields.remove(&name)),
                1 => drop(fields.insert(mutate(random, &[&name]), fields[&name].clone())),
                _ => mutate_json(random, &mut fields[&name]),
            }
        }
        Value::Array(items) if !items.is_empty() && random.u32(..6) > 0 => {
            let place = random.usize(..items.len());
            mutate_json(random, &mut items[place]);
        }
        Value::Array(items) => items.clear(),
        Value::String(text) if random.u32(..10) > 0 => *text = mutate(random, &[text, "../a/.git"]),
        Value::Number(_) => *value = json!([0, 1, 7, u32::MAX.into(), u64::MAX][random.usize(..5)]),
        _ => {
            *value =
                [json!(null), json!(true), json!(false), json!(-1), json!(""), json!({})][random.usize(..6)].clone()
        }
    }
}

/// `parse` says whether it took the input. It has to take some and refuse some, and never panic.
fn fuzz(rounds: u64, mut make: impl FnMut(&mut Rng) -> String, mut parse: impl FnMut(&str) -> bool) {
    let seconds = std::env::var("REGMINER_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (end, mut tried, mut taken) = (Instant::now() + Duration::from_secs(seconds), 0, 0);
    while tried < rounds || Instant::now() < end {
        let input = make(&mut Rng::with_seed(tried));
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        taken += u64::from(outcome.unwrap_or_else(|_| panic!("round {tried}: {input:?}")));
        tried += 1;
    }
    println!("{tried} inputs, {taken} taken");
    assert!(0 < taken && taken < tried);
}

#[test]
fn queries() {
    let regminer = Regminer::new();
    let store = Store::open(regminer.data()).unwrap();
    put_records(&store, ["Fix a race in ConcurrentCharInputReader", "Close the naïve socket, İ/ß"].map(record));
    let seeds = [
        r#"(race OR "input reader") AND NOT tag:io -socket I/O"#,
        "project:demo/unit exception:NullPointerException date:2020-01..2021 jdk:8 status:verified flaky:no",
        "size:<=10 date:>2020-03-01 similar:3fa9 ric:1a2b3c4 snapshot:paper comment:naïve Foo#bar() conc*",
        "java.lang.AssertionError: expected:<1>\n\tat demo.UnitTest.works(UnitTest.java:12)\nCaused by: a.B$C\n\t... 3 more",
    ];
    let parse = |text: &str| {
        let Ok(query) = text.parse::<Query>() else { return false };
        let filter = Query::filter("project", text);
        drop((query.narrowed(&filter), query.widened(&filter)));
        match store.search(&SearchRequest::all(query)) {
            Ok(_) => true,
            Err(error) => {
                assert_ne!(error.kind(), regminer::model::ErrorKind::Environment, "{error}");
                false
            }
        }
    };
    fuzz(1000, |random| mutate(random, &seeds), parse);
}

#[test]
fn manifests() {
    let regminer = Regminer::new();
    let file = regminer.path("bug.tar.zst");
    let mut archive = Archive::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/package.tar.zst"));
    let sound = archive.manifest.clone();
    let make = |random: &mut Rng| {
        let mut manifest = sound.clone();
        mutate_json(random, &mut manifest);
        manifest.to_string()
    };
    fuzz(30, make, |text| {
        archive.manifest = serde_json::from_str(text).unwrap();
        if archive.manifest["files"].is_object() {
            archive.seal();
        }
        archive.save(&file);
        let mut spool = Spool::new(&regminer.data()).unwrap();
        unpack(file.as_ref(), &mut spool, &Control::silent()).map(|package| package.record.title().len()).is_ok()
    });
}

#[test]
fn lists() {
    let (hash, entry) = ("1a2b3c4d".repeat(5), json!(record("fix")).to_string());
    let seeds = [
        format!("repository,rfc,ric,tests\nacme/tool,{hash},1a2b3c4,\"a.BTest#c;a.BTest::d\"\n# Later.\n"),
        "sep=;\r\nProject;Fix commit\r\nhttps://example.org/acme/tool.git;=\"1234567\"\r\n".into(),
        format!("| repo | rfc |\n|---|---|\n| [tool](https://example.org/acme/tool) | `{hash}` |\n"),
        format!("- https://example.org/acme/tool/commit/{hash}\n1a2b3c4 Fix it\ngit@example.org:acme/tool.git\n"),
        "test,a,b,c\nfirst,1,0,x\nsecond,0,1,\n".into(),
        format!("{entry}\n"),
    ];
    let seeds = seeds.each_ref().map(String::as_str);
    fuzz(
        2000,
        |random| mutate(random, &seeds),
        |text| {
            let document = Document::new("list", text);
            let entries = catalogue::read(document.stream(), &std::env::temp_dir(), |_| Ok::<_, DatasetError>(()));
            [list::rows(&document).is_ok(), entries.is_ok(), Matrix::read(&document).is_ok()].contains(&true)
        },
    );
}

/// The JVM that sends them runs a stranger's tests.
#[test]
fn worker_messages() {
    let case = json!({
        "status": "failed", "method": "adds", "case": "[1]", "exception": "java.lang.AssertionError",
        "message": "expected:<a@1a2b3c4d> at localhost:41234 in /tmp/junit1", "frames": ["demo.Calc.lambda$add$0", "a.B.c"],
    });
    let spectrum = json!({
        "code": ["demo.Calc add(II)I", "demo.Calc:12"], "common": "10", "initialising": "00",
        "tests": [{ "method": "adds", "row": "11" }], "concurrent_classes": [],
    });
    let recording = json!({
        "spectrum": spectrum, "classes": ["demo.Calc"], "reflected": ["demo.Calc"], "files": ["src/a.txt"],
        "starts_threads": false, "is_complete": true,
    });
    let sound = json!({ "cases": [case], "hung": false, "millis": 3, "traces": "", "recording": recording });
    let make = |random: &mut Rng| {
        let mut message = sound.clone();
        (0..random.u32(1..4)).for_each(|_| mutate_json(random, &mut message));
        message.to_string()
    };
    fuzz(2000, make, |text| {
        let Ok(report) = serde_json::from_str::<RunReport>(text) else { return false };
        let verdict = regminer::probe::verdict(&report, |class| class.starts_with("demo."));
        assert_eq!(serde_json::from_value::<Verdict>(json!(verdict)).unwrap(), verdict);
        true
    });
}

#[test]
fn model_replies() {
    let seeds = [
        "Sure!\n```java\nimport java.util.*;\nclass ATest {\n  int n = 1;\n  @Before public void setUp() { n++; }\n  \
         @Test(expected = E.class) public void testA() throws Exception { help(\"é}\", '{'); }\n  void help() {}\n}\n```\n",
        "<think>void a() {</think>\npublic void testB() {\n  /* Cut */ String s = \"\"\"\n  x\"\"\"; // off\n  assertTrue(",
        r##"{"title": "# Crash", "body": "It throws\r\n", "fields": {"summary": "a", "description": {"content": [{"text": "b"}]}}}"##,
    ];
    fuzz(
        1000,
        |random| mutate(random, &seeds),
        |text| {
            BugReport::parse(text).map(|report| report.text()).ok();
            TestCandidate::extract(text).map(|candidate| (candidate.tokens(), candidate.identity())).is_ok()
        },
    );
}
