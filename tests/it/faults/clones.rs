use std::{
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

use crate::support::{Regminer, calculator};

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
