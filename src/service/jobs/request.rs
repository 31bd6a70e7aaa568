//! The kinds of job. A kind is a type that implements [`Work`], and a line here.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Work;
use crate::{
    model::Control,
    service::{Service, ServiceError},
    store::search::{Query, SearchRequest},
};

macro_rules! job_kinds {
    ($($kind:ident($work:ty),)*) => {
        /// Stored with its job, so a kind's name and fields are a promise.
        #[derive(Debug, Clone, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "kebab-case")]
        pub enum JobRequest {
            $($kind($work),)*
        }

        impl Work for JobRequest {
            /// Each of these may take hours, and all the cores or all of the model that it can get.
            const ONE_AT_A_TIME: &[&str] = &["mine", "analyse", "reproduce"];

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
    Run(crate::service::runs::RunRequest),
    Critical(crate::service::analysis::CriticalRequest),
    Check(crate::service::analysis::CheckRequest),
    Analyse(crate::service::analysis::AnalyseAll),
    Grade(crate::service::workspaces::GradeRequest),
    Mine(crate::service::projects::MineRequest),
    Reproduce(crate::service::reproduction::ReproduceRequest),
}

/// Brings the search index up to date, so that the next search need not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UpdateIndex {}

impl Work for UpdateIndex {
    fn run(&self, service: &Service, _: &Control) -> Result<Value, ServiceError> {
        let results = service.search(&SearchRequest { limit: 0, ..SearchRequest::all(Query::default()) })?;
        Ok(serde_json::json!({ "regressions": results.total }))
    }
}
