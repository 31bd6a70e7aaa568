//! Plans from Maven.

use super::*;

fn pom(name: &str, version: &str, body: &str) -> String {
    format!("<project><modelVersion>4.0.0</modelVersion>{}{body}</project>", gav(&format!("sample:{name}:{version}")))
}

fn gav(coordinates: &str) -> String {
    let tags = ["groupId", "artifactId", "version", "scope", "type"].into_iter().zip(coordinates.split(':'));
    tags.map(|(tag, value)| format!("<{tag}>{value}</{tag}>")).collect()
}

fn dependencies(list: &[&str]) -> String {
    let list: String = list.iter().map(|each| format!("<dependency>{}</dependency>", gav(each))).collect();
    format!("<dependencies>{list}</dependencies>")
}

fn plugin(coordinates: &str, body: &str) -> String {
    format!("<plugin>{}{body}</plugin>", gav(coordinates))
}

fn execution(phase: &str, goal: &str, configuration: &str) -> String {
    format!(
        "<executions><execution><phase>{phase}</phase><goals><goal>{goal}</goal></goals>\
         <configuration>{configuration}</configuration></execution></executions>"
    )
}

fn modular_project(version: &str) -> Tree {
    let compiler = plugin(
        "org.apache.maven.plugins:maven-compiler-plugin:3.8.1",
        "<configuration><encoding>ISO-8859-1</encoding><excludes><exclude>old/**</exclude></excludes>\
         <compilerArgs><arg>-Werror</arg><arg>-parameters</arg></compilerArgs></configuration>\
         <executions><execution><id>aside</id><goals><goal>compile</goal></goals><configuration><source>7</source>\
         <includes><include>**/package-info.java</include></includes></configuration></execution></executions>",
    );
    let surefire = plugin(
        "org.apache.maven.plugins:maven-surefire-plugin:2.22.2",
        "<configuration><argLine>@{argLine} -Xss2m -javaagent:cover.jar</argLine>\
         <systemPropertyVariables><data>${project.basedir}/data</data></systemPropertyVariables>\
         <environmentVariables><MODE>fast</MODE></environmentVariables>\
         <workingDirectory>work</workingDirectory></configuration>",
    );
    let weave = plugin(
        "org.codehaus.mojo:exec-maven-plugin:1.6.0",
        &execution("compile", "java", "<mainClass>a.Weaver</mainClass><arguments><a>${basedir}/in</a></arguments>"),
    );
    let root = format!(
        "<packaging>pom</packaging><modules><module>app</module><module>core</module></modules>\
         <licenses><license><name>MIT</name></license></licenses><build><plugins>{compiler}{surefire}</plugins></build>"
    );
    let parent = format!("<parent>{}</parent>", gav(&format!("sample:root:{version}")));
    let app = dependencies(&[
        &format!("sample:core:{version}"),
        "sample:core:${project.version}:test:test-jar",
        "org.junit.jupiter:junit-jupiter-api:5.9.0:test",
    ]);
    let core = format!(
        "<dependencies><dependency>{}</dependency><dependency>{}<systemPath>${{basedir}}/lib/own.jar</systemPath>\
         </dependency></dependencies><build><plugins>{weave}</plugins></build>",
        gav("org.projectlombok:lombok:1.18.42:provided"),
        gav("sample:own:0:system"),
    );
    tree(&[
        ("java/pom.xml", &pom("root", version, &root)),
        ("java/app/pom.xml", &pom("app", version, &(parent.clone() + &app))),
        ("java/core/pom.xml", &pom("core", version, &(parent + &core))),
        ("java/core/lib/own.jar", ""),
    ])
}

#[test]
fn maven_describes_modules_once_for_all_threads_versions_and_runs() {
    let (planner, plans) = planner();
    let [first, released] = std::thread::scope(|scope| {
        let planner = &planner;
        let threads = ["0.7-SNAPSHOT", "0.7"].map(|v| scope.spawn(move || plan(planner, &modular_project(v), None)));
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(Arc::ptr_eq(&first, &released));
    assert_eq!((first.jdk, first.license.as_deref(), &first.repairs[..]), (8, Some("MIT"), &[][..]));

    let [core, app] = &first.modules[..] else { panic!("{:?}", first.modules) };
    assert_eq!((&*core.dir, core.main.level, &*core.main.encoding), ("java/core", 8, "ISO-8859-1"));
    assert_eq!(core.main.sources[0].excludes, ["old/**", "**/module-info.java"]);
    assert_eq!(core.main.compiler_args, ["-parameters"]);
    assert_eq!(names(&core.main.processor_path), ["org.projectlombok:lombok:1.18.42", "java/core/lib/own.jar"]);
    let weave = Weave { main_class: "a.Weaver".into(), args: vec!["./in".into()], working_dir: "java/core".into() };
    assert_eq!(core.main.weaves, [weave]);

    assert_eq!(names(&app.main.classpath)[0], "java/core/target/classes");
    assert_eq!(app.main.processor_path, []);
    let tests = names(&app.tests.classpath);
    assert_eq!(tests[0], "java/app/target/classes");
    for entry in [
        "java/core/target/test-classes",
        "org.junit.jupiter:junit-jupiter-engine:5.9.0",
        "org.junit.platform:junit-platform-launcher:1.9.0",
    ] {
        assert!(tests.iter().any(|name| name == entry), "{entry} in {tests:?}");
    }
    assert_eq!(app.unread_settings, ["-javaagent:cover.jar"]);
    assert_eq!(app.launch.jvm_args[5..], ["-Xss2m", "-Dbasedir=${root}/java/app", "-Ddata=${root}/java/app/data"]);
    assert_eq!((&*app.launch.working_dir, &*app.launch.environment["MODE"]), ("java/app/work", "fast"));

    // If nothing is downloaded into an empty cache, the plan can only have come from the disk.
    let empty = tempfile::tempdir().unwrap();
    let later = planner_with(&plans, Gateway::new(empty.path()).unwrap());
    assert_eq!(plan(&later, &modular_project("0.8"), None), first);
    assert_eq!(fs::read_dir(empty.path()).unwrap().count(), 0);
}

#[test]
fn generators_run_again_only_when_their_inputs_change() {
    let plugins = [
        plugin("org.codehaus.mojo:templating-maven-plugin:1.0.0", &execution("generate-sources", "filter-sources", "")),
        plugin("invalid.sample:vanished-maven-plugin:1", &execution("generate-sources", "generate", "")),
        plugin("invalid.sample:publish-maven-plugin:1", &execution("deploy", "publish", "")),
    ];
    let build = format!(
        "<build><resources><resource><directory>res</directory><filtering>true</filtering></resource></resources>\
         <plugins>{}</plugins></build>",
        plugins.concat()
    );
    let template = "src/main/java-templates/a/Name.java";
    let project = tree(&[
        ("pom.xml", &pom("made", "1.4", &build)),
        (template, "class Name { String name = \"${project.artifactId}\"; }"),
        ("res/app.properties", "version=${project.version} data=${basedir}/data"),
        ("res/plain.txt", "plain"),
    ]);
    let (planner, _plans) = planner();
    let first = plan(&planner, &project, None);
    let (main, source) = (&first.modules[0].main, "target/generated-sources/java-templates/a/Name.java");
    assert!(has_root(main, "target/generated-sources/java-templates"));
    assert_eq!(generated(&first, source), "class Name { String name = \"made\"; }");
    assert_eq!(generated(&first, "target/classes/app.properties"), "version=1.4 data=./data");
    assert_eq!(first.generated.iter().count(), 2);
    assert_eq!(main.resources[0].files.excludes, ["app.properties"]);
    assert_eq!(first.repairs, [Repair::PluginSkipped { plugin: "invalid.sample:vanished-maven-plugin".into() }]);

    let unrelated = with(&with(&project, "res/plain.txt", "edited"), "src/main/java/b/B.java", "");
    assert!(Arc::ptr_eq(&plan(&planner, &unrelated, None), &first));
    assert_eq!(generated(&plan(&planner, &with(&project, template, "class Name {}"), None), source), "class Name {}");
    let released = plan(&planner, &with(&project, "pom.xml", &pom("made", "1.5", &build)), None);
    assert_eq!(generated(&released, "target/classes/app.properties"), "version=1.5 data=./data");
}

#[test]
fn a_rotten_maven_build_is_repaired() {
    let parent = format!("<parent>{}</parent>", gav("org.sonatype.oss:oss-parent:7-SNAPSHOT"));
    let root = format!(
        "{parent}<packaging>pom</packaging><modules><module>lib</module><module>gone</module><module>torn</module></modules>\
         <repositories><repository><id>dead</id><url>http://dead.invalid/</url></repository></repositories>\
         <build><extensions><extension>{}</extension></extensions></build>",
        gav("invalid.sample:wagon:1")
    );
    let lib = format!(
        "<packaging>bundle</packaging><properties><maven.compiler.source>1.5</maven.compiler.source></properties>{}",
        dependencies(&[
            "junit:junit:4.11.5:test",
            "org.hamcrest:hamcrest-core:1.3-SNAPSHOT:test",
            "org.opentest4j:opentest4j:[1.1,1.2.0]",
            "invalid.sample:lost:1",
        ])
    );
    let project = tree(&[
        ("pom.xml", &pom("root", "0.9", &root)),
        ("lib/pom.xml", &pom("lib", "0.9", &lib)),
        ("torn/pom.xml", &pom("torn", "0.9", &format!("<parent>{}</parent>", gav("invalid.sample:lost:1")))),
        (
            ".mvn/extensions.xml",
            &format!("<extensions><extension>{}</extension></extensions>", gav("invalid.sample:x:1")),
        ),
        (".mvn/maven.config", "--offline -s missing.xml"),
    ]);
    let plan = plan(&planner().0, &project, Some(17));
    let expected = [
        Repair::LanguageLevel { declared: 5, used: 7 },
        nearest("junit:junit", "4.11.5", "4.12"),
        nearest("org.hamcrest:hamcrest-core", "1.3-SNAPSHOT", "1.3"),
        nearest("org.opentest4j:opentest4j", "[1.1,1.2.0]", "1.2.0"),
        nearest("org.sonatype.oss:oss-parent", "7-SNAPSHOT", "7"),
        Repair::DependencyDropped { artifact: "invalid.sample:lost".into() },
        Repair::FileMissing { path: "gone/pom.xml".into() },
        Repair::FileMissing { path: "torn/pom.xml".into() },
    ];
    assert_eq!(plan.repairs, expected);
    let jars = ["junit:junit:4.12", "org.hamcrest:hamcrest-core:1.3", "org.opentest4j:opentest4j:1.2.0"];
    assert_eq!(names(&plan.modules[0].tests.classpath)[1..], jars);
}

#[test]
fn a_later_parent_takes_no_junit_away_and_shared_tests_belong_to_the_first_module() {
    let parent = format!("<parent>{}</parent>", gav("org.sonatype.oss:oss-parent:99-SNAPSHOT"));
    let compile = |id: &str, output: &str| {
        let settings = format!("<compileSourceRoots><root>{id}</root></compileSourceRoots>{output}");
        execution("test-compile", "testCompile", &settings).replace("<execution>", &format!("<execution><id>{id}</id>"))
    };
    let executions = [compile("aside", "<outputDirectory>target/aside</outputDirectory>"), compile("more", "")];
    let executions = executions.concat().replace("</executions><executions>", "");
    let compiler = plugin("org.apache.maven.plugins:maven-compiler-plugin:3.8.1", &executions);
    let tool = execution("compile", "java", "<mainClass>a.Tool</mainClass><classpathScope>test</classpathScope>");
    let tool = plugin("org.codehaus.mojo:exec-maven-plugin:1.6.0", &tool);
    let shared = format!(
        "{parent}<build><testSourceDirectory>../common</testSourceDirectory><plugins>{compiler}{tool}</plugins></build>"
    );
    let project = tree(&[
        (
            "pom.xml",
            &pom("root", "1", "<packaging>pom</packaging><modules><module>a</module><module>a6</module></modules>"),
        ),
        ("a/pom.xml", &pom("a", "1", &shared)),
        ("a6/pom.xml", &pom("a6", "1", &shared)),
    ]);
    let plan = plan(&planner().0, &project, None);
    let module = plan.module_testing("common/ATest.java").unwrap();
    assert_eq!(Vec::from_iter(module.tests.sources.iter().map(|it| &*it.dir)), ["common", "a/more"]);
    assert_eq!(module.main.weaves, [], "a weave would lack the libraries of the tests");
    assert_eq!(
        names(&module.tests.classpath),
        ["a/target/classes", "junit:junit:4.13.2", "org.hamcrest:hamcrest-core:1.3"]
    );
}

#[test]
fn the_jdk_follows_a_level_that_only_maven_can_tell_and_profiles_see_it() {
    let kotlin = plugin("org.jetbrains.kotlin:kotlin-maven-plugin:1.9.0", &execution("compile", "compile", ""));
    let body = format!(
        "<properties><a>17</a><b>${{a}}</b><maven.compiler.release>${{b}}</maven.compiler.release></properties>\
         <profiles><profile><id>new</id><activation><jdk>17</jdk></activation>\
         <build><plugins>{kotlin}</plugins></build></profile></profiles>"
    );
    let project = tree(&[("pom.xml", &pom("new", "0.9", &body)), ("src/main/kotlin/A.kt", "")]);
    let (planner, _plans) = planner();
    let plan = plan(&planner, &project, None);
    assert_eq!((plan.jdk, plan.other_sources(&project).iter().count()), (17, 1));
    assert_eq!(cause(&planner, &project, Some(8)), "it is written in Java 17, not for JDK 8");
}

#[test]
fn an_unbuildable_tree_has_a_cause() {
    let (planner, _plans) = planner();
    assert_eq!(cause(&planner, &tree(&[("build.xml", "")]), None), "there is no Maven or Gradle build");
    let torn = cause(&planner, &tree(&[("pom.xml", "<project><<<<<<< HEAD")]), None);
    assert!(torn.starts_with("Maven: Non-parseable POM pom.xml"), "{torn}");
    let escaping = pom("out", "1", "<build><outputDirectory>../../classes</outputDirectory></build>");
    assert_eq!(cause(&planner, &tree(&[("pom.xml", &escaping)]), None), "the build has folders outside the repository");
}

/// A gateway whose only repository is a server of ours that refuses everyone.
fn refused_gateway(dir: &TempDir) -> Gateway {
    let url = Scripted::start(|_, _| Answer::Status(401, "", String::new())).url;
    let settings = dir.path().join("settings.xml");
    let mirror = format!("<mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror>");
    fs::write(&settings, format!("<settings><mirrors>{mirror}</mirrors></settings>")).unwrap();
    Gateway::with_settings(dir.path(), Some(&settings)).unwrap()
}

#[test]
fn a_failed_download_is_neither_repaired_nor_remembered() {
    let project = tree(&[("pom.xml", &pom("net", "1", &dependencies(&["org.opentest4j:opentest4j:1.2.0"])))]);
    let (online, plans) = planner();
    let empty = tempfile::tempdir().unwrap();
    let refused = planner_with(&plans, refused_gateway(&empty));
    for _ in 0..2 {
        let error = ask(&refused, &project, None).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Environment, "{error}");
    }
    assert_eq!(names(&plan(&online, &project, None).modules[0].main.classpath), ["org.opentest4j:opentest4j:1.2.0"]);
}

#[test]
fn a_licence_from_a_parent_outside_the_project_counts_only_if_a_licence_file_agrees() {
    let (planner, _plans) = planner();
    let license = |tree: &Tree| plan(&planner, tree, None).license.clone();
    let outside = format!("<parent>{}</parent>", gav("org.apache:apache:21"));
    let heir = tree(&[("pom.xml", &pom("heir", "1", &outside))]);
    assert_eq!(license(&heir), None);
    assert_eq!(license(&with(&heir, "LICENSE", "MIT License\n\nCopyright (c) 2020 Me")), None);
    let apache = with(&heir, "LICENSE.txt", include_str!("../../../LICENSE"));
    assert_eq!(license(&apache).as_deref(), Some("Apache License, Version 2.0"));

    // A parent in the project is the project's word, even if it is no module.
    let own = format!("{outside}<packaging>pom</packaging><licenses><license><name>MIT</name></license></licenses>");
    let inside = format!("<parent>{}<relativePath>parent</relativePath></parent>", gav("sample:own:1"));
    let files = tree(&[("pom.xml", &pom("child", "1", &inside)), ("parent/pom.xml", &pom("own", "1", &own))]);
    assert_eq!(license(&files).as_deref(), Some("MIT"));
}

#[test]
fn the_jdk_loads_the_libraries() {
    let level = "<properties><maven.compiler.target>8</maven.compiler.target></properties>";
    let project = |library| tree(&[("pom.xml", &pom("old", "1", &format!("{level}{}", dependencies(&[library]))))]);
    let (planner, _plans) = planner();
    // The first release of TestNG for Java 11, and the last for Java 8.
    assert_eq!(plan(&planner, &project("org.testng:testng:7.6.0:test"), None).jdk, 11);
    assert_eq!(plan(&planner, &project("org.testng:testng:7.5.1:test"), None).jdk, 8);
}
