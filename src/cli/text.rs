//! Text that several commands show.

use std::fmt::Write;

use crate::model::Funnel;

/// Commit messages and logs are strangers' text, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() && c != '\n' && c != '\t' { '\u{fffd}' } else { c };
    text.chars().filter(|c| *c != '\r').map(shown).collect()
}

pub fn funnel_text(Funnel { commits, candidates, pending, real_fixes, regressions, dropped }: &Funnel) -> String {
    let mut text = format!("\n{commits:>7}  commits\n{candidates:>7}  candidates\n");
    let losses = |text: &mut String, of_real_fixes: bool| {
        for (reason, count) in dropped.iter().filter(|(reason, _)| reason.is_real_fix() == of_real_fixes) {
            let _ = writeln!(text, "{:>13}  {}", format!("-{count}"), reason.describe());
        }
    };
    if *pending > 0 {
        let _ =
            writeln!(text, "{:>13}  not reached within the budget; run it again to continue", format!("-{pending}"));
    }
    losses(&mut text, false);
    let _ = writeln!(text, "{real_fixes:>7}  real fixes");
    losses(&mut text, true);
    let _ = writeln!(
        text,
        "{regressions:>7}  regressions\n\n`regminer explain SOURCE COMMIT` explains the result for one commit."
    );
    text
}
