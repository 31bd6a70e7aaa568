//! A folder that can stand as `D4J_HOME`: the files that scripts read from Defects4J's own folder.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{
    BugScope, PROJECTS,
    fields::relevant_tests,
    folder::{failure_entry, main_source_dir, source_dir},
    modified_classes, project, trigger_names,
};
use crate::{
    export::{ExportError, ExportFolder, fixed_lines, lines, production_change},
    git,
    model::{Control, Record, Side, Version},
    package::{Replay, runner::quote},
    sandbox::Isolation,
    service::{Service, ServiceError, ServiceSettings, measurements},
    workspace::test_files,
};

const COLUMNS: &str = "bug.id,revision.id.buggy,revision.id.fixed,report.id,report.url";

pub struct Home<'a> {
    service: &'a Service,
    folder: &'a ExportFolder,
    /// The bugs so far, by their projects' ids and their numbers.
    projects: Mutex<BTreeMap<String, BTreeMap<u32, Rows>>>,
}

/// A bug's rows in the tables of its project.
struct Rows {
    commits: String,
    layouts: [String; 2],
}

impl<'a> Home<'a> {
    pub fn new(service: &'a Service, folder: &'a ExportFolder) -> Self {
        Self { service, folder, projects: Mutex::default() }
    }

    /// Writes the files of one bug, and gives the path of its patch.
    pub fn add(&self, replay: &Replay, control: &Control) -> Result<String, ServiceError> {
        let Self { service, folder, .. } = *self;
        let record = &replay.record;
        let (id, number) = self.name_of(record)?;
        let [buggy, fixed] = production_change(replay, Side::Rfc);
        if buggy == fixed {
            return Err(ExportError::Unsuitable("its fix changes no production source or resource").into());
        }
        let [buggy_tests, fixed_tests] =
            [Version::Buggy, Version::Rfc].map(|version| test_files(replay.recipe(version), &replay.files(version)));
        let loaded = measurements::suite_setup(service, replay, Version::Rfc, control)?;
        let relevant = relevant_tests(service, replay, control)?;
        let at_buggy = measurements::suite_setup(service, replay, Version::Buggy, control)?;
        let failures = measurements::failures(service, replay, &at_buggy, control)?;
        let triggers = trigger_names(&at_buggy.recipe.test_names).into_iter().map(|name| {
            let failure = failures.iter().find(|failure| trigger_names(std::slice::from_ref(&failure.test))[0] == name);
            failure_entry(&name, &failure.map_or(record.verdicts.buggy.to_string(), |failure| failure.trace.clone()))
        });
        let sources = main_source_dir(replay.recipe(Version::Buggy));
        let faulty = fixed_lines(&buggy, &fixed)?.into_iter().map(|line| {
            let code = buggy.line(&line.path, line.number).filter(|_| !line.is_omission);
            let path = git::relative(&sources, &line.path).unwrap_or(&line.path);
            format!("{path}#{}#{}", line.number, code.as_deref().unwrap_or("FAULT_OF_OMISSION"))
        });

        let dir = format!("{PROJECTS}/{id}");
        let patch = format!("{dir}/patches/{number}.src.patch");
        // Defects4J's patches lead from the fixed version to the buggy one.
        folder.write(&patch, git::diff(&fixed, &buggy)?)?;
        folder.write(&format!("{dir}/patches/{number}.test.patch"), git::diff(&fixed_tests, &buggy_tests)?)?;
        folder.write(&format!("{dir}/loaded_classes/{number}.src"), lines(&loaded.loaded_classes))?;
        folder.write(&format!("{dir}/loaded_classes/{number}.test"), lines(&loaded.loaded_tests))?;
        folder.write(&format!("{dir}/modified_classes/{number}.src"), lines(modified_classes(record, Version::Rfc)))?;
        folder.write(&format!("{dir}/relevant_tests/{number}"), lines(relevant))?;
        folder.write(&format!("{dir}/trigger_tests/{number}"), triggers.collect::<String>())?;
        folder.write(&format!("buggy-lines/{id}-{number}.buggy.lines"), lines(faulty))?;
        let rows = Rows {
            commits: format!("{number},{},{},UNKNOWN,UNKNOWN", record.buggy, record.rfc),
            layouts: [Version::Buggy, Version::Rfc].map(|version| {
                let recipe = replay.recipe(version);
                format!("{},{},{}", record.commit(version), main_source_dir(recipe), source_dir(&recipe.tests))
            }),
        };
        self.projects.lock().entry(id).or_default().insert(number, rows);
        Ok(patch)
    }

    /// The id of a regression's project, and its number there.
    fn name_of(&self, record: &Record) -> Result<(String, u32), ServiceError> {
        let project = project(self.service, &record.project, BugScope::default())?;
        match project.bugs.iter().find(|(_, bug)| bug.id == record.id && bug.withdrawal.is_none()) {
            Some((number, _)) => Ok((project.id.clone(), *number)),
            None => Err(ExportError::Unsuitable("it is withdrawn, and Defects4J's commands refuse such a bug").into()),
        }
    }

    /// Writes the tables of each project, and the command.
    pub fn finish(self) -> Result<(), ExportError> {
        let folder = self.folder;
        for (id, bugs) in self.projects.into_inner() {
            let path = |name: &str| format!("{PROJECTS}/{id}/{name}");
            let commits = lines(bugs.values().map(|rows| &rows.commits));
            folder.write(&path("commit-db"), &commits)?;
            folder.write(&path("active-bugs.csv"), format!("{COLUMNS}\n{commits}"))?;
            folder.write(&path("deprecated-bugs.csv"), format!("{COLUMNS},deprecated.version,deprecated.reason\n"))?;
            folder.write(&path("dir-layout.csv"), lines(bugs.values().flat_map(|rows| &rows.layouts)))?;
        }
        folder.write_script("framework/bin/defects4j", command(self.service.settings()))
    }
}

/// A script that calls this binary on this store. Bug numbers from 10001 mean nothing in another one.
fn command(ServiceSettings { launcher, data, cache, isolation, .. }: &ServiceSettings) -> String {
    let [launcher, data, cache] = [launcher, data, cache].map(|path| quote(&path.to_string_lossy()));
    let sandbox = if *isolation == Isolation::None { " --no-sandbox" } else { "" };
    format!(
        r#"#!/bin/sh
# Defects4J's command line, for the bugs of this folder. With REGMINER_D4J_TAGS=0, a checkout does not hold the fix.
export REGMINER_D4J_TAGS="${{REGMINER_D4J_TAGS:-1}}"
home=$(dirname "$(readlink -f "$0")")/../..
exec {launcher} --data {data} --cache {cache}{sandbox} d4j --home "$home" "$@"
"#
    )
}
