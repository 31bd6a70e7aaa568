//! `grading`: what a file of predictions costs to grade, beside a plain build for each.

use std::{fs, path::PathBuf, process::Command, time::Duration};

use clap::Args;
use regminer::{
    export::production_change,
    git::{self, File, Tree},
    model::{RegressionId, Side, TestId, Version},
    package::Replay,
    workspace,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Context,
    finds::Finds,
    support::{
        self, Result,
        installation::Installation,
        meter::Cost,
        plain::{Calls, Job, PlainBuild},
    },
};

/// `grade --predictions` beside Maven or Gradle. Every other instance gets the real fix, and the rest no real change
#[derive(Args)]
pub struct Grading {
    /// What `dump --format swe-bench` wrote. That dump has made the measurements which grading needs
    instances: PathBuf,
    /// The data folder of that dump
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[arg(long, value_name = "N", default_value_t = 100)]
    predictions: usize,
    /// How many instances they are of. The project's build tests one prediction of each
    #[arg(long, value_name = "N", default_value_t = 10)]
    sample: usize,
    /// As for `grade`
    #[arg(long, value_name = "WHICH", default_value = "all")]
    tests: String,
}

#[derive(Clone, Deserialize)]
struct Instance {
    instance_id: String,
    regminer_id: RegressionId,
    #[serde(rename = "FAIL_TO_PASS")]
    fail_to_pass: String,
    #[serde(rename = "PASS_TO_PASS")]
    pass_to_pass: String,
}

struct Prediction {
    instance: Instance,
    replay: Replay,
    /// The production files before the patch, and after it.
    change: [Tree; 2],
}

#[derive(Serialize)]
struct Comparison {
    instance_id: String,
    resolved: bool,
    resolved_by_build: bool,
    build: Cost,
}

impl Grading {
    pub fn run(self, context: &Context) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let predictions = self.predictions(context)?;
        let mut rows = Vec::new();
        for Prediction { instance, change: [old, new], .. } in &predictions {
            let patch = String::from_utf8(git::diff(old, new)?)?;
            rows.push(json!({ "instance_id": instance.instance_id, "model_patch": patch }));
        }
        let file = scratch.path().join("predictions.json");
        fs::write(&file, json!(rows).to_string())?;
        let mut grade = self.regminer(&["grade", "--tests", &self.tests, "--predictions"], context);
        let (report, ours) = Cost::of(|| Installation::json(grade.arg(&file)))?;
        eprintln!("Graded {} predictions in {:.1} s: {}", rows.len(), ours.wall_seconds, report["total"]["outcomes"]);

        let engine = support::engine(&context.cache)?;
        let mut plain = PlainBuild::new(&context.cache, &engine.jvms.sandbox)?;
        let mut sample = Vec::new();
        for (place, prediction) in predictions.iter().enumerate().take(self.sample) {
            let outcome = plain.run(&self.job(prediction, &scratch.path().join("bug"), context)?, Calls::Test)?;
            let comparison = Comparison {
                instance_id: prediction.instance.instance_id.clone(),
                resolved: report["results"][place]["resolved"] == true,
                resolved_by_build: outcome.verdicts.iter().all(|verdict| verdict.is_pass()),
                build: outcome.cost,
            };
            eprintln!("{}", json!(comparison));
            sample.push(comparison);
        }
        let ours = ours.times(1.0 / rows.len() as f64);
        let build = Cost::mean(sample.iter().map(|it| it.build));
        let ratio = Cost {
            cpu_seconds: ours.cpu_seconds / build.cpu_seconds,
            wall_seconds: ours.wall_seconds / build.wall_seconds,
        };
        let table = [("regminer", ours), ("The project's build", build), ("Ratio", ratio)].map(|(name, cost)| {
            let [cpu, wall] = cost.cells();
            [name.into(), cpu, wall]
        });
        support::print_table(["For each prediction", "CPU s", "Wall s"], table);
        let same = sample.iter().filter(|it| it.resolved == it.resolved_by_build).count();
        println!("{same} of {} verdicts are the same.", sample.len());
        context.save("grading", &json!({ "ours": ours, "build": build, "total": report["total"], "sample": sample }))
    }

    fn regminer(&self, args: &[&str], context: &Context) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regminer"));
        command.env("REGMINER_DATA", &self.data).env("REGMINER_CACHE", &context.cache).arg("--json").args(args);
        command
    }

    /// Each patch ends the files of the fix with a comment of its own, so no class or grade of it is in any cache.
    fn predictions(&self, context: &Context) -> Result<Vec<Prediction>> {
        let text = fs::read_to_string(&self.instances)?;
        let instances = text.lines().map(serde_json::from_str).collect::<serde_json::Result<Vec<Instance>>>()?;
        let instances = context.sample(instances, self.sample);
        let finds = Finds::open(std::slice::from_ref(&self.data))?;
        let mut predictions = Vec::new();
        for (number, instance) in instances.into_iter().enumerate().cycle().take(self.predictions) {
            let find = finds.regressions.iter().find(|find| find.is_called(instance.regminer_id));
            let replay = find.ok_or("the data folder lacks an instance")?.replay()?;
            let [buggy, fixed] = production_change(&replay, Side::Rfc);
            let mut patched = if number % 2 == 0 { fixed.clone() } else { buggy.clone() };
            for path in buggy.differences(&fixed).into_iter().filter(|path| path.ends_with(".java")) {
                let Some(file) = patched.get(path) else { continue };
                let comment = format!("\n// {}\n", jiff::Timestamp::now());
                patched.insert(path.clone(), File::of([file.read()?, comment.into_bytes()].concat()));
            }
            predictions.push(Prediction { instance, replay, change: [buggy, patched] });
        }
        Ok(predictions)
    }

    /// The patched checkout, with the tests that decide whether it is resolved.
    fn job(&self, prediction: &Prediction, dir: &std::path::Path, context: &Context) -> Result<Job> {
        let Prediction { instance, replay, change: [old, new] } = prediction;
        let mut checkout = self.regminer(&["checkout", &instance.regminer_id.to_string(), "--force", "-w"], context);
        let jdk = Installation::json(checkout.arg(dir))?["jdk"].as_u64().ok_or("the checkout names no JDK")? as u32;
        let mut tree = workspace::read_folder(dir, |path| path == ".git" || old.contains(path))?;
        tree.overlay(new);
        let mut tests: Vec<TestId> = serde_json::from_str(&instance.fail_to_pass)?;
        tests.extend(serde_json::from_str::<Vec<TestId>>(&instance.pass_to_pass)?);
        let job = Job::new(tree, &Tree::default(), replay.recipe(Version::Buggy));
        Ok(Job { jdk, tests, other_tests: Vec::new(), limit: Duration::from_secs(600), ..job })
    }
}
