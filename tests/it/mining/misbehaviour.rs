//! Tests that hang, race, end their JVM, or leave things behind.

use std::{collections::HashMap, net::TcpListener, os::unix::fs::PermissionsExt, time::Duration};

use regminer::{
    model::{Control, Framework, Mark, Verdict},
    probe::{Executor, JvmKind, PlannedTree, Run, RunSpec},
};

use super::{Outcome, RACE, engine, executor, migrator, planned};
use crate::support::{GATE, Gate, Pom, Project};

fn probe(executor: &mut Executor, planned: &PlannedTree, method: &str, limit: Duration) -> Run {
    let (test, control) = (format!("OddTest#{method}"), Control::silent());
    let migrated = migrator(executor, planned, &test).migrate(executor, planned, &control).unwrap();
    executor.run(&migrated.prepared, &[&format!("demo.{test}")], &RunSpec::resident(limit), &control).unwrap().remove(0)
}

#[test]
fn nothing_passes_by_accident_or_reaches_the_next_probe() {
    let (outside, listener) = (tempfile::NamedTempFile::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let reads = format!("new java.io.FileReader({:?}).close();", outside.path());
    let connects = format!(r#"new java.net.Socket("127.0.0.1", {}).close();"#, listener.local_addr().unwrap().port());
    let cases = [
        ("exits", "System.exit(0);", "crash"),
        ("exitsAsIfKilled", "System.exit(137);", "crash"),
        ("halts", "Runtime.getRuntime().halt(0);", "crash"),
        ("overflows", "long[] all = new long[Integer.MAX_VALUE - 8];", "crash"),
        ("sleeps", "Thread.sleep(Long.MAX_VALUE);", "hang"),
        ("leaksThread", r#"new Thread(() -> java.util.concurrent.locks.LockSupport.park(), "leak").start();"#, "pass"),
        ("setsProperty", r#"System.setProperty("odd", "yes");"#, "pass"),
        ("setsLocale", "java.util.Locale.setDefault(java.util.Locale.KOREA);", "pass"),
        ("counts", "Counter.count++;", "pass"),
        ("litters", r#"new java.io.File("litter").createNewFile(); new java.io.File("pom.xml").delete();"#, "pass"),
        ("readsOutside", &reads, "fail"),
        ("connectsOutside", &connects, "fail"),
    ];
    let is_clean = r#"
        assertNull(System.getProperty("odd"));
        assertNotEquals(java.util.Locale.KOREA, java.util.Locale.getDefault());
        assertEquals(0, Counter.count);
        assertTrue(new java.io.File("pom.xml").exists() && !new java.io.File("litter").exists());
        for (Thread thread : Thread.getAllStackTraces().keySet()) assertNotEquals("leak", thread.getName());"#;
    let tests: Vec<_> = cases.iter().map(|(name, body, _)| (*name, *body)).chain([("isClean", is_clean)]).collect();
    let mut project = Project::maven(Framework::Junit4);
    let commit = project.class("Counter", "static int count;").test("OddTest", &tests).commit("Start");

    let mut executor = executor();
    let planned = planned(&executor, &project, commit);
    for (method, _, verdict) in cases {
        let run = probe(&mut executor, &planned, method, Duration::from_secs(if verdict == "hang" { 2 } else { 60 }));
        assert_eq!(run.verdict.name(), verdict, "{method}: {}", run.log());
        let next = probe(&mut executor, &planned, "isClean", Duration::from_secs(60));
        assert_eq!(next.verdict, Verdict::Pass, "after {method}");
    }

    let migrated =
        migrator(&mut executor, &planned, "OddTest#counts").migrate(&mut executor, &planned, &Control::silent());
    let prepared = migrated.unwrap().prepared;
    for jvm in [JvmKind::Resident, JvmKind::Fresh] {
        let runs = executor.run(
            &prepared,
            &["demo.OddTest#absent"],
            &RunSpec::new(jvm, Duration::from_secs(60)),
            &Control::silent(),
        );
        assert_eq!(runs.unwrap()[0].verdict.name(), "not-run");
    }
}

#[test]
fn a_thousand_long_failures_are_a_failure_and_no_fault() {
    let test = r#"@org.junit.runner.RunWith(org.junit.runners.Parameterized.class)
        public class OddTest {
            @org.junit.runners.Parameterized.Parameters public static Object[] cases() { return new Object[1200]; }
            @org.junit.runners.Parameterized.Parameter public Object unused;
            @org.junit.Test public void fails() { throw new Error(new String(new char[8000]).replace('\0', 'x')); }
        }"#;
    let mut project = Project::maven(Framework::Junit4);
    let commit = project.class("Empty", "").test_source("OddTest", test).commit("Start");
    let mut executor = executor();
    let planned = planned(&executor, &project, commit);
    let run = probe(&mut executor, &planned, "fails", Duration::from_secs(60));
    assert_eq!((run.verdict.name(), run.report.failures().count()), ("fail", 1200));
}

#[test]
fn a_working_folder_that_holds_nothing_of_the_tree_is_there_for_every_run() {
    let surefire = "<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId>\
                    <configuration><workingDirectory>work</workingDirectory></configuration></plugin></plugins></build>";
    let mut project = Project::maven(Framework::Junit4);
    project.pom(&Pom::new(Framework::Junit4).with(surefire)).class("Empty", "");
    let commit = project.test("OddTest", &[("writes", r#"new java.io.FileWriter("out").close();"#)]).commit("Start");
    let mut executor = executor();
    let planned = planned(&executor, &project, commit);
    for _ in 0..3 {
        assert_eq!(probe(&mut executor, &planned, "writes", Duration::from_secs(60)).verdict, Verdict::Pass);
    }
}

#[test]
fn a_property_that_the_jdk_sets_for_itself_costs_no_jvm() {
    let mut project = Project::maven(Framework::Junit4);
    let tests = [
        ("draws", "new java.awt.image.BufferedImage(1, 1, java.awt.image.BufferedImage.TYPE_INT_RGB);"),
        ("setsProperty", r#"System.setProperty("sun.net.http.allowRestrictedHeaders", "true");"#),
    ];
    let commit = project.class("Counter", "").test("OddTest", &tests).commit("Start");
    let mut executor = executor();
    let planned = planned(&executor, &project, commit);
    for (method, needs_new_jvm) in [("draws", false), ("setsProperty", true)] {
        let run = probe(&mut executor, &planned, method, Duration::from_secs(60));
        assert_eq!((run.verdict, run.report.needs_new_jvm), (Verdict::Pass, needs_new_jvm), "{method}");
    }
}

/// Each excess is finite, and would end in a pass or a hang if nothing stopped it.
#[test]
fn greed_is_contained_and_the_next_probe_is_unaffected() {
    let private = tempfile::NamedTempFile::new_in(dirs::home_dir().unwrap()).unwrap();
    let outside = tempfile::tempdir().unwrap();
    std::fs::set_permissions(outside.path(), PermissionsExt::from_mode(0o777)).unwrap();
    std::fs::set_permissions(private.path(), PermissionsExt::from_mode(0o644)).unwrap();
    let reads = format!("new java.io.FileReader({:?}).close();", private.path());
    let writes = format!("new java.io.FileWriter({:?}).close();", outside.path().join("escaped"));
    let cases = [
        ("readsHome", &*reads, "fail"),
        ("writesOutside", &*writes, "fail"),
        ("writesToDevices", r#"new java.io.FileWriter("/dev/odd").close();"#, "fail"),
        ("startsSome", "Greed.start(1000);", "pass"),
        ("startsTooMany", "Greed.start(4200);", "crash"),
        ("reservesSome", "Greed.reserve(1L << 30);", "pass"),
        ("reservesTooMuch", "Greed.reserve((6L << 30) + 1);", "crash"),
        ("writesUpToTheLimit", "Greed.touch((1L << 30) - 1);", "pass"),
        ("writesPastTheLimit", "Greed.touch(1L << 30);", "fail"),
        ("fillsTheDisk", r#"Greed.fill(".", "/tmp", "/dev/shm"); Thread.sleep(Long.MAX_VALUE);"#, "crash"),
        ("floodsTheLog", "for (int n = 0; n < 100_000; n++) System.out.println(new char[1000]);", "pass"),
    ];
    let greed = r#"
        static void start(int count) {
            for (int n = 0; n < count; n++) new Thread(null, java.util.concurrent.locks.LockSupport::park, "", 1).start();
        }
        static void reserve(long bytes) throws Exception {
            java.lang.reflect.Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            field.setAccessible(true);
            try {
                field.getType().getMethod("allocateMemory", long.class).invoke(field.get(null), bytes);
            } catch (java.lang.reflect.InvocationTargetException refused) {
                throw (Error) refused.getCause();
            }
        }
        static void touch(long place) throws Exception {
            try (java.io.RandomAccessFile file = new java.io.RandomAccessFile("large", "rw")) {
                file.seek(place);
                file.write(1);
            }
        }
        static void fill(String... folders) throws Exception {
            for (String folder : folders) {
                try (java.io.OutputStream out = new java.io.FileOutputStream(folder + "/large" + folder.length())) {
                    for (int n = 0; n < 760; n++) out.write(new byte[1 << 20]);
                }
            }
        }"#;
    let is_clean = r#"
        for (String name : "large large1 /tmp/large4 /dev/shm/large8".split(" ")) assertFalse(new java.io.File(name).exists());
        assertTrue(Thread.activeCount() < 100);"#;
    let tests: Vec<_> = cases.iter().map(|(name, body, _)| (*name, *body)).chain([("isClean", is_clean)]).collect();
    let mut project = Project::maven(Framework::Junit4);
    let commit = project.class("Greed", greed).test("OddTest", &tests).commit("Start");

    // Under root, the limit on processes is shared by all the benches of an engine.
    let mut executor = Executor::new(&engine()).unwrap();
    let planned = planned(&executor, &project, commit);
    for (method, _, verdict) in cases {
        let run = probe(&mut executor, &planned, method, Duration::from_secs(120));
        assert_eq!(run.verdict.name(), verdict, "{method}: {:?} {:.2000}", run.verdict, run.log());
        assert!(run.log().len() <= 64 << 10, "{method}");
        let next = probe(&mut executor, &planned, "isClean", Duration::from_secs(60));
        assert_eq!(next.verdict, Verdict::Pass, "after {method}");
    }
    assert!(!outside.path().join("escaped").exists());
}

#[test]
fn a_spin_limit_ends_a_loop_and_not_a_test_that_waits() {
    let mut project = Project::maven(Framework::Junit4);
    // The loop ends by itself well before the time limit, so only the spin limit can make it a hang.
    let spins = "for (long end = System.nanoTime() + 30_000_000_000L; System.nanoTime() < end;) {}";
    let commit = project.test("OddTest", &[("spins", spins), ("waits", "Thread.sleep(1000);")]).commit("Start");
    let mut executor = executor();
    let planned = planned(&executor, &project, commit);
    let spec = RunSpec { spin_limit: Some(Duration::from_millis(300)), ..RunSpec::resident(Duration::from_secs(120)) };
    for (method, verdict) in [("waits", Verdict::Pass), ("spins", Verdict::Hang)] {
        let test = format!("OddTest#{method}");
        let migrated = migrator(&mut executor, &planned, &test).migrate(&mut executor, &planned, &Control::silent());
        let runs = executor.run(&migrated.unwrap().prepared, &[&format!("demo.{test}")], &spec, &Control::silent());
        assert_eq!(runs.unwrap()[0].verdict, verdict);
    }
}

#[test]
fn a_hang_is_kept_with_its_thread_dump() {
    let mut project = Project::maven(Framework::Junit4);
    let wc = project.class("Gate", "static void pass() throws Exception { Thread.yield(); }").commit("Add");
    let ric = project.edit("Gate", "Thread.yield()", "Thread.currentThread().join()").commit("Break");
    project.edit("Gate", "Thread.currentThread().join();", "").test("GateTest", &[("opens", "Gate.pass();")]);
    let rfc = project.commit("Fix");

    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!((record.wc, record.ric, &record.verdicts.ric), (wc, ric, &Verdict::Hang));
    let store = regminer::store::Store::open(outcome.regminer.data()).unwrap();
    let timeline = store.timeline(&store.regression(&record.id.into()).unwrap()).unwrap().unwrap();
    assert!(
        timeline.points.iter().any(|point| point.outcome == Verdict::Hang && point.log.contains("at demo.Gate.pass"))
    );
}

#[test]
fn a_race_is_kept_with_its_rate_and_a_test_that_fails_now_and_then_everywhere_is_no_regression() {
    let mut project = Project::maven(Framework::Junit4);
    let wc = project.class("Gate", GATE).class("Race", RACE).commit("Add");
    let ric = project.edit("Race", "won = true", r#"won = Gate.pass("race")"#).commit("Break");
    let rfc = project.class("Race", RACE).test("RaceTest", &[("wins", "assertTrue(Race.wins());")]).commit("Fix");

    project.class("Coin", "static int twice(int n) { return n * 2; }").commit("Add Coin");
    project.edit("Coin", "n * 2", "n << 1").commit("Shift Coin");
    let toss = r#"boolean[] heads = {false};
        Thread tosser = new Thread(() -> heads[0] = Gate.pass("coin"));
        tosser.start(); tosser.join(); assertTrue(heads[0]); Coin.twice(3);"#;
    let no_fix = project.edit("Coin", "n << 1", "n + n").test("CoinTest", &[("tosses", toss)]).commit("Fix Coin");

    // The gates stand in for the scheduler: at each, every other run fails.
    let mut runs = HashMap::<String, u32>::new();
    let alternate = |gate: Gate| {
        let count = runs.entry(gate.place.clone()).or_default();
        *count += 1;
        if *count % 2 == 1 { gate.open_to_fail() } else { gate.open() }
    };
    let outcome = Outcome::finished_by(project, &[], |mining| mining.finish_with(alternate));
    assert!(outcome.report(no_fix).drop_reason().is_some());
    let record = outcome.fixed_by(rfc);
    assert_eq!((record.wc, record.ric, &record.verdicts.wc), (wc, ric, &Verdict::Pass));
    assert!(record.marks.contains(&Mark::Flaky) && record.runs_needed > 1, "{record:#?}");
    assert!(matches!(record.verdicts.ric, Verdict::Flaky { failures: 10, runs: 20, .. }), "{record:#?}");
}
