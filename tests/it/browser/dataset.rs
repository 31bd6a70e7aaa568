use std::fs;

use regminer::model::{Critical, Record};
use serde_json::json;

use super::{status, tripling};
use crate::support::{Browser, Served, eventually, json_of, record};

#[test]
fn an_import_is_reported_once_and_the_charts_leave_out_nothing_unsaid() {
    let regminer = tripling().packed("CalcTest", "bug.tar.zst");
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    browser.open(&format!("{}/dataset", server.url));
    assert_eq!(browser.texts("h1"), ["The dataset is empty"]);
    browser.press("//input[@type='file']", &regminer.path("bug.tar.zst"));
    browser.double_click("//button[.='Import']", || drop(browser.wait_for("//h1[.='1 regression']")));
    browser.wait_for("//form[@id='import'][not(@data-busy)]");
    assert_eq!(browser.texts("#import .status"), ["Imported bug.tar.zst. Added: 1. Updated: 0. Known already: 0."]);

    let line = |at: usize| {
        let mut record = Record { project: format!("owner/project{at}"), ..record(&format!("Mend {at}")) };
        record.critical.ric = (at < 10).then(|| Critical { changes: Vec::new(), lines: 2, minimal: true });
        format!("{}\n", json!(record))
    };
    fs::write(regminer.path("many.jsonl"), (0..99).map(line).collect::<String>()).unwrap();
    browser.press("//input[@type='file']", &regminer.path("many.jsonl"));
    browser.click("//button[.='Import']");
    status(&browser, "import", "Imported many.jsonl. Added: 99.");
    assert_eq!(browser.texts(".chart:first-child li").len(), 100);
    assert_eq!(
        browser.texts(".chart:last-child p"),
        ["This covers 10 of 100. The others have no critical change yet."]
    );
    browser.click("//summary[.='85 more of 100']");
    browser.click("//ul[@class='bars']//a[span='owner/project98']");
    browser.wait_for("//*[@id='count'][.='1 regression']");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn every_example_of_the_explorer_succeeds_and_an_answer_is_saved() {
    let (regminer, id) = (tripling().copy(), tripling().id("CalcTest"));
    regminer.json(&["critical", &id]);
    regminer.json(&["snapshot", "first"]);
    // With a mirror, no example reaches the network.
    let (server, browser) = (Served::start(&regminer, &["--mirror", &regminer.path(".")]), Browser::start());
    let added = json_of(server.post("/api/v1/projects", json!({ "source": tripling().repository })).send().unwrap());
    eventually(|| {
        (server.json(&format!("/api/v1/projects/{}", added["id"].as_str().unwrap()))["state"] == "done").then_some(())
    });
    let packed = regminer.json(&["pack", &id, "-o", "bug.tar.zst"]);

    browser.open(&format!("{}/explorer", server.url));
    browser.click("//details[@id='get_package']/summary");
    browser.click("//details[@id='get_package']//button");
    let saved = browser.download("//details[@id='get_package']//a[not(@hidden)]", &format!("regminer-{id}.tar.zst"));
    assert_eq!(packed["sha256"], regminer::model::Digest::of(saved).to_string());

    // What would succeed is filled in. The rest asks for a value, or says why it cannot be sent.
    let send_all = "[...found.querySelectorAll('form:valid button:enabled')].map((button) => (button.click(), button.closest('details').id))";
    let sent = browser.on("//main", send_all);
    browser.wait_for("//main[not(.//form[@data-busy])]");
    assert_eq!(browser.texts("details:has(.status[data-tone=bad]) :is(summary code, pre)"), [""; 0]);
    assert_eq!(browser.texts(".status[data-tone=good]").len(), sent.as_array().unwrap().len());
    let unsent = browser.texts("details:has(.status:empty) summary code");
    let is_expected = |path: &String| {
        ["/cluster/", "/reproductions", "/imports"].iter().any(|part| path.contains(part))
            || ["/api/v1/jobs/{id}", "/api/v1/projects/{id}"].contains(&&**path)
    };
    assert!(unsent.iter().all(is_expected), "{unsent:?}");
}
