//! Durable jobs, with work that the test steers through files.

use std::{fs, thread, time::Duration};

use regminer::{
    model::{Control, ErrorKind, Event},
    sandbox::Isolation,
    service::{
        Service, ServiceError, ServiceSettings,
        error::JobError,
        jobs::{Capacity, Feed, Job, JobHandler, JobId, JobState, Jobs},
        regressions,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Regminer, cache};

#[derive(Serialize, Deserialize)]
enum Chore {
    /// Ends when a file of this name is in the data folder, with its content.
    Await(String),
    Fail,
    Panic,
}

impl JobHandler for Chore {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        control.note("started");
        match self {
            Self::Await(name) => loop {
                control.check()?;
                match fs::read_to_string(service.data().join(name)) {
                    Ok(content) if !content.is_empty() => return Ok(json!(content)),
                    _ => thread::sleep(Duration::from_millis(5)),
                }
            },
            Self::Fail => regressions::resolve(service, "abc").map(|_| Value::Null),
            Self::Panic => panic!("on purpose"),
        }
    }
}

pub fn service(regminer: &Regminer) -> Service {
    let launcher = env!("CARGO_BIN_EXE_regminer").into();
    let settings = ServiceSettings {
        data: regminer.data(),
        cache: cache(),
        mirror: None,
        allowed_hosts: None,
        git_credentials: regminer::service::GitCredentials::None,
        model: None,
        isolation: Isolation::Bubblewrap,
        launcher,
    };
    Service::new(settings)
}

fn start(regminer: &Regminer) -> Jobs<Chore> {
    Jobs::start(&service(regminer), Capacity { workers: 1, queue: 2 }).unwrap()
}

fn submit(jobs: &Jobs<Chore>, name: &str) -> Result<JobId, ServiceError> {
    Ok(jobs.submit(&Chore::Await(name.into()))?.id)
}

fn wait(jobs: &Jobs<Chore>, id: &JobId, until: fn(&Feed) -> bool) -> Job {
    let mut feed = jobs.subscribe(id).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(120), feed.wait_for(until)).await.unwrap().is_ok()
    });
    jobs.get(id).unwrap()
}

const STARTED: fn(&Feed) -> bool = |feed| feed.after(0).is_some();
const ENDED: fn(&Feed) -> bool = |feed| feed.is_closed;

#[test]
fn identical_requests_share_a_job_the_queue_is_bounded_and_cancelling_frees_it() {
    let regminer = Regminer::new();
    let jobs = start(&regminer);
    let [a, b, c] = ["a", "b", "c"].map(|name| submit(&jobs, name).unwrap());
    assert_eq!(wait(&jobs, &a, STARTED).state, JobState::Running);
    assert_eq!(jobs.get(&b).unwrap().state, JobState::Queued);
    assert_eq!(submit(&jobs, "b").unwrap(), b);
    assert!(matches!(submit(&jobs, "d"), Err(ServiceError::Job(JobError::Busy(2)))));

    assert_eq!([&b, &a].map(|id| jobs.cancel(id).unwrap().state), [JobState::Cancelled; 2]);
    fs::write(regminer.data().join("c"), "result").unwrap();
    assert_eq!(wait(&jobs, &c, ENDED).result, Some(json!("result")));
    assert_eq!(jobs.cancel(&c).unwrap().state, JobState::Done);
    assert_ne!(submit(&jobs, "c").unwrap(), c, "a finished job is not shared");

    let first_event = |id| jobs.subscribe(id).unwrap().borrow().after(0);
    assert_eq!(first_event(&c), Some((1, Event::Note { text: "started".into() })));
    assert_eq!(first_event(&b), None, "it was cancelled before it ran");
}

#[test]
fn a_job_that_fails_or_panics_says_so_and_spares_its_worker() {
    let regminer = Regminer::new();
    let jobs = start(&regminer);
    let kinds = [Chore::Panic, Chore::Fail].map(|chore| {
        let job = wait(&jobs, &jobs.submit(&chore).unwrap().id, ENDED);
        (job.state, job.error.unwrap().kind)
    });
    assert_eq!(kinds, [(JobState::Failed, ErrorKind::Environment), (JobState::Failed, ErrorKind::NotFound)]);
}

#[test]
fn unfinished_jobs_resume_after_a_restart_but_are_not_taken_from_a_living_server() {
    let regminer = Regminer::new();
    let first = start(&regminer);
    let [running, queued, cancelled] = ["a", "b", "c"].map(|name| submit(&first, name).unwrap());
    wait(&first, &running, STARTED);
    first.cancel(&cancelled).unwrap();
    assert_eq!(start(&regminer).unfinished(), []);
    drop(first);

    let large = "x".repeat(100_000);
    ["a", "b", "c"].iter().for_each(|name| fs::write(regminer.data().join(name), &large).unwrap());
    let second = start(&regminer);
    let states = [&running, &queued, &cancelled].map(|id| wait(&second, id, ENDED).state);
    assert_eq!(states, [JobState::Done, JobState::Done, JobState::Cancelled]);
    drop(second);
    assert_eq!(start(&regminer).get(&queued).unwrap().result, Some(json!(large)));
}
