//! Mining many repositories with nobody watching. Their candidates have results already, so that no test is run.

use std::{
    fs,
    net::TcpListener,
    path::Path,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, SystemTime},
};

use regminer::{
    build::ClassCache,
    cluster::{Dataset, Worker},
    model::{CandidateReport, Control, Digest, DropReason, Framework},
    store::Store,
};
use serde_json::{Value, json};

use crate::support::{Project, Regminer, Run, Served, eventually};

/// A project with one candidate, which the store knows to have never worked.
fn finished_project(regminer: &Regminer, class: &str) -> Project {
    let mut project = Project::maven(Framework::Junit4);
    project.class(class, "static int one() { return 0; }").commit("Start");
    project.edit(class, "return 0", "return 1");
    let fix =
        project.test(&format!("{class}Test"), &[("one", &format!("assertEquals(1, {class}.one());"))]).commit("Fix");
    let test = json!({ "test": format!("demo.{class}Test#one"), "fate": "dropped", "reason": DropReason::NeverWorked, "detail": "" });
    let report = json!({ "commit": fix, "tests": [test], "potential": 0.5, "revision": CandidateReport::REVISION });
    let report: CandidateReport = serde_json::from_value(report).unwrap();
    Store::open(regminer.data()).unwrap().put_reports(&[report]).unwrap();
    project
}

fn states(mined: &Value) -> Vec<&str> {
    mined["sources"].as_array().unwrap().iter().map(|source| source["state"].as_str().unwrap()).collect()
}

#[test]
fn a_bad_repository_or_row_costs_only_itself() {
    let regminer = Regminer::new();
    let sound = finished_project(&regminer, "Calc");
    let empty = Project::empty();
    let mut shallow = Project::maven(Framework::Junit4);
    let edge = shallow.commit("Start");
    fs::write(shallow.author.repository().path().join("shallow"), format!("{edge}\n")).unwrap();
    let list = ["./absent", empty.source(), "what?", shallow.source(), sound.source()].join("\n");
    fs::write(regminer.path("list.txt"), list).unwrap();

    let mined = regminer.run(&["--json", "mine", "--list", "list.txt"]).exits(2).says("there were 4 errors").json();
    assert_eq!(states(&mined), ["failed", "failed", "failed", "done", "failed"]);
    for (place, words) in [(0, "does not exist"), (1, "has no commits"), (2, "--unshallow"), (4, "line 3")] {
        assert!(mined["sources"][place]["error"].as_str().unwrap().contains(words), "{mined:#}");
    }
    assert_eq!([&mined["sources"][3]["funnel"]["candidates"], &mined["funnel"]["real_fixes"]], [1, 1]);
    let text = regminer.run(&["mine", "--list", "list.txt"]).exits(2).stdout;
    assert!(text.contains("Sources done: 1 of 5.\nfailed      ./absent  ./absent does not exist"), "{text}");
}

#[test]
fn a_clone_that_fails_is_tried_three_times_and_the_others_go_first() {
    let regminer = Regminer::new();
    let sound = finished_project(&regminer, "Calc");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://me:secret@{}/demo", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));

    let run = regminer.run(&["--json", "-v", "mine", &url, sound.source()]).exits(3);
    let steps = run.stderr.lines().filter_map(|line| match line {
        _ if line.starts_with("Warning: ") && line.contains("cannot clone") => Some("failed"),
        _ => line.contains("mining ended").then_some("mined"),
    });
    assert_eq!(Vec::from_iter(steps), ["failed", "mined", "failed", "failed"], "{}", run.stderr);
    assert_eq!(states(&run.json()), ["failed", "done"]);
    assert!(!run.stdout.contains("secret") && !run.stderr.contains("secret"));
}

#[test]
fn outcomes_spare_another_data_folder_the_finished_candidates() {
    let first = Regminer::new();
    let project = finished_project(&first, "Calc");
    let file = first.path("outcomes.csv");
    let args = ["--json", "mine", project.source(), "--budget", "0s", "--outcomes", &file];
    let funnel = first.run(&args).exits(0).json()["funnel"].take();
    assert_eq!([&funnel["dropped"]["never-worked"], &funnel["pending"]], [1, 0]);
    let rows = fs::read_to_string(&file).unwrap();
    assert!(rows.lines().count() == 2 && rows.contains(",never-worked,,0.5,false,false,"), "{rows}");

    let funnel_elsewhere = |args: &[&str]| Regminer::new().run(args).exits(0).json()["funnel"].take();
    assert_eq!(funnel_elsewhere(&args), funnel);
    assert_eq!(funnel_elsewhere(&args[..5])["pending"], 1);
    assert_eq!(funnel_elsewhere(&[&args[..], &["--retry", "never-worked"]].concat())["pending"], 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), rows);

    fs::write(&file, rows.replace("never-worked,", ",00000000000000e2")).unwrap();
    let found = funnel_elsewhere(&args);
    assert_eq!([&found["regressions"], &found["pending"]], [1, 0]);

    fs::write(&file, "repository,kind\na/b,io\n").unwrap();
    first.run(&args).exits(2).says("is not a table of outcomes");
    assert_eq!(fs::read_to_string(&file).unwrap(), "repository,kind\na/b,io\n");
}

#[test]
fn retry_takes_up_one_kind_of_drop() {
    let regminer = Regminer::new();
    let project = finished_project(&regminer, "Calc");
    let retry =
        |reason| regminer.run(&["mine", project.source(), "--budget", "0s", "--retry", "no-test", "--retry", reason]);
    assert!(!retry("fails-at-fix").exits(0).stdout.contains("unfinished"));
    let text = retry("never-worked").exits(0).stdout;
    assert!(text.contains(&format!("unfinished  {}  1 of 1 candidates are left.", project.source())), "{text}");
    retry("bad-luck").exits(2).says("never-worked");
}

#[test]
fn what_a_total_budget_does_not_reach_stands_as_the_last_run_left_it() {
    let regminer = Regminer::new();
    let [first, second] = ["First", "Second"].map(|class| finished_project(&regminer, class));
    let mine = |options: &[&str]| regminer.json(&[&["mine", first.source(), second.source()], options].concat());
    regminer.json(&["mine", first.source()]);

    let unreached = mine(&["--total-budget", "0s"]);
    assert_eq!(states(&unreached), ["done", "unfinished"]);
    assert_eq!([&unreached["sources"][1]["funnel"], &unreached["funnel"]["candidates"]], [&json!(null), &json!(1)]);
    assert_eq!(states(&mine(&["--total-budget", "0s", "--all-refs"])), ["unfinished"; 2], "those are other candidates");
    assert_eq!(states(&mine(&["--total-budget", "100h"])), ["done"; 2]);
}

#[test]
fn the_disk_budget_takes_what_is_ours_and_unused_and_the_cheapest_first() {
    let regminer = Regminer::new();
    let project = finished_project(&regminer, "Calc");
    let cache = Path::new(&regminer.path("cache")).to_owned();
    let digest = Digest::of("any").to_string();
    let files = [
        (format!("classes/1/files/{}/{}", &digest[..2], &digest[2..]), 4, false),
        ("clones/0123012301230123/old.git/pack".into(), 4, false),
        ("clones/4567456745674567/in-use.git/pack".into(), 1, true),
        ("clones/my-own/work.git/pack".into(), 0, true),
        (format!("jars/{digest}.jar"), 4, false),
        ("jars/my-own.jar".into(), 0, true),
        ("maven/a/b/1/b-1.jar".into(), 1, true),
    ];
    for (path, mebibytes, _) in &files {
        let mut content = vec![0; mebibytes << 20];
        fastrand::Rng::with_seed(1).fill(&mut content);
        fs::create_dir_all(cache.join(path).parent().unwrap())
            .and_then(|()| fs::write(cache.join(path), content))
            .unwrap();
    }
    let garbage = Store::open(regminer.data()).unwrap().blobs().put(b"garbage").unwrap().to_string();
    let garbage = regminer.data().join(format!("blobs/{}/{}.zst", &garbage[..2], &garbage[2..]));
    for old in [&garbage, &cache.join("clones/0123012301230123/old.git"), &cache.join("clones/my-own/work.git")] {
        fs::File::open(old).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    let mine = |mebibytes| {
        let mut command = regminer.command(&["mine", project.source()]);
        Run::of(command.env("REGMINER_CACHE", &cache).env("REGMINER_DISK_BUDGET", mebibytes))
    };
    mine("8G").exits(2).says("a number of mebibytes");

    let in_use = ClassCache::open(&cache).unwrap();
    mine("8").exits(0).says("another process or job uses the cache");
    assert!(files.iter().all(|(path, ..)| cache.join(path).exists()) && !garbage.exists());
    drop(in_use);
    mine("8").exits(0).says("Freed disk space");
    files.iter().for_each(|(path, _, stays)| assert_eq!(cache.join(path).exists(), *stays, "{path}"));
}

#[test]
fn a_server_takes_the_same_options_and_a_long_queue_keeps_no_other_job_out() {
    let regminer = Regminer::new();
    let project = finished_project(&regminer, "Calc");
    let server = Served::start(&regminer, &[]);
    let add = |spec: Value| server.post("/api/v1/projects", spec).send().unwrap();
    let refused = add(json!({ "source": project.source(), "retry": ["bad-luck"] }));
    assert!(refused.status() == 422 && refused.text().unwrap().contains("never-worked"));
    assert_eq!(add(json!({ "source": project.source(), "retry": ["never-worked"], "budget": "0s" })).status(), 202);
    let ended = eventually(|| Some(server.json("/api/v1/projects")[0].take()).filter(|it| it["job"].is_null()));
    assert_eq!([&ended["state"], &ended["progress"]["funnel"]["pending"]], [&json!("stopped"), &json!(1)]);

    // It never answers, so the first repository holds up the others.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, _connections) = mpsc::channel();
    thread::spawn(move || listener.incoming().try_for_each(|connection| sender.send(connection)));
    (0..200)
        .for_each(|number| assert_eq!(add(json!({ "source": format!("git://{address}/a/{number}") })).status(), 202));
    assert_eq!(server.post("/api/v1/index", "").send().unwrap().status(), 202);
}

#[test]
fn a_worker_takes_the_same_options_and_goes_on_from_the_servers_results() {
    let [head, own] = [(); 2].map(|()| Regminer::new());
    let project = finished_project(&head, "Calc");
    let server = Served::start(&head, &[]);
    let dataset = Dataset::new(Dataset::parse_url(&server.url).unwrap(), None).unwrap();
    let worker = Worker { service: crate::jobs::service(&own), dataset, jobs: 1 };
    let pending = |spec: Value| {
        let assignment = json!({ "order": spec, "critical": false, "attempts": 1, "patience": Duration::MAX });
        let state = Arc::default();
        worker.attempt(&serde_json::from_value(assignment).unwrap(), &state, &Control::silent()).unwrap();
        state.lock().progress.take().unwrap().funnel.pending
    };
    assert_eq!(pending(json!({ "source": project.source() })), 0);
    assert_eq!(pending(json!({ "source": project.source(), "retry": ["never-worked"], "budget": "0s" })), 1);
    assert!(Store::is_absent(&own.data()));
}
