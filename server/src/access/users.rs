//! The users of a running server, and the check of a password.
//!
//! Argon2 is slow on purpose, and HTTP sends the password with every request. So once a password has proved right, its
//! HMAC under a key that never leaves this process is remembered, and later checks cost a microsecond.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use argon2::{Argon2, PasswordVerifier};
use parking_lot::{Mutex, RwLock};
use ring::hmac;
use ring::rand::SystemRandom;
use rustls::pki_types::CertificateDer;

use super::sender_key::Proof;
use super::users_file::{UserEntry, UsersFile};
use super::{User, tls};

pub(super) struct Users {
    file: PathBuf,
    accounts: RwLock<BTreeMap<String, Arc<Account>>>,
    key: hmac::Key,
    /// Guesses wait their turn, so a flood of them takes one core and one hash's memory.
    hashing: Mutex<()>,
}

struct Account {
    entry: UserEntry,
    user: User,
    proved: OnceLock<hmac::Tag>,
}

impl Users {
    pub(super) fn load(file: &Path) -> Result<Self> {
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
            .map_err(|_| anyhow!("The system gives no random numbers"))?;
        let users = Self { file: file.to_owned(), accounts: RwLock::default(), key, hashing: Mutex::default() };
        users.reload()?;
        Ok(users)
    }

    /// A user whose line has changed or gone must log in again.
    pub(super) fn reload(&self) -> Result<()> {
        let file = UsersFile::read(&self.file)?;
        ensure!(file.entries().next().is_some(), "{} has no users. Run `grainlog user set`", self.file.display());
        let mut accounts = self.accounts.write();
        let outdated = accounts.extract_if(.., |name, account| file.get(name) != Some(&account.entry));
        outdated.for_each(|(_, account)| account.user.revoke());
        for entry in file.entries() {
            accounts.entry(entry.name.clone()).or_insert_with(|| {
                let user = User::new(&entry.name, entry.rights);
                Arc::new(Account { entry: entry.clone(), user, proved: OnceLock::new() })
            });
        }
        Ok(())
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
            let matches = Argon2::default().verify_password(password.as_bytes(), &account.entry.hash).is_ok();
            (matches && account.entry.name == name).then(|| {
                account.proved.get_or_init(|| hmac::sign(&self.key, password.as_bytes()));
                account.user.clone()
            })
        })
    }

    pub(super) fn proved_by(&self, proof: &Proof) -> Option<User> {
        let account = self.accounts.read().get(&proof.name)?.clone();
        account.entry.key.as_ref()?.has_signed(proof).then(|| account.user.clone())
    }

    /// A certificate that fits several users, as a wildcard or names that differ in letter case can, stands for none.
    pub(super) fn named_by(&self, certificate: &CertificateDer<'_>) -> Option<User> {
        let accounts = self.accounts.read();
        let mut named = accounts.values().filter(|account| tls::is_issued_to(certificate, &account.entry.name));
        named.next().filter(|_| named.next().is_none()).map(|account| account.user.clone())
    }
}
