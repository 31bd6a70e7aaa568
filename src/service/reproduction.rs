//! From a bug report to tests that reproduce it, and with its fix, on to a regression.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    error::JobError,
    jobs::{Job, JobHandler},
    mining,
    sources::{self, SAMPLE},
    target::Target,
};
use crate::{
    mine::{Mining, Options, Written},
    model::{Control, Digest},
    probe::{Executor, PlannedTree, jdk},
    reproduce::{BugReport, CandidateRunner, GenerationOptions, Replies, ReproduceError, Reproducer, Reproduction},
};

/// A bug to reproduce. It cannot name a model: only the server's operator does.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bug {
    /// A Git URL, `owner/name` on GitHub, a path on the server, or `:sample` for the built-in sample.
    pub repository: String,
    /// Text, Markdown, or the JSON of an issue from GitHub or Jira, of up to 1 MiB.
    pub report: String,
    pub stack_trace: Option<String>,
    /// The commit with the bug. By default the parent of `fix`, or else the newest.
    pub at: Option<String>,
    /// Keeps only the tests that pass at this commit, and hands them to the miner.
    pub fix: Option<String>,
    /// How many tests the model is asked for; by default 20.
    #[schema(minimum = 1, maximum = 1000)]
    pub samples: Option<u32>,
    /// Whether the model is shown the likeliest test class.
    #[serde(default)]
    pub with_class: bool,
    /// Whether the compiler's errors go back to the model, once.
    #[serde(default)]
    pub repair: bool,
    /// Tests are shown if more than this many fail in the same way. By default 1, or 0 with `fix`.
    pub threshold: Option<u32>,
    /// Whether the model is asked afresh. Else its earlier replies to the same report are used.
    #[serde(default)]
    pub again: bool,
}

impl Bug {
    fn read(&self) -> Result<(BugReport, GenerationOptions), ReproduceError> {
        let Self { samples, with_class, repair, threshold, .. } = *self;
        let generation =
            GenerationOptions { samples: samples.unwrap_or(GenerationOptions::SAMPLES), with_class, repair, threshold };
        generation.check()?;
        Ok((BugReport::parse(&self.report)?.with_stack_trace(self.stack_trace.as_deref())?, generation))
    }
}

/// The job of reproducing a bug. That is kept as a blob, as a job's request has to be small.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReproduceRequest {
    bug: Digest,
}

impl JobHandler for ReproduceRequest {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        Ok(serde_json::json!(reproduce(service, &service.store()?.blobs().get_json(self.bug)?, None, control)?))
    }
}

/// The bug that a job is about. Fails for a job of another kind.
pub fn bug_of(service: &Service, job: &Job) -> Result<Bug, ServiceError> {
    let request = ReproduceRequest::deserialize(&job.request).map_err(|_| JobError::Unknown(job.id.to_string()))?;
    Ok(service.store()?.blobs().get_json(request.bug)?)
}

pub fn request(service: &Service, bug: Bug) -> Result<ReproduceRequest, ServiceError> {
    let bug = Bug { repository: bug.repository.trim().to_owned(), ..bug };
    service.settings().model.as_ref().ok_or(ReproduceError::NoModel)?;
    bug.read()?;
    mining::check_source(service, &Target::new(bug.repository.clone(), Options::default()))?;
    Ok(ReproduceRequest { bug: service.store()?.keep_json(&bug)? })
}

/// Looks for tests that reproduce a bug. The store is touched only if there is a fix, and a test for it.
pub fn reproduce(
    service: &Service,
    bug: &Bug,
    ready_made: Option<&[String]>,
    control: &Control,
) -> Result<Reproduction, ServiceError> {
    let (report, generation) = bug.read()?;
    let repo = if bug.repository == SAMPLE {
        sources::sample_repo(service)?
    } else {
        sources::open_source(service, &bug.repository, control)?
    };
    let [at, fix] = [&bug.at, &bug.fix].map(|name| name.as_deref().map(str::trim).filter(|name| !name.is_empty()));
    let options = Options { fixes: fix.map(str::to_owned).into_iter().collect(), jobs: 1, ..Options::default() };
    let mining = fix.map(|_| Mining::new(repo.clone(), options)).transpose()?;
    let fix = fix.map(|fix| repo.resolve(fix)).transpose()?;
    let at = match (at, fix) {
        (Some(at), _) => repo.resolve(at)?,
        (None, Some(fix)) => repo.resolve(&format!("{fix}^"))?,
        (None, None) => repo.head()?,
    };

    let mut executor = Executor::new(&service.engine()?)?;
    let mut planned = |commit, preferred| {
        let plan = |executor: &mut Executor, jdk| {
            PlannedTree::of_commit(&executor.engine, &repo, commit, jdk, control).map(Rc::new)
        };
        let check =
            |executor: &mut Executor, planned: Rc<PlannedTree>| planned.check(executor, control).map(|()| planned);
        jdk::build_on_first_that_works(&mut executor, preferred, plan, check).map_err(ReproduceError::building)
    };
    let buggy = planned(at, None)?;
    let fixed = fix.map(|fix| planned(fix, Some(buggy.plan.jdk))).transpose()?;
    let mut model = service.settings().model.clone().map(|model| Replies::new(model, &service.settings().cache));
    model.iter_mut().for_each(|replies| replies.asks_again = bug.again);
    let reproducer = Reproducer { report: &report, generation, ready_made, model: model.as_ref() };
    let mut found =
        reproducer.run(&mut CandidateRunner::new(&mut executor, &buggy, fixed.as_deref(), control)?, control)?;
    drop(executor);

    if let Some((mut mining, fix)) = mining.zip(fix).filter(|_| found.selected) {
        mining.options.written = Written::Given { at, tests: found.injected.clone() };
        found.regressions = mining::mine(service, &mining, control)?;
        if let Some(reason) = service.store()?.report(fix)?.and_then(|report| report.drop_reason()) {
            control.note(format!("The fix gave no regression: {}.", reason.describe()));
        }
    }
    Ok(found)
}
