//! The kinds of job. A kind is a type that implements [`JobHandler`], and a line here.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Service, ServiceError, jobs::JobHandler, regressions, tagging};
use crate::{
    model::Control,
    store::search::{Query, SearchRequest},
};

macro_rules! job_kinds {
    ($($kind:ident($work:ty),)*) => {
        /// What a job is asked to do. It is stored with the job, so a kind's name and fields are a promise.
        #[derive(Debug, Clone, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "kebab-case")]
        pub enum JobRequest {
            $($kind($work),)*
        }

        impl JobHandler for JobRequest {
            /// The kinds that may take hours, and all the cores or all of the model that they can get.
            const ONE_AT_A_TIME: &[&str] = &["mine", "analyse", "reproduce", "fetch"];
            const BACKLOG: Option<&str> = Some("mine");

            fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
                match self {
                    $(Self::$kind(work) => work.run(service, control),)*
                }
            }
        }
    };
}

job_kinds! {
    Index(UpdateIndex),
    Run(super::runs::RunRequest),
    Critical(super::critical_changes::CriticalRequest),
    Check(super::annotations::CheckRequest),
    Analyse(super::analysis::AnalyseAll),
    Fetch(super::fetch::FetchRequest),
    Grade(super::grades::GradeRequest),
    Mine(super::project_job::MineRequest),
    Explain(super::project_commits::ExplainRequest),
    Prepare(super::packages::PrepareRequest),
    Reproduce(super::reproduction::ReproduceRequest),
}

/// Brings the tags and the search index up to date, so that the next search need not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UpdateIndex {}

impl JobHandler for UpdateIndex {
    fn run(&self, service: &Service, control: &Control) -> Result<Value, ServiceError> {
        tagging::follow_rules(service, control)?;
        let results =
            regressions::search(service, &SearchRequest { limit: 0, ..SearchRequest::all(Query::default()) })?;
        Ok(serde_json::json!({ "regressions": results.total }))
    }
}
