use regminer::model::Framework;
use serde_json::json;

use super::{MARKUP, hold, status, tripling};
use crate::support::{Browser, GATE, Gate, Pom, Project, Regminer, Served};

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
    browser.press("//textarea", &format!("{}{}", project.source(), Browser::ENTER));
    wait_until("running");
    let second = browser.double_click("//button[.='Stop']", || drop(wait_until("stopped")));
    assert!(second == "Resume" || second == "Start", "{second}");
    browser.wait_for("//main[not(.//*[@data-busy])]");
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
    let suffix = browser.on("//body[@data-offline]//*[.='running']", "getComputedStyle(found, '::after').content");
    assert_eq!(suffix, "\" (when last seen)\"");

    // Until now the gate was closed, so that mining could not end.
    let server = start();
    Gate::open_below(server.id(), |_| true);
    wait_until("done");
    assert_eq!(browser.texts(".funnel tr:last-child"), ["1regression"]);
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
fn a_project_is_one_card_with_its_limits_its_regressions_and_the_fate_of_each_commit() {
    let regminer = tripling().copy();
    let path = tripling().repository.to_str().unwrap();
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    let open = || browser.open(&format!("{}/mining", server.url));
    let add = |lines: &str| {
        browser.on("//textarea", &format!("found.value = {lines:?}"));
        browser.click("//button[.='Add and start']");
    };
    let done = |limits: &str| {
        browser.wait_for(&format!(
            "//main[not(.//*[@data-busy])]//*[@data-state='done'][details/summary='Limits: {limits}']"
        ))
    };
    let explain = |hash: &str| browser.retype("//input[@name='commit']", &format!("{hash}{}", Browser::ENTER));

    open();
    add(&format!("{path}\nmissing/../folder\n{path}/../demo/\n{path}/.git\nfile://{path}"));
    status(&browser, "add", "Added 4 of 5 lines");
    assert!(browser.texts("#add .outcome li")[0].starts_with("Cannot add missing/../folder: "));
    assert_eq!(browser.value("//textarea"), "missing/../folder");
    done("none");
    assert_eq!((browser.texts(".project").len(), browser.texts("#total")), (1, vec!["1".to_owned()]));

    browser.click("//button[.='Remove']");
    browser.wait_for("//main[not(.//*[@data-state]) and not(.//*[@data-busy])]");
    browser.click("//form[@id='add']//summary");
    browser.on("//form[@id='add']//input[@name='since']", "found.value = '2099-01-01'");
    add(path);
    done("fixes since 2099-01-01");
    // The form is blank again, and does not wipe the project's limits.
    assert_eq!(browser.value("//form[@id='add']//input[@name='since']"), "");
    add(&format!("# Again\n{path}"));
    done("fixes since 2099-01-01");
    assert_eq!(browser.value("//textarea"), "# Again");
    assert_eq!(browser.texts(".funnel .regressions, #total, .all"), ["1", "0regressions", "Search its 1 regression"]);
    let since = "//form[contains(@class, 'limits')]//input[@name='since']";
    assert_eq!(browser.value(since), "2099-01-01");
    browser.click("//*[@data-state]//summary");
    browser.on(since, "found.value = ''");
    browser.click("//button[.='Apply and start']");
    done("none");
    for link in ["Search its 1 regression", "Search them"] {
        browser.click(&format!("//a[.='{link}']"));
        assert!(browser.value("//input[@name='q']").as_str().unwrap().contains("project:demo"));
        assert_eq!(browser.texts("#count"), ["1 regression"]);
        open();
    }

    browser.click("//table[@class='funnel']//a[contains(., 'already passes at the parent')]");
    browser.wait_for("//h2[starts-with(., '1 commit where')]");
    browser.click("//ol[@class='fates']//a[contains(., 'Fix a cast')]");
    browser.wait_for("//*[@id='fate'][contains(., 'gave no regression')]//code[.='demo.CastTest#casts']");
    let record = tripling().record("CalcTest");
    explain(&record.rfc.short());
    browser.wait_for(&format!("//*[@id='fate']//a[@href='/regressions/{}']", record.id));
    explain("HEAD");
    browser.wait_for("//*[@data-tone='bad'][contains(., 'not a commit hash')]");
    explain(&record.buggy.short());
    browser.click("//*[@id='fate'][contains(., 'has not been mined')]//button[.='Mine it as a fix']");
    browser.wait_for("//*[@id='fate'][contains(., 'gave no regression')]");

    // Its build is on another branch, and does not compile there.
    let mut broken = Project::empty();
    // At this date, no newer JDK is worth a try.
    broken.date("2016-01-01").file("README", "").commit("Start");
    broken.branch("java").pom(&Pom::new(Framework::Junit4));
    broken.class("Calc", "static int twice(int n) { return n * m; }").commit("Add twice");
    broken.edit("Calc", "n * m", "n + m").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    broken.commit("Fix twice");
    broken.checkout("main");
    open();
    add(broken.source());
    status(&browser, "add", "Added 0 of 1 line.");
    assert!(browser.texts("#add .outcome li")[0].ends_with("if another branch has one, name that branch."));
    browser.press("//form[@id='add']//input[@name='rev']", &format!("java{}", Browser::ENTER));
    browser.click("//*[@data-state='does not build'][contains(., 'settings.xml')]//a[.='Read the errors and logs']");
    browser.click("//ol[@class='fates']/li[contains(pre, 'cannot find symbol')]//a");
    browser.wait_for("//pre[@id='log'][contains(., 'Calc.java:4')]");

    open();
    let id = server.json("/api/v1/projects")[1]["id"].as_str().unwrap().to_owned();
    let _lock = hold(&regminer, &format!("project-{id}"));
    browser.click("//button[.='Try these commits again']");
    browser.wait_for("//*[@data-state='running']");
    let retried = server.json(&format!("/api/v1/projects/{id}"));
    assert_eq!((&retried["retry"], &retried["rev"]), (&json!(["fix-unbuildable"]), &json!("java")));

    let one_is_left = || drop(browser.wait_for("//*[@id='projects'][count(*[@data-path]) = 1]"));
    assert_eq!(browser.double_click("//button[.='Remove']", one_is_left), "Remove");
    browser.wait_for("//main[not(.//*[@data-busy])]");
    assert_eq!(server.json("/api/v1/projects").as_array().unwrap().len(), 1);
}
