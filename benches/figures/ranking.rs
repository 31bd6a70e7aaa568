//! How well does `potential` tell regressions from other real fixes?

use regminer::model::CandidateReport;
use serde::Serialize;

use crate::finds::is_real_fix;

#[derive(Serialize)]
pub struct Ranking {
    pub real_fixes: usize,
    pub regressions: usize,
    /// The chance that a regression scores above another real fix; a tie counts half.
    pub auc: f64,
    /// The share of the regressions in the best-scored quarter of the real fixes; ties go against them.
    pub in_top_quarter: f64,
}

impl Ranking {
    /// None unless there are fixes of both kinds.
    pub fn of(reports: &[CandidateReport]) -> Option<Self> {
        let real = reports.iter().filter(|report| is_real_fix(report));
        let mut fixes: Vec<_> = real.map(|report| (report.potential, report.drop_reason().is_none())).collect();
        fixes.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let (regressions, others): (Vec<_>, Vec<_>) = fixes.iter().partition(|(_, is_regression)| *is_regression);
        let worth = |a: &(f64, bool), b: &(f64, bool)| f64::from(a.0.total_cmp(&b.0) as i8 + 1) / 2.0;
        let wins: f64 = regressions.iter().flat_map(|a| others.iter().map(move |b| worth(a, b))).sum();
        let on_top = fixes.iter().take(fixes.len().div_ceil(4)).filter(|(_, is_regression)| *is_regression).count();
        (!regressions.is_empty() && !others.is_empty()).then(|| Self {
            real_fixes: fixes.len(),
            regressions: regressions.len(),
            auc: wins / (regressions.len() * others.len()) as f64,
            in_top_quarter: on_top as f64 / regressions.len() as f64,
        })
    }
}
