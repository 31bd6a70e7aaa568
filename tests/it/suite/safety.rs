//! No dynamic mode may leave out a test that a change affects.

use std::{collections::BTreeSet, time::Duration};

use regminer::{
    model::{Control, Framework},
    probe::{Executor, RunSpec},
    suite::{CompiledModule, Mode, ProjectChanges, Runner, TestBatch, TestRecord, TestStatus, WorkingCopy},
};

use crate::{
    mining::executor,
    support::{
        Project,
        kinds::{KINDS, write},
    },
};

const MODES: [Mode; 4] = [Mode::Static, Mode::Class, Mode::Method, Mode::Statement];
const LIMIT: Duration = Duration::from_secs(60);

struct Desk {
    executor: Executor,
    record: TestRecord,
    parts: Vec<CompiledModule>,
    failed: Vec<String>,
}

impl Desk {
    fn new() -> Self {
        Self { executor: executor(), record: TestRecord::default(), parts: Vec::new(), failed: Vec::new() }
    }

    /// What each mode selects, without `demo.`. Then the fewest are run, and the record is stored and read again.
    fn step(&mut self, project: &mut Project) -> [BTreeSet<String>; 4] {
        project.commit("Change");
        let control = Control::silent();
        self.parts = WorkingCopy::open(project.work_tree(), None).unwrap().build(&mut self.executor, &control).unwrap();
        let changes = ProjectChanges::between(&self.record, &self.parts).unwrap();
        let selected =
            MODES.map(|mode| changes.select(mode).iter().map(|it| it.test.as_str()[5..].to_owned()).collect());
        let (mut record, mut outcomes) = (changes.advance().unwrap(), Vec::new());
        let batches =
            TestBatch::by_class(changes.select(Mode::Statement).into_iter().map(|it| (it.part, it.test)), &record);
        let runner =
            Runner { parts: &self.parts, jobs: 1, class_limit: LIMIT, method_limit: LIMIT, records_lines: true };
        runner.run(&batches, &mut record, &mut outcomes, &mut self.executor, &control).unwrap();
        self.failed =
            outcomes.iter().filter(|it| it.status != TestStatus::Passed).map(|it| it.test.to_string()).collect();
        self.record = TestRecord::decode(&record.encode().unwrap()).unwrap();
        selected
    }

    #[track_caller]
    fn selects(&mut self, project: &mut Project, expected: &[&str]) {
        let [_, class, method, statement] = self.step(project);
        assert_eq!(Vec::from_iter(&statement), expected);
        assert!(statement.is_subset(&method) && method.is_subset(&class), "{method:?} {class:?}");
    }
}

/// That each expression does see its change is shown where the miner's shortcuts are tested.
#[test]
fn each_kind_of_change_selects_the_test_that_sees_it() {
    let (mut project, mut desk) = (Project::maven(Framework::Junit4), Desk::new());
    for kind @ (name, sees, ..) in KINDS {
        project.test(
            &format!("{name}Test"),
            &[("sees", &format!(r#"assertNotNull("" + ({}));"#, sees.replace('X', name)))],
        );
        write(&mut project, kind, false);
    }
    let all = desk.step(&mut project)[3].clone();
    assert_eq!((all.len(), &desk.failed), (KINDS.len(), &vec![]));
    for kind @ (name, ..) in KINDS {
        write(&mut project, kind, true);
        let expected = match name {
            "Library" => all.clone(),
            // Whoever looks for a resource touches the top folder of the classes, which these add to.
            "NewResource" | "Service" => {
                ["Library", "NewResource", "Resource", "Service"].map(|it| format!("{it}Test#sees")).into()
            }
            _ => [format!("{name}Test#sees")].into(),
        };
        let [fixed, dynamic @ ..] = desk.step(&mut project);
        assert_eq!(dynamic, [&expected; 3].map(Clone::clone), "{name}");
        let escapes = ["ByName", "Resource", "NewResource", "Data", "Listed", "Service"].contains(&name);
        assert_eq!(fixed, if escapes { BTreeSet::new() } else { expected }, "{name}, statically");
    }
    project.edit("Lambda", "class Lambda { ", "/** Only a comment. */\nclass   Lambda {\n\n");
    assert_eq!(desk.step(&mut project), <[BTreeSet<_>; 4]>::default());
}

#[test]
fn a_test_depends_on_its_fixtures_its_suite_and_what_earlier_tests_left() {
    let (mut project, mut desk) = (Project::maven(Framework::Junit4), Desk::new());
    project.class("Eager", "static int n = Source.eager();");
    project.class("Lazy", "static Integer n; static int get() { if (n == null) n = Source.lazy(); return n; }");
    project.class(
        "Source",
        "static int eager() { return 10; }\nstatic int lazy() { return 20; }\nstatic int kind() { return 40; }",
    );
    let twice = |body| [("a", body), ("b", body)];
    project.test("EagerTest", &twice("assertTrue(Eager.n > 0);"));
    project.test("LazyTest", &[&twice("assertTrue(Lazy.get() > 0);")[..], &[("idle", "")]].concat());
    project.main_source("Kind", "enum Kind { ONE; int n; int get() { return n = n == 0 ? Source.kind() : n; } }");
    project.test("KindTest", &twice("assertTrue(Kind.values()[0].get() > 0);"));
    project.class("Count", "static int n; static void work() { }");
    project.test("CountTest", &[("reads", "assertTrue(Count.n >= 0);"), ("works", "Count.work();")]);
    let iterator = "class It extends Bare implements java.util.Iterator<Object> { public Object next() { return 1; } }";
    project.main_source("It", iterator).class("Bare", "public boolean hasNext() { return false; }");
    project.test("ItTest", &[("iterates", "new It().forEachRemaining(System.out::println);")]);
    project.test("LinkTest", &[("reads", r#"new java.io.FileReader("linked/file").close();"#)]).file("real/file", "1");
    project.author.write_as("linked", "real", git2::FileMode::Link).unwrap();
    project.class("demo.found.One", "");
    let scan = r#"assertTrue(new java.io.File(demo.found.One.class.getResource("").toURI()).list().length > 0);"#;
    project.test("ScanTest", &[("scans", scan)]);
    project.test_source("Base", "public abstract class Base { int n; @org.junit.Before public void up() { n = 30; } }");
    project.test("FixtureTest", &twice("assertTrue(n > 0);")).edit("FixtureTest", "Test {", "Test extends Base {");
    project.test("FirstCheck", &[("runs", "")]).test("SecondCheck", &[("runs", "")]);
    let suite = "@org.junit.runner.RunWith(org.junit.runners.Suite.class)
        @org.junit.runners.Suite.SuiteClasses({FirstCheck.class}) public class AllTests {}";
    let first = desk.step(project.test_source("AllTests", suite))[3].clone();
    assert!(first.contains("FirstCheck#runs") && !first.contains("SecondCheck#runs"), "{first:?}");

    desk.selects(project.edit("Source", "10", "11"), &["EagerTest#a", "EagerTest#b"]);
    desk.selects(project.edit("Source", "20", "21"), &["LazyTest#a", "LazyTest#b"]);
    let marked = project.edit("LazyTest", "b() throws Exception {", "b() throws Exception { assertTrue(true);");
    desk.selects(marked, &["LazyTest#a", "LazyTest#b"]);
    desk.selects(project.edit("Source", "40", "41"), &["KindTest#a", "KindTest#b"]);
    desk.selects(project.edit("Count", "{ }", "{ n++; }"), &["CountTest#reads", "CountTest#works"]);
    let overriding = "public void forEachRemaining(java.util.function.Consumer<Object> action) {} public boolean";
    desk.selects(project.edit("Bare", "public boolean", overriding), &["ItTest#iterates"]);
    desk.selects(project.file("real/file", "2"), &["LinkTest#reads"]);
    desk.selects(project.class("demo.found.Two", ""), &["ScanTest#scans"]);
    desk.selects(
        project.edit("AllTests", "FirstCheck.class", "FirstCheck.class, SecondCheck.class"),
        &["SecondCheck#runs"],
    );
    desk.selects(project.edit("Base", "30", "-1"), &["FixtureTest#a", "FixtureTest#b"]);
    desk.selects(project.file("notes.txt", "They failed."), &["FixtureTest#a", "FixtureTest#b"]);
    desk.selects(project.edit("Base", "-1", "1"), &["FixtureTest#a", "FixtureTest#b"]);
    desk.selects(project.edit("LazyTest", "idle", "renamed"), &["LazyTest#renamed"]);
    desk.selects(
        project.edit("LazyTest", "@Test public void a", "@org.junit.Ignore @Test public void a"),
        &["LazyTest#a", "LazyTest#b"],
    );
    desk.selects(project.edit("LazyTest", "@org.junit.Ignore ", ""), &["LazyTest#a"]);
    let fixture = "@org.junit.Before public void first() {} @Test public void b";
    desk.selects(project.edit("EagerTest", "@Test public void b", fixture), &["EagerTest#a", "EagerTest#b"]);
    desk.selects(project.delete("ScanTest"), &[]);
}

/// `K` is a number, and `F` a method further down.
const STATEMENTS: [&str; 10] = [
    "n += K;",
    "if (n % 3 == K % 3) {\nn = F(n + K);\n}",
    "if (n % 4 == K % 4) {\nreturn n * K;\n}",
    "if (n % 2 == 0) {\nn += K;\n} else {\nn = F(n);\n}",
    "for (int i = 0; i < n % 3; i++) {\nsum += K;\n}",
    "try {\nsum += K / (n % 3);\n} catch (ArithmeticException e) {\nsum += K;\n}",
    "n = n % 5 == 1\n? K + n\n: n % 2 == 1 ? n + 1\n: F(K + n);",
    "switch (n % 4) {\ncase 0:\nsum += K;\ncase 1:\nn++;\nbreak;\ncase 2:\nsum = F(n);\n}",
    "if (n % 3 == 1) {\nif (kept == 0) {\nkept = F(K);\n}\nsum += kept;\n}",
    "// K",
];
const METHODS: usize = 9;

#[test]
fn random_edits_never_change_the_verdict_of_a_test_that_is_not_selected() {
    let (mut project, mut desk, mut random) =
        (Project::maven(Framework::Junit4), Desk::new(), fastrand::Rng::with_seed(7));
    let call = |method: usize| if method < METHODS { format!("C{}.m{method}", method / 3) } else { "Math.abs".into() };
    let statement = |random: &mut fastrand::Rng, method: usize| {
        let text = STATEMENTS[random.usize(..STATEMENTS.len())].replace('F', &call(method + random.usize(1..5)));
        text.split('K').map(str::to_owned).reduce(|text, rest| format!("{text}{}{rest}", random.u8(1..60))).unwrap()
    };
    let mut bodies: Vec<Vec<_>> = (0..METHODS).map(|at| (0..3).map(|_| statement(&mut random, at)).collect()).collect();
    // A failing test is always selected, so each has a twin that fails with what it sees, and that the build leaves out.
    let cases: Vec<_> = (0..18).map(|case| (format!("t{case}"), format!("{}({case})", call(case / 3)))).collect();
    for (class, form) in [("ValueTest", "assertNotNull"), ("Twin", "fail")] {
        let tests: Vec<_> = cases.iter().map(|(name, value)| (name, format!(r#"{form}("" + {value});"#))).collect();
        project.test(class, &Vec::from_iter(tests.iter().map(|(name, body)| (name.as_str(), &**body))));
    }

    let (mut before, mut counts, mut changed) = (Vec::new(), [0; 4], 0);
    for step in 0..40 {
        let method = random.usize(..METHODS);
        let (body, new) = (&mut bodies[method], statement(&mut random, method));
        let place = random.usize(..body.len());
        match random.u8(..7) {
            0 => body.insert(place, new),
            1 if body.len() > 1 => drop(body.remove(place)),
            2 => body.swap(0, place),
            3 => body[place] = new,
            _ => {
                let digits: Vec<_> = body[place].match_indices(['5', '6', '7', '8', '9', '3']).map(|it| it.0).collect();
                random
                    .choice(digits)
                    .into_iter()
                    .for_each(|at| body[place].replace_range(at..=at, &random.u8(5..10).to_string()));
            }
        }
        for (class, methods) in bodies.chunks(3).enumerate() {
            let methods = methods.iter().enumerate().map(|(at, body)| {
                format!(
                    "static int m{}(int n) {{\nint sum = 0;\n{}\nreturn n + sum;\n}}\n",
                    class * 3 + at,
                    body.join("\n")
                )
            });
            project.class(&format!("C{class}"), &format!("static int kept;\n{}", String::from_iter(methods)));
        }
        let selected = desk.step(&mut project);
        let twin = desk.parts[0].suite.run(
            &mut desk.executor,
            &["demo.Twin".into()],
            &RunSpec::resident(LIMIT),
            &Control::silent(),
        );
        let now: Vec<_> =
            twin.unwrap().remove(0).1.report.cases.into_iter().map(|it| (it.method.unwrap(), it.message)).collect();
        assert_eq!((now.len(), &desk.failed), (cases.len(), &vec![]));
        if step > 0 {
            for (name, _) in now.iter().filter(|verdict| !before.contains(*verdict)) {
                assert!(
                    selected.iter().all(|it| it.contains(&format!("ValueTest#{name}"))),
                    "{name} at {step}: {selected:?}"
                );
                changed += 1;
            }
            counts.iter_mut().zip(&selected).for_each(|(count, selected)| *count += selected.len());
        }
        before = now;
    }
    assert!(changed > 30 && counts[3] < counts[2] && counts[2] < counts[1], "{changed} changed, {counts:?} selected");
}
