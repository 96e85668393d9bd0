//! Encryption of the records that may hold sensitive values.

use std::{fs, io, io::Write, path::Path};

use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SecureRandom, SystemRandom},
};

use crate::{RunnerError, data_dir};

/// Bytes from the system's secure generator.
pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("no random numbers"))?;
    Ok(bytes)
}

/// The journal's key.
pub struct Seal(LessSafeKey);

impl Seal {
    pub fn create(path: &Path) -> io::Result<()> {
        data_dir::replace(path, |mut file| file.write_all(&random::<32>()?))
    }

    pub fn load(path: &Path) -> Result<Self, RunnerError> {
        let bytes = fs::read(path).map_err(RunnerError::required(path))?;
        let key = UnboundKey::new(&CHACHA20_POLY1305, &bytes)
            .map_err(|_| RunnerError::damaged(path, "a key has 32 bytes"))?;
        Ok(Self(LessSafeKey::new(key)))
    }

    /// The ciphertext and its tag, followed by the nonce.
    pub fn seal(&self, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let nonce = random::<NONCE_LEN>()?;
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .map_err(|_| io::Error::other("a record is too long to encrypt"))?;
        bytes.extend(nonce);
        Ok(bytes)
    }

    pub fn open<'a>(&self, sealed: &'a mut [u8]) -> Option<&'a [u8]> {
        let (bytes, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        Some(self.0.open_in_place(nonce, Aad::empty(), bytes).ok()?)
    }
}
