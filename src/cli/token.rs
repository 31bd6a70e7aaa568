//! `regminer token`

use clap::{Args, Subcommand};
use serde_json::json;

use super::{Answer, CliError, Context};
use crate::service::{
    error::TokenError,
    tokens::{self, TokenSecret},
};

/// Issue and revoke the tokens that a public server asks for
#[derive(Args)]
#[command(after_help = "Example:\n  regminer token create ci")]
pub struct TokenArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Issue a token and print its secret, once
    #[command(after_help = "Example:\n  regminer token create ci")]
    Create {
        /// Who or what the token is for
        name: String,
    },
    /// List the tokens' names
    #[command(after_help = "Example:\n  regminer token list")]
    List,
    /// Revoke a token; a running server refuses it at once
    #[command(after_help = "Example:\n  regminer token revoke ci")]
    Revoke {
        /// The name it was created with
        name: String,
    },
}

impl TokenArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        match self.action {
            Action::Create { name } => {
                let TokenSecret(secret) = tokens::create(&context.service, &name.parse()?)?;
                context.print(&json!({ "name": name, "token": secret }), || secret.clone())?;
                context.control.note("Save it now: only its hash is stored.");
            }
            Action::List => {
                let tokens = tokens::list(&context.service)?;
                let lines = tokens.iter().map(|token| format!("{}  {}\n", token.created.strftime("%F"), token.name));
                context.print(&tokens, || lines.collect())?;
            }
            Action::Revoke { name } => {
                let unknown = |_| TokenError::Unknown(name.chars().take(100).collect());
                tokens::revoke(&context.service, &name.parse().map_err(unknown)?)?;
                context.print(&json!({ "revoked": name }), || format!("Revoked {name}."))?;
            }
        }
        Ok(Answer::Yes)
    }
}
