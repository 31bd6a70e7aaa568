//! Reads a pasted stack trace, an exception's line, or the report of a failed test from Maven, Gradle or JUnit.
//!
//! It goes by words, since a one-line input box drops the line ends.

use std::fmt;

/// Frames of the JDK, test frameworks and build tools are in every trace, and tell none apart.
const COMMON_FRAMES: [&str; 14] = [
    "java.",
    "javax.",
    "jdk.",
    "sun.",
    "com.sun.proxy.",
    "junit.",
    "org.junit.",
    "org.opentest4j.",
    "org.testng.",
    "org.hamcrest.",
    "org.apache.maven.surefire.",
    "org.gradle.",
    "worker.org.gradle.",
    "com.intellij.",
];
/// Words by which a tool's report of a failure is recognised.
const REPORT_MARKS: [&str; 6] = ["[ERROR]", "<<<", "»", "FAILED", "=>", "MethodSource"];
const PLACES: [&str; 6] = [".java", ".kt", ".groovy", ".scala", "Native", "Unknown"];
const MAX_METHODS: usize = 30;
const MAX_EXCEPTIONS: usize = 6;
const MAX_MESSAGE_WORDS: usize = 12;
const MAX_NAME_BYTES: usize = 300;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Trace {
    /// Simple names, outermost first.
    pub exceptions: Vec<String>,
    /// The first words of the first exception's message.
    pub message: Vec<String>,
    /// The project's own methods and tests, innermost first.
    pub methods: Vec<Method>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Method {
    /// With its package, if the text gives that.
    pub class: String,
    pub name: String,
}

impl Method {
    /// Parses `pkg.Class.method`. A lambda counts as the method that it stands in.
    pub fn parse(text: &str) -> Option<Self> {
        let (class, name) = text.rsplit_once(['.', '#'])?;
        Self::new(class, name.strip_prefix("lambda$").and_then(|rest| rest.split('$').next()).unwrap_or(name))
    }

    fn new(class: &str, name: &str) -> Option<Self> {
        let is_method = matches!(name, "<init>" | "<clinit>") || is_name(name) && !name.contains('.') && name != "java";
        let is_class = is_name(class) && simple_name(outer_class(class)).starts_with(char::is_uppercase);
        (is_method && is_class).then(|| Self { class: class.to_owned(), name: name.to_owned() })
    }

    /// `pkg.Outer`
    pub fn outer_class(&self) -> &str {
        outer_class(&self.class)
    }

    /// `pkg.Outer.method`
    pub fn qualified(&self) -> String {
        format!("{}.{}", self.outer_class(), self.name)
    }

    /// `Inner.method`
    pub fn simple(&self) -> String {
        format!("{}.{}", simple_name(&self.class), self.name)
    }

    fn looks_like_test(&self) -> bool {
        self.class.contains("Test") || self.name.starts_with("test")
    }
}

impl Trace {
    /// None if the text is no trace.
    pub fn read(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let has_frame = words.iter().any(|word| frame(word).is_some());
        let is_report = has_frame || words.iter().any(|word| REPORT_MARKS.contains(word));
        let mut trace = Self::default();
        let mut has_exception_line = false;
        let mut is_quoted = false;
        for at in 0..words.len() {
            let (before, rest) = words.split_at(at);
            if let Some(names) = exception(before, rest[0]) {
                has_exception_line |= !is_quoted && starts_exception_line(before, rest[0]);
                if trace.exceptions.is_empty() && rest[0].ends_with(':') {
                    trace.message = message(&rest[1..]);
                }
                names.into_iter().for_each(|name| add(&mut trace.exceptions, name, MAX_EXCEPTIONS));
            } else {
                let reported = || is_report.then(|| reported_test(rest)).flatten();
                let method = frame(rest[0]).or_else(|| surefire_test(rest[0])).or_else(reported);
                let is_own = |method: &Method| !COMMON_FRAMES.iter().any(|package| method.class.starts_with(package));
                if let Some(method) = method.filter(is_own) {
                    // The test comes last in a deep trace, and tells most.
                    let most = if method.looks_like_test() { MAX_METHODS + 10 } else { MAX_METHODS };
                    add(&mut trace.methods, method, most);
                }
            }
            is_quoted ^= rest[0].matches(['"', '“', '”']).count() % 2 == 1;
        }
        (has_frame || has_exception_line || !trace.methods.is_empty()).then_some(trace)
    }
}

/// A short text that reads as the same trace.
impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, exception) in self.exceptions.iter().enumerate() {
            // The package only marks the name as an exception's.
            write!(
                f,
                "{}{exception}: ",
                if exception == "Exception" || exception == "Error" { "java.lang." } else { "" }
            )?;
            self.message.iter().filter(|_| at == 0).try_for_each(|word| write!(f, "{word} "))?;
        }
        if self.methods.is_empty() {
            return f.write_str("at java.lang.Thread.run(Unknown)");
        }
        self.methods.iter().try_for_each(|method| write!(f, "at {}.{}(Unknown) ", method.class, method.name))
    }
}

fn add<T: PartialEq>(items: &mut Vec<T>, item: T, most: usize) {
    if items.len() < most && !items.contains(&item) {
        items.push(item);
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
}

fn outer_class(class: &str) -> &str {
    class.split('$').next().unwrap_or(class)
}

pub(super) fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}

/// `app//pkg.Class.method(Class.java:12)`
fn frame(word: &str) -> Option<Method> {
    let (name, place) = word.split_once('(')?;
    PLACES.iter().any(|it| place.contains(it)).then(|| Method::parse(name.rsplit('/').next()?))?
}

/// `Class.method:12`, `Class>Base.method:12->helper:3` or `Class.method(String)[2]:12`
fn surefire_test(word: &str) -> Option<Method> {
    let (name, line) = word.split_once(':')?;
    let (classes, method) = name.split(['(', '[']).next()?.rsplit_once('.')?;
    let is_file = ["kt", "groovy", "scala", "xml", "properties", "txt"].contains(&method);
    (line.starts_with(|c: char| c.is_ascii_digit()) && !is_file)
        .then(|| Method::new(classes.split('>').next()?, method))?
}

/// The test that the first words name, in a tool's report.
fn reported_test(words: &[&str]) -> Option<Method> {
    fn bare(word: &str) -> &str {
        word.split(['(', '[', '{']).next().unwrap_or(word).trim_matches([':', ',', '\''])
    }
    // JUnit 4 and old Surefire: `method[case](pkg.Class)`
    let in_brackets = || Method::new(words[0].split_once('(')?.1.split_once(')')?.0, bare(words[0]));
    // The JUnit console: `Jupiter:Class:method()`
    let by_colons =
        || bare(words[0]).rsplit_once(':').and_then(|(path, name)| Method::new(path.rsplit(':').next()?, name));
    match words {
        // Gradle
        [class, ">", name, rest @ ..] if rest.first() != Some(&">") => Method::new(class, bare(name)),
        [class, "methodName", "=", name, ..] => Method::new(bare(class), bare(name)),
        _ => Method::parse(bare(words[0])).or_else(by_colons).or_else(in_brackets),
    }
}

/// The names that an exception in this word may have. After `»`, Surefire leaves out the end of the name.
fn exception(before: &[&str], word: &str) -> Option<Vec<String>> {
    let name = word.strip_suffix(':').unwrap_or(word);
    let simple = simple_name(name);
    if !is_name(name) || !simple.starts_with(char::is_uppercase) {
        return None;
    }
    let has_ending = ["Exception", "Error", "Failure"].iter().any(|ending| simple.ends_with(ending) && name != *ending);
    match (has_ending, before.last()) {
        (true, _) => Some(vec![simple.to_owned()]),
        (false, Some(&"»")) => Some(vec![format!("{simple}Exception"), format!("{simple}Error")]),
        (false, _) => None,
    }
}

/// Whether an exception's name stands as Java prints it: before its message, or after "Caused by:" or a thread's name.
fn starts_exception_line(before: &[&str], word: &str) -> bool {
    let is_label = |word: &str| word.ends_with(':') && word.starts_with(char::is_uppercase);
    let is_introduced = match before {
        [.., "Caused", "by:"] | [.., "thread", _] | [.., "=>" | "»" | "[ERROR]"] => true,
        [.., last] => is_label(last),
        [] => false,
    };
    word.ends_with(':') || is_introduced && word.contains('.')
}

fn message(words: &[&str]) -> Vec<String> {
    let own = words.iter().take_while(|word| frame(word).is_none() && exception(&[], word).is_none()).take(50);
    let parts = own.flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    let is_telling = |part: &&str| (2..40).contains(&part.len()) && *part != "at" && exception(&[], part).is_none();
    parts.filter(is_telling).take(MAX_MESSAGE_WORDS).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_the_test_in_its_own_way() {
        for text in [
            "\tat app//a.PoolTest.lambda$closes$0(PoolTest.java:9)",
            "[ERROR]   PoolTest.closes:297 » NullPointer",
            "PoolTest>BaseTest.closes:12->check:40 expected:<1> but was:<2>",
            "[ERROR] a.PoolTest.closes(String)[2] -- Time elapsed: 0.1 s <<< ERROR!",
            "closes[0](a.PoolTest)  Time elapsed: 0.1 sec  <<< FAILURE!",
            "Outer > PoolTest > closes() FAILED\n    java.lang.AssertionError at PoolTest.java:12",
            "JUnit Jupiter:PoolTest:closes()\n => java.lang.StackOverflowError",
            "MethodSource [className = 'a.PoolTest', methodName = 'closes', methodParameterTypes = '']",
        ] {
            let trace = Trace::read(text).unwrap();
            assert_eq!(Vec::from_iter(trace.methods.iter().map(Method::simple)), ["PoolTest.closes"], "{text}");
            assert_eq!(Trace::read(&trace.to_string()), Some(trace), "{text}");
        }
    }

    #[test]
    fn queries_that_only_name_a_class_or_a_place_are_no_traces() {
        for text in [
            "java.io.IOException OR socket",
            "Pool.close() Pool.java:12 localhost:8080",
            "-exception: java.io.IOException",
            "failure:\"caught java.io.IOException: closed\"",
        ] {
            assert_eq!(Trace::read(text), None, "{text}");
        }
        let line = Trace::read("Exception in thread \"main\" java.lang.Exception: no such (key)").unwrap();
        assert_eq!((line.exceptions.join(" "), line.message.join(" ")), ("Exception".into(), "no such key".into()));
        assert_eq!(Trace::read(&line.to_string()), Some(line));
    }
}
