use std::{
    fs,
    io::{self, Read},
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

use crate::support::{Regminer, Run, Served, TlsProxy, calculator, eventually, serve_git};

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

#[test]
fn a_private_repository_is_cloned_with_the_users_credentials_but_never_for_a_request() {
    let regminer = Regminer::new();
    let logins = Arc::new(AtomicU64::new(0));
    // `ada`, with the password `made-up`.
    let address = serve_git(Some("Basic YWRhOm1hZGUtdXA="), logins.clone());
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

#[test]
fn a_public_server_clones_over_https_from_an_allowed_host_whose_certificate_it_trusts() {
    let regminer = Regminer::new();
    let requests = Arc::new(AtomicU64::new(0));
    let host = TlsProxy::start(&serve_git(None, requests.clone()));
    let url = format!("https://{}/demo", host.address);
    let secret = regminer.json(&["token", "create", "ci"])["token"].as_str().unwrap().to_owned();
    let serve = |allowed: &str| {
        let options = ["serve", "--listen", "127.0.0.1:0", "--no-analysis", "--public", "--allow-host", allowed];
        let mut command = regminer.command(&options);
        command.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
        command
    };
    let add = |server: &Served| {
        server.post("/api/v1/projects", json!({ "source": url })).bearer_auth(&secret).send().unwrap().status()
    };
    let mine = |server: &Served| {
        assert_eq!(add(server), 202);
        eventually(|| Some(server.json("/api/v1/projects")[0].take()).filter(|it| it["job"].is_null()))
    };

    // The port is part of the host.
    assert_eq!(add(&Served::of(&mut serve("127.0.0.1"))), 400);
    let distrusted = mine(&Served::of(&mut serve(&host.address)));
    assert!(distrusted["message"].as_str().unwrap().contains("certificate"), "{distrusted:#}");
    assert_eq!(requests.load(Ordering::SeqCst), 0);

    // The machine's own certificates stay, as Maven's repositories may be asked.
    let own = std::env::var_os("SSL_CERT_FILE").unwrap_or("/etc/ssl/certs/ca-certificates.crt".into());
    let trusted = [fs::read(own).unwrap_or_default(), fs::read(&host.certificate).unwrap()].join(&b'\n');
    fs::write(regminer.path("trusted.pem"), trusted).unwrap();
    let server = Served::of(serve(&host.address).env("SSL_CERT_FILE", regminer.path("trusted.pem")));
    let project = mine(&server);
    let expected = (&json!("done"), &json!([calculator().id("CalcTest")]));
    assert_eq!((&project["state"], &project["found"]), expected, "{project:#}");

    // A reader is told of its commits from the clone, and causes no request.
    let before = requests.load(Ordering::SeqCst);
    let commits = server.json(&format!("/api/v1/projects/{}/commits", project["id"].as_str().unwrap()));
    assert_eq!(commits[0]["subject"], "Fix twice by shifting");
    assert!(before > 0 && requests.load(Ordering::SeqCst) == before);
}
