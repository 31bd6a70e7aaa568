//! `bisect`: finding the commit that broke an uncommitted test, beside `git bisect run` with Maven.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use clap::Args;
use regminer::{
    git::{self, Repo, Tree},
    java,
    model::{CommitId, Record},
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Context,
    carry::LIMIT,
    support::{
        self, Result,
        installation::Installation,
        meter::Cost,
        plain::{Calls, Job, PlainBuild},
    },
};

/// Git's bisection is given up after this many steps, which can only make it cheaper.
const MAX_STEPS: usize = 24;

/// `regminer bisect` on catalogued regressions, beside `git bisect run`
#[derive(Args)]
pub struct Bisect {
    /// The catalogues to draw from
    #[arg(required = true)]
    catalogues: Vec<PathBuf>,
    /// A folder with a bare clone NAME.git of each project
    #[arg(long, value_name = "DIR")]
    clones: PathBuf,
    #[arg(long, value_name = "N", default_value_t = 20)]
    sample: usize,
    /// Leave out Git's bisection
    #[arg(long)]
    no_baseline: bool,
    /// Leave out the first N of the sample, to go on with a run that was stopped
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// Further arguments of `bisect`, such as --quick or --no-critical
    #[arg(last = true)]
    options: Vec<String>,
}

#[derive(Serialize)]
struct Trial {
    id: String,
    ric: CommitId,
    ours: OurBisection,
    baseline: Option<GitBisection>,
}

#[derive(Serialize)]
struct OurBisection {
    result: Value,
    cost: Cost,
    /// Until it names the commit, and goes on to the critical lines.
    seconds_to_commit: f64,
}

#[derive(Serialize)]
struct GitBisection {
    /// None if it was given up, or ended among skipped commits.
    blamed: Option<CommitId>,
    steps: usize,
    /// Of Maven's calls alone.
    cost: Cost,
}

impl Bisect {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut entries = Vec::<Record>::new();
        for path in &self.catalogues {
            let text = fs::read_to_string(path)?;
            entries.extend(text.lines().map(serde_json::from_str).collect::<serde_json::Result<Vec<_>>>()?);
        }
        let engine = support::engine(&context.cache)?;
        let mut tool = PlainBuild::new(&context.cache, &engine.jvms.sandbox)?;
        let mut trials = Vec::new();
        let mut passed_over = 0;
        let mut drawn = 0;
        for entry in context.sample(entries, usize::MAX) {
            if drawn == self.sample {
                break;
            }
            let clone = self.clones.join(format!("{}.git", git::split(&entry.project).1));
            let repo = Repo::open(&clone)?;
            let Some(tests) = tests_of_fix(&repo, &entry)? else {
                passed_over += 1;
                continue;
            };
            drawn += 1;
            if drawn <= self.skip {
                continue;
            }
            let copy = working_copy(&clone, entry.buggy, &tests)?;
            let ours = bisect(&entry, copy.path(), &self.options, context)?;
            let baseline = (!self.no_baseline).then(|| git_bisect(&entry, &repo, copy.path(), &tests, &mut tool));
            let id = entry.id.to_string();
            trials.push(Trial { id, ric: entry.ric, ours, baseline: baseline.transpose()? });
            context.save("bisect", &serde_json::json!({ "passed_over": passed_over, "trials": trials }))?;
        }
        print(&trials);
        println!("Entries passed over, as their test comes after the fix: {passed_over}.");
        Ok(())
    }
}

/// The test files that the fix adds or changes. None if it lacks the entry's test.
fn tests_of_fix(repo: &Repo, entry: &Record) -> Result<Option<Tree>> {
    let test = &entry.tests[0];
    let [buggy, fixed] = [repo.checkout(entry.buggy)?.tree, repo.checkout(entry.rfc)?.tree];
    let own = fixed.filter(|path| path.ends_with(&java::source_file_of(test.class())));
    let texts = own.iter().map(|(_, file)| file.read()).collect::<std::io::Result<Vec<_>>>()?;
    let mut tests = fixed.filter(|path| java::is_test_path(path) && buggy.get(path) != fixed.get(path));
    tests.overlay(&own);
    Ok(texts.iter().any(|text| String::from_utf8_lossy(text).contains(test.method())).then_some(tests))
}

fn run_git(dir: &Path, args: &[&str]) -> Result<String> {
    let output = Command::new("git").arg("-C").arg(dir).args(args).output()?;
    // Bisection exits with 2 when only skipped commits are left.
    match output.status.code() {
        Some(0 | 2) => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        _ => Err(format!("git {args:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn working_copy(clone: &Path, commit: CommitId, tests: &Tree) -> Result<tempfile::TempDir> {
    let dir = tempfile::tempdir()?;
    run_git(
        dir.path(),
        &["clone", "--quiet", "--shared", "--no-checkout", &clone.canonicalize()?.to_string_lossy(), "."],
    )?;
    run_git(dir.path(), &["checkout", "--quiet", "--detach", &commit.to_string()])?;
    for (path, file) in tests.iter() {
        fs::create_dir_all(dir.path().join(git::split(path).0))?;
        fs::write(dir.path().join(&**path), file.read()?)?;
    }
    Ok(dir)
}

/// A run that had to download anything is repeated, as Maven's downloads do not count either.
fn bisect(entry: &Record, dir: &Path, options: &[String], context: &Context) -> Result<OurBisection> {
    let once = || Cost::of(|| run_bisect(entry, dir, options, context));
    let before = support::count_downloads(context);
    let first = once()?;
    let ((result, seconds_to_commit), cost) = if support::count_downloads(context) == before { first } else { once()? };
    Ok(OurBisection { result, cost, seconds_to_commit })
}

/// The result, and the seconds until the commit was named.
fn run_bisect(entry: &Record, dir: &Path, options: &[String], context: &Context) -> Result<(Value, f64)> {
    let installation = Installation::cold(None, context)?;
    let mut command = installation.command(&["--json", "bisect", "--test", entry.tests[0].as_str(), "-C"]);
    let stdout = tempfile::NamedTempFile::new()?;
    let start = Instant::now();
    let mut child =
        command.arg(dir.join(&entry.module)).args(options).stdout(stdout.reopen()?).stderr(Stdio::piped()).spawn()?;
    let mut named = None;
    let mut last_line = String::new();
    for line in BufReader::new(child.stderr.take().ok_or("stderr is piped")?).lines() {
        last_line = line?;
        named = named.or(last_line.starts_with("The test fails from").then(|| start.elapsed()));
    }
    child.wait()?;
    let result =
        serde_json::from_reader(BufReader::new(stdout)).unwrap_or_else(|_| serde_json::json!({ "error": last_line }));
    Ok((result, named.unwrap_or(start.elapsed()).as_secs_f64()))
}

/// Like us, it is not told a good commit, so it takes the first. Where the test cannot run, it skips.
fn git_bisect(entry: &Record, repo: &Repo, dir: &Path, tests: &Tree, tool: &mut PlainBuild) -> Result<GitBisection> {
    let bad = entry.buggy.to_string();
    let first = run_git(dir, &["rev-list", "--first-parent", "--max-parents=0", &bad])?;
    let mut answer = run_git(dir, &["bisect", "start", "--no-checkout", &bad, &first])?;
    let mut bisection = GitBisection { blamed: None, steps: 0, cost: Cost::default() };
    while answer.contains("Bisecting:") && bisection.steps < MAX_STEPS {
        let mut tree = repo.checkout(run_git(dir, &["rev-parse", "BISECT_HEAD"])?.parse()?)?.tree;
        tree.overlay(tests);
        let job = Job {
            tree,
            jdk: entry.jdk.buggy,
            module: None,
            tests: entry.tests[..1].to_vec(),
            other_tests: Vec::new(),
            names_methods: false,
            limit: LIMIT,
        };
        let has_build = job.tree.contains("pom.xml");
        let outcome = has_build.then(|| tool.run(&job, Calls::Test)).transpose()?;
        let word = match outcome.as_ref().map(|it| &it.verdicts[0]) {
            Some(verdict) if verdict.is_pass() => "good",
            Some(verdict) if verdict.shows_bug() => "bad",
            _ => "skip",
        };
        bisection.steps += 1;
        bisection.cost = bisection.cost + outcome.map(|it| it.cost).unwrap_or_default();
        answer = run_git(dir, &["bisect", word])?;
    }
    let blamed = answer.lines().find_map(|line| line.strip_suffix(" is the first bad commit"));
    Ok(GitBisection { blamed: blamed.map(str::parse).transpose()?, ..bisection })
}

fn print(trials: &[Trial]) {
    let row = |name: &str, right: usize, seconds: Vec<f64>| {
        let total: f64 = seconds.iter().sum();
        [
            name.into(),
            format!("{right} of {}", seconds.len()),
            format!("{total:.0}"),
            format!("{:.1}", support::median(seconds)),
        ]
    };
    let right = trials.iter().filter(|it| it.ours.result["ric"] == it.ric.to_string()).count();
    let baselines = || trials.iter().filter_map(|it| Some((it.ric, it.baseline.as_ref()?)));
    let rows = [
        row("bisect, to the commit", right, trials.iter().map(|it| it.ours.seconds_to_commit).collect()),
        row("bisect, to its end", right, trials.iter().map(|it| it.ours.cost.wall_seconds).collect()),
        row(
            "git bisect run",
            baselines().filter(|(ric, it)| it.blamed == Some(*ric)).count(),
            baselines().map(|(_, it)| it.cost.wall_seconds).collect(),
        ),
    ];
    support::print_table(["", "the catalogue's ric", "wall s in all", "median"], rows);
}
