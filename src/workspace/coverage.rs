//! Line and branch coverage, measured by JaCoCo and written as Cobertura does.

use std::{fmt::Write, time::Duration};

use roxmltree::{Document, Node, ParsingOptions};

use super::{Suite, WorkspaceError, is_within};
use crate::{
    git::{self, File, Tree},
    java::Name,
    model::Control,
    probe::{Engine, Run},
    sandbox::Exit,
};

const REPORTER: &str = "org/jacoco/org.jacoco.cli/0.8.14/org.jacoco.cli-0.8.14-nodeps.jar";

#[derive(Debug, Default, Clone, Copy, serde::Serialize)]
pub struct CoverageCounts {
    pub lines: u32,
    pub lines_covered: u32,
    pub conditions: u32,
    pub conditions_covered: u32,
}

impl CoverageCounts {
    fn of<'a>(lines: impl Iterator<Item = Node<'a, 'a>>) -> Self {
        let mut counts = Self::default();
        for line in lines.filter(|node| node.has_tag_name("line")) {
            let number = |name| line.attribute(name).and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
            counts.lines += 1;
            counts.lines_covered += u32::from(number("ci") > 0);
            counts.conditions += number("mb") + number("cb");
            counts.conditions_covered += number("cb");
        }
        counts
    }

    pub fn line_rate(&self) -> f64 {
        f64::from(self.lines_covered) / f64::from(self.lines.max(1))
    }

    pub fn condition_rate(&self) -> f64 {
        f64::from(self.conditions_covered) / f64::from(self.conditions.max(1))
    }

    fn rates(&self) -> String {
        format!(r#"line-rate="{}" branch-rate="{}""#, self.line_rate(), self.condition_rate())
    }
}

pub struct CoverageReport {
    pub counts: CoverageCounts,
    pub xml: String,
}

impl CoverageReport {
    /// Sums up runs that were made with [`crate::probe::CoverageKind::Branches`] for these classes. `source_dir` is where
    /// the report says that the sources are.
    pub fn report(
        suite: &Suite,
        runs: &[(String, Run)],
        classes: &[String],
        source_dir: &str,
        engine: &Engine,
        control: &Control,
    ) -> Result<Self, WorkspaceError> {
        let compiled = &suite.prepared().tests;
        if let Some(unknown) = classes.iter().find(|class| compiled.class(Name::of(class)).is_none()) {
            return Err(WorkspaceError::UnknownClass(unknown.clone()));
        }
        let measured =
            compiled.upstream.classes().chain(&compiled.classes).filter(|(_, it)| is_within(&it.info.name, classes));
        let mut files: Tree = measured.map(|(_, it)| (git::join("classes", &it.path()), it.file.clone())).collect();
        let data: String = runs.iter().filter_map(|(_, run)| run.report.jacoco_data.as_deref()).collect();
        files.insert("data", File::of(hex::decode(data).map_err(|error| WorkspaceError::Coverage(error.to_string()))?));

        let reporter = engine.jvms.library("org.jacoco:org.jacoco.cli", REPORTER, control)?;
        let mut folder = engine.jvms.sandbox.folder()?;
        folder.sync(&files)?;
        let mut java = engine.jvms.tool("java", &engine.jvms.jdk(suite.prepared().recipe.jdk, control)?, &folder);
        java.args(["-jar".into(), engine.jvms.jars.path(&reporter)]);
        java.args(["report", "data", "--classfiles", "classes", "--xml", "report.xml"]);
        let finished = engine.jvms.sandbox.run(&java, Duration::from_secs(600), control, |_| {})?;
        if finished.exit != Exit::Code(0) {
            return Err(WorkspaceError::Coverage(format!("JaCoCo said: {}", finished.log.trim())));
        }
        let report = String::from_utf8_lossy(&folder.read("report.xml")?).into_owned();
        let report = Document::parse_with_options(&report, ParsingOptions { allow_dtd: true, ..Default::default() });
        Ok(cobertura(&report.map_err(|error| WorkspaceError::Coverage(error.to_string()))?, source_dir))
    }
}

/// Converts JaCoCo's report. It tells lines by source file, and whether a line ran but not how often.
fn cobertura(report: &Document, source_dir: &str) -> CoverageReport {
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    let counts = CoverageCounts::of(report.descendants());
    let CoverageCounts { lines, lines_covered, conditions, conditions_covered } = counts;
    let mut xml = format!(
        "<?xml version=\"1.0\"?>\n<coverage {} lines-covered=\"{lines_covered}\" lines-valid=\"{lines}\" \
         branches-covered=\"{conditions_covered}\" branches-valid=\"{conditions}\" complexity=\"0\" \
         version=\"regminer\" timestamp=\"0\">\n<sources><source>{}</source></sources>\n<packages>\n",
        counts.rates(),
        escaped(source_dir)
    );
    for package in report.descendants().filter(|node| node.has_tag_name("package")) {
        let dir = package.attribute("name").unwrap_or_default();
        let rates = CoverageCounts::of(package.descendants()).rates();
        let _ = writeln!(xml, r#"<package name="{}" {rates} complexity="0"><classes>"#, escaped(dir).replace('/', "."));
        for file in package.children().filter(|node| node.has_tag_name("sourcefile")) {
            let path = escaped(&git::join(dir, file.attribute("name").unwrap_or_default()));
            let name = path.trim_end_matches(".java").replace('/', ".");
            let rates = CoverageCounts::of(file.children()).rates();
            let _ = writeln!(xml, r#"<class name="{name}" filename="{path}" {rates} complexity="0"><methods/><lines>"#);
            for line in file.children().filter(|node| node.has_tag_name("line")) {
                let CoverageCounts { lines_covered: hits, conditions: all, conditions_covered: some, .. } =
                    CoverageCounts::of([line].into_iter());
                let branch = (100 * some).checked_div(all).map_or(r#""false""#.into(), |percent| {
                    format!(r#""true" condition-coverage="{percent}% ({some}/{all})""#)
                });
                let number = escaped(line.attribute("nr").unwrap_or_default());
                let _ = writeln!(xml, r#"<line number="{number}" hits="{hits}" branch={branch}/>"#);
            }
            xml += "</lines></class>\n";
        }
        xml += "</classes></package>\n";
    }
    CoverageReport { counts, xml: xml + "</packages>\n</coverage>\n" }
}
