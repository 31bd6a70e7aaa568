//! The pages, in a real browser.

use regminer::{
    model::{Digest, Framework, Record, SummaryBy},
    store::Store,
};

use crate::support::{Browser, GATE, Gate, Project, Regminer, Served, put_records, record, sample};

const MARKUP: &str = "<img src=x onerror=alert(1)> <b>bold</b>";

#[test]
fn results_follow_typing_and_a_public_server_asks_for_a_token_before_it_runs() {
    let regminer = Regminer::new();
    let title = format!("Flush {MARKUP}");
    let flush = Record { summary: title.clone(), summary_by: SummaryBy::Person, ..record(&title) };
    put_records(&Store::open(regminer.data()).unwrap(), [flush, record("Close")]);
    let (server, browser) = (Served::start(&regminer, &["--public"]), Browser::start());

    browser.open(&server.url);
    assert_eq!(browser.texts("#count"), ["2 regressions"]);
    browser.press("//body", "/flushing");
    browser.wait_for("//mark[.='Flush']");
    assert_eq!(browser.texts(".hits h3"), [format!("Flush {MARKUP}")]);
    browser.press("//h3/a", Browser::ENTER);
    browser.wait_for("//form[@id='run']");
    assert_eq!(browser.texts("h1"), [format!("Flush {MARKUP}")]);
    assert_eq!((browser.texts("main img"), browser.errors()), (vec![], vec![]));

    browser.click("//button[.='Run']");
    browser.press("//dialog[@open]//input", &format!("regminer_wrong{}", Browser::ENTER));
    browser.click("//dialog[@open][contains(., 'unknown or revoked')]//button[.='Not now']");
    browser.wait_for("//form[@id='run']/*[@role='status'][contains(., 'unknown or revoked')]");

    browser.click("//a[.='Download package']");
    browser.click("//dialog[@open]//button[.='Not now']");
    browser.wait_for("//form[@id='run']/*[@role='status'][contains(., 'could not be packed')]");
    browser.click("//button[.='Sign in']");
    browser.press("//dialog[@open][contains(., 'need a token')]//input", &format!("wrong{}", Browser::ENTER));
    browser.wait_for("//dialog[@open][contains(., 'unknown or revoked')]");
}

#[test]
fn run_shows_the_console_and_four_verdicts_and_the_package_downloads() {
    let (regminer, id) = (sample().copy(), sample().id("JournalTest"));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    browser.open(&server.url);
    browser.press("//input[@name='q']", "tag:io restart");
    browser.wait_for("//*[@id='count'][.='1 regression']");
    browser.click("//h3/a");
    browser.click("//button[.='Run']");
    browser.wait_for("//form[@id='run']/*[@role='status'][contains(., 'Done') or contains(., 'could not')]");
    assert_eq!(browser.texts("#run .status"), ["Done. It behaves as recorded."]);
    assert_eq!(browser.texts("output"), ["Rerun: pass", "Rerun: fail", "Rerun: fail", "Rerun: pass"]);
    assert!(browser.texts("#console")[0].contains("JournalTest"));

    let downloaded = browser.download("//a[.='Download package']", &format!("regminer-{id}.tar.zst"));
    assert_eq!(regminer.json(&["pack", &id])["sha256"], Digest::of(downloaded).to_string());

    // A page finds a job that began before it was opened.
    let long = server.post(&format!("/api/v1/regressions/{id}/runs"), r#"{"times": 5000}"#);
    assert_eq!(long.send().unwrap().status(), 202);
    browser.open(&format!("{}/regressions/{id}", server.url));
    browser.click("//form[@id='run']/button[.='Cancel'][not(@hidden)]");
    browser.wait_for("//form[@id='run']/*[@role='status'][.='Cancelled.']");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_change_is_reduced_on_a_grid_and_annotated_on_its_diff_and_a_patch_is_tried() {
    let (regminer, id) = (sample().copy(), sample().id("StoreTest"));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    let within_ric = |xpath: &str| format!("//section[@id='ric']{xpath}");
    browser.open(&format!("{}/regressions/{id}?view=split", server.url));
    browser.click(&within_ric("//button[.='Reduce']"));
    browser.wait_for(&within_ric("//*[@role='status'][starts-with(., 'Done')]"));
    assert_eq!(browser.texts("#ric .steps li span")[..2], ["has no effect", "reproduces"]);
    assert!(browser.texts("#ric-diff .critical.removed")[0].contains("public synchronized String getOrLoad"));
    assert_eq!(browser.texts("#ric-diff .critical.removed .keyword"), ["public", "synchronized"]);

    browser.click("//*[@id='ric-diff']//button[.='Add']");
    browser.wait_for(&within_ric("//*[contains(@class, 'excerpt added')]"));
    browser.click(&within_ric("//*[contains(@class, 'excerpt recommended')]//button[.='Reject']"));
    browser.wait_for(&within_ric("//*[contains(@class, 'excerpt rejected')]"));
    browser.press(&within_ric("//*[contains(@class, 'excerpt rejected')]//button[.='Confirm']"), Browser::ENTER);
    browser.wait_for(&within_ric("//*[contains(@class, 'excerpt confirmed')]"));
    browser.click(&within_ric("//*[contains(@class, 'excerpt added')]//button[.='Reject']"));
    browser.wait_for("//*[@id='ric-critical'][not(.//*[contains(@class, 'excerpt added')])]");
    browser.click(&within_ric("//button[.='Check edits']"));
    browser.wait_for(&within_ric("//p[contains(@class, 'checked')][contains(., 'fails as it does at ric')]"));
    browser.press("//textarea[@name='text']", &format!("{MARKUP}\t{}", Browser::ENTER));
    browser.wait_for("//*[@id='annotations'][contains(., 'commented')]");
    browser.click("//button[.='Dispute']");
    browser.wait_for("//*[@id='tags']//s[.='concurrency']");
    assert_eq!(browser.texts("#annotations .said")[5], format!("commented: {MARKUP}"));
    assert_eq!(regminer.json(&["annotate", &id])["annotations"].as_array().unwrap().len(), 7);

    browser.click("//details[@id='try']/summary");
    browser.press("//textarea[@name='patch']", &format!("no diff\t{}", Browser::ENTER));
    browser.wait_for("//form[@id='grade']/*[starts-with(., 'It does not apply')]");
    browser.click(&within_ric("//*[contains(@class, 'excerpt confirmed')]//a"));
    browser.wait_for("//nav[@aria-label='Version']/a[@aria-current][.='ric']");
    assert!(
        browser.texts("tr:target")[0].contains("public String getOrLoad") && !browser.texts(".code .ran").is_empty()
    );
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn mining_is_started_stopped_and_resumed_across_restarts_and_its_search_is_replayed() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Gate", GATE).class("Calc", "static int twice(int n) { return n * 2; }").commit("Start");
    project.edit("Calc", "n * 2", "n * n").commit(MARKUP);
    project.file("NOTES", "").commit("Take notes");
    project.file("NOTES", "More").commit("Take more notes");
    project.edit("Calc", "n * n", "n * m").commit("Garble");
    project.edit("Calc", "n * m", "n * n").commit("Mend the build");
    let test = format!(r#"Gate.pass("test"); System.out.println({MARKUP:?}); assertEquals(6, Calc.twice(3));"#);
    project.edit("Calc", "n * n", "n + n").test("CalcTest", &[("doubles", &test)]).commit("Fix twice");
    let (regminer, browser) = (Regminer::new(), Browser::start());
    let start = || {
        let server = Served::start(&regminer, &[]);
        browser.open(&format!("{}/mining", server.url));
        server
    };
    let wait_until = |state: &str| browser.wait_for(&format!("//*[@data-state='{state}']"));

    let server = start();
    browser.press("//textarea", &format!("/nowhere{}", Browser::ENTER));
    browser.wait_for("//*[@role='alert'][starts-with(., 'Cannot add /nowhere')]");
    browser.open(&format!("{}/mining", server.url));
    browser.press("//textarea", &format!("{}{}", project.source(), Browser::ENTER));
    wait_until("running");
    browser.click("//button[.='Stop']");
    wait_until("stopped");
    drop(server);

    let server = start();
    assert_eq!(browser.texts(".state"), ["stopped"]);
    assert_eq!(
        (server.json("/api/v1/jobs").to_string().contains("mine"), &server.json("/api/v1/regressions")["total"]),
        (false, &0.into())
    );
    browser.click("//button[@data-action='start']");
    wait_until("running");
    drop(server);

    // Until now the gate was closed, so that mining could not end.
    let server = start();
    Gate::open_below(server.id(), |_| true);
    wait_until("done");
    assert_eq!(browser.texts(".funnel tr:last-child"), ["1regressions"]);
    // The killed servers left failed requests.
    browser.errors();
    browser.click("//ul[contains(@class, 'finds')]//a[starts-with(., 'CalcTest.doubles fails')]");
    browser.wait_for("//details[@id='between'][contains(., '4 commits between')]");
    assert_eq!(browser.texts("#ric .message"), [MARKUP]);

    browser.click("//a[.='Timeline']");
    browser.wait_for("//*[@id='step'][starts-with(., 'Replay')]");
    assert_eq!(browser.texts("ol .pass, ol .fail.role"), ["wc", "ric", "buggy", "rfc"]);
    assert_eq!((browser.texts("ol .unknown").len(), browser.texts("ol .inferred").len()), (1, 1));
    browser.click("//button[.='Next']");
    assert_eq!((browser.texts("#point h2"), browser.texts(".later").len()), (vec!["Fix twice".to_owned()], 6));
    browser.press("//body", &Browser::RIGHT.repeat(2));
    assert!(
        browser.texts("#point h2") == ["Garble"] && browser.texts("#point .console")[0].contains("cannot find symbol")
    );
    browser.click("//button[.='Previous']");
    assert!(browser.texts("#step")[0].starts_with("Step 2 of"));
    browser.click("//ol//button[.='ric']");
    assert!(browser.texts("#point h2") == [MARKUP] && browser.texts("#point .console")[0].contains(MARKUP));
    assert_eq!((browser.texts("main img, main pre b"), browser.errors()), (vec![], vec![]));
}

#[test]
fn a_package_is_imported_and_charted_and_the_explorer_asks_for_it() {
    let regminer = sample().packed("JournalTest", "bug.tar.zst");
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    browser.open(&format!("{}/dataset", server.url));
    assert_eq!(browser.texts("h1"), ["The dataset is empty"]);
    browser.press("//input[@type='file']", &regminer.path("bug.tar.zst"));
    browser.click("//button[.='Import']");
    browser.click("//ul[@class='bars']//a[span='io']");
    browser.wait_for("//*[@id='count'][.='1 regression']");

    browser.open(&format!("{}/explorer", server.url));
    browser.click("//details[@id='get_regression']/summary");
    browser.click("//details[@id='get_regression']//button");
    browser.wait_for("//details[@id='get_regression']//pre[contains(., '\"status\": \"packaged\"')]");
    assert_eq!(browser.errors(), [""; 0]);
}
