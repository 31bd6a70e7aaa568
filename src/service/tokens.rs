//! Named tokens, which let their bearers change things on a public server.
//!
//! Only a token's hash is stored. It has 256 random bits, so a fast hash is enough.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Service, ServiceError};
use crate::{
    model::{Digest, ErrorKind},
    store::Table,
};

/// By name.
const TOKENS: Table<StoredToken> = Table::new("tokens", 1);

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("{0:?} cannot name a token; use up to 64 letters, digits and the signs . _ - @")]
    BadName(String),
    #[error("a token named {0} exists; choose another name, or run `regminer token revoke {0}` first")]
    Taken(String),
    #[error("no token is named {0:?}; `regminer token list` gives the names")]
    Unknown(String),
    #[error("the system gives no random numbers for a token: {0}")]
    NoRandomness(getrandom::Error),
}

impl TokenError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::BadName(_) | Self::Taken(_) => ErrorKind::BadInput,
            Self::Unknown(_) => ErrorKind::NotFound,
            Self::NoRandomness(_) => ErrorKind::Environment,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredToken {
    sha256: Digest,
    created: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct TokenInfo {
    pub name: String,
    pub created: Timestamp,
}

impl Service {
    /// Returns the secret, which cannot be had again.
    pub fn create_token(&self, name: &str) -> Result<String, ServiceError> {
        let fits = |c: char| c.is_alphanumeric() || "._-@".contains(c);
        if !(1..=64).contains(&name.chars().count()) || !name.chars().all(fits) {
            return Err(TokenError::BadName(name.chars().take(100).collect()).into());
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(TokenError::NoRandomness)?;
        let secret = format!("regminer_{}", hex::encode(random));
        let store = self.store()?;
        store.transact(|batch| {
            if store.watch(batch, &TOKENS, name)?.is_some() {
                return Err(TokenError::Taken(name.to_owned()).into());
            }
            batch.put(&TOKENS, name, &StoredToken { sha256: Digest::of(&secret), created: Timestamp::now() });
            Ok(secret.clone())
        })
    }

    pub fn revoke_token(&self, name: &str) -> Result<(), ServiceError> {
        let unknown = || TokenError::Unknown(name.chars().take(100).collect());
        let store = self.existing_store()?.ok_or_else(unknown)?;
        store.transact(|batch| {
            store.watch(batch, &TOKENS, name)?.ok_or_else(unknown)?;
            batch.delete(&TOKENS, name);
            Ok(())
        })
    }

    pub fn tokens(&self) -> Result<Vec<TokenInfo>, ServiceError> {
        Ok(self.stored_tokens()?.into_iter().map(|(name, token)| TokenInfo { name, created: token.created }).collect())
    }

    /// The name of the token with this secret.
    pub fn authenticate(&self, secret: &str) -> Result<Option<String>, ServiceError> {
        let sha256 = Digest::of(secret);
        Ok(self.stored_tokens()?.into_iter().find(|(_, token)| token.sha256 == sha256).map(|(name, _)| name))
    }

    fn stored_tokens(&self) -> Result<Vec<(String, StoredToken)>, ServiceError> {
        Ok(self.existing_store()?.map(|store| store.scan(&TOKENS, "")).transpose()?.unwrap_or_default())
    }
}
