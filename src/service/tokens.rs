//! Named tokens, which let their bearers change things on a public server.
//!
//! Only a token's hash is stored. It has 256 random bits, so a fast hash is enough.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Service, ServiceError, error::TokenError};
use crate::{model::Digest, store::Table};

/// The tokens by name.
const TOKENS: Table<StoredToken> = Table::new("tokens", 1);

#[derive(Serialize, Deserialize)]
struct StoredToken {
    sha256: Digest,
    created: Timestamp,
}

/// Who or what a token is for.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct TokenName(String);

impl FromStr for TokenName {
    type Err = TokenError;
    fn from_str(name: &str) -> Result<Self, TokenError> {
        let fits = |c: char| c.is_alphanumeric() || "._-@".contains(c);
        if (1..=64).contains(&name.chars().count()) && name.chars().all(fits) {
            return Ok(Self(name.to_owned()));
        }
        Err(TokenError::BadName(name.chars().take(100).collect()))
    }
}

impl fmt::Display for TokenName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What the bearer of a token presents. It has no `Debug` or `Display`, so that it cannot be logged by accident.
pub struct TokenSecret(pub String);

#[derive(Debug, Serialize)]
pub struct TokenInfo {
    pub name: TokenName,
    pub created: Timestamp,
}

/// Issues a token, and returns its secret, which cannot be had again.
pub fn create(service: &Service, name: &TokenName) -> Result<TokenSecret, ServiceError> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(TokenError::NoRandomness)?;
    let secret = format!("regminer_{}", hex::encode(random));
    let store = service.store()?;
    store.transact(|batch| {
        if store.watch(batch, &TOKENS, name)?.is_some() {
            return Err(TokenError::Taken(name.to_string()).into());
        }
        batch.put(&TOKENS, name, &StoredToken { sha256: Digest::of(&secret), created: Timestamp::now() });
        Ok(TokenSecret(secret.clone()))
    })
}

pub fn revoke(service: &Service, name: &TokenName) -> Result<(), ServiceError> {
    let unknown = || TokenError::Unknown(name.to_string());
    let store = service.existing_store()?.ok_or_else(unknown)?;
    store.transact(|batch| {
        store.watch(batch, &TOKENS, name)?.ok_or_else(unknown)?;
        batch.delete(&TOKENS, name);
        Ok(())
    })
}

pub fn list(service: &Service) -> Result<Vec<TokenInfo>, ServiceError> {
    Ok(stored_tokens(service)?.into_iter().map(|(name, token)| TokenInfo { name, created: token.created }).collect())
}

/// The name of the token with this secret.
pub fn authenticate(service: &Service, secret: &TokenSecret) -> Result<Option<TokenName>, ServiceError> {
    let sha256 = Digest::of(&secret.0);
    Ok(stored_tokens(service)?.into_iter().find(|(_, token)| token.sha256 == sha256).map(|(name, _)| name))
}

fn stored_tokens(service: &Service) -> Result<Vec<(TokenName, StoredToken)>, ServiceError> {
    let Some(store) = service.existing_store()? else { return Ok(Vec::new()) };
    Ok(store.scan(&TOKENS, "")?.into_iter().map(|(name, token)| (TokenName(name), token)).collect())
}
