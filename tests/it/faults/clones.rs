use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener},
    os::fd::OwnedFd,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use serde_json::json;

use crate::support::{Regminer, Run, Served, calculator, eventually};

/// Serves the calculator's repository, and hangs up after as many bytes as `most` says.
fn serve(most: Arc<AtomicU64>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://{}/demo", listener.local_addr().unwrap());
    let base = format!("--base-path={}", calculator().repository.parent().unwrap().display());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut daemon = Command::new("git");
            daemon.args(["daemon", "--inetd", "--export-all", "--log-destination=none", &base]);
            daemon.stdin(OwnedFd::from(client.try_clone().unwrap())).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut daemon = daemon.spawn().unwrap();
            io::copy(&mut daemon.stdout.take().unwrap().take(most.load(Ordering::SeqCst)), &mut client).ok();
            client.shutdown(Shutdown::Both).ok();
            daemon.wait().unwrap();
        }
    });
    url
}

#[test]
fn a_clone_that_is_cut_off_is_named_and_made_whole_next_time() {
    let (most, regminer) = (Arc::new(AtomicU64::new(0)), Regminer::new());
    let url = serve(most.clone());
    // Within the list of branches, and within the pack.
    for bytes in [30, 2000] {
        most.store(bytes, Ordering::SeqCst);
        regminer.run(&["--cache", &regminer.path("cache"), "mine", &url]).exits(3).says("cannot clone").says(&url);
        assert!(!regminer.data().exists());
    }
    let checks = super::doctor(&regminer, &[], 0);
    assert_eq!(super::check(&checks, "cache").0, "ok", "{checks:#}");
    most.store(u64::MAX, Ordering::SeqCst);
    assert_eq!(regminer.json(&["mine", &url])["regressions"][0]["id"], calculator().id("CalcTest"));
    most.store(30, Ordering::SeqCst);
    regminer.run(&["mine", &url]).exits(0).says("using the earlier clone");
}

/// Serves the calculator's repository over HTTP, to `ada` with the password `made-up` alone. Counts her requests.
fn serve_privately(logins: Arc<AtomicU64>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut reader = BufReader::new(client.try_clone().unwrap());
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            if header("Authorization: ") != Some("Basic YWRhOm1hZGUtdXA=") {
                let refusal = "401 No\r\nWWW-Authenticate: Basic\r\nConnection: close\r\nContent-Length: 0";
                write!(client, "HTTP/1.1 {refusal}\r\n\r\n").ok();
                continue;
            }
            logins.fetch_add(1, Ordering::SeqCst);
            let request: Vec<_> = head[0].split([' ', '?']).collect();
            let length = header("Content-Length: ").unwrap_or("0");
            let mut backend = Command::new("git");
            backend.arg("http-backend").env("GIT_PROJECT_ROOT", calculator().repository.parent().unwrap());
            backend.envs([("REQUEST_METHOD", request[0]), ("PATH_INFO", request[1]), ("QUERY_STRING", request[2])]);
            backend
                .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("CONTENT_TYPE", header("Content-Type: ").unwrap_or_default())]);
            let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            io::copy(&mut reader.take(length.parse().unwrap()), &mut backend.stdin.take().unwrap()).unwrap();
            let reply = backend.wait_with_output().unwrap().stdout;
            client.write_all(&[b"HTTP/1.1 200 OK\r\nConnection: close\r\n", &reply[..]].concat()).ok();
        }
    });
    address
}

#[test]
fn a_private_repository_is_cloned_with_the_users_credentials_but_never_for_a_request() {
    let regminer = Regminer::new();
    let logins = Arc::new(AtomicU64::new(0));
    let address = serve_privately(logins.clone());
    let url = format!("http://{address}/demo");
    let config = regminer.path("gitconfig");
    let logins_file = regminer.path("logins");
    let rewrite = format!("[url \"http://{address}/\"]\ninsteadOf = ssh://git@{address}/");
    fs::write(&config, format!("[credential]\nhelper = store --file {logins_file}\n{rewrite}")).unwrap();
    let command = |args: &[&str]| {
        let mut command = regminer.command(args);
        command.env("GIT_CONFIG_GLOBAL", &config).env("GIT_CONFIG_NOSYSTEM", "1").env_remove("GIT_ASKPASS");
        command.env("REGMINER_CACHE", regminer.path("cache"));
        command
    };
    // The revision is looked up once the clone is open, and nothing is mined.
    let clone = |source: &str| Run::of(&mut command(&["mine", source, "--rev", "absent"]));

    fs::write(&logins_file, format!("http://ada:made-up@{address}\n")).unwrap();
    for source in [&url, &url, &format!("ssh://git@{address}/demo")] {
        let run = clone(source).exits(2).says("has no commit \"absent\"");
        assert!(!run.stderr.contains("made-up") && !run.stderr.contains("earlier clone"), "{}", run.stderr);
    }

    let before = logins.load(Ordering::SeqCst);
    let server = Served::of(&mut command(&["serve", "--listen", "127.0.0.1:0", "--no-analysis"]));
    server.post("/api/v1/projects", json!({ "source": url, "rev": "absent" })).send().unwrap();
    let project = eventually(|| Some(server.json("/api/v1/projects")[0].take()).filter(|it| it["job"].is_null()));
    assert!(project["message"].as_str().unwrap().contains("cannot clone"), "{project:#}");
    assert_eq!(logins.load(Ordering::SeqCst), before);

    fs::write(&logins_file, "").unwrap();
    clone(&format!("{url}.other")).exits(3).says("could not read Username").says("your Git credentials");
}
