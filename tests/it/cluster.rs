//! Mining on a real Temporal server, with workers that are processes of their own.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
};

use regminer::{
    cluster,
    model::{Control, Framework},
    toolchain::Toolchains,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{GATE, Gate, Project, Regminer, Run, Served, Started, cache, calculator, eventually, json_of};

/// Dropping it is `kill -9`.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

/// Temporal, and a dataset server that asks for tokens.
struct Head {
    server: Option<Served>,
    address: String,
    url: String,
    token: String,
    regminer: Regminer,
    _temporal: Running,
}

impl Head {
    fn start() -> Self {
        let program = Toolchains::new(&cache()).program("temporalio-cli", "temporal", &Control::silent()).unwrap();
        let (regminer, port, mut temporal) = (Regminer::new(), free_port(), Command::new(program));
        temporal.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &port]);
        temporal.env("HOME", regminer.path("")).stdout(Stdio::null()).stderr(Stdio::null());
        let (_temporal, address) = (Running(temporal.spawn().unwrap()), format!("127.0.0.1:{port}"));
        // It answers before it knows its namespace. A worker then gets as far as the dataset server, which is none.
        let nowhere = format!("http://127.0.0.1:{}", free_port());
        let worker = ["worker", "--cluster", &address, "--server", &nowhere];
        eventually(|| regminer.run(&worker).exits(3).stderr.contains("dataset server").then_some(()));
        let token = regminer.json(&["token", "create", "worker"])["token"].as_str().unwrap().to_owned();
        let url = format!("http://127.0.0.1:{}", free_port());
        let mut head = Self { server: None, address, url, token, regminer, _temporal };
        head.serve();
        head
    }

    fn serve(&mut self) {
        let options = ["--no-analysis", "--public", "--cluster", &self.address];
        self.server = Some(Served::listening(&self.regminer, self.url.trim_start_matches("http://"), &options));
    }

    fn worker_command(&self) -> Command {
        let args = ["--data", "workers", "worker", "--cluster", &self.address, "--server", &self.url, "--jobs", "1"];
        self.regminer.command(&args)
    }

    /// Its output goes to the file of this name. It passes the gates whose place `is_open`.
    fn worker(&self, name: &str, is_open: impl FnMut(&str) -> bool + Send + 'static) -> Running {
        let log = fs::File::create(self.regminer.path(name)).unwrap();
        let worker = self.worker_command().env("REGMINER_TOKEN", &self.token).stderr(log).spawn().unwrap();
        Gate::open_below(Pid::from_child(&worker), is_open);
        Running(worker)
    }

    fn start_mining(&self, args: &[&str]) -> Started {
        self.regminer.start(&[&["mine", "--cluster", &self.address, "--patience", "10s"], args].concat())
    }

    fn mine(&self, args: &[&str]) -> Run {
        self.start_mining(args).finish()
    }

    /// While the dataset server is away, waits until a worker tries to reach it.
    fn wait_for_a_caller(&self) {
        let listener = eventually(|| TcpListener::bind(self.url.trim_start_matches("http://")).ok());
        listener.set_nonblocking(true).unwrap();
        eventually(|| listener.accept().ok());
    }

    fn post(&self, path: &str, body: Value) -> reqwest::blocking::Response {
        self.server.as_ref().unwrap().post(&format!("/api/v1/{path}"), body).bearer_auth(&self.token).send().unwrap()
    }

    /// Waits until the run is as wanted.
    #[track_caller]
    fn run(&self, id: &Value, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let runs = || self.server.as_ref().unwrap().json("/api/v1/cluster/runs")["runs"].take();
        eventually(|| runs().as_array().unwrap().iter().find(|run| run["id"] == *id && is_wanted(run)).cloned())
    }
}

/// Two regressions, whose tests each have a gate, and a new feature.
fn gated_history() -> Project {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Gate", GATE);
    for class in ["Older", "Newer"] {
        project.class(class, "static int one() { return 1; }").commit("Add");
        project.edit(class, "return 1", "return 2").commit("Break");
        let test = format!(r#"Gate.pass("{class}"); assertEquals(1, {class}.one());"#);
        project.edit(class, "return 2", "return +1").test(&format!("{class}Test"), &[("isOne", &test)]).commit("Fix");
    }
    project.class("New", "static void add() {}").test("NewTest", &[("adds", "New.add();")]).commit("Add more");
    project
}

/// Lets a worker confirm one regression, and holds it in the confirmation of the next.
fn one_confirmation() -> impl FnMut(&str) -> bool + Send + 'static {
    let mut first = None;
    move |place| !place.starts_with("Once-") || *first.get_or_insert_with(|| place.to_owned()) == place
}

#[test]
fn a_killed_worker_and_a_restarted_server_end_with_the_records_of_a_local_run() {
    let (mut head, (gated, _dir)) = (Head::start(), gated_history().finish());
    let (quick, dead) = (calculator().repository.to_str().unwrap(), format!("git://127.0.0.1:{}/a/b", free_port()));
    let mut workers = vec![head.worker("one", one_confirmation()), head.worker("other", one_confirmation())];
    head.mine(&[quick]).exits(0);
    let id = head.mine(&[&gated, "--detach"]).exits(0).json()["started"][0].take();

    let run = head.run(&id, |run| run["found"].as_array().unwrap().len() == 1);
    let is_on =
        |worker: &Running| run["message"].as_str().unwrap().starts_with(&format!("On worker {}@", worker.0.id()));
    let victim = workers.iter().position(is_on).unwrap_or_else(|| panic!("{run}"));
    drop(workers.remove(victim));
    head.server = None;
    // It stays away until the other worker has taken over, and has to wait for it.
    let log = head.regminer.path(["other", "one"][victim]);
    head.wait_for_a_caller();

    // Asking again for a run that goes on waits for that one.
    let mining = head.start_mining(&[&gated, &dead, quick, "--attempts", "2"]);
    eventually(|| mining.stderr().contains("its worker stopped answering").then_some(()));
    head.serve();
    let mined = mining.finish().exits(1).json();
    let of = |source: &str| mined["runs"].as_array().unwrap().iter().find(|run| run["source"] == source).unwrap();
    assert_eq!([&gated, &dead, quick].map(|source| &of(source)["state"]), ["done", "failed", "done"]);
    assert!(of(&dead)["message"].as_str().unwrap().contains("cannot clone"), "{mined:#}");
    let log = fs::read_to_string(log).unwrap();
    assert!(!log.contains(&format!("Found regression {}", run["found"][0].as_str().unwrap())), "{log}");

    let local = Regminer::new();
    let mined_locally = local.start(&["mine", &gated, quick]).finish_with(Gate::open).exits(0).json();
    assert_eq!(mined["funnel"], mined_locally["funnel"]);
    assert_eq!((head.regminer.dump(""), mined["funnel"]["regressions"].as_u64()), (local.dump(""), Some(3)));
    let kept_by_workers = fs::read_dir(head.regminer.path("workers")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(BTreeSet::from_iter(kept_by_workers), ["logs", "unfinished"].map(OsString::from).into());
    assert_eq!(fs::read_dir(head.regminer.path("workers/unfinished")).unwrap().count(), 0);
}

#[test]
fn the_dashboard_stops_and_resumes_a_run_and_a_worker_ends_on_request() {
    let (head, (gated, _dir)) = (Head::start(), gated_history().finish());
    Run::of(&mut head.worker_command()).exits(3).says("REGMINER_TOKEN");
    Run::of(head.worker_command().env("TEMPORAL_NAMESPACE", "absent")).exits(3).says("absent");
    Run::of(head.worker_command().env("TEMPORAL_TLS", "true")).exits(3).says("Temporal at");
    head.mine(&["absent/../folder"]).exits(2);
    head.mine(&["https://name:secret@example.invalid/a/b"]).exits(2).says("password");
    assert_eq!(head.post("cluster/runs/regminer-000000000000/stop", json!({})).status(), 404);

    let id = head.mine(&[&gated, "--detach", "--critical"]).exits(0).json()["started"][0].take();
    let path = format!("cluster/runs/{}", id.as_str().unwrap());
    head.run(&id, |run| run["state"] == "queued");
    assert!(head.server.as_ref().unwrap().text("/mining").contains(&format!(r#"data-path="/{path}""#)));
    // No gate opens for it, so the run cannot end before it is stopped.
    let mut worker = head.worker("log", |_| false);
    head.run(&id, |run| run["state"] == "running");
    assert_eq!(json_of(head.post(&format!("{path}/stop"), json!({})))["id"], id);
    head.run(&id, |run| run["state"] == "stopped");
    eventually(|| fs::read_to_string(head.regminer.path("log")).unwrap().contains("stopped on request").then_some(()));

    assert_eq!(head.post(&format!("{path}/start"), json!({})).status(), 200);
    head.run(&id, |run| run["state"] == "running");
    kill_process(Pid::from_child(&worker.0), Signal::TERM).unwrap();
    assert_eq!(worker.0.wait().unwrap().code(), Some(0));
    head.run(&id, |run| run["state"] == "queued" && run["message"].to_string().contains("its worker was stopped"));

    let mut worker = head.worker("log", |_| true);
    let run = head.run(&id, |run| run["state"] == "done");
    let records = head.regminer.dump("");
    assert_eq!((records.len(), run["found"].as_array().unwrap().len()), (2, 2));
    assert!(records.iter().all(|record| record["critical"]["ric"].is_object()), "{records:#?}");

    // A report vouches only for what has arrived.
    let mut report = json_of(head.post("reports/lookup", json!([records[0]["rfc"]])))[0].take();
    report["tests"][0]["id"] = json!("0123456789abcdef");
    assert_eq!(head.post("reports", report).status(), 400);

    // A run that Temporal has forgotten is not waited for.
    let (temporal, forgotten) = (cluster::connect(&head.address).unwrap(), "regminer-000000000000".to_owned());
    let ended = cluster::follow(&*temporal, vec![forgotten, id.as_str().unwrap().into()], &Control::silent());
    assert_eq!(ended.unwrap().iter().map(|run| &run.spec.source).collect::<Vec<_>>(), [&gated]);

    // Without its token, a worker would fail every repository in the queue.
    head.regminer.json(&["token", "revoke", "worker"]);
    head.mine(&[&gated, "--detach"]).exits(0);
    assert_eq!(worker.0.wait().unwrap().code(), Some(3));
    head.run(&id, |run| run["state"] == "queued" && run["message"].to_string().contains("needs a valid token"));
}
