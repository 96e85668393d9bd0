//! Encryption at rest.

use std::io;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use crate::random;

/// Encrypts values with `secrets.key`. A sealed value is its ciphertext, its tag and a random
/// nonce, and opens only at the place that it was sealed for.
#[derive(Clone)]
pub(crate) struct Seal(LessSafeKey);

impl Seal {
    /// `None` unless `key` has 32 bytes.
    pub fn new(key: &[u8]) -> Option<Self> {
        let key = UnboundKey::new(&AES_256_GCM, key).ok()?;
        Some(Self(LessSafeKey::new(key)))
    }

    pub(super) fn seal(&self, place: &str, value: &[u8]) -> io::Result<Vec<u8>> {
        let nonce = random::bytes::<NONCE_LEN>()?;
        let mut sealed = Vec::with_capacity(value.len() + AES_256_GCM.tag_len() + NONCE_LEN);
        sealed.extend_from_slice(value);
        let once = Nonce::assume_unique_for_key(nonce);
        self.0
            .seal_in_place_append_tag(once, Aad::from(place), &mut sealed)
            .map_err(|_| io::Error::other("the value is too large to encrypt"))?;
        sealed.extend_from_slice(&nonce);
        Ok(sealed)
    }

    /// `None` if the key or the place is another, or the value was altered.
    pub(super) fn open(&self, place: &str, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (body, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let opened = self.0.open_in_place(nonce, Aad::from(place), body).ok()?;
        let length = opened.len();
        sealed.truncate(length);
        Some(sealed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_with_its_key_at_its_place() {
        let (seal, other) = (Seal::new(&[1; 32]).unwrap(), Seal::new(&[2; 32]).unwrap());
        let sealed = seal.seal("here", b"value").unwrap();
        assert_eq!(seal.open("here", sealed.clone()).unwrap(), b"value");
        assert_eq!(seal.open("there", sealed.clone()), None);
        assert_eq!(other.open("here", sealed), None);
        assert_eq!(seal.open("here", vec![0; 3]), None);
    }
}
