//! Logs on stderr and in files.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

use regminer::model::Framework;

use crate::support::{Pom, Project, Regminer, Run, loopback_client};

#[test]
fn each_mining_run_has_a_file_and_stderr_gets_the_log_on_request() {
    let regminer = Regminer::new();
    let mut project = Project::maven(Framework::Junit4);
    project.commit("Start");
    let mine = |flags: &[&str], filter: &str| {
        let mut command = regminer.command(&[&["--json", "mine", project.source()], flags].concat());
        Run::of(command.env("REGMINER_LOG", filter))
    };
    let quiet = mine(&[], "").exits(0);
    assert!(!quiet.stderr.contains("mining started"), "{}", quiet.stderr);
    let verbose = mine(&["-v"], "").exits(0).says("mining started");
    mine(&[], "info").exits(0).says("mining ended");
    mine(&[], "loud").exits(2).says("REGMINER_LOG");

    for run in [quiet, verbose] {
        let path = run.json()["logs"][0].as_str().unwrap().to_owned();
        assert_eq!(Path::new(&path).parent().unwrap(), regminer.data().join("logs"));
        let log = fs::read_to_string(path).unwrap();
        assert_eq!(log.matches("mining ended").count(), 1, "{log}");
        assert!(log.lines().all(|line| line.contains("repository{project=")), "{log}");
    }
}

#[test]
fn explain_shows_the_whole_log_of_a_failed_build() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Calc", "static int twice(int n) { return n * n; }").commit("Start");
    let calls: String = (0..30).map(|number| format!("missing{number}();\n")).collect();
    project.edit("Calc", "return n * n;", &format!("{calls} return n + n;"));
    let miscompiled = project.test("CalcTest", &[("doubles", "Calc.twice(3);")]).commit("Fix twice");
    let nameless = |number| format!("<dependency><artifactId>nameless{number}</artifactId></dependency>");
    let dependencies: String = (0..30).map(nameless).collect();
    project.file(
        "pom.xml",
        Pom::new(Framework::Junit4).xml().replace("<dependencies>", &format!("<dependencies>{dependencies}")),
    );
    project.edit("Calc", "n + n", "n * 2").test("CalcTest", &[("triples", "Calc.twice(4);")]);
    let misconfigured = project.commit("Fix twice again");

    let regminer = Regminer::new();
    regminer.json(&["mine", project.source()]);
    for (commit, words) in [(miscompiled, ["missing0", "missing29"]), (misconfigured, ["nameless0", "nameless29"])] {
        let explain = ["explain", project.source(), &commit.to_string()];
        let log = regminer.json(&explain)["build_log"].as_str().unwrap().to_owned();
        assert!(words.iter().all(|word| log.contains(word)), "{log}");
        assert!(regminer.run(&explain).exits(0).stdout.contains(words[1]));
    }
}

#[test]
fn the_server_logs_each_request_without_its_secrets() {
    let regminer = Regminer::new();
    let token = regminer.run(&["token", "create", "ci"]).exits(0).stdout.trim().to_owned();
    let mut command = regminer.command(&["-v", "serve", "--no-analysis", "--listen", "127.0.0.1:0"]);
    command.env("REGMINER_API_KEY", "key-of-the-model").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = line.strip_prefix("Serving on ").unwrap();
    for path in ["api/v1/health?password=in-the-query", "key-of-the-model", &token] {
        loopback_client().get(format!("{url}/{path}")).bearer_auth(&token).send().unwrap();
    }
    server.kill().unwrap();
    let log = String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap();
    for logged in ["method=GET path=/api/v1/health status=200", "path=/*** status=404", "path=/regminer_*** "] {
        assert!(log.contains(logged), "{logged} in {log}");
    }
    assert!(["in-the-query", "key-of-the-model", &token].iter().all(|secret| !log.contains(secret)), "{log}");
}
