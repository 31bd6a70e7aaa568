use super::{hold, status, tripling};
use crate::support::{Browser, Served, TlsProxy};

#[test]
fn behind_a_tls_proxy_a_public_server_asks_for_tokens_and_its_pages_tell_when_it_is_gone() {
    let (regminer, id) = (tripling().copy(), tripling().id("CalcTest"));
    let secret = regminer.json(&["token", "create", "tester"])["token"].as_str().unwrap().to_owned();
    let server = Served::start(&regminer, &["--public"]);
    let address = server.url.trim_start_matches("http://").to_owned();
    let (proxy, browser) = (TlsProxy::start(&address), Browser::start());
    let session = |text: &str| format!("//button[@id='session'][.='{text}']");
    let enter = |words: &str, secret: &str| {
        let input = format!("//dialog[@open][contains(., '{words}')]//input");
        browser.press(&input, &format!("{secret}{}", Browser::ENTER));
    };

    browser.open(&format!("https://{}/?page=9", proxy.address));
    browser.click("//h3/a");
    assert!(!browser.download("//a[.='Download package']", &format!("regminer-{id}.tar.zst")).is_empty());
    browser.click("//button[.='Run']");
    enter("need a token", "regminer_wrong");
    browser.click("//dialog[@open][contains(., 'unknown or revoked')]//button[.='Not now']");
    status(&browser, "run", "It could not run: the token is unknown or revoked");
    assert_eq!(browser.texts("#run .status code"), ["regminer token"]);
    browser.click(&session("Sign in"));
    enter("need a token", "wrong");
    browser.click("//dialog[@open][contains(., 'unknown or revoked')]//button[.='Not now']");

    // Two requests wait for one token, and a double click adds no third.
    browser.press("//textarea[@name='text']", "First");
    browser.press("//input[@name='tag']", "twice");
    browser.double_click("//button[.='Comment']", || drop(browser.wait_for("//dialog[@open]")));
    browser.on("//form[@id='add-tag']", "found.requestSubmit()");
    enter("need a token", &secret);
    browser.wait_for(&session("Sign out tester"));
    browser.wait_for("//*[@id='annotations'][contains(., 'First')][contains(., 'twice')]");
    assert_eq!(browser.texts("#annotations b"), ["tester"; 2]);

    let lock = hold(&regminer, &format!("{id}-ric"));
    browser.click("//form[@id='ric-reduce']/button[.='Reduce']");
    status(&browser, "ric-reduce", "Running…");
    drop(server);
    status(&browser, "ric-reduce", "The server does not answer");
    assert!(browser.texts("#offline")[0].contains("may be out of date"));
    let _server = Served::listening(&regminer, &address, &["--public", "--no-analysis"]);
    browser.wait_for("//*[@id='offline'][.='']");
    drop(lock);
    status(&browser, "ric-reduce", "Done. It found 2 lines");

    regminer.json(&["token", "revoke", "tester"]);
    browser.press("//textarea[@name='text']", &format!("Second\t{}", Browser::ENTER));
    browser.click("//dialog[@open][contains(., 'unknown or revoked')]//button[.='Not now']");
    browser.wait_for(&session("Sign in"));
    assert_eq!(browser.value("//textarea[@name='text']"), "Second");
}
