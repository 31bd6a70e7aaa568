//! The pages, in a real browser. Each test makes many checks, as a browser, a server and a JVM take time to start.

mod dataset;
mod mining;
mod regression;
mod search;
mod session;

use std::{
    fs::{self, File},
    sync::LazyLock,
};

use regminer::model::Framework;

use crate::support::{Browser, Mined, Project, Regminer};

const MARKUP: &str = "<img src=x onerror=alert(1)> <b>bold</b>";

/// A project with one regression. Of the three lines in a row that ric changes, only the first matters.
fn tripling() -> &'static Mined {
    static TRIPLING: LazyLock<Mined> = LazyLock::new(|| {
        let mut project = Project::maven(Framework::Junit4);
        let twice = "static int twice(int n) {\nint factor = 2;\nint offset = 0;\nreturn n * factor + offset;\n}";
        project.class("Calc", twice).class("Text", "static String hello() { return \"hello\"; }");
        let greets = r#"assertEquals("hello", Text.hello());"#;
        project.test("TextTest", &[("greets", greets), ("greetsAgain", greets)]).commit("Start");
        project.edit("Calc", "2;\nint offset", "3;\nint zero").edit("Calc", "+ offset", "+ zero").commit("Tune twice");
        for note in ["One", "Two", "Three", "Four"] {
            project.file("NOTES", note).commit(&format!("Note {note}"));
        }
        project.edit("Calc", "= 3", "= 1 + 1").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
        project.commit("Fix twice");
        project.edit("Text", "return", "return (String)").test("CastTest", &[("casts", greets)]).commit("Fix a cast");
        Mined::of("tripling", &project)
    });
    &TRIPLING
}

/// Takes one of the data folder's locks, as another process would. A job that needs it waits until it is dropped.
fn hold(regminer: &Regminer, lock: &str) -> File {
    let locks = regminer.data().join("turns");
    let file = fs::create_dir_all(&locks).and_then(|()| File::create(locks.join(lock))).unwrap();
    file.lock().unwrap();
    file
}

/// Waits until a form's status starts with these words. It fails at once if the form ends in another way.
#[track_caller]
fn status(browser: &Browser, form: &str, words: &str) {
    let status = format!("//form[@id='{form}']//*[@role='status']");
    let wanted = format!("starts-with(., \"{words}\")");
    let text = browser.on(&format!("{status}[{wanted} or @data-tone != '']"), "found.textContent");
    assert!(text.as_str().unwrap().starts_with(words), "{text} {:?}", browser.texts(&format!("#{form} .outcome")));
}
