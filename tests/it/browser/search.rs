use regminer::{
    model::{Record, SummaryBy},
    store::Store,
};

use super::MARKUP;
use crate::support::{Browser, Regminer, Served, calculator, put_records, record};

const QUERY: &str = "//input[@name='q']";

#[test]
fn results_follow_typing_back_returns_to_them_and_filters_are_near() {
    let regminer = Regminer::new();
    let tagged = |fix: String| Record {
        tags: vec!["io".into()],
        summary: fix.clone(),
        summary_by: SummaryBy::Person,
        ..record(&fix)
    };
    let records = (0..45).map(|at| if at < 30 { tagged(format!("Mend {at}")) } else { record(&format!("Mend {at}")) });
    put_records(&Store::open(regminer.data()).unwrap(), records.chain([tagged(format!("Flush {MARKUP}"))]));
    let (server, browser) = (Served::start(&regminer, &[]), Browser::start());
    let count = |text: &str| browser.wait_for(&format!("//*[@id='count'][.='{text}']"));

    browser.open(&server.url);
    count("46 regressions");
    browser.press("//body", "/flushing");
    browser.wait_for("//mark[.='Flush']");
    assert_eq!(browser.texts(".hits h3"), [format!("Flush {MARKUP}")]);
    browser.press(QUERY, Browser::ENTER);
    browser.retype(QUERY, &format!("mend{}", Browser::ENTER));
    count("45 regressions");
    browser.back();
    count("1 regression");
    assert_eq!(browser.value(QUERY), "flushing");
    browser.press("//h3/a", Browser::ENTER);
    browser.wait_for("//form[@id='run']");
    assert_eq!(browser.texts("h1"), [format!("Flush {MARKUP}")]);
    assert_eq!((browser.texts("main img"), browser.errors()), (vec![], vec![]));

    browser.open(&format!("{}/?q=mend&page=999", server.url));
    assert_eq!((browser.texts(".pages span"), browser.texts(".hits h3").len()), (vec!["Page 3 of 3".into()], 5));
    browser.open(&format!("{}/?q=mend", server.url));
    browser.click("//ol[@class='hits']//a[.='io']");
    count("30 regressions");
    assert_eq!(browser.value(QUERY), "tag:io mend");

    browser.press(QUERY, "");
    let is_in_filters = || {
        browser.press_focused(Browser::TAB);
        !browser.texts(".facets :focus").is_empty()
    };
    assert!(std::iter::repeat_with(is_in_filters).take(5).any(|is_there| is_there));
    browser.resize(500);
    browser.click("//details[@id='filters'][not(@open)]/summary");
    assert!(browser.place("//*[@id='filters'][@open]//li")[1] < browser.place("//ol[@class='hits']/li")[1]);

    // A message keeps its case, and shows no backtick.
    browser.retype(QUERY, "similar:0000");
    browser.wait_for("//*[@id='count'][starts-with(., 'The query cannot be used: no regression')]/code");
    assert!(!browser.texts("#count")[0].contains('`'));
}

#[test]
fn a_newcomer_loads_the_catalogue_pastes_a_long_trace_and_fetches_an_entry() {
    let regminer = Regminer::new();
    let mirror = calculator().repository.parent().unwrap().to_str().unwrap();
    let (server, browser) = (Served::start(&regminer, &["--mirror", mirror]), Browser::start());
    browser.open(&format!("{}/?q=pool", server.url));
    browser.click("//button[.='Load the catalogue']");
    browser.wait_for("//ol[@class='hits']/li");
    browser.click("//button[.='Fetch diffs and files']");
    browser.wait_for("//form[@id='fetch']//li[contains(., 'holds no clone of')]");

    calculator().copy().json(&["dump", "--format", "catalogue", "-o", &regminer.path("facts.jsonl")]);
    regminer.json(&["import", "facts.jsonl"]);
    let paste = "(found.value = 'at demo.CalcTest.doubles(CalcTest.java:9) '.repeat(2000), found.dispatchEvent(new Event('input')))";
    browser.on(QUERY, paste);
    browser.wait_for("//input[@value='at demo.CalcTest.doubles(Unknown)']");
    browser.click("//h3/a[starts-with(., 'CalcTest.doubles')]");
    browser.click("//a[.='Timeline']");
    browser.click("//*[@id='unfetched']//button[.='Fetch diffs and files']");
    browser.wait_for("//*[@id='step'][starts-with(., 'Replay')]");
    assert_eq!(browser.texts("ol .role"), ["wc", "ric", "buggy", "rfc"]);
    browser.click("//a[.='Files']");
    browser.wait_for("//ul[@class='entries']//code[.='pom.xml']");
    browser.click("//a[.='Overview']");
    browser.wait_for("//section[@id='ric']//td[contains(@class, 'added')][contains(., 'n * n')]");
    assert_eq!((browser.texts("#fetch"), browser.errors()), (vec![], vec![]));
}
