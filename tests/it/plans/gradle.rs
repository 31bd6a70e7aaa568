//! Plans from Gradle.

use super::*;

const WRAPPER: (&str, &str) = (
    "gradle/wrapper/gradle-wrapper.properties",
    "distributionUrl=https\\://gradle.invalid/distributions/gradle-6.8.2-bin.zip",
);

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
    assert_eq!(app.launch.jvm_args[5..], ["-Xss2m", "-Ddata=${root}/app/data"]);
    assert_eq!(Vec::from_iter(app.launch.environment.keys()), ["LC_ALL", "MODE", "TZ"]);
    let expected = [
        nearest("junit:junit", "4.12-SNAPSHOT", "4.12"),
        Repair::DependencyDropped { artifact: "invalid.sample:lost".into() },
        Repair::PluginSkipped { plugin: ":core:broken".into() },
        Repair::PluginSkipped { plugin: "invalid.sample.lombok".into() },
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
