//! What to mine of a repository, as a server or a cluster is asked to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Service, ServiceError,
    error::ProjectError,
    mining, sources,
    target::{ListedFix, Target},
};
use crate::{
    build::plan::BuildTool,
    mine::{Options, limits},
    model::DropReason,
    probe::EngineChoice,
};

/// What to mine, as for `regminer mine`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
    /// Leave out slow and unchanged tests, and those that pass at none of a few guessed commits.
    #[serde(default)]
    pub quick: bool,
    /// The commit, branch or tag to start from, in place of the current branch.
    pub rev: Option<String>,
    /// Only these commits are mined. One that the repository lacks is skipped with a warning.
    #[serde(default)]
    pub fixes: Vec<String>,
    /// Also mine the candidates that an earlier run has finished.
    #[serde(default)]
    pub again: bool,
    /// Also mine those that were dropped for one of these reasons.
    #[serde(default)]
    pub retry: Vec<DropReason>,
    #[serde(default)]
    pub engine: EngineChoice,
    /// The build to use where a commit has both.
    #[serde(default)]
    pub build: BuildTool,
}

impl ProjectSpec {
    /// The project's id, which is the same for every spelling of a repository.
    pub fn id(&self) -> String {
        sources::id(&sources::absolute(&self.source))
    }

    /// The spec of a target, for a process that may run in another folder.
    pub fn of(target: &Target) -> Self {
        let Options { since, until, budget, all_refs, quick, rev, again, retry, engine, build, .. } =
            target.options.clone();
        Self {
            source: sources::absolute(&target.source),
            since: since.map(|time| time.to_string()),
            until: until.map(|time| time.to_string()),
            budget: budget.map(|budget| humantime::format_duration(budget).to_string()),
            all_refs,
            quick,
            rev,
            fixes: target.fixes().cloned().collect(),
            again,
            retry,
            engine,
            build,
        }
    }

    pub fn target(&self) -> Result<Target, ProjectError> {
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
        let Self { source, all_refs, quick, rev, fixes, again, retry, engine, build, .. } = self.clone();
        if quick && again {
            return Err(ProjectError::QuickAgain);
        }
        let rev = rev.map(|rev| rev.trim().to_owned()).filter(|rev| !rev.is_empty());
        let options =
            Options { since, until, budget, all_refs, quick, rev, again, retry, engine, build, ..Options::default() };
        let listed = fixes.into_iter().map(|commit| ListedFix { commit, origin: "fixes".into() }).collect();
        Ok(Target { source, options, listed })
    }
}

/// The spec with its source trimmed, and a path made absolute. Fails if the source is not allowed or a limit cannot be read.
pub fn check(service: &Service, spec: ProjectSpec) -> Result<ProjectSpec, ServiceError> {
    let spec = ProjectSpec { source: spec.source.trim().to_owned(), ..spec };
    mining::check_source(service, &spec.target()?)?;
    Ok(ProjectSpec { source: sources::absolute(&spec.source), ..spec })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_reaches_the_miner_and_comes_back() {
        let json = serde_json::json!({
            "source": "owner/demo", "since": "2020-01-01T00:00:00Z", "until": "2021-01-01T00:00:00Z", "budget": "1h",
            "all_refs": true, "quick": false, "rev": "next", "fixes": ["abc1234"], "again": true,
            "retry": ["never-worked"], "engine": "build-tool", "build": "gradle",
        });
        let target = serde_json::from_value::<ProjectSpec>(json.clone()).unwrap().target().unwrap();
        assert_eq!(serde_json::json!(ProjectSpec::of(&target)), json);
    }

    #[test]
    fn every_spelling_of_a_repository_is_one_project() {
        let id = |source| serde_json::from_value::<ProjectSpec>(serde_json::json!({ "source": source })).unwrap().id();
        assert_eq!(id("Owner/Demo"), id("https://github.com/owner/demo.git"));
        assert_ne!(id("owner/demo"), id("owner/other"));
    }
}
