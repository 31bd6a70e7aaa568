//! Text that several commands show.

use std::fmt::Write;

use crate::model::{Funnel, Unfinished};

/// Commit messages and logs are strangers' text, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() && c != '\n' && c != '\t' { '\u{fffd}' } else { c };
    text.chars().filter(|c| *c != '\r').map(shown).collect()
}

pub fn funnel_text(funnel: &Funnel) -> String {
    let Funnel { commits, candidates, unfinished, real_fixes, regressions, dropped, .. } = funnel;
    let mut text = format!("\n{commits:>7}  commits\n{candidates:>7}  candidates\n");
    let losses = |text: &mut String, of_real_fixes: bool| {
        for (reason, count) in dropped.iter().filter(|(reason, _)| reason.is_real_fix() == of_real_fixes) {
            let _ = writeln!(text, "{:>13}  {}", format!("-{count}"), reason.describe());
        }
    };
    let unreached = funnel.unreached();
    if unreached > 0 {
        let _ = writeln!(text, "{:>13}  not reached; run it again to continue", format!("-{unreached}"));
    }
    losses(&mut text, false);
    let _ = writeln!(text, "{real_fixes:>7}  real fixes");
    if let Unfinished { real_fixes: count @ 1.., tests, probes } = unfinished {
        let left = format!("tests left: {tests}, probes left: up to {probes}");
        let _ = writeln!(text, "{:>13}  unfinished ({left}); run it again to continue", format!("-{count}"));
    }
    losses(&mut text, true);
    let _ = writeln!(
        text,
        "{regressions:>7}  regressions\n\n`regminer explain SOURCE COMMIT` explains the result for one commit."
    );
    text
}
