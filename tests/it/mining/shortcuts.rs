//! Incremental compilation and skipping by footprint must never change a verdict.

use std::{collections::HashMap, time::Duration};

use regminer::{
    impact::Footprint,
    model::{Control, Framework, Verdict},
    probe::{Compile, Jvm, Memory},
};

use super::{bench, carrier, stage};
use crate::support::{Pom, Project};

/// A kind of change: an expression that sees it, and the code before and after. `X` stands for the kind's name.
/// Code that starts with `/` is a path and its content, or with no content a file that is absent.
const KINDS: [(&str, &str, &str, &str); 20] = [
    (
        "Override",
        "new X().f()",
        "class X extends XB {} class XB { int f() { return 1; } }",
        "class X extends XB { int f() { return 2; } } class XB { int f() { return 1; } }",
    ),
    (
        "Hiding",
        "new X().n",
        "class X extends XB {} class XB { int n = 1; }",
        "class X extends XB { int n = 2; } class XB { int n = 1; }",
    ),
    ("Extends", "new X() instanceof java.io.Serializable", "class X {}", "class X implements java.io.Serializable {}"),
    (
        "Overload",
        "X.f(1)",
        "class X { static int f(long n) { return 1; } }",
        "class X { static int f(long n) { return 1; } static int f(int n) { return 2; } }",
    ),
    ("Constant", "X.N", "class X { static final int N = 1; }", "class X { static final int N = 2; }"),
    ("Initialiser", "X.n", "class X { static int n; }", "class X { static int n; static { n = 2; } }"),
    (
        "ByName",
        r#"Class.forName("demo." + "X".substring(0)).newInstance()"#,
        r#"class X { public String toString() { return "1"; } }"#,
        r#"class X { public String toString() { return "2"; } }"#,
    ),
    ("Reflected", "X.class.getDeclaredMethods().length", "class X {}", "class X { private void f() {} }"),
    ("Annotated", "X.class.getAnnotations().length", "class X {}", "@Deprecated class X {}"),
    (
        "Generic",
        r#"X.class.getDeclaredField("all").getGenericType()"#,
        "class X { java.util.List<String> all; }",
        "class X { java.util.List<Long> all; }",
    ),
    (
        "Callback",
        "new java.util.HashSet<>(java.util.Arrays.asList(new X(), new X())).size()",
        "class X {}",
        "class X { public int hashCode() { return 1; } public boolean equals(Object o) { return true; } }",
    ),
    (
        "Lambda",
        "X.f().get()",
        "class X { static java.util.function.Supplier<Object> f() { return () -> 1; } }",
        "class X { static java.util.function.Supplier<Object> g() { return () -> 1; }
            static java.util.function.Supplier<Object> f() { return () -> 2; } }",
    ),
    (
        "Inner",
        "X.f()",
        r#"class X { static Object f() { return new Object() { public String toString() { return "1"; } }; } }"#,
        r#"class X { static Object g() { return new Object() { public String toString() { return "1"; } }; }
            static Object f() { return new Object() { public String toString() { return "2"; } }; } }"#,
    ),
    (
        "Threaded",
        "java.util.concurrent.CompletableFuture.supplyAsync(X::f, job -> new Thread(job).start()).get()",
        "class X { static int f() { return 1; } }",
        "class X { static int f() { return 2; } }",
    ),
    (
        "Resource",
        r#"getClass().getResourceAsStream("/X").read()"#,
        "/src/main/resources/X 1",
        "/src/main/resources/X 2",
    ),
    ("NewResource", r#"getClass().getResource("/X") == null"#, "/src/main/resources/X", "/src/main/resources/X 2"),
    ("Data", r#"java.nio.file.Files.readAllLines(java.nio.file.Paths.get("data/X"))"#, "/data/X 1", "/data/X 2"),
    ("Listed", r#"new java.io.File("X").list() == null"#, "/X/one", "/X/one 1"),
    (
        "Service",
        "java.util.ServiceLoader.load(java.util.RandomAccess.class).iterator().hasNext()",
        "/src/main/resources/META-INF/services/java.util.RandomAccess",
        "/src/main/resources/META-INF/services/java.util.RandomAccess java.util.ArrayList",
    ),
    ("Library", r#"getClass().getResource("/org/hamcrest/Matchers.class") == null"#, "/pom.xml", "/pom.xml 2"),
];

fn write(project: &mut Project, (name, _, before, after): (&str, &str, &str, &str), is_changed: bool) {
    let code = if is_changed { after } else { before }.replace('X', name);
    match code.strip_prefix('/').map(|file| file.split_once(' ').ok_or(file)) {
        None => project.main_source(name, &code),
        Some(Ok(("pom.xml", _))) => {
            project.pom(&Pom::new(Framework::Junit4).dependency("org.hamcrest:hamcrest-library:1.3", "compile"))
        }
        Some(Err("pom.xml")) => project.pom(&Pom::new(Framework::Junit4)),
        Some(Ok((path, content))) => project.file(path, content),
        Some(Err(path)) => project.file(path, "").delete(path),
    };
}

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

    let (mut bench, control, limit) = (bench(), Control::silent(), Duration::from_secs(60));
    let first = stage(&bench, &project, commits[0]);
    let mut carriers = bodies.each_ref().map(|(name, _)| carrier(&mut bench, &first, &format!("KindTest#{name}")));
    let tests = bodies.each_ref().map(|(name, _)| format!("demo.KindTest#{name}"));
    let (mut memories, mut seen) = (HashMap::<&str, Memory>::new(), HashMap::<&str, Vec<Verdict>>::new());
    let mut inferred = Vec::new();
    for commit in commits {
        let stage = stage(&bench, &project, commit);
        let (mut quick, mut recipe) = (Vec::new(), None);
        inferred.push(0);
        for (carrier, test) in carriers.iter_mut().zip(&tests) {
            let prepared = carrier.fit(&mut bench, &stage, &control).unwrap().map_err(|it| it.log()).unwrap().prepared;
            if memories.get(&**test).is_some_and(|memory| memory.holds_for(&prepared, memory.state_at(&prepared))) {
                *inferred.last_mut().unwrap() += 1;
            } else {
                let run = bench.run(&prepared, &[test], Jvm::Resident, limit, &control).unwrap().remove(0);
                let mut footprint = Footprint::default();
                footprint.add(run.trial.touched.as_ref());
                memories.insert(test, Memory::new(footprint, &prepared, run.verdict));
            }
            quick.push(memories[&**test].verdict.clone());
            recipe = Some(prepared.recipe);
        }
        let whole = bench.build(&stage.tree, &recipe.unwrap(), Compile::Clean, &control).unwrap().ok().unwrap();
        let afresh = bench.run(&whole, &tests.each_ref().map(|test| &**test), Jvm::Fresh, limit, &control).unwrap();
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
