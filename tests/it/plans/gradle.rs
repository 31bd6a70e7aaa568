//! Plans from Gradle.

use super::*;

const WRAPPER: (&str, &str) = (
    "gradle/wrapper/gradle-wrapper.properties",
    "distributionUrl=https\\://gradle.invalid/distributions/gradle-6.8.2-bin.zip",
);

fn wrapper(version: &str) -> String {
    WRAPPER.1.replace("6.8.2", version)
}

/// A planner on a network that has no way to the plugin portal.
fn planner() -> (Planner, TempDir) {
    let plans = tempfile::tempdir().unwrap();
    let settings = plans.path().join("settings.xml");
    let mirror =
        "<id>none</id><mirrorOf>gradle-plugins</mirrorOf><url>http://none.invalid</url><blocked>true</blocked>";
    fs::write(&settings, format!("<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>")).unwrap();
    (planner_with(&plans, Gateway::with_settings(&cache(), Some(&settings)).unwrap()), plans)
}

fn skipped(script: &str, statement: &str) -> Repair {
    Repair::StatementSkipped { script: script.into(), statement: statement.into() }
}

#[test]
fn gradle_describes_a_groovy_build_without_the_plugins_that_are_gone() {
    let root = "
plugins {
    id 'invalid.sample.lombok' version '1'
}
version = '0.7'
lombok {
    strict = true
}
subprojects {
    apply plugin: 'java-library'
    sourceCompatibility = 1.7
    // A release of its own name must not stand in for the project `core`.
    group = 'com.google.zxing'
    version = '3.3.0-SNAPSHOT'
    repositories { jcenter(); maven { url 'http://dead.invalid/' } }
}";
    let app = "
dependencies {
    implementation project(':core')
    testImplementation 'junit:junit:4.12-SNAPSHOT', 'invalid.sample:lost:1'
}
test { systemProperty 'data', file('data'); jvmArgs '-Xss2m'; environment 'MODE', 'fast' }";
    let core = "
task stamp(type: Copy) { from 'templates'; into \"$buildDir/stamped\"; expand(name: project.name) }
task broken { doLast { throw new GradleException('no network') } }
sourceSets.main.java.srcDir \"$buildDir/stamped\"
compileJava.dependsOn stamp, broken
processResources { expand(name: project.name) }";
    let project = tree(&[
        WRAPPER,
        ("pom.xml", "<torn"),
        ("settings.gradle", "include 'app', 'core'"),
        ("gradle.properties", "org.gradle.java.home=/nowhere"),
        ("build.gradle", root),
        ("app/build.gradle", app),
        ("core/build.gradle", core),
        ("core/templates/Name.java", "// ${name}"),
        ("core/src/main/resources/name.txt", "${name}"),
    ]);
    let (planner, _plans) = planner();
    let planner = planner.prefer(BuildTool::Gradle);
    let first = plan(&planner, &project, None);
    let [core, app] = &first.modules[..] else { panic!("{:?}", first.modules) };
    assert_eq!((first.jdk, &*core.dir, core.main.level), (8, "core", 7));
    assert!(has_root(&core.main, "core/build/stamped"));
    assert_eq!(generated(&first, "core/build/stamped/Name.java"), "// core");
    assert_eq!(generated(&first, "core/build/classes/java/main/name.txt"), "core");
    assert_eq!(names(&app.main.processor_path), ["org.projectlombok:lombok:1.18.42"]);
    let tests = ["app/build/classes/java/main", "core/build/classes/java/main", "junit:junit:4.12"];
    assert_eq!(names(&app.tests.classpath)[..3], tests);
    assert_eq!(names(&app.tests.classpath)[3], "org.hamcrest:hamcrest-core:1.3");
    assert_eq!(app.launch.jvm_args[6..], ["-Ddata=${root}/app/data", "-Xss2m"]);
    assert_eq!(Vec::from_iter(app.launch.environment.keys()), ["LC_ALL", "MODE", "TZ"]);
    let expected = [
        nearest("junit:junit", "4.12-SNAPSHOT", "4.12"),
        Repair::DependencyDropped { artifact: "invalid.sample:lost".into() },
        Repair::PluginSkipped { plugin: ":core:broken".into() },
        Repair::PluginSkipped { plugin: "invalid.sample.lombok".into() },
        skipped("build.gradle", "lombok"),
    ];
    assert_eq!(first.repairs, expected);
    assert!(Arc::ptr_eq(&plan(&planner, &with(&project, "build.gradle", &root.replace("0.7", "0.8")), None), &first));
}

#[test]
fn a_pom_that_is_only_for_publishing_gives_way_to_gradle() {
    let tool = |pom| tool_of(&tree(&[("pom.xml", pom), ("build.gradle", "")]), BuildTool::Maven);
    assert_eq!(tool("<project><name>demo</name></project>"), Some(BuildTool::Gradle));
    assert_eq!(tool("<project><modules><module>core</module></modules></project>"), Some(BuildTool::Maven));
}

#[test]
fn gradle_is_asked_again_when_a_jar_or_the_logic_of_a_build_in_a_subfolder_changes() {
    let script = "apply plugin: 'java'\napply from: 'buildSrc/src/more.gradle'\n\
                  dependencies { implementation fileTree('libs') }";
    let logic = |flag| format!("compileJava.options.compilerArgs << '{flag}'");
    let wrapper = format!("app/{}", WRAPPER.0);
    let build = tree(&[(&wrapper, WRAPPER.1), ("app/build.gradle", script), ("app/settings.gradle", "")]);
    let (planner, _plans) = planner();
    for (jar, flag) in [("app/libs/a-1.jar", "-g"), ("app/libs/a-2.jar", "-g"), ("app/libs/a-2.jar", "-parameters")] {
        let project = with(&with(&build, jar, ""), "app/buildSrc/src/more.gradle", &logic(flag));
        let main = &plan(&planner, &project, None).modules[0].main;
        assert_eq!(main.classpath, [ClasspathEntry::File(jar.into())]);
        assert_eq!(main.compiler_args.contains(&"-parameters".into()), flag == "-parameters");
    }
}

#[test]
fn gradle_gets_a_jdk_that_loads_its_plugins_and_the_plan_keeps_its_own() {
    // This release is compiled for Java 11.
    let script = "buildscript { dependencies { classpath('org.testng:testng:7.8.0') { transitive = false } } }
        apply plugin: 'java'
        sourceCompatibility = 1.8
        test.systemProperty 'name', buildscript.classLoader.loadClass('org.testng.Assert').simpleName";
    let plan = plan(&planner().0, &tree(&[WRAPPER, ("build.gradle", script)]), None);
    assert_eq!((plan.jdk, &plan.repairs[..]), (8, &[][..]));
    assert!(plan.modules[0].launch.jvm_args.contains(&"-Dname=Assert".into()));
}

#[test]
fn classes_that_a_task_makes_out_of_javacs_need_gradle() {
    let script = "apply plugin: 'java'
        compileJava.destinationDirectory.set(file('build/raw'))
        sourceSets.main.output.classesDirs.setFrom('build/woven')
        task weave(type: Copy) { from compileJava; into 'build/woven' }
        classes.dependsOn weave";
    let plan = plan(&planner().0, &tree(&[WRAPPER, ("build.gradle", script)]), None);
    assert_eq!(plan.needs_build_tool.as_deref(), Some("its classes are rewritten by :weave"));
}

#[test]
fn gradle_describes_a_kotlin_script_build() {
    let script = r#"
plugins { java }
java { toolchain { languageVersion.set(JavaLanguageVersion.of(9)) } }
repositories { mavenCentral() }
dependencies { testImplementation("org.junit.jupiter:junit-jupiter-api:5.9.0") }
tasks.withType<JavaCompile> { options.compilerArgs.add("-parameters") }"#;
    let plan = plan(&planner().0, &tree(&[WRAPPER, ("build.gradle.kts", script)]), None);
    let module = &plan.modules[0];
    assert_eq!((plan.needs_build_tool.as_ref(), &module.main.compiler_args[..]), (None, &["-parameters".into()][..]));
    assert_eq!((plan.jdk, module.main.level), (11, 9), "of a toolchain, only the level counts");
    assert!(has_root(&module.tests, "src/test/java"));
    assert!(names(&module.tests.classpath).contains(&"org.junit.platform:junit-platform-launcher:1.9.0".into()));
}

#[test]
fn a_build_older_than_any_gradle_at_hand_is_repaired_around_what_fails() {
    let root = r#"
import invalid.sample.Coverage
buildscript {
    ext.tool = '1'
    repositories { jcenter() }
    dependencies { classpath "invalid.sample:coverage:$tool" }
}
def commit = 'no-such-program'.execute().text
task wrapper(type: Wrapper) { gradleVersion = '2.14' }
subprojects {
    apply plugin: 'java'
    apply plugin: 'coverage'
    coverage { formats = ['xml'] }
    dependencies { testCompile 'junit:junit:4.12' }
    compileJava.dependsOn 'instrument'
}"#;
    let core = r#"
task stamp << { file('src/main/java/Stamp.java').text = "// ${Names.OWN} ${sourceSets.main.output.classesDir.name}" }
compileJava.dependsOn stamp
sourceSets { slow { compileClasspath += main.output + test.output; runtimeClasspath += compileClasspath } }
task slowTest(type: Test) { testClassesDir = sourceSets.slow.output.classesDir; classpath = sourceSets.slow.runtimeClasspath }"#;
    let project = tree(&[
        (WRAPPER.0, &wrapper("2.14")),
        ("settings.gradle", "include 'broken', 'core'"),
        ("build.gradle", root),
        (
            "buildSrc/build.gradle",
            "repositories { jcenter() }\ndependencies { compile 'org.hamcrest:hamcrest-core:1.3' }",
        ),
        (
            "buildSrc/src/main/java/Names.java",
            "public class Names { public static String OWN = org.hamcrest.Matcher.class.getSimpleName(); \
             public static org.gradle.api.Action<Object> FAIL = it -> { throw new RuntimeException(\"torn\"); }; }",
        ),
        ("buildSrc/src/test/java/Torn.java", "class {"),
        ("broken/build.gradle", "afterEvaluate(Names.FAIL)"),
        ("core/build.gradle", core),
        ("core/src/main/java/Kept.java", "class Kept {}"),
    ]);
    let (planner, _plans) = planner();
    let plan = plan(&planner, &project, None);
    let [usual, slow] = &plan.modules[..] else { panic!("{plan:#?}") };
    assert_eq!(names(&usual.tests.classpath)[1], "junit:junit:4.12");
    assert_eq!(generated(&plan, "core/src/main/java/Stamp.java"), "// Matcher main");
    assert_eq!(plan.module_testing("core/src/slow/java/A.java"), Some(slow));
    assert_eq!(plan.module_testing("core/src/test/java/A.java"), Some(usual));
    assert_eq!(plan.prerequisites(slow), [usual.main.clone(), usual.tests.clone()]);
    let (last, others) = plan.repairs.split_last().unwrap();
    assert!(matches!(last, Repair::SubprojectSkipped { dir, cause } if dir == "broken" && cause == "torn"), "{last}");
    let statements = [
        "apply plugin: 'coverage'",
        "coverage { formats = ['xml'] }",
        "def commit = 'no-such-program'.execute().text",
        "import invalid.sample.Coverage",
        "task wrapper(type: Wrapper) { gradleVersion = '2.14' }",
    ];
    assert_eq!(others[0], Repair::PluginSkipped { plugin: "invalid.sample:coverage".into() });
    assert_eq!(others[1..], statements.map(|statement| skipped("build.gradle", statement)));
}

#[test]
fn catalogues_conventions_suites_and_what_a_test_task_sets_as_it_starts_are_followed() {
    let catalogue = r#"
[libraries]
junit = "junit:junit:4.13.2"
[plugins]
lint = "invalid.sample.lint:1""#;
    let conventions = "
plugins {
    id 'java-library'
    id 'invalid.sample.format'
}
format { strict = true }
tasks.withType(JavaCompile).configureEach { options.release = 17 }";
    let shop = r#"
plugins {
    id 'own.java'
    id 'java-test-fixtures'
    alias(libs.plugins.lint)
}
dependencies { testImplementation libs.junit }
def raw = layout.buildDirectory.dir('raw')
tasks.register('copyBoot', Copy) {
    from compileJava.destinationDirectory.file('Boot.class')
    into raw
    rename { 'Boot.raw' }
}
sourceSets.main.output.dir(raw, builtBy: 'copyBoot')
def unsafe = objects.sourceDirectorySet('unsafe', 'Unsafe sources').srcDir('src/unsafe')
sourceSets.test.allJava.source(unsafe)
sourceSets.test.output.classesDirs.from('build/unsafe')
tasks.register('compileUnsafe', JavaCompile) { source = unsafe; destinationDirectory = file('build/unsafe') }
testing.suites.register('integration', JvmTestSuite) {
    useJUnit()
    dependencies { implementation project() }
    targets.all { testTask.configure { doFirst { mkdir 'build/scratch' } } }
}
test {
    enableAssertions = false
    jvmArgumentProviders.add({ ["-Dprovided=${sourceSets.test.output.resourcesDir}".toString()] } as CommandLineArgumentProvider)
    doFirst { systemProperty 'mode', 'on'; environment 'LATE', 'yes'; workingDir 'src' }
}"#;
    let project = tree(&[
        (WRAPPER.0, &wrapper("8.9")),
        (
            "settings.gradle",
            "pluginManagement { includeBuild 'logic' }\nplugins { id 'invalid.sample.scan' version '1' }",
        ),
        ("gradle/libs.versions.toml", catalogue),
        (
            "logic/build.gradle",
            "plugins { id 'groovy-gradle-plugin' }\ndependencies { implementation 'invalid.sample:format:1' }",
        ),
        ("logic/src/main/groovy/own.java.gradle", conventions),
        ("build.gradle", shop),
        ("src/main/java/Boot.java", "class Boot {}"),
        ("src/main/java/Other.java", "class Other {}"),
        ("src/unsafe/Raw.java", "class Raw {}"),
    ]);
    let (planner, _plans) = planner();
    let first = plan(&planner, &project, None);
    let [usual, integration] = &first.modules[..] else { panic!("{first:#?}") };
    assert_eq!((first.jdk, usual.main.level), (17, 17));
    assert_eq!(names(&usual.tests.classpath)[..2], ["build/classes/java/main", "junit:junit:4.13.2"]);
    assert!(has_root(&usual.tests, "src/testFixtures/java") && has_root(&integration.tests, "src/integration/java"));
    assert!(has_root(&usual.tests, "src/unsafe"));
    let expected = ["-Dorg.gradle.test.worker=1", "-Dmode=on", "-Dprovided=${root}/build/classes/java/test", "-da"];
    assert_eq!(usual.launch.jvm_args[5..], expected);
    assert_eq!((&*usual.launch.working_dir, &*usual.launch.environment["LATE"]), ("src", "yes"));
    assert_eq!(Vec::from_iter(first.generated.iter().map(|(path, _)| &**path)), ["build/raw/Boot.raw"]);
    assert!(usual.main.resources.iter().any(|set| set.files.dir == "build/raw"));
    let plugins = ["invalid.sample.lint", "invalid.sample.scan", "invalid.sample:format"];
    assert_eq!(first.repairs[..3], plugins.map(|plugin| Repair::PluginSkipped { plugin: plugin.into() }));
    assert_eq!(first.repairs[3..], [skipped("logic/src/main/groovy/own.java.gradle", "format { strict = true }")]);

    assert!(Arc::ptr_eq(&plan(&planner, &with(&project, "src/main/java/Other.java", "enum Other {}"), None), &first));
    let edited = plan(&planner, &with(&project, "src/main/java/Boot.java", "enum Boot {}"), None);
    assert_ne!(edited.generated.digest(), first.generated.digest());
}

#[test]
fn conventions_in_kotlin_are_compiled_without_the_plugin_portal() {
    let conventions = r#"
plugins { java }
tasks.withType<JavaCompile>().configureEach { options.encoding = charset() }
lint { strict = true }"#;
    let project = tree(&[
        (WRAPPER.0, &wrapper("8.9")),
        ("settings.gradle", ""),
        ("buildSrc/build.gradle", "plugins { id 'org.gradle.kotlin.kotlin-dsl' version '4.4.0' }"),
        ("buildSrc/src/main/kotlin/Charset.kt", "fun charset() = \"Cp1252\""),
        ("buildSrc/src/main/kotlin/own.java.gradle.kts", conventions),
        ("build.gradle", "plugins { id 'own.java' }"),
    ]);
    let plan = plan(&planner().0, &project, Some(17));
    assert_eq!(plan.modules[0].main.encoding, "Cp1252");
    assert_eq!(plan.repairs, [skipped("buildSrc/src/main/kotlin/own.java.gradle.kts", "lint { strict = true }")]);
}
