//! Logs on stderr and in files.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

use regminer::model::Framework;

use crate::support::{Project, Regminer, Run, loopback_client};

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
