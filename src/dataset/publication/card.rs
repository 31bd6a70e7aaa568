//! The dataset card, with the metadata that Hugging Face reads, and the citation file.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use serde_json::json;

use crate::{
    model::{Quality, SummaryBy},
    store::StoredRegression,
};

pub(super) const CARD: &str = "README.md";
pub(super) const CITATION: &str = "CITATION.cff";

/// What the publisher says of the dataset.
#[derive(Debug, Args)]
#[command(next_help_heading = "Dataset card and citation")]
pub struct Card {
    /// The dataset's name
    #[arg(long, value_name = "TEXT", default_value = "Regressions of Java projects")]
    pub title: String,
    /// An author, as "Family, Given" or as an organisation's name; may be repeated [default: anonymous]
    #[arg(long = "author", value_name = "NAME")]
    authors: Vec<String>,
    /// The version of the dataset
    #[arg(long, value_name = "VERSION")]
    edition: Option<String>,
    /// The SPDX id of the catalogue's licence, such as CC-BY-4.0. Packages stay under their projects' licences
    #[arg(long, value_name = "ID", value_parser = spdx_id)]
    license: Option<String>,
    /// Where the files will be served from
    #[arg(long, value_name = "URL")]
    url: Option<url::Url>,
    /// The dataset's DOI, if one is reserved
    #[arg(long, value_name = "DOI")]
    doi: Option<String>,
}

/// What the dataset holds, in numbers. Only `withdrawn` counts the withdrawn regressions.
#[derive(Default)]
pub struct Contents {
    pub count: usize,
    pub packages: usize,
    core: usize,
    by_model: usize,
    withdrawn: usize,
    /// The number of regressions, and the licences.
    projects: BTreeMap<String, (usize, BTreeSet<String>)>,
    tags: BTreeMap<String, usize>,
}

impl Contents {
    pub fn add(&mut self, StoredRegression { record, curation, .. }: &StoredRegression) {
        if curation.withdrawal().is_some() {
            self.withdrawn += 1;
            return;
        }
        self.count += 1;
        self.core += usize::from(record.quality == Quality::Core);
        self.by_model += usize::from(record.summary_by == SummaryBy::Model);
        let (count, licenses) = self.projects.entry(record.project.clone()).or_default();
        *count += 1;
        licenses.extend(record.license.clone());
        record.tags.iter().for_each(|tag| *self.tags.entry(tag.clone()).or_default() += 1);
    }
}

/// A citation file takes no other licence, and only in its own spelling.
fn spdx_id(text: &str) -> Result<String, &'static str> {
    let mut ids = spdx::identifiers::LICENSES.iter().map(|license| license.name);
    ids.find(|id| id.eq_ignore_ascii_case(text)).map(str::to_owned).ok_or("give an SPDX id, such as CC-BY-4.0")
}

impl Card {
    /// The names and texts of its two files.
    pub fn files(&self, contents: &Contents) -> [(&'static str, String); 2] {
        [(CARD, self.card(contents)), (CITATION, self.citation(contents))]
    }

    fn card(&self, contents: &Contents) -> String {
        let project = |(name, (count, licenses)): (&String, &(usize, BTreeSet<String>))| {
            let licenses = Vec::from_iter(licenses.iter().map(|license| markdown(license))).join("; ");
            format!("| {} | {count} | {} |\n", markdown(name), if licenses.is_empty() { "None" } else { &licenses })
        };
        let tag = |(tag, count): (&String, &usize)| format!("| {} | {count} |\n", markdown(tag));
        format!(
            include_str!("card.md"),
            quoted_title = json!(self.title),
            title = markdown(&self.title),
            license = json!(self.license.as_deref().unwrap_or("other").to_lowercase()),
            size = match contents.count {
                ..1_000 => "n<1K",
                1_000..10_000 => "1K<n<10K",
                10_000..100_000 => "10K<n<100K",
                100_000..1_000_000 => "100K<n<1M",
                _ => "1M<n<10M",
            },
            program = env!("CARGO_PKG_VERSION"),
            count = contents.count,
            packages = contents.packages,
            core = contents.core,
            by_model = contents.by_model,
            withdrawn = contents.withdrawn,
            location = self.url.as_ref().map_or("FOLDER_OR_URL", url::Url::as_str),
            projects = contents.projects.iter().map(project).collect::<String>(),
            tags = contents.tags.iter().map(tag).collect::<String>(),
        )
    }

    /// In the Citation File Format. That is YAML, which takes JSON as a value.
    fn citation(&self, contents: &Contents) -> String {
        let author = |name: &String| match name.split_once(',') {
            Some((family, given)) => json!({ "family-names": family.trim(), "given-names": given.trim() }),
            None => json!({ "name": name.trim() }),
        };
        let mut authors: Vec<_> = self.authors.iter().map(author).collect();
        if authors.is_empty() {
            authors.push(json!({ "name": "anonymous" }));
        }
        let fields = json!({
            "cff-version": "1.2.0",
            "message": "If you use this dataset, please cite it as below.",
            "type": "dataset",
            "title": self.title,
            "abstract": format!("Regressions of Java projects, each with its test and its four commits. Count: {}.", contents.count),
            "authors": authors,
            "date-released": jiff::Timestamp::now().strftime("%F").to_string(),
            "version": self.edition,
            "license": self.license,
            "url": self.url.as_ref().map(url::Url::as_str),
            "doi": self.doi.as_deref().map(|doi| doi.trim().trim_start_matches("https://doi.org/")),
        });
        let fields = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| format!("{name}: {value}\n")).collect()
    }
}

/// Text that stays text in a heading or a cell.
fn markdown(text: &str) -> String {
    let escaped = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    escaped.flat_map(|c| "\\`*_[]<>|&#!".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_licence_is_an_spdx_id_in_its_own_spelling() {
        assert_eq!(["cc-by-4.0", "banana"].map(|id| super::spdx_id(id).ok()), [Some("CC-BY-4.0".into()), None]);
    }
}
