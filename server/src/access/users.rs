//! The users of a running server, and the check of a password.
//!
//! Argon2 is slow on purpose, and HTTP sends the password with every request. So once a password has proved right, its
//! HMAC under a key that never leaves this process is remembered, and later checks cost a microsecond.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use argon2::{Argon2, PasswordVerifier};
use parking_lot::{Mutex, RwLock};
use ring::hmac;
use ring::rand::SystemRandom;
use rustls::pki_types::CertificateDer;

use super::sender_key::Proof;
use super::token::{self, TokenHash};
use super::users_file::{UserEntry, UsersFile};
use super::users_line::Login;
use super::{User, tls};

pub(super) struct Users {
    file: PathBuf,
    accounts: RwLock<BTreeMap<String, Arc<Account>>>,
    /// Each token lets in a user of its own, who can be revoked alone.
    tokens: RwLock<HashMap<TokenHash, User>>,
    key: hmac::Key,
    /// Guesses wait their turn, so a flood of them takes one core and one hash's memory.
    hashing: Mutex<()>,
}

struct Account {
    login: Login,
    user: User,
    proved: OnceLock<hmac::Tag>,
}

impl Users {
    pub(super) fn load(file: &Path) -> Result<Self> {
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
            .map_err(|_| anyhow!("The system gives no random numbers"))?;
        let (accounts, tokens, hashing) = Default::default();
        let users = Self { file: file.to_owned(), accounts, tokens, key, hashing };
        users.reload()?;
        Ok(users)
    }

    /// Whoever came in by a password, a key or a token that has changed or gone must log in again, and so must a user
    /// whose rights have changed. Gives each change, with its user's name.
    pub(super) fn reload(&self) -> Result<Vec<(String, String)>> {
        let entries = UsersFile::read(&self.file)?.entries()?;
        ensure!(!entries.is_empty(), "{} has no users. Run `grainlog user set`", self.file.display());
        Ok([self.update_accounts(&entries), self.update_tokens(&entries)].concat())
    }

    fn update_accounts(&self, entries: &BTreeMap<String, UserEntry>) -> Vec<(String, String)> {
        let (mut accounts, mut changes) = (self.accounts.write(), Vec::new());
        let is_current =
            |account: &Account, entry: &UserEntry| account.login == entry.login && *account.user.rights() == entry.user;
        for (name, account) in accounts.extract_if(.., |name, it| !entries.get(name).is_some_and(|e| is_current(it, e)))
        {
            account.user.revoke();
            changes.extend((!entries.contains_key(&name)).then(|| (name, "removed".to_owned())));
        }
        for (name, UserEntry { user, login, .. }) in entries {
            accounts.entry(name.clone()).or_insert_with(|| {
                changes.push((name.clone(), format!("set: {}", user.describe_rights())));
                Arc::new(Account { login: login.clone(), user: User::new(user.clone(), None), proved: OnceLock::new() })
            });
        }
        changes
    }

    fn update_tokens(&self, entries: &BTreeMap<String, UserEntry>) -> Vec<(String, String)> {
        let (mut tokens, mut changes) = (self.tokens.write(), Vec::new());
        let mut earlier = std::mem::take(&mut *tokens);
        for (entry, token) in entries.values().flat_map(|entry| entry.tokens.iter().map(move |token| (entry, token))) {
            let (old, new) = (earlier.remove(&token.hash), User::new(entry.user.clone(), Some(token.clone())));
            changes.extend(old.is_none().then(|| (entry.user.name.clone(), format!("token {} added", token.label))));
            old.iter().filter(|old| !old.is_like(&new)).for_each(User::revoke);
            // Two lines may have one hash, and only the user that is kept here could ever be revoked.
            tokens.entry(token.hash).or_insert(old.filter(|old| old.is_like(&new)).unwrap_or(new));
        }
        for user in earlier.into_values() {
            user.revoke();
            changes.push((user.name().to_owned(), format!("token {} revoked", user.token_label().unwrap_or_default())));
        }
        changes
    }

    /// The user of a token that is in force.
    pub(super) fn holder_of(&self, secret: &str) -> Option<User> {
        self.tokens.read().get(&token::hash_of(secret)?).filter(|user| user.check_current().is_ok()).cloned()
    }

    pub(super) fn named(&self, name: &str) -> Option<User> {
        self.accounts.read().get(name).map(|account| account.user.clone())
    }

    pub(super) fn recognise(&self, name: &str, password: &str) -> Option<User> {
        let accounts = self.accounts.read();
        let account = accounts.get(name)?;
        hmac::verify(&self.key, password.as_bytes(), account.proved.get()?.as_ref()).ok()?;
        Some(account.user.clone())
    }

    pub(super) fn verify(&self, name: &str, password: &str) -> Option<User> {
        if password.is_empty() {
            return None;
        }
        let _turn = self.hashing.lock();
        // Another connection of the same client may have proved it meanwhile.
        self.recognise(name, password).or_else(|| {
            // An unknown name is checked against another's hash, so that the time taken does not tell who exists.
            let account = {
                let accounts = self.accounts.read();
                accounts.get(name).or_else(|| accounts.values().next())?.clone()
            };
            let matches = Argon2::default().verify_password(password.as_bytes(), &account.login.hash).is_ok();
            (matches && account.user.name() == name).then(|| {
                account.proved.get_or_init(|| hmac::sign(&self.key, password.as_bytes()));
                account.user.clone()
            })
        })
    }

    pub(super) fn proved_by(&self, proof: &Proof) -> Option<User> {
        let account = self.accounts.read().get(&proof.name)?.clone();
        account.login.key.as_ref()?.has_signed(proof).then(|| account.user.clone())
    }

    /// A certificate that fits several users, as a wildcard or names that differ in letter case can, stands for none.
    pub(super) fn named_by(&self, certificate: &CertificateDer<'_>) -> Option<User> {
        let accounts = self.accounts.read();
        let mut named = accounts.values().filter(|account| tls::is_issued_to(certificate, account.user.name()));
        named.next().filter(|_| named.next().is_none()).map(|account| account.user.clone())
    }
}
