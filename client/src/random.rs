//! Ids that cannot be guessed.

use ring::rand::{SystemRandom, generate};

use crate::{Error, Result};

/// 128 random bits, in hex.
pub fn random_id() -> Result<String> {
    let random = generate::<[u8; 16]>(&SystemRandom::new()).map_err(|_| Error::NoRandomness)?;
    Ok(format!("{:032x}", u128::from_le_bytes(random.expose())))
}
