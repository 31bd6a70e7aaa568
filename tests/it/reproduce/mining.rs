//! From a report and a fix without a test to a regression that replays.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};

use super::{REPORT, RIGHT, Squaring, names};
use crate::support::{Answer, Archive, Browser, Regminer, Run, Scripted, Served, eventually, json_of};

const WRONG: &str = "public void testWrong() { assertEquals(7, Calc.twice(3)); }";

fn model() -> Scripted {
    Scripted::start(|_, _| Answer::chat(&[WRONG, RIGHT, WRONG]))
}

#[track_caller]
fn assert_found(bug: &Squaring, regressions: &Value) -> String {
    let facts = |record: &Value| ["ric", "rfc", "tests", "marks"].map(|field| record[field].clone());
    let all: Vec<_> = regressions.as_array().unwrap().iter().map(facts).collect();
    assert_eq!(json!(all), json!([[bug.ric, bug.rfc, ["demo.CalcTest#testThree"], ["model-written-test"]]]));
    regressions[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_test_that_passes_at_the_fix_gives_a_marked_regression_whose_package_replays() {
    let (bug, server) = (Squaring::new(), model());
    let regminer = &bug.regminer;
    let found = regminer.json(&bug.arguments(&[&server.options(), &["--samples", "3", "--fix", "HEAD"]]));
    assert_eq!((names(&found), &found["counts"]["pass_at_fix"]), (vec!["demo.CalcTest#testThree"], &json!(1)));
    let id = assert_found(&bug, &found["regressions"]);

    assert_eq!(regminer.total("mark:model-written-test"), 1);
    for format in ["jsonl", "csv", "swe-bench"] {
        assert!(regminer.run(&["dump", "--format", format]).exits(0).stdout.contains("model-written-test"), "{format}");
    }
    assert!(regminer.run(&["d4j", "query", "-p", "Demo", "-q", "regminer.marks"]).exits(0).stdout.contains("model-"));
    regminer.json(&["pack", &id, "-o", "bug.tar.zst"]);
    let readme = Archive::open(regminer.path("bug.tar.zst")).member("README.md").bytes.clone();
    assert!(String::from_utf8(readme).unwrap().contains("A language model wrote the test"));
    Regminer::new().run(&["verify", &regminer.path("bug.tar.zst")]).exits(0);

    regminer.run(&["dump", "--format", "catalogue", "-o", "facts.jsonl"]).exits(0);
    let other = Regminer::new();
    other.json(&["import", &regminer.path("facts.jsonl")]);
    other.run(&["run", &id]).exits(1).says("a model wrote its test");
}

#[test]
fn synthesis_reopens_a_fix_without_a_test_and_reads_the_issue_that_it_names() {
    let (bug, server) = (Squaring::new(), model());
    let (regminer, source) = (&bug.regminer, bug.project.source());
    assert_eq!(regminer.json(&["mine", source])["funnel"]["dropped"], json!({ "no-test": 1 }));
    regminer.run(&[&["mine", source], &server.options()[..]].concat()).exits(2).says("--synthesize");

    let tracker = Scripted::start(|_, _| Answer::Json(json!({ "title": "Twice squares", "body": "It gives 9." })));
    let place = format!("{}/issues/{{id}}", tracker.url);
    let options = ["mine", source, "--synthesize", "--samples", "3", "--reports", &place];
    let mut mine = regminer.command(&[&["--json"], &options[..], &server.options()].concat());
    assert_found(&bug, &Run::of(mine.env("REGMINER_API_KEY", "only-for-the-model")).exits(0).json()["regressions"]);
    assert_eq!((&*tracker.asked()[0].path, &tracker.asked()[0].authorization), ("/v1/issues/12", &None));
    let asked = server.asked();
    assert!(
        asked[0].body.to_string().contains("# Twice squares\\n\\nIt gives 9.\\n\\nThe message of its fix: Fix #12")
    );
    assert_eq!(asked.len(), 1);
}

#[test]
fn a_token_with_a_user_goes_to_the_tracker_by_basic_authentication() {
    let tracker = Scripted::start(|_, _| Answer::Json(json!({ "fields": { "summary": "Twice squares" } })));
    let (bug, server) = (Squaring::new(), Scripted::start(|_, _| Answer::chat(&["No."])));
    let place = format!("{}/issue/{{id}}", tracker.url);
    let options = ["mine", bug.project.source(), "--synthesize", "--samples", "1", "--reports", &place];
    let mut mine = bug.regminer.command(&[&options[..], &server.options()].concat());
    Run::of(mine.env("REGMINER_TRACKER_TOKEN", "me@example.org:token")).exits(0);
    assert_eq!(tracker.asked()[0].authorization.as_deref(), Some("Basic bWVAZXhhbXBsZS5vcmc6dG9rZW4="));
}

#[test]
fn a_fix_that_the_model_cannot_show_is_counted_as_such_until_another_model_is_asked() {
    let (bug, server) = (Squaring::new(), Scripted::start(|_, _| Answer::chat(&[WRONG])));
    fs::create_dir(bug.regminer.path("issues")).unwrap();
    fs::write(bug.regminer.path("issues/12.md"), REPORT).unwrap();
    let options = ["mine", bug.project.source(), "--synthesize", "--samples", "1", "--reports", "issues"];
    let mined = bug.regminer.json(&[&options[..], &server.options()].concat());
    assert_eq!(mined["funnel"]["dropped"], json!({ "not-reproduced": 1 }));
    assert!(server.asked()[0].body.to_string().contains("gives 9, and not 6"));

    let small = Scripted::start(|_, _| Answer::Status(400, "", "the request exceeds the context size".into()));
    let mined = bug.regminer.json(&[&options[..], &small.options()].concat());
    assert_eq!((&mined["funnel"]["dropped"], small.asked().len()), (&json!({ "not-reproduced": 1 }), 1));
    let able = Scripted::start(|_, _| Answer::chat(&[RIGHT]));
    assert_found(&bug, &bug.regminer.json(&[&options[..], &able.options()].concat())["regressions"]);
}

#[test]
fn a_refused_repair_loses_no_test_and_does_not_show_the_key() {
    let refusal = r#"{"error": "not with abcd\/efgh\u002bijkl"}"#;
    let (bug, server) = (Squaring::new(), Scripted::start(|_, _| Answer::Status(400, "", refusal.into())));
    super::write_candidates(&bug.regminer, &[RIGHT, RIGHT, "void testUnknown() { unknown(); }"]);
    let options = ["--json", "--at", "HEAD^", "--candidates", "replies", "--repair"];
    let mut command = bug.regminer.command(&bug.arguments(&[&options, &server.options()]));
    let run = Run::of(command.env("REGMINER_API_KEY", "abcd/efgh+ijkl")).exits(0);
    assert_eq!(names(&run.says("not with <key>").says("cannot find symbol").json()), ["demo.CalcTest#testThree"]);
}

#[test]
fn the_page_runs_a_job_with_the_operators_model_and_no_request_can_name_another() {
    let bug = Squaring::new();
    let is_silent = Arc::new(AtomicBool::new(false));
    let silence = is_silent.clone();
    let model = Scripted::start(move |_, _| {
        if silence.load(Ordering::SeqCst) { Answer::Silence } else { Answer::chat(&[WRONG, RIGHT, WRONG]) }
    });
    let post = |server: &Served, body: &Value| {
        let response = server.post("/api/v1/reproductions", body).send().unwrap();
        (response.status().as_u16(), json_of(response)["detail"].to_string())
    };
    let mut body = json!({ "repository": bug.project.source(), "report": REPORT });
    let (status, detail) = post(&Served::start(&bug.regminer, &[]), &body);
    assert!(status == 400 && detail.contains("has no model"), "{status} {detail}");
    let (server, browser) = (Served::start(&bug.regminer, &model.options()), Browser::start());
    body["endpoint"] = json!(model.url);
    assert_eq!(post(&server, &body).0, 422);
    assert!(model.asked().is_empty());

    browser.open(&format!("{}/reproduce", server.url));
    browser.press("//input[@name='repository']", bug.project.source());
    browser.press("//textarea[@name='report']", "<b>Twice</b> gives 9");
    browser.press("//input[@name='fix']", &format!("HEAD{}", Browser::ENTER));
    browser.wait_for("//*[@role='status'][contains(., 'Done') or contains(., 'could not')]");
    assert_eq!(browser.texts(".test h2"), ["1. demo.CalcTest#testThree"], "{:?}", browser.texts(".status"));
    assert!(browser.texts(".test pre")[0].contains("expected:<6> but was:<9>"));
    assert!(String::from_utf8(browser.download("//a[@download]", "1.patch")).unwrap().contains("+    @Test\n"));
    browser.click("//p[@class='notice']/a");
    browser.wait_for("//*[contains(., 'A language model wrote the test')]");

    // The job is found again, with its report. Asked afresh, the model is silent, and the old tests go at once.
    let typed = || ["//textarea[@name='report']", "//input[@name='fix']"].map(|field| browser.value(field));
    let open_latest = |state: &str| {
        browser.open(&format!("{}/reproduce", server.url));
        assert_eq!(typed(), ["", ""]);
        browser.click(&format!("//*[@id='latest']//li[@data-state='{state}']/a"));
        browser.wait_for("//input[@name='fix'][@value='HEAD']");
        assert_eq!(typed(), ["<b>Twice</b> gives 9", "HEAD"]);
    };
    open_latest("done");
    browser.wait_for("//*[@role='status'][starts-with(., 'Done')]");
    let asked = model.asked().len();
    is_silent.store(true, Ordering::SeqCst);
    browser.click("//input[@name='again']");
    browser.click("//button[@name='start']");
    browser.wait_for("//*[@role='status'][starts-with(., 'Asking')]");
    assert_eq!(browser.texts(".test"), [""; 0]);
    eventually(|| (model.asked().len() > asked).then_some(()));
    open_latest("running");
    browser.click("//button[.='Cancel'][not(@hidden)]");
    browser.wait_for("//*[@role='status'][.='Cancelled.']");
    open_latest("cancelled");
    browser.wait_for("//*[@role='status'][.='Cancelled.']");

    browser.press("//input[@name='at']", &format!("absent{}", Browser::ENTER));
    browser.wait_for("//*[@role='status'][contains(., 'has no commit')]");
    browser.reload();
    browser.wait_for("//*[@role='status'][contains(., 'has no commit')]");
    browser.wait_for("//input[@name='at'][@value='absent']");
    assert_eq!(browser.errors(), Vec::<Value>::new());

    // A report may be private.
    let job = browser.on("//form", "found.dataset.draft");
    let public = Served::start(&bug.regminer, &["--public"]);
    assert_eq!(public.get(&format!("/api/v1/reproductions/{}", job.as_str().unwrap())).status(), 401);
}
