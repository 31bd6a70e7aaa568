//! `regminer completions`

use clap::Args;
use clap_complete::Shell;

use super::{Answer, CliError, Context, definition};

/// Print the script that lets a shell complete regminer's commands and options
#[derive(Args)]
#[command(after_help = "Examples:\n  source <(regminer completions bash)\n  \
    regminer completions fish > ~/.config/fish/completions/regminer.fish")]
pub struct CompletionsArgs {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition(), "regminer", &mut script);
        let script = String::from_utf8_lossy(&script);
        context.print(&script, || script.to_string())?;
        Ok(Answer::Yes)
    }
}
