//! A secret that stands for a user's password, and that can be revoked with no change for anyone else.
//!
//! It is random and long, so a plain hash keeps it as safe as a slow one would, and finds its user at once.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, SecondsFormat, SubsecRound, Utc};
use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use ring::rand::SystemRandom;

use super::name::parse_name;

/// Lets a person, or a scanner for leaked secrets, tell what one is.
pub(crate) const TOKEN_PREFIX: &str = "glt_";

pub(super) type TokenHash = [u8; SHA256_OUTPUT_LEN];

/// What the users file keeps of a token.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    /// Tells it from the user's others.
    pub label: String,
    pub(super) hash: TokenHash,
    /// `None` if it lasts until it is revoked.
    pub expires: Option<DateTime<Utc>>,
}

pub(super) fn random_secret() -> Result<String> {
    let random = ring::rand::generate(&SystemRandom::new()).map_err(|_| anyhow!("There are no random numbers"))?;
    Ok(format!("{TOKEN_PREFIX}{:032x}", u128::from_le_bytes(random.expose())))
}

/// `None` for a secret that is no token.
pub(super) fn hash_of(secret: &str) -> Option<TokenHash> {
    secret.starts_with(TOKEN_PREFIX).then(|| digest(&SHA256, secret.as_bytes()).as_ref().try_into().ok())?
}

impl Token {
    /// A new token, and its secret.
    pub(super) fn generate(label: String, lifetime: Option<Duration>) -> Result<(Self, String)> {
        let secret = random_secret()?;
        let expires = lifetime.map(|lifetime| DateTime::<Utc>::from(SystemTime::now() + lifetime).round_subsecs(0));
        Ok((Self { label, hash: hash_of(&secret).context("Cannot hash the token")?, expires }, secret))
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Utc::now())
    }
}

/// `label:hash`, and then `:time` if it expires. No message quotes the hash, which may be a token written in by mistake.
impl FromStr for Token {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let [label, hash, ref expires @ ..] = text.splitn(3, ':').map(str::trim).collect::<Vec<_>>()[..] else {
            bail!("a token's line is name:token:label:hash");
        };
        let hash = BASE64_URL_SAFE_NO_PAD.decode(hash).ok().and_then(|bytes| bytes.try_into().ok());
        let expires = expires.first().map(|time| time.parse()).transpose();
        Ok(Self {
            label: parse_name(label)?,
            hash: hash.context("the fourth field is no token's hash. Make one with `grainlog user token`")?,
            expires: expires.context("the fifth field is no time such as 2030-01-31T00:00:00Z")?,
        })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.label, BASE64_URL_SAFE_NO_PAD.encode(self.hash))?;
        self.expires.iter().try_for_each(|time| write!(f, ":{}", time.to_rfc3339_opts(SecondsFormat::Secs, true)))
    }
}
