use regminer::model::Digest;
use serde_json::json;

use super::{MARKUP, hold, status, tripling};
use crate::support::{Browser, CALC, Regminer, Served, sample};

const PATCH: &str = "//textarea[@name='patch']";
const COMMENT: &str = "//textarea[@name='text']";

#[test]
fn run_shows_the_console_and_four_verdicts_and_the_package_downloads() {
    let (regminer, id) = (sample().copy(), sample().id("JournalTest"));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    browser.open(&server.url);
    browser.press("//input[@name='q']", "tag:io restart");
    browser.wait_for("//*[@id='count'][.='1 regression']");
    browser.click("//h3/a");
    browser.click("//button[.='Run']");
    status(&browser, "run", "Done. It behaves as recorded.");
    assert_eq!(browser.texts("output"), ["Rerun: pass", "Rerun: fail", "Rerun: fail", "Rerun: pass"]);
    assert!(browser.texts("#run .console")[0].contains("JournalTest"));

    let downloaded = browser.download("//a[.='Download package']", &format!("regminer-{id}.tar.zst"));
    assert_eq!(regminer.json(&["pack", &id])["sha256"], Digest::of(downloaded).to_string());

    // A page finds a job that began before it was opened.
    let long = server.post(&format!("/api/v1/regressions/{id}/runs"), r#"{"times": 5000}"#);
    assert_eq!(long.send().unwrap().status(), 202);
    browser.open(&format!("{}/regressions/{id}", server.url));
    browser.click("//form[@id='run']/button[.='Cancel'][not(@hidden)]");
    status(&browser, "run", "Cancelled.");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_change_is_reduced_edited_and_checked_and_the_diff_holds_still() {
    let (regminer, id) = (tripling().copy(), tripling().id("CalcTest"));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    let button = |name: &str| format!("//form[@id='ric-reduce']/button[.='{name}']");
    let excerpt = |state: &str| format!("//*[@id='ric-critical']/*[contains(@class, 'excerpt {state}')]");
    let on_line = |code: &str, name: &str| format!("//*[@id='ric-diff']//td[contains(., '{code}')]/button[.='{name}']");
    let annotations = || regminer.json(&["annotate", &id])["annotations"].as_array().map_or(0, Vec::len);
    browser.open(&format!("{}/regressions/{id}", server.url));
    browser.click(&button("Reduce"));
    status(&browser, "ric-reduce", "Done. It found 2 lines");
    let colour = |xpath| browser.on(xpath, "getComputedStyle(found).color");
    assert_ne!(colour("//form[@id='ric-reduce']//*[@data-tone != '']"), colour("//form[@id='ric-reduce']"));
    assert_eq!(browser.texts("#ric .steps li span")[..2], ["has no effect", "reproduces"]);
    assert_eq!(browser.texts("#ric-diff .critical.removed :is(.keyword, .number)"), ["int", "2"]);
    browser.click("//form[@id='ric-reduce']//option[.='ddmin']");
    browser.click(&button("Reduce"));
    status(
        &browser,
        "ric-reduce",
        "The stored one is kept, as it is smaller: it has 2 lines. This search found 6 lines",
    );

    // With nothing edited, the page starts no check, and one that is asked for stores nothing.
    browser.click(&button("Check edits"));
    assert_eq!(browser.texts("#ric-reduce[data-busy]"), [""; 0]);
    regminer.run(&["annotate", &id, "--check"]).exits(0).says("not stored");
    assert_eq!(annotations(), 0);

    // An added run of lines is undone by the button in its place, which leaves its critical neighbour alone.
    let place = browser.point_at(&on_line("int zero", "Add"));
    browser.double_click(&on_line("int zero", "Add"), || drop(browser.wait_for(&excerpt("added"))));
    assert!((browser.place(&on_line("int zero", "Reject"))[1] - place[1]).abs() < 1.0);
    browser.click(&on_line("int zero", "Reject"));
    assert!((browser.place(&on_line("int zero", "Add"))[1] - place[1]).abs() < 1.0);
    assert_eq!((browser.texts("#ric .excerpt .chip"), annotations()), (vec!["recommended".to_owned()], 2));

    // The line that uses `zero`, without the one that declares it.
    regminer.json(&["annotate", &id, "--add", "Calc.java:7"]);
    browser.reload();
    browser.click(&button("Check edits"));
    status(&browser, "ric-reduce", "Done.");
    let errors = &browser.texts(".checked[data-tone=bad] pre")[0];
    assert!(errors.starts_with("Calc.java:7: cannot find symbol") && errors.ends_with("factor + zero;"), "{errors}");
    browser.click(&format!("{}//button[.='Reject']", excerpt("added")));
    browser.wait_for("//section[@id='ric'][not(.//*[contains(@class, 'checked')])]");
    assert_eq!(browser.texts("#ric-reduce .status"), [""]);

    browser.click(&format!("{}//button[.='Reject']", excerpt("recommended")));
    browser.press(&format!("{}//button[.='Confirm']", excerpt("rejected")), Browser::ENTER);
    browser.wait_for(&excerpt("confirmed"));
    browser.click(&button("Check edits"));
    browser.wait_for("//*[contains(@class, 'checked')][@data-tone='good'][contains(., 'fails as it does at ric')]");
    browser.press(COMMENT, &format!("{MARKUP}\t{}", Browser::ENTER));
    browser.wait_for("//*[@id='annotations'][contains(., 'commented')]");
    assert_eq!(browser.texts("#annotations .said").pop().unwrap(), format!("commented: {MARKUP}"));
    browser.press("//input[@name='tag']", &format!("sums{}", Browser::ENTER));
    browser.click("//button[.='Dispute']");
    browser.wait_for("//*[@id='annotations'][contains(., 'disputed the tag sums')]");

    browser.click(&format!("{}//a", excerpt("confirmed")));
    browser.wait_for("//nav[@aria-label='Version']/a[@aria-current][.='ric']");
    assert!(browser.texts("tr:target")[0].contains("factor = 3") && !browser.texts(".code .ran").is_empty());
    assert_eq!(browser.errors(), [""; 0]);
}

fn replacing(path: &str, old: &str, new: &str) -> String {
    format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n")
}

#[test]
fn typed_text_stays_and_the_verdict_on_a_patch_is_whole_and_lasts_as_long_as_its_text() {
    let (regminer, id) = (tripling().copy(), tripling().id("CalcTest"));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    let factor = |value: &str| replacing(CALC, "int factor = 3;", &format!("int factor = {value};"));
    let try_patch = |patch: &str| {
        browser.retype(PATCH, patch);
        assert_eq!(browser.texts("#grade :is(.status, .outcome)"), ["", ""]);
        browser.click("//button[.='Apply and test']");
    };
    let typed = || [browser.value(PATCH), browser.value(COMMENT)];
    browser.open(&format!("{}/regressions/{id}", server.url));
    browser.click("//details[@id='try']/summary");
    browser.press(COMMENT, "Half a thought");
    try_patch("no diff");
    status(&browser, "grade", "It does not apply");
    browser.click("//a[.='Side by side']");
    browser.wait_for("//table[@class='code split']");
    assert_eq!(typed(), ["no diff", "Half a thought"]);
    browser.click("//a[.='Files']");
    browser.click("//a[.='Overview']");
    status(&browser, "grade", "It does not apply");
    assert_eq!(typed(), ["no diff", "Half a thought"]);

    try_patch(&factor("two"));
    status(&browser, "grade", "It does not compile");
    assert!(browser.texts("#grade .outcome pre")[0].starts_with("Calc.java:5: cannot find symbol"));

    try_patch(&(factor("2") + &replacing("pom.xml", "</project>", "</project> ")));
    status(&browser, "grade", "With 1 file ignored, it fixes the bug");
    assert_eq!(browser.texts("#grade:has([data-tone=warn]) .outcome li"), ["pom.xml"]);

    let hello = |text: &str| format!("    static String hello() {{ return \"{text}\"; }}");
    try_patch(&(factor("2") + &replacing("src/main/java/demo/Text.java", &hello("hello"), &hello("bye"))));
    status(&browser, "grade", "It breaks other tests");
    let broken = browser.texts("#grade:has([data-tone=bad]) .outcome li");
    assert_eq!(broken, ["demo.TextTest#greets", "demo.TextTest#greetsAgain"]);

    try_patch(&factor("2; java.util.concurrent.locks.LockSupport.park()"));
    status(&browser, "grade", "Running the regression's own tests");
    browser.click("//form[@id='grade'][progress[not(@hidden)]]/button[.='Cancel']");
    status(&browser, "grade", "Cancelled.");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_catalogued_entry_is_downloaded_analysed_and_replayed_on_a_page_that_keeps_up() {
    let (regminer, id) = (Regminer::new(), tripling().id("CalcTest"));
    let mut entry = json!(tripling().record("CalcTest"));
    let line = json!({ "start": 5, "count": 1 });
    let changes = json!([{ "path": CALC, "old": line, "new": line }]);
    entry["critical"]["rfc"] = json!({ "changes": changes, "lines": 2, "minimal": true });
    std::fs::write(regminer.path("facts.jsonl"), entry.to_string()).unwrap();
    regminer.json(&["import", "facts.jsonl"]);
    let mirror = tripling().repository.parent().unwrap().to_str().unwrap();
    let (server, browser) = (Served::as_usual(&regminer, &["--mirror", mirror]), Browser::start());
    let [verifying, reducing] = [&id, &format!("{id}-rfc")].map(|lock| hold(&regminer, lock));
    let download = "//button[.='Download package']";

    browser.open(&format!("{}/regressions/{id}", server.url));
    browser.press(COMMENT, "Half a thought");
    browser.click(download);
    status(&browser, "run", "Running…");
    browser.click("//form[@id='run']/button[.='Cancel']");
    status(&browser, "run", "Cancelled.");
    assert!(browser.texts("#facts .chip").contains(&"catalogued".into()));
    drop(verifying);
    assert!(!browser.download(download, &format!("regminer-{id}.tar.zst")).is_empty());
    assert!(browser.texts("#facts .chip").contains(&"verified".into()));

    browser.wait_for("//*[@id='rfc-critical']//*[.='Running in the background']");
    assert!(browser.texts("#rfc-critical > p")[0].starts_with("These lines came with the record"));
    assert!(browser.texts("#ric-critical b")[0].starts_with("2 of 6"));
    assert!(browser.texts("#doubts .ongoing")[0].contains("comes to this soon"));
    drop(reducing);
    browser.wait_for("//main[not(.//*[@data-live])]");
    assert_eq!((browser.texts(".ongoing").len(), browser.texts("#rfc .excerpt").len()), (0, 1));
    assert_eq!(browser.value(COMMENT), json!("Half a thought"));

    browser.click("//a[.='Timeline']");
    browser.wait_for("//*[@id='step'][starts-with(., 'Replay')]");
    assert_eq!(browser.texts("ol.dots li:not(.year)"), ["wc", "ric", "3 commits not tried", "buggy", "rfc"]);
    browser.click("//button[.='From the start']");
    browser.click("//*[@id='point']/pre[@aria-label='Log']");
    browser.press_focused(Browser::RIGHT);
    assert!(browser.texts("#step")[0].starts_with("Step 2 of"));
    assert_eq!(browser.errors(), [""; 0]);
}
