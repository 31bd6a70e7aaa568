//! Servers that are slow, busy, strict or careless.

use std::{fs, net::TcpListener, time::SystemTime};

use serde_json::json;
use walkdir::{DirEntry, WalkDir};

use super::{RIGHT, Squaring, names};
use crate::support::{Answer, Run, Scripted, cache, with_enough_time};

const KEY: &str = "sk-a-key-that-must-not-leak";

fn troubled_server() -> Scripted {
    Scripted::start(|number, asked| match number {
        0 => {
            Answer::Status(429, "retry-after: 0.1\r\n", format!("slow down, {}", asked.authorization.as_ref().unwrap()))
        }
        1 => Answer::Silence,
        2 => Answer::Status(400, "", "Use 'max_completion_tokens' instead.".into()),
        // It ignores `n`.
        3 => Answer::chat(&[&format!("Certainly!\n\n```java\n{RIGHT}\n```\n\nThat's all, {KEY}.")]),
        4 => Answer::HangUp,
        5 => Answer::Json(json!({ "choices": [{ "message": { "content": null } }] })),
        6 => Answer::Status(400, "", "Only one completion choice is allowed".into()),
        7 => Answer::Status(200, "", "<html>Welcome</html>".into()),
        8 => Answer::chat(&[&RIGHT[..40]]),
        9 => Answer::Status(503, "", "Loading model".into()),
        _ => Answer::chat(&[&RIGHT.replace("testThree", "testAgain")]),
    })
}

#[test]
fn a_troubled_server_is_asked_until_all_replies_are_in_and_never_again() {
    let bug = Squaring::new();
    let start = SystemTime::now();
    let reproduce = |server: &Scripted, timeout: &str| {
        let options = ["--json", "--at", "HEAD^", "--samples", "4", "--timeout", timeout];
        Run::of(bug.regminer.command(&bug.arguments(&[&server.options(), &options])).env("REGMINER_API_KEY", KEY))
    };
    // Only the server's silence is to outlast the timeout.
    let (server, run) = with_enough_time(|timeout| {
        let server = troubled_server();
        let run = reproduce(&server, timeout);
        (run.stderr.matches("no answer within").count() <= 1).then_some((server, run))
    });
    let run = run.exits(0).says("slow down, Bearer <key>");
    let (found, asked) = (run.json(), server.asked());
    assert_eq!(names(&found), ["demo.CalcTest#testThree"]);
    let counts = ["replies", "without_test", "cut_off", "fail"].map(|name| found["counts"][name].clone());
    assert_eq!((counts, &found["tests"][0]["copies"]), ([4, 1, 1, 2].map(|count| json!(count)), &json!(2)));
    let wanted: Vec<_> = asked.iter().map(|asked| asked.body["n"].as_u64().unwrap_or(1)).collect();
    assert_eq!(wanted, [4, 4, 2, 2, 2, 2, 2, 1, 1, 1, 1]);
    assert_eq!((&*asked[3].path, &asked[3].body["max_completion_tokens"]), ("/v1/chat/completions", &json!(1024)));
    assert!(
        asked[0].body["messages"][5]["content"].as_str().unwrap().starts_with("# Twice squares\n\n`Calc.twice(3)`")
    );

    assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY) && !bug.regminer.data().exists());
    let is_new = |it: &DirEntry| it.metadata().is_ok_and(|it| it.modified().unwrap() >= start);
    let kept = WalkDir::new(cache().join("replies")).into_iter().flatten().filter(is_new);
    let kept: String = kept.filter_map(|it| fs::read_to_string(it.path()).ok()).collect();
    assert!(kept.contains("That's all, <key>.") && !kept.contains(KEY));

    let args = bug.arguments(&[&server.options(), &["--json", "--at", "HEAD^", "--samples", "4"]]);
    // Only the reply that was empty is asked for again.
    let completed = bug.regminer.run(&args).exits(0).json();
    assert_eq!((&completed["tests"][0]["copies"], server.asked().len()), (&json!(3), asked.len() + 1));
    assert_eq!(bug.regminer.run(&args).exits(0).json(), completed);
    assert_eq!(server.asked().len(), asked.len() + 1);
}

#[test]
fn a_reasoning_model_gets_no_temperature_and_room_to_think_and_a_refusal_is_not_kept() {
    let choice =
        |message, reason| Answer::Json(json!({ "choices": [{ "message": message, "finish_reason": reason }] }));
    let server = Scripted::start(move |number, asked| match asked.body["max_completion_tokens"].as_u64() {
        None => Answer::Status(400, "", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.".into()),
        _ if asked.body.get("temperature").is_some() => {
            Answer::Status(400, "", "Unsupported value: 'temperature'".into())
        }
        Some(..100) => choice(json!({ "content": "" }), "length"),
        Some(..5000) => choice(json!({ "content": format!("A draft: {RIGHT} But wait") }), "length"),
        _ if number == 3 => choice(json!({ "content": null, "refusal": "I cannot help with that." }), "stop"),
        _ => choice(json!({ "content": RIGHT }), "stop"),
    });
    let (bug, options) = (Squaring::new(), ["--samples", "1", "--threshold", "0"]);
    bug.reproduce(&[&server.options(), &options]).exits(1).says("up to 8192 tokens").says("a rerun asks again");
    assert_eq!(names(&bug.reproduce(&[&server.options(), &options]).exits(0).json()), ["demo.CalcTest#testThree"]);
    assert_eq!(server.asked().len(), 8);

    // The user's own limit is not raised.
    bug.reproduce(&[&server.options(), &options, &["--max-tokens", "99"]]).exits(1).says("cut off at 99 tokens");
    assert_eq!(server.asked().len(), 11);
}

#[test]
fn a_limit_that_the_server_refuses_is_lowered_again() {
    let server = Scripted::start(|_, asked| match asked.body["max_tokens"].as_u64() {
        Some(1024) => {
            Answer::Json(json!({ "choices": [{ "message": { "content": "<think>" }, "finish_reason": "length" }] }))
        }
        _ => Answer::Status(400, "", "This model's maximum context length is 4096".into()),
    });
    Squaring::new().reproduce(&[&server.options(), &["--samples", "1"]]).exits(1).says("cut off at 1024 tokens");
    assert_eq!(server.asked().len(), 3);
}

#[test]
fn another_server_never_gets_the_key_for_openai() {
    let server = Scripted::start(|_, _| Answer::Status(401, "", "No key".into()));
    let bug = Squaring::new();
    let mut command = bug.regminer.command(&bug.arguments(&[&server.options()]));
    Run::of(command.env("OPENAI_API_KEY", KEY).env_remove("REGMINER_API_KEY")).exits(2).says("REGMINER_API_KEY");
    assert_eq!(server.asked().into_iter().map(|asked| asked.authorization).collect::<Vec<_>>(), [None]);
}

#[test]
fn a_run_that_loses_its_server_goes_on_later_and_a_completion_gets_its_opening() {
    let rest = json!({ "choices": [{ "text": RIGHT.strip_prefix("public void test") }] });
    let server = Scripted::start(move |number, _| match number {
        1..=5 => Answer::Status(429, "retry-after: 0\r\n", json!({ "error": { "message": "No quota" } }).to_string()),
        _ => Answer::Json(rest.clone()),
    });
    let (bug, options) = (Squaring::new(), ["--api", "completion", "--samples", "2"]);
    bug.reproduce(&[&server.options(), &options]).exits(3).says("5 attempts (status 429: No quota)");
    assert_eq!(names(&bug.reproduce(&[&server.options(), &options]).exits(0).json()), ["demo.CalcTest#testThree"]);
    let asked = server.asked();
    assert_eq!((asked.len(), &*asked[6].path, &asked[6].body["n"]), (7, "/v1/completions", &json!(null)));
    assert!(asked[6].body["prompt"].as_str().unwrap().ends_with("```java\npublic void test"));
}

#[test]
fn refusals_name_their_cause_and_nothing_is_sent_for_bad_input() {
    let server = Scripted::start(|number, _| match number {
        0 => Answer::Status(401, "", "Bad key".into()),
        1 => Answer::Status(404, "", "No such model".into()),
        _ => Answer::Status(307, "location: /elsewhere\r\n", String::new()),
    });
    let bug = Squaring::new();
    bug.reproduce(&[]).exits(2).says("--endpoint");
    bug.reproduce(&[&server.options(), &["--samples", "1001"]]).exits(2).says("1..=1000");
    bug.reproduce(&[&server.options(), &["--fix", "nowhere"]]).exits(2).says("nowhere");
    bug.reproduce(&[&["--candidates", "absent"]]).exits(2).says("cannot read absent");
    let with_password = server.url.replace("://", &format!("://me:{KEY}@"));
    let run = bug.reproduce(&[&["--model", "m", "--endpoint", &with_password]]).exits(2);
    assert!(!run.says("no password").stderr.contains(KEY));
    assert!(server.asked().is_empty());

    bug.reproduce(&[&server.options()]).exits(2).says("refuses the key (status 401: Bad key)");
    bug.reproduce(&[&server.options()]).exits(2).says("status 404: No such model");
    bug.reproduce(&[&server.options()]).exits(2).says("status 307");
    assert_eq!(server.asked().len(), 3);
    let closed = format!("http://{}/v1", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    bug.reproduce(&[&["--model", "m", "--endpoint", &closed]]).exits(3).says("cannot reach the model");
}

#[test]
fn the_prompt_may_show_the_class_and_the_trace_and_errors_go_back_once() {
    let [lacking, hopeless] = ["four()", "five()"].map(|call| RIGHT.replace("twice(3)", &format!("twice({call})")));
    let server = Scripted::start(move |number, _| match number {
        0 => Answer::chat(&[&lacking, &hopeless]),
        1 => Answer::chat(&[&format!("{lacking}\n\nprivate int four() {{ return 3; }}")]),
        _ => Answer::chat(&[&hopeless]),
    });
    let bug = Squaring::new();
    fs::write(bug.regminer.path("trace.txt"), "java.lang.Oops\r\n\tat demo.Calc.twice\r\n").unwrap();
    let options = ["--samples", "2", "--threshold", "0", "--with-class", "--repair", "--stack-trace", "trace.txt"];
    let found = bug.reproduce(&[&server.options(), &options]).exits(0).json();
    assert_eq!((&found["counts"]["repaired"], &found["counts"]["do_not_compile"]), (&json!(1), &json!(1)));
    assert!(found["tests"][0]["source"].as_str().unwrap().ends_with("private int four() { return 3; }"));

    let last_words = |number: usize| {
        server.asked()[number].body["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
    };
    for shown in ["Oops\\n\\tat demo.Calc.twice", "// public Calc(int seed)", "int three()"] {
        assert!(last_words(0).contains(shown), "{shown} in {}", last_words(0));
    }
    assert!(!last_words(0).contains("keepsZero") && last_words(1).contains("cannot find symbol symbol: method four()"));
    assert_eq!(server.asked().len(), 3);
}
