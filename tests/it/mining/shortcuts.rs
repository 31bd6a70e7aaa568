//! Incremental compilation and skipping by footprint must never change a verdict.

use std::{collections::HashMap, time::Duration};

use regminer::{
    git::Repo,
    impact::{Footprint, FootprintState},
    model::{Control, Framework, Verdict},
    probe::{Compile, Dependencies, EngineChoice, RunSpec},
};

use super::{executor, migrator, planned};
use crate::support::{
    Project,
    kinds::{KINDS, write},
};

/// Each commit changes some kinds, chosen by a seed, or only comments. Each test fails with what it sees.
#[test]
fn the_shortcuts_agree_with_probing_every_commit_afresh() {
    let mut project = Project::maven(Framework::Junit4);
    let bodies =
        KINDS.map(|(name, sees, ..)| (format!("sees{name}"), format!(r#"fail("" + ({}));"#, sees.replace('X', name))));
    project.test("KindTest", &bodies.each_ref().map(|(name, body)| (&**name, &**body)));
    KINDS.into_iter().for_each(|kind| write(&mut project, kind, false));
    let (mut commits, mut is_changed) = (vec![project.commit("Start")], [false; KINDS.len()]);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2 {
        let mut order: Vec<_> = (0..KINDS.len()).collect();
        random.shuffle(&mut order);
        for kinds in order.chunks(5) {
            for &kind in kinds {
                is_changed[kind] ^= true;
                write(&mut project, KINDS[kind], is_changed[kind]);
            }
            commits.push(project.commit("Change"));
        }
    }
    commits.push(project.edit("Override", "package", "// Only a comment.\n\npackage").commit("Comment"));

    let (mut executor, control, limit) = (executor(), Control::silent(), Duration::from_secs(60));
    let first = planned(&executor, &project, commits[0]);
    let mut migrators = bodies.each_ref().map(|(name, _)| migrator(&mut executor, &first, &format!("KindTest#{name}")));
    let tests = bodies.each_ref().map(|(name, _)| format!("demo.KindTest#{name}"));
    let (mut memories, mut seen) =
        (HashMap::<&str, (Footprint, FootprintState, Verdict)>::new(), HashMap::<&str, Vec<Verdict>>::new());
    let mut inferred = Vec::new();
    for commit in commits {
        let planned = planned(&executor, &project, commit);
        let (mut quick, mut recipe) = (Vec::new(), None);
        inferred.push(0);
        for (migrator, test) in migrators.iter_mut().zip(&tests) {
            let prepared = migrator.migrate(&mut executor, &planned, &control).unwrap().prepared;
            if memories.get(&**test).is_some_and(|(footprint, state, _)| prepared.state_of(footprint) == *state) {
                *inferred.last_mut().unwrap() += 1;
            } else {
                let run = executor.run(&prepared, &[test], &RunSpec::resident(limit), &control).unwrap().remove(0);
                let mut footprint = Footprint::default();
                footprint.add(run.report.recording.as_ref());
                let state = prepared.state_of(&footprint);
                memories.insert(test, (footprint, state, run.verdict));
            }
            quick.push(memories[&**test].2.clone());
            recipe = Some(prepared.recipe);
        }
        let version = planned.runnable(Default::default(), recipe.unwrap());
        let whole = executor.build(&version, Compile::Clean, EngineChoice::Auto, &control).unwrap();
        let afresh =
            executor.run(&whole, &tests.each_ref().map(|test| &**test), &RunSpec::fresh(limit), &control).unwrap();
        for ((test, quick), afresh) in tests.iter().zip(quick).zip(afresh) {
            assert_eq!(quick, afresh.verdict, "{test} at {commit}");
            seen.entry(test).or_default().push(quick);
        }
    }
    for (test, mut verdicts) in seen {
        verdicts.dedup();
        assert_eq!(verdicts.len(), 3, "{test} sees its change and the change back: {verdicts:?}");
    }
    assert_eq!(inferred.pop(), Some(KINDS.len()), "a comment selects nothing");
    assert!(inferred.iter().filter(|count| **count >= 10).count() >= 6, "{inferred:?}");
}

/// Each kind has a commit of its own, which is judged from both of its sides without building it.
#[test]
fn a_change_that_a_test_sees_is_never_passed_over_by_its_sources_and_most_others_are() {
    let mut project = Project::maven(Framework::Junit4);
    let bodies = KINDS.map(|(name, sees, ..)| {
        (format!("sees{name}"), format!("String.valueOf((Object) ({}));", sees.replace('X', name)))
    });
    project.test("KindTest", &bodies.each_ref().map(|(name, body)| (&**name, &**body)));
    KINDS.into_iter().for_each(|kind| write(&mut project, kind, false));
    let mut commits = vec![project.file("NEWS", "").commit("Start")];
    for kind in KINDS {
        write(&mut project, kind, true);
        commits.push(project.commit(kind.0));
    }
    project.edit("Lambda", "-> 1", "-> 3").file("NEWS", "Lambda has changed");
    let before_body = commits[KINDS.len()];
    let body_of_unused_method = project.commit("Change a method that no test runs");

    let repo = Repo::open(project.path()).unwrap();
    let mut executor = executor();
    let engine = executor.engine.clone();
    let control = Control::silent();
    for commit in [commits[0], before_body] {
        let planned = planned(&executor, &project, commit);
        let mut passed_over = 0;
        for (place, (name, _)) in bodies.iter().enumerate() {
            let mut migrator = migrator(&mut executor, &planned, &format!("KindTest#{name}"));
            let prepared = migrator.migrate(&mut executor, &planned, &control).unwrap().prepared;
            let spec = RunSpec::resident(Duration::from_secs(60));
            let run = executor.run(&prepared, &[&format!("demo.KindTest#{name}")], &spec, &control).unwrap().remove(0);
            let mut footprint = Footprint::default();
            footprint.add(run.report.recording.as_ref());
            let Some(dependencies) = Dependencies::of_run(&prepared, planned.plan.clone(), &footprint.into()) else {
                continue;
            };
            let may_change =
                |old, new| dependencies.may_change(&repo.changes(old, new).unwrap(), &engine.classes.sources).unwrap();
            assert!(may_change(commits[place], commits[place + 1]), "{name}");
            passed_over += commits.windows(2).filter(|pair| !may_change(pair[0], pair[1])).count();
            assert!(!may_change(before_body, body_of_unused_method), "{name}");
        }
        assert!(passed_over >= 150, "{passed_over}");
    }
}
