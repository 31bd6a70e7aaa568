//! The pages, in a real browser.

use regminer::{model::Digest, store::Store};

use crate::support::{Browser, Regminer, Served, put_records, record, sample};

const MARKUP: &str = "<img src=x onerror=alert(1)> <b>bold</b>";

#[test]
fn results_follow_typing_and_a_public_server_asks_for_a_token_before_it_runs() {
    let regminer = Regminer::new();
    put_records(&Store::open(regminer.data()).unwrap(), [record(&format!("Flush {MARKUP}")), record("Close")]);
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
    browser.wait_for("//*[@id='run-status'][contains(., 'unknown or revoked')]");
}

#[test]
fn run_shows_the_console_and_four_verdicts_and_the_package_downloads() {
    let (regminer, id) = (sample().copy(), sample().id("JournalTest"));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    browser.open(&format!("{}/regressions/{id}", server.url));
    browser.click("//button[.='Run']");
    browser.wait_for("//*[@id='run-status'][contains(., 'Done') or contains(., 'could not')]");
    assert_eq!(browser.texts("#run-status"), ["Done. It behaves as recorded."]);
    assert_eq!(browser.texts("output"), ["Rerun: pass", "Rerun: fail", "Rerun: fail", "Rerun: pass"]);
    assert!(browser.texts("#console")[0].contains("JournalTest"));

    let downloaded = browser.download("//a[.='Download package']", &format!("regminer-{id}.tar.zst"));
    assert_eq!(regminer.json(&["pack", &id])["sha256"], Digest::of(downloaded).to_string());
    assert_eq!(browser.errors(), [""; 0]);
}
