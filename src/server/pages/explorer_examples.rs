//! Values for the explorer's forms that work on this server.

use crate::{
    model::{Side, Version},
    server::App,
    service::{ServiceError, browsing, jobs::Job, projects, regressions, snapshots},
    store::StoredRegression,
};

/// How many regressions are looked through for one that has everything.
const LOOKED_AT: usize = 20;

pub struct Examples {
    /// The regression for which most routes have an answer.
    regression: Option<StoredRegression>,
    /// A file that it has at wc, which is the first version on offer.
    file: Option<String>,
    /// A project's id, and a commit of it.
    project: Option<(String, Option<String>)>,
    job: Option<Job>,
    reproduction: Option<Job>,
    snapshot: Option<String>,
    has_cluster: bool,
    has_model: bool,
}

impl Examples {
    pub fn find(App { service, jobs, cluster, .. }: &App) -> Result<Self, ServiceError> {
        let mut found = Vec::new();
        for query in ["analysed:yes", "status:verified critical:>0", "status:verified", "status:packaged", ""] {
            found.extend(regressions::matching(service, query, LOOKED_AT)?);
        }
        let merit = |it: &StoredRegression| (it.bundle.is_some(), it.timeline.is_some(), has_reduction(it));
        let project =
            projects::list(service, jobs)?.into_iter().max_by_key(|it| (!it.found.is_empty(), it.progress.is_some()));
        let project = project.filter(|project| project.progress.is_some()).map(|project| {
            let first = project.found.first().and_then(|id| regressions::get(service, *id).ok());
            (project.id, first.map(|stored| stored.record.rfc.short()))
        });
        let regression = found.into_iter().rev().max_by_key(merit);
        let files = regression.as_ref().and_then(|it| browsing::files(service, it.record.id, Version::Wc).ok());
        Ok(Self {
            regression,
            file: files.into_iter().flatten().map(|file| file.path).find(|path| path.ends_with(".java")),
            project,
            // The events of an unfinished job would not end.
            job: jobs.latest(|job| job.state.is_finished(), 1)?.pop(),
            reproduction: jobs.latest(|job| job.request["kind"] == "reproduce", 1)?.pop(),
            snapshot: snapshots::list(service)?.pop().map(|snapshot| snapshot.name),
            has_cluster: cluster.is_some(),
            has_model: service.settings().model.is_some(),
        })
    }

    /// A value for a parameter. `path` is below `/api/v1`.
    pub fn value(&self, method: &str, path: &str, name: &str) -> Option<String> {
        // One press must not remove anything.
        if method == "delete" {
            return None;
        }
        match (path.split('/').nth(1)?, name) {
            ("regressions", "id") => Some(self.regression_for(path)?.record.id.to_string()),
            ("regressions", "path") => self.file.clone(),
            ("projects", "id") => Some(self.project.as_ref()?.0.clone()),
            ("projects", "commit") => self.project.as_ref()?.1.clone(),
            ("jobs", "id") => Some(self.job.as_ref()?.id.to_string()),
            ("reproductions", "id") => Some(self.reproduction.as_ref()?.id.to_string()),
            ("snapshots", "name") => self.snapshot.clone(),
            _ => None,
        }
    }

    fn regression_for(&self, path: &str) -> Option<&StoredRegression> {
        self.regression.as_ref().filter(|stored| match path.trim_start_matches("/regressions/{id}") {
            "" | "/annotations" => true,
            "/timeline" => stored.timeline.is_some(),
            "/critical-changes/{of}" => has_reduction(stored),
            _ => stored.bundle.is_some(),
        })
    }

    /// Why an operation cannot succeed on this server, whatever it is given.
    pub fn obstacle(&self, method: &str, path: &str) -> Option<&'static str> {
        if path.starts_with("/cluster/") && !self.has_cluster {
            Some("This server is not connected to a cluster. Its operator does that with `--cluster`")
        } else if (method, path) == ("post", "/reproductions") && !self.has_model {
            Some("This server has no model. Its operator names one with `--endpoint` and `--model`")
        } else {
            None
        }
    }
}

fn has_reduction(stored: &StoredRegression) -> bool {
    stored.analysis.reductions[Side::Ric].is_some()
}
