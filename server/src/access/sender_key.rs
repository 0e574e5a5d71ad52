//! How QuestDB's clients log in to the line port, where no password fits.
//!
//! The sender opens with its user's name on a line. It is sent a line of random text, and answers with a line that holds
//! its ECDSA signature of that text (P-256, SHA-256) in Base64. Only the public key is kept here.

use std::fmt;
use std::io::{Read, Write};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair,
    UnparsedPublicKey,
};

const NUMBER_BYTES: usize = 32;
/// In DER, a private key's version and the header of its number (RFC 5915).
const BEFORE_PRIVATE_NUMBER: [u8; 5] = [0x02, 0x01, 0x01, 0x04, NUMBER_BYTES as u8];
const MAX_LINE_BYTES: usize = 512;

/// An uncompressed point: the byte 4, then x and y.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct SenderKey([u8; 1 + 2 * NUMBER_BYTES]);

impl SenderKey {
    /// A new key, and its secret in the words of a QuestDB client's configuration string.
    pub(super) fn generate() -> Result<(Self, String)> {
        let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let generate = || {
            let document = EcdsaKeyPair::generate_pkcs8(algorithm, &random).ok()?;
            let pair = EcdsaKeyPair::from_pkcs8(algorithm, document.as_ref(), &random).ok()?;
            let mut windows = document.as_ref().windows(BEFORE_PRIVATE_NUMBER.len() + NUMBER_BYTES);
            let private = windows.find_map(|window| window.strip_prefix(&BEFORE_PRIVATE_NUMBER))?;
            let key = Self(pair.public_key().as_ref().try_into().ok()?);
            let (x, y) = key.0[1..].split_at(NUMBER_BYTES);
            let [private, x, y] = [private, x, y].map(|number| BASE64_URL_SAFE_NO_PAD.encode(number));
            Some((key, format!("token={private};token_x={x};token_y={y};")))
        };
        generate().context("Cannot make a key")
    }

    /// Clients write a signature either as two bare numbers or in DER.
    pub(super) fn has_signed(&self, proof: &Proof) -> bool {
        [&ECDSA_P256_SHA256_FIXED, &ECDSA_P256_SHA256_ASN1].into_iter().any(|form| {
            UnparsedPublicKey::new(form, &self.0).verify(proof.challenge.as_bytes(), &proof.signature).is_ok()
        })
    }
}

impl FromStr for SenderKey {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let point = BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        point.map(Self).context("the fourth field is no key. Make one with `grainlog user key`")
    }
}

impl fmt::Display for SenderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(self.0))
    }
}

/// Who a sender says it is, and what it offers to show that.
pub(super) struct Proof {
    pub(super) name: String,
    challenge: String,
    signature: Vec<u8>,
}

impl Proof {
    pub(super) fn ask(sender: &mut (impl Read + Write)) -> Result<Self> {
        let name = read_word(sender)?;
        let random = ring::rand::generate::<[u8; 48]>(&SystemRandom::new());
        let challenge = BASE64_STANDARD.encode(random.map_err(|_| anyhow!("there are no random numbers"))?.expose());
        sender.write_all(format!("{challenge}\n").as_bytes()).and_then(|()| sender.flush())?;
        let signature = BASE64_STANDARD.decode(read_word(sender)?).unwrap_or_default();
        Ok(Self { name, challenge, signature })
    }
}

/// A line with no space in it, which tells it from line protocol. It takes nothing of the rows that follow.
fn read_word(sender: &mut impl Read) -> Result<String> {
    let (mut word, mut byte) = (Vec::new(), [0]);
    loop {
        sender.read_exact(&mut byte)?;
        match byte {
            [b'\n'] => return Ok(String::from_utf8_lossy(&word).into_owned()),
            [byte] if byte != b' ' && word.len() < MAX_LINE_BYTES => word.push(byte),
            _ => bail!("it sent rows with neither a key nor a user's certificate"),
        }
    }
}
