//! Which of a build's arguments for javac and for the test JVM are kept?

use std::sync::LazyLock;

use regex::Regex;

use super::report;
use crate::model::{FileSet, Launch};

pub(super) const PINS: [&str; 5] =
    ["-Duser.timezone=UTC", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8", "-ea"];
const TIMEOUT_MS: u64 = 60_000;

/// Options of the module system that also make sense on a class path.
const MODULE_OPTIONS: [&str; 3] = ["--add-exports", "--add-opens", "--add-modules"];
/// Options whose value is the next argument.
const WITH_VALUE: [&str; 6] =
    ["--add-reads", "--patch-module", "--module-path", "--limit-modules", "-processor", "-classpath"];

/// Pairs each option with its value, in whichever way the two were written.
fn options(args: &[String]) -> Vec<(&str, Option<&str>)> {
    let mut args = args.iter().map(|arg| arg.trim());
    let mut options = Vec::new();
    while let Some(arg) = args.next() {
        let takes_value = |name: &str| MODULE_OPTIONS.contains(&name) || WITH_VALUE.contains(&name);
        options.push(match arg.split_once(['=', ' ']) {
            Some((name, value)) if takes_value(name) => (name, Some(value.trim())),
            _ => (arg, takes_value(arg).then(|| args.next()).flatten()),
        });
    }
    options
}

/// An option of the module system as it works on a class path. The project's own modules do not exist on a class path,
/// and naming one would stop the JVM.
fn module_option(name: &str, value: &str) -> Option<String> {
    let of_jdk = |module: &&str| ["java.", "jdk.", "ALL-"].iter().any(|start| module.starts_with(start));
    let value = match value.split_once('=') {
        Some((package, _)) => of_jdk(&package).then(|| format!("{package}=ALL-UNNAMED"))?,
        None => value.split(',').filter(of_jdk).collect::<Vec<_>>().join(","),
    };
    (MODULE_OPTIONS.contains(&name) && !value.is_empty()).then(|| format!("{name}={value}"))
}

/// Keeps what changes the classes, or whether they compile. Lint and plugins only find fault.
pub(super) fn for_javac(args: &[String], level: u32) -> Vec<String> {
    let mut kept = Vec::new();
    for option in options(args) {
        match option {
            ("-processor", Some(names)) => kept.extend(["-processor".into(), names.into()]),
            (name, Some(value)) if level > 8 && name != "--add-opens" => kept.extend(module_option(name, value)),
            (arg @ ("-parameters" | "--enable-preview" | "-XDignore.symbol.file"), _) => kept.push(arg.into()),
            (arg, None) if arg.starts_with("-A") => kept.push(arg.into()),
            _ => {}
        }
    }
    kept.dedup();
    kept
}

/// How to start the JVM for tests, and the arguments that may matter and had to be left out. `portable` turns the work
/// folder into `${root}`, and refuses text that names other folders of ours.
pub(super) fn launch(
    reported: &report::ReportedLaunch,
    working_dir: String,
    jdk: u32,
    portable: impl Fn(&str) -> Option<String>,
) -> (Launch, Vec<String>) {
    let words = shlex::split(&reported.arg_line).unwrap_or_default();
    let properties = reported.properties.iter().map(|(name, value)| format!("-D{name}={value}"));
    let is_resolved = |arg: &String| !arg.replace(Launch::ROOT, "").contains("${") && !arg.contains("@{");
    let mut args = Vec::new();
    let mut left_out = Vec::new();
    for arg in words.into_iter().chain(reported.args.iter().cloned()).chain(properties) {
        match portable(&arg).filter(is_resolved) {
            Some(arg) => args.push(arg),
            None => left_out.push(arg),
        }
    }

    let mut jvm_args = Vec::new();
    for option in options(&args) {
        match option {
            (name, Some(value)) => jvm_args.extend(module_option(name, value).filter(|_| jdk > 8)),
            (arg, None) => match suits_jvm(arg, jdk) {
                Some(suits) => jvm_args.extend(suits.then(|| arg.to_owned())),
                None => left_out.push(arg.to_owned()),
            },
        }
    }
    // A placeholder that is a whole argument waits for a plugin that measures coverage.
    left_out.retain(|arg| arg.starts_with('-') && !is_irrelevant(arg));
    let names = left_out.iter().filter_map(|arg| arg.split(['/', '=']).next()).map(str::to_owned).collect();
    let asked = reported.environment.iter().filter_map(|(name, value)| Some((name.clone(), portable(value)?)));
    (pinned(jvm_args, asked.collect(), working_dir), names)
}

/// A launch with our pins, and then what the build asks for.
pub(super) fn pinned(args: Vec<String>, mut variables: Vec<(String, String)>, working_dir: String) -> Launch {
    let jvm_args = PINS.map(String::from).into_iter().chain(args).collect();
    let pins = [("TZ", "UTC"), ("LC_ALL", "C.UTF-8")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    variables.retain(|(name, _)| !matches!(name.as_str(), "" | "PATH" | "HOME" | "JAVA_HOME") && !name.contains('='));
    let environment = pins.into_iter().chain(variables).collect();
    Launch { working_dir, jvm_args, environment, timeout_ms: TIMEOUT_MS, ..Launch::default() }
}

/// Whether no verdict needs an argument: logs, debuggers, coverage, the tuning of collectors and compilers, and agents
/// that attach by themselves.
pub(super) fn is_irrelevant(arg: &str) -> bool {
    static IRRELEVANT: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = [
            r"-X(ms|mn|log|share|debug|runjdwp|noagent|lint)|-(server|client|d64|showversion|verbose|agentlib:jdwp)",
            r"-XX:.*(GC|G1|CMS|PermSize|Metaspace|CodeCache|Tiered|Dump|Print|Error|IgnoreUnrecognized|RAM|PerfData)",
            r"-javaagent:.*(jacoco|mockito|byte-?buddy)",
        ];
        Regex::new(&format!("^(?:{})", kinds.join("|"))).expect("the pattern is fixed")
    });
    IRRELEVANT.is_match(arg)
}

/// Converts the patterns of Surefire and Gradle to patterns over `pkg/Name`. Where that cannot be done exactly, more
/// classes match.
pub(super) fn class_patterns(written: &FileSet) -> FileSet {
    let plain = |pattern: &String| {
        let name =
            [".java", ".class", ".*"].iter().fold(pattern.trim(), |name, it| name.strip_suffix(it).unwrap_or(name));
        (!name.contains(['%', '#', '!', ','])).then(|| format!("**/{}", name.replace('.', "/")))
    };
    let includes = written.includes.iter().map(plain).collect::<Option<_>>().unwrap_or_default();
    FileSet { dir: String::new(), includes, excludes: written.excludes.iter().filter_map(plain).collect() }
}

/// Whether this JDK takes an argument. None for one that we do not know.
fn suits_jvm(arg: &str, jdk: u32) -> Option<bool> {
    let anywhere = [
        "-D",
        "-Xmx",
        "-Xss",
        "-ea",
        "-da",
        "-enableassertions",
        "-disableassertions",
        "-esa",
        "-noverify",
        "-Xverify",
        "-XX:MaxDirectMemorySize=",
        "-XX:-OmitStackTraceInFastThrow",
    ];
    Some(match arg {
        "-Djava.security.manager=allow" => (12..24).contains(&jdk),
        "--enable-preview" => jdk >= 12,
        "-XX:+EnableDynamicAgentLoading" => jdk >= 11,
        _ if arg.starts_with("--illegal-access=") => (9..17).contains(&jdk),
        _ => anywhere.iter().any(|start| arg.starts_with(start)).then_some(true)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn javac_keeps_what_shapes_classes() {
        let args = "-Werror -Xlint:all -parameters -Akey=1 --add-exports java.base/sun.nio.ch=my.app -Xplugin:Nag";
        let args = shlex::split(args).unwrap();
        assert_eq!(for_javac(&args, 8), ["-parameters", "-Akey=1"]);
        assert_eq!(for_javac(&args, 11)[2..], ["--add-exports=java.base/sun.nio.ch=ALL-UNNAMED"]);
    }

    #[test]
    fn the_jvm_gets_only_what_its_jdk_understands() {
        let arg_line = "@{argLine} -javaagent:x.jar -XX:MaxPermSize=1g -Xmx1g '-Dname=a b' -Dx=${unset} \
                        --add-opens java.base/java.lang=ALL-UNNAMED --add-modules my.app";
        let reported = report::ReportedLaunch { arg_line: arg_line.into(), ..Default::default() };
        let read = |jdk| launch(&reported, String::new(), jdk, |text| Some(text.into()));
        let on = |jdk| read(jdk).0.jvm_args.split_off(PINS.len());
        assert_eq!(read(8).1, ["-Dx", "-javaagent:x.jar"]);
        assert_eq!(on(8), ["-Xmx1g", "-Dname=a b"]);
        assert_eq!(on(17), ["-Xmx1g", "-Dname=a b", "--add-opens=java.base/java.lang=ALL-UNNAMED"]);
    }
}
