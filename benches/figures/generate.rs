//! Seeded histories of a small Maven project, whose bugs are known.

use std::path::Path;

use fastrand::Rng;
use regminer::git::Author;

use crate::support::Result;

const PARTS: usize = 12;
const POM: &str = r#"<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.example</groupId>
  <artifactId>generated</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>1.8</maven.compiler.source>
    <maven.compiler.target>1.8</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
"#;

const RIGHT: &str = "return 2 * n;";
const WRONG: [&str; 4] =
    ["return n + 2;", "return n * n;", "return n > 9 ? n : 2 * n;", "throw new UnsupportedOperationException();"];
const UNBUILDABLE: &str = "return double(n);";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bug {
    /// The feature never worked before its fix.
    Ordinary,
    Regression,
}

/// A commit that writes one feature.
struct Event {
    /// From 0 to 1, where in the history it comes.
    place: f64,
    feature: usize,
    body: &'static str,
    is_fix: bool,
    is_on_branch: bool,
}

/// Writes about `length` commits. The features' own commits depend on the seed alone, not on the length.
pub fn history(dir: &Path, seed: u64, bugs: &[Bug], length: usize) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let mut events: Vec<_> = bugs.iter().enumerate().flat_map(|(i, bug)| life(i, *bug, &mut random)).collect();
    events.sort_by(|a, b| b.place.total_cmp(&a.place));

    let mut author = Author::init(dir)?;
    author.write("pom.xml", POM)?;
    (0..PARTS).try_for_each(|part| write_part(&mut author, part, 0))?;
    author.commit("Start")?;
    let mut made = 1;
    while made < length || !events.is_empty() {
        let event = events.pop_if(|event| event.place * length as f64 <= made as f64);
        let branch = event.as_ref().map_or_else(|| random.u8(..10) == 0, |event| event.is_on_branch);
        let branch = branch.then(|| format!("topic-{made}"));
        if let Some(branch) = &branch {
            author.branch(branch)?;
        }
        match event {
            Some(event) => commit_event(&mut author, &event)?,
            None => {
                write_part(&mut author, random.usize(..PARTS), made)?;
                author.commit("Tune a part")?;
            }
        }
        made += 1;
        if let Some(branch) = &branch {
            author.checkout("main")?.write("NEWS", made.to_string())?.commit("Tell the news")?;
            author.merge(branch, "Merge a topic", &[])?;
            made += 2;
        }
    }
    Ok(())
}

/// A feature appears, early or late, goes wrong in one or more ways, may stop compiling, and is fixed.
fn life(feature: usize, bug: Bug, random: &mut Rng) -> Vec<Event> {
    let mut wrong = WRONG;
    random.shuffle(&mut wrong);
    let mut bodies = wrong[..random.usize(1..=3)].to_vec();
    if random.u8(..4) == 0 {
        bodies.extend([UNBUILDABLE, wrong[3]]);
    }
    let bodies = [if bug == Bug::Regression { &[RIGHT][..] } else { &[] }, &bodies, &[RIGHT]].concat();
    let mut places: Vec<_> = bodies.iter().map(|_| random.f64()).collect();
    places.sort_by(f64::total_cmp);
    let last = bodies.len() - 1;
    let events = bodies.into_iter().zip(places).enumerate();
    events
        .map(|(i, (body, place))| Event { place, feature, body, is_fix: i == last, is_on_branch: random.u8(..4) == 0 })
        .collect()
}

fn commit_event(author: &mut Author, Event { feature, body, is_fix, .. }: &Event) -> Result<()> {
    let part = feature % PARTS;
    let code = format!(
        "package p;\n\nclass Feature{feature} {{\n    static int twice(int given) {{\n        \
         int n = Part{part}.same(given);\n        {body}\n    }}\n}}\n"
    );
    author.write(&format!("src/main/java/p/Feature{feature}.java"), code)?;
    if *is_fix {
        let test = format!(
            "package p;\n\npublic class Feature{feature}Test {{\n    @org.junit.Test\n    public void doubles() {{\n        \
             org.junit.Assert.assertEquals(42, Feature{feature}.twice(21));\n    }}\n}}\n"
        );
        author.write(&format!("src/test/java/p/Feature{feature}Test.java"), test)?;
    }
    author.commit(if *is_fix { "Fix a feature" } else { "Work on a feature" })?;
    Ok(())
}

/// Each revision has other bytecode, and the same behaviour.
fn write_part(author: &mut Author, part: usize, revision: usize) -> Result<()> {
    let code = format!(
        "package p;\n\nclass Part{part} {{\n    static int same(int n) {{\n        \
         return n + {revision} - {revision};\n    }}\n}}\n"
    );
    author.write(&format!("src/main/java/p/Part{part}.java"), code)?;
    Ok(())
}
