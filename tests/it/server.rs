//! The API, its guards and the pages, over real HTTP.

use std::fs;

use regminer::{
    model::{Migration, Repair, Timeline},
    store::Store,
};
use reqwest::{Method, blocking::Response};
use serde_json::json;

use crate::support::{Regminer, Served, bundle_adding, failure, json_of, put_records, record};

/// Asserts that the response is a problem with this status, and gives its detail.
#[track_caller]
fn problem(response: Response, status: u16) -> String {
    let (url, headers) = (response.url().clone(), response.headers().clone());
    assert_eq!(response.status(), status, "{url}");
    assert_eq!(headers.get_all("content-type").iter().collect::<Vec<_>>(), ["application/problem+json"], "{url}");
    let body = json_of(response);
    assert_eq!(body["status"], status);
    body["detail"].as_str().unwrap().to_owned()
}

#[test]
fn the_api_gives_what_the_commands_print_and_every_error_is_a_problem() {
    let regminer = Regminer::new();
    let server = Served::start(&regminer, &[]);
    let mined = record("Flush the writer");
    let timeline = Timeline { test: mined.tests[0].clone(), points: Vec::new(), between: Vec::new() };
    Store::open(regminer.data()).unwrap().put_regression(&mined, None, Some(&timeline), &[]).unwrap();

    let found = server.json("/api/v1/regressions?q=flushing&sort=longest-lived");
    assert_eq!((&found["hits"], &found), (&json!([mined]), &regminer.json(&["search", "flushing"])));
    assert_eq!(server.json(&format!("/api/v1/regressions/{:.4}", mined.id)), json!(mined));
    assert_eq!(server.json(&format!("/api/v1/regressions/{}/timeline", mined.id)), json!(timeline));
    assert_eq!(server.json("/api/v1/regressions?limit=1000")["total"], 1);
    assert_eq!(server.json("/api/v1/health")["status"], "ok");
    assert_eq!(server.json("/api/v1/openapi.json"), regminer::server::specification());

    for (path, status, words) in [
        ("/api/v1/regressions?limit=1001", 400, "at most 1000"),
        ("/api/v1/regressions?limit=-1", 400, "limit"),
        ("/api/v1/regressions?sort=best", 400, "newest"),
        ("/api/v1/regressions?q=jdk:new", 400, "takes a number"),
        ("/api/v1/regressions?q=similar:0000", 404, "no regression has the id"),
        ("/api/v1/regressions/0000", 404, "no regression has the id"),
        ("/api/v1/regressions/%ff", 400, "UTF-8"),
        ("/api/v1/jobs/none/events", 404, "no job has the id"),
        ("/api/v2", 404, "openapi.json"),
    ] {
        let detail = problem(server.get(path), status);
        assert!(detail.contains(words), "{path}: {detail}");
    }
    let refused = server.request(Method::PUT, "/api/v1/health").send().unwrap();
    assert_eq!(refused.headers()["allow"], "GET,HEAD");
    assert!(problem(refused, 405).contains("cannot PUT"));
    assert_eq!(server.interrupt(), Some(0));
}

#[test]
fn a_job_is_accepted_followed_to_its_end_and_known_after_a_crash() {
    let regminer = Regminer::new();
    put_records(&Store::open(regminer.data()).unwrap(), [record("one")]);
    let server = Served::start(&regminer, &[]);
    let accepted = server.request(Method::POST, "/api/v1/index").send().unwrap();
    assert_eq!(accepted.status(), 202);
    let path = accepted.headers()["location"].to_str().unwrap().to_owned();
    assert!(path.ends_with(json_of(accepted)["id"].as_str().unwrap()));
    let events = server.text(&format!("{path}/events"));
    assert!(events.contains("event: end") && events.contains(r#""state":"done""#), "{events}");
    drop(server);

    let server = Served::start(&regminer, &[]);
    assert_eq!(server.json(&path)["result"], json!({ "regressions": 1 }));
    assert_eq!(json_of(server.request(Method::DELETE, &path).send().unwrap())["state"], "done");
}

#[test]
fn on_loopback_foreign_hosts_and_origins_are_refused() {
    let regminer = Regminer::new();
    let server = Served::start(&regminer, &[]);
    let post = |name, value: &str| server.request(Method::POST, "/api/v1/index").header(name, value).send().unwrap();
    for (name, value) in [("host", "localhost:9"), ("host", "[::1]"), ("origin", &server.url)] {
        assert_eq!(post(name, value).status(), 202, "{name}: {value}");
    }
    for (name, value) in [
        ("host", "other.example"),
        ("host", "localhost.other.example"),
        ("origin", "http://other.example"),
        ("origin", "http://127.0.0.1:9"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ] {
        problem(post(name, value), 403);
    }
    problem(server.request(Method::GET, "/").header("host", "other.example").send().unwrap(), 403);
}

#[test]
fn in_public_anyone_reads_and_every_other_route_needs_a_live_token() {
    let regminer = Regminer::new();
    let server = Served::start(&regminer, &["--public"]);
    assert_eq!(server.request(Method::GET, "/").header("host", "data.example").send().unwrap().status(), 200);
    let mut guarded = 0;
    for (path, operations) in server.json("/api/v1/openapi.json")["paths"].as_object().unwrap() {
        for method in
            operations.as_object().unwrap().keys().filter(|method| *method != "get" && path != "/api/v1/search")
        {
            problem(server.request(method.to_uppercase().parse().unwrap(), path).send().unwrap(), 401);
            guarded += 1;
        }
    }
    assert!(guarded >= 2);

    let secret = regminer.json(&["token", "create", "ci"])["token"].as_str().unwrap().to_owned();
    regminer.run(&["token", "create", "ci"]).exits(2).says("exists");
    let post = |secret: &str| server.request(Method::POST, "/api/v1/index").bearer_auth(secret).send().unwrap();
    assert_eq!(post(&secret).status(), 202);
    problem(post("regminer_wrong"), 401);
    let stored = String::from_utf8_lossy(&fs::read(regminer.data().join("db/db")).unwrap()).into_owned();
    assert!(stored.contains("tokens/ci") && !stored.contains(&secret[9..]));
    regminer.json(&["token", "revoke", "ci"]);
    problem(post(&secret), 401);
}

#[test]
fn the_search_page_keeps_its_state_in_its_links() {
    let regminer = Regminer::new();
    let server = Served::start(&regminer, &[]);
    assert!(server.text("/").contains("No regressions yet"));
    put_records(&Store::open(regminer.data()).unwrap(), (0..45).map(|at| record(&format!("Mend {at}"))));

    let page = server.text("/?q=mend+jdk:8&sort=oldest&page=2").replace("&#38;", "&");
    assert_eq!(page.matches("<mark>Mend</mark>").count(), 20);
    for part in [
        "Page 2 of 3",
        r#"rel="prev" href="/?q=mend+jdk%3A8&sort=oldest""#,
        r#"rel="next" href="/?q=mend+jdk%3A8&sort=oldest&page=3""#,
        r#"href="/?q=year%3A2020+mend+jdk%3A8&sort=oldest" title="2020">"#,
        r#"href="/?q=mend&sort=oldest" title="8" aria-current="true">"#,
    ] {
        assert!(page.contains(part), "no {part} in {page}");
    }
    assert!(server.text("/?q=nothing").contains("No regression matches"));
    let refused = server.get("/?q=date:soon");
    assert_eq!(refused.status(), 400);
    assert!(refused.text().unwrap().contains(r#"value="date:soon""#));
    let missing = server.request(Method::GET, "/regressions/00").header("accept", "text/html").send().unwrap();
    assert_eq!(missing.status(), 404);
    assert!(missing.text().unwrap().contains("<h1>Not Found</h1>"));
}

#[test]
fn facets_take_several_values_and_a_range_of_years_and_anyone_may_post_a_long_trace() {
    let regminer = Regminer::new();
    let fixed = |(project, year): (&str, u16)| {
        let mut record = record(&format!("Mend {year}"));
        record.project = project.into();
        record.dates.rfc = format!("{year}-04-01T12:00:00Z").parse().unwrap();
        record
    };
    put_records(
        &Store::open(regminer.data()).unwrap(),
        [("a/x", 2023), ("a/y", 2021), ("a/y", 2022), ("a/z", 2024)].map(fixed),
    );
    let server = Served::start(&regminer, &["--public"]);
    let has_all = |page: String, parts: &[&str]| {
        parts.iter().for_each(|part| assert!(page.contains(part), "no {part} in {page}"))
    };
    has_all(
        server.text("/?q=project:x+mend"),
        &[
            ">1 regression<",
            r#"href="/?q=project%3Aa%2Fx%2Ca%2Fy+mend" title="a/y"><span>a/y</span><small>2<"#,
            ">Verdict<",
        ],
    );
    let submit = |form: String| {
        let request = server.request(Method::POST, "/").header("content-type", "application/x-www-form-urlencoded");
        let response = request.body(form).send().unwrap();
        (response.url().query().unwrap().to_owned(), response.text().unwrap())
    };
    let (address, page) = submit("q=year:2024+project:a/x,a/y&from=2023&to=2022".into());
    assert_eq!(address, "q=year%3A2022..2023+project%3Aa%2Fx%2Ca%2Fy");
    has_all(
        page,
        &[">2 regressions<", r#"q=year%3A2023+project%3Aa%2Fx%2Ca%2Fy" title="2022" aria-current"#, r#"title="2021">"#],
    );
    has_all(server.text("/?q=tag:oi"), &["No regression has <code>tag:oi</code>"]);

    let trace = format!("java.lang.StackOverflowError {}", "at demo.UnitTest.works(UnitTest.java:1) ".repeat(2000));
    let (address, page) = submit(format!("q={trace}"));
    assert!(address.len() < 100 && page.contains(">4 regressions<"), "{address}");
    assert_eq!(json_of(server.post("/api/v1/search", json!({ "q": trace })).send().unwrap())["total"], 4);
}

#[test]
fn markup_in_any_text_stays_text_under_a_strict_policy() {
    const MARKUP: &str = "\"><blink>";
    let regminer = Regminer::new();
    let store = Store::open(regminer.data()).unwrap();
    let mut marked = record(MARKUP);
    (marked.project, marked.module, marked.tags) = (MARKUP.into(), MARKUP.into(), vec![MARKUP.into()]);
    (marked.repository, marked.status_reason) = (Some("javascript:blink".into()), Some(MARKUP.into()));
    marked.verdicts.buggy = failure(MARKUP, MARKUP, MARKUP);
    marked.repairs.push(Repair::PluginSkipped { plugin: MARKUP.into() });
    marked.migrations.push(Migration::Carried { path: MARKUP.into() });
    store.put_regression(&marked, Some(&bundle_adding(&store, &format!("added {MARKUP}"))), None, &[]).unwrap();
    let server = Served::start(&regminer, &[]);

    let regression = format!("/regressions/{}", marked.id);
    for path in ["/", "/?q=%22%3E%3Cblink%3E", &regression] {
        let policy = server.get(path).headers()["content-security-policy"].to_str().unwrap().to_owned();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        let page = server.text(path);
        assert!(
            page.contains("&#60;blink&#62;") && !page.contains("<blink") && !page.contains("javascript:"),
            "{page}"
        );
    }
    let page = server.text(&regression);
    assert!(["added &#34;", "Skipped the plugin &#34;", "Carried back &#34;"].iter().all(|part| page.contains(part)));
}

#[test]
fn a_public_server_clones_only_from_allowed_hosts_and_never_for_a_reader() {
    let regminer = Regminer::new();
    let mut catalogued = record("one");
    catalogued.repository = Some(regminer.path("."));
    put_records(&Store::open(regminer.data()).unwrap(), [catalogued.clone()]);
    // With a mirror, even what is allowed reaches no network.
    let server =
        Served::start(&regminer, &["--public", "--allow-host", "Git.Example", "--mirror", &regminer.path(".")]);
    let secret = regminer.json(&["token", "create", "ci"])["token"].as_str().unwrap().to_owned();
    let add = |source: &str| {
        server.post("/api/v1/projects", json!({ "source": source })).bearer_auth(&secret).send().unwrap()
    };
    for source in [
        ".",
        "/tmp",
        "file:///tmp",
        "http://git.example/a/b",
        "https://git.example.org/a/b",
        "https://git.example:8/a/b",
        "a/b",
    ] {
        assert!(problem(add(source), 400).contains("only https URLs of git.example"), "{source}");
    }
    assert!(problem(add("https://me:secret@git.example/a/b"), 400).contains("password"));
    assert_eq!(add("https://git.example/a/b").status(), 202);
    assert_eq!(server.json("/api/v1/projects").as_array().unwrap().len(), 1);

    let package = format!("/api/v1/regressions/{}/package", catalogued.id);
    problem(server.get(&package), 401);
    assert!(
        problem(server.request(Method::GET, &package).bearer_auth(&secret).send().unwrap(), 400).contains("only https")
    );
    assert_eq!(server.json("/api/v1/session"), json!({ "needs_token": true, "author": null }));
    let metrics = server.text("/metrics");
    assert!(
        metrics.contains(r#"regminer_request_duration_seconds_count{route="/api/v1/projects",status="400"} 8"#),
        "{metrics}"
    );
    assert!(metrics.contains(r#"regminer_regressions{status="catalogued"} 1"#));
}
