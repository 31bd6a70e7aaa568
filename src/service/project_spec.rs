//! What to mine of a repository, as a server or a cluster is asked to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    error::ProjectError,
    mining,
    sources::{self, SAMPLE},
};
use crate::{
    mine::{Mining, Options, limits},
    model::{Control, Digest},
};

/// What to mine, as for `regminer mine`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Order)]
pub struct ProjectSpec {
    /// A Git URL, `owner/name` on GitHub, a path on the server, or `:sample` for the built-in sample.
    pub source: String,
    /// Only fixes from this day on, as `2021-06-01`.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The longest that one run may take, as `30m`.
    pub budget: Option<String>,
    #[serde(default)]
    pub all_refs: bool,
    /// Leave out slow and unchanged tests, and most commits far from a fix.
    #[serde(default)]
    pub quick: bool,
}

impl ProjectSpec {
    /// The project's id, which is the same for every spelling of a repository.
    pub fn id(&self) -> String {
        format!("{:.12}", Digest::of(sources::place(&self.source)))
    }

    pub(super) fn options(&self) -> Result<Options, ProjectError> {
        fn read<T>(
            name: &'static str,
            text: &Option<String>,
            parse: fn(&str) -> Result<T, &'static str>,
        ) -> Result<Option<T>, ProjectError> {
            let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
            text.map(parse).transpose().map_err(|advice| ProjectError::BadLimit(name, advice))
        }
        let since = read("since", &self.since, limits::since)?;
        let until = read("until", &self.until, limits::until)?;
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(ProjectError::BadLimit("since", "it is later than until"));
        }
        let budget = read("the budget", &self.budget, limits::budget)?;
        Ok(Options { since, until, budget, all_refs: self.all_refs, quick: self.quick, ..Options::default() })
    }
}

/// The spec with its source trimmed. Fails if the source is not allowed or a limit cannot be read.
pub fn check(service: &Service, spec: ProjectSpec) -> Result<ProjectSpec, ServiceError> {
    let spec = ProjectSpec { source: spec.source.trim().to_owned(), ..spec };
    spec.options()?;
    mining::check_source(service, &spec.source)?;
    Ok(spec)
}

pub fn prepare(service: &Service, spec: &ProjectSpec, control: &Control) -> Result<Mining, ServiceError> {
    match &*spec.source {
        SAMPLE => Ok(Mining::new(sources::sample_repo(service)?, spec.options()?)?),
        source => mining::prepare(service, source, spec.options()?, control),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_is_one_project() {
        let id = |source| serde_json::from_value::<ProjectSpec>(serde_json::json!({ "source": source })).unwrap().id();
        assert_eq!(id("Owner/Demo"), id("https://github.com/owner/demo.git"));
        assert_ne!(id("owner/demo"), id("owner/other"));
    }
}
