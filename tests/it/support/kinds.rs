//! The changes that whatever skips tests has to see.

use regminer::model::Framework;

use super::{Pom, Project};

/// A kind of change: an expression that sees it, and the code before and after. `X` stands for the kind's name.
/// Code that starts with `/` is a path and its content, or with no content a file that is absent.
pub const KINDS: [(&str, &str, &str, &str); 20] = [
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

pub fn write(project: &mut Project, (name, _, before, after): (&str, &str, &str, &str), is_changed: bool) {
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
