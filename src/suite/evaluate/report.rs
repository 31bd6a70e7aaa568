//! Scores summed up, as a table and as a plot.

use std::io;

use askama::Template;
use serde::Serialize;

use super::{Evaluation, Score, TechniqueKind};
use crate::{dataset::table::inert, model::spelling};

#[derive(Debug, Serialize)]
pub struct TechniqueSummary {
    pub task: TechniqueKind,
    pub technique: String,
    /// On how many it was scored.
    pub regressions: usize,
    /// The mean.
    pub share: Option<f64>,
    pub missed: Option<usize>,
    /// The mean.
    pub apfd: Option<f64>,
}

/// A row of dots for each technique, from 0 on the left to 1 on the right.
#[derive(Template)]
#[template(path = "evaluation.svg")]
struct Plot {
    rows: Vec<PlotRow>,
}

enum PlotRow {
    Heading(&'static str),
    Technique { name: String, mean: f64, dots: Vec<(f64, bool)> },
}

impl Evaluation {
    fn scores(&self) -> impl Iterator<Item = &Score> {
        self.regressions.iter().flat_map(|scored| &scored.scores)
    }

    fn scores_of<'a>(&'a self, task: TechniqueKind, technique: &'a str) -> impl Iterator<Item = &'a Score> {
        self.scores().filter(move |score| score.task == task && score.technique == technique)
    }

    pub fn sum_up(&mut self) {
        let mut techniques = Vec::<TechniqueSummary>::new();
        for Score { task, technique, .. } in self.scores() {
            if techniques.iter().all(|known| (known.task, &known.technique) != (*task, technique)) {
                let scores: Vec<_> = self.scores_of(*task, technique).collect();
                let mean = |of: fn(&Score) -> Option<f64>| {
                    scores.iter().map(|score| of(score)).sum::<Option<f64>>().map(|sum| sum / scores.len() as f64)
                };
                techniques.push(TechniqueSummary {
                    task: *task,
                    technique: technique.clone(),
                    regressions: scores.len(),
                    share: mean(|score| score.share),
                    missed: scores.iter().map(|score| score.missed.map(usize::from)).sum(),
                    apfd: mean(|score| score.apfd),
                });
            }
        }
        techniques.sort_by_key(|summary| summary.task as u8);
        self.techniques = techniques;
    }

    /// A row for each regression and technique.
    pub fn csv(&self) -> io::Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
        writer.write_record(["id", "project", "tests", "task", "technique", "share", "missed", "apfd"])?;
        for scored in &self.regressions {
            for Score { task, technique, share, missed, apfd } in &scored.scores {
                let project = inert(scored.project.clone());
                let technique = inert(technique.clone());
                writer.serialize((
                    scored.id.to_string(),
                    project,
                    scored.tests,
                    spelling(task),
                    technique,
                    share,
                    missed,
                    apfd,
                ))?;
            }
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }

    pub fn svg(&self) -> String {
        let mut rows = Vec::new();
        for of_task in self.techniques.chunk_by(|a, b| a.task == b.task) {
            rows.push(PlotRow::Heading(match of_task[0].task {
                TechniqueKind::Select => "Selection: share of the tests",
                TechniqueKind::Reduce => "Reduction: share of the tests",
                TechniqueKind::Prioritize => "Order: APFD",
            }));
            rows.extend(of_task.iter().map(|summary| {
                let scores = self.scores_of(summary.task, &summary.technique);
                let dots = scores.filter_map(|it| Some((it.share.or(it.apfd)?, it.missed == Some(true)))).collect();
                PlotRow::Technique {
                    name: summary.technique.clone(),
                    mean: summary.share.or(summary.apfd).unwrap_or(0.0),
                    dots,
                }
            }));
        }
        format!("{}\n", Plot { rows })
    }
}

/// Where a value stands in the plot.
fn x(value: &f64) -> String {
    format!("{:.1}", 170.0 + 480.0 * value)
}
