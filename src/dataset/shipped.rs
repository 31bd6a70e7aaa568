//! The catalogue in `dataset/`, as part of the binary.

use super::Document;

macro_rules! files {
    ($($name:literal),+) => {
        [$((concat!($name, ".jsonl"), include_str!(concat!("../../dataset/", $name, ".jsonl")))),+]
    };
}

const FILES: &[(&str, &str)] = &files!(
    "EvalEx",
    "HikariCP",
    "JOML",
    "JSON-java",
    "JSONassert",
    "Java-WebSocket",
    "aalto-xml",
    "aviatorscript",
    "cbor-java",
    "chesslib",
    "commonmark-java",
    "commons-cli",
    "commons-codec",
    "commons-compress",
    "commons-csv",
    "commons-fileupload",
    "commons-io",
    "commons-jexl",
    "commons-pool",
    "cron-utils",
    "cucumber-reporting",
    "datasketches-java",
    "exp4j",
    "failsafe",
    "fastjson",
    "geometry-api-java",
    "gson",
    "handlebars.java",
    "jackcess",
    "jackson-core",
    "jade4j",
    "james-mime4j",
    "java-faker",
    "java-util",
    "jcommander",
    "jeromq",
    "jettison",
    "json-schema",
    "jsoup",
    "junit4",
    "jwarc",
    "kryo",
    "logstash-logback-encoder",
    "marine-api",
    "modelmapper",
    "mvel",
    "plexus-archiver",
    "rxjava-extras",
    "snakeyaml",
    "stream-lib",
    "stringtemplate4",
    "univocity-parsers",
    "woodstox",
    "zip4j",
    "zoodb",
    "zt-zip"
);

pub fn shipped() -> impl Iterator<Item = Document> {
    FILES.iter().map(|(name, text)| Document::new(name, text))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_the_catalogue_is_in_the_binary() {
        let names = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/dataset")).unwrap();
        let mut names: Vec<_> = names.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name.ends_with(".jsonl"));
        names.sort();
        assert_eq!(names, super::FILES.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    }
}
