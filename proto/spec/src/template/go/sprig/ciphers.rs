//! The cryptographic functions that give the same result each time.

use base64::{Engine, prelude::BASE64_STANDARD};
use cbc::cipher::{BlockModeDecrypt, KeyIvInit, block_padding::Pkcs7};
use ring::hmac;

use super::Function;
use crate::template::go::arguments::{Arguments, Outcome, dict, text};

pub(super) const FUNCTIONS: &[Function] = &[
    ("derivePassword", 5, derive_password),
    ("decryptAES", 2, decrypt),
    ("buildCustomCert", 2, |a| {
        Ok(dict([("Cert".into(), text(pem(a.text(0)?)?)), ("Key".into(), text(pem(a.text(1)?)?))]))
    }),
];

/// Of the Master Password algorithm, as are the patterns and their alphabets.
const SCOPE: &str = "com.lyndir.masterpassword";

fn patterns(strength: &str) -> Option<&'static str> {
    Some(match strength {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv \
             CvccCvcvCvcvno CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc \
             CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno \
             CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc \
             CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(class: char) -> &'static [u8] {
    match class {
        'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        'v' => b"aeiou",
        'c' => b"bcdfghjklmnpqrstvwxyz",
        'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        'n' => b"0123456789",
        'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// Takes a counter, a strength, a master password, a user and a site.
fn derive_password(a: &Arguments) -> Outcome {
    let counter = u32::try_from(a.whole(0)?).map_err(|_| "the counter is out of range")?;
    let patterns =
        patterns(a.text(1)?).ok_or("expected maximum, long, medium, short, basic or pin")?;
    let scoped =
        |it: &str| [SCOPE.as_bytes(), &(it.len() as u32).to_be_bytes(), it.as_bytes()].concat();
    let (mut key, cost) = ([0; 64], scrypt::Params::new(15, 8, 2).map_err(|it| it.to_string())?);
    scrypt::scrypt(a.text(2)?.as_bytes(), &scoped(a.text(3)?), &cost, &mut key)
        .map_err(|it| it.to_string())?;
    let site = [scoped(a.text(4)?), counter.to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);
    let (seed, patterns) = (seed.as_ref(), Vec::from_iter(patterns.split_whitespace()));
    let classes = patterns[usize::from(seed[0]) % patterns.len()].chars().map(alphabet);
    let letters =
        classes.zip(&seed[1..]).map(|(all, at)| char::from(all[usize::from(*at) % all.len()]));
    Ok(text(letters.collect::<String>()))
}

/// Takes a password, and the base64 of an initial vector followed by AES-256-CBC.
fn decrypt(a: &Arguments) -> Outcome {
    const WRONG: &str = "the text was not encrypted with this password";
    if a.text(1)?.is_empty() {
        return Ok(text(""));
    }
    let mut key = a.text(0)?.as_bytes().to_vec();
    key.resize(32, 0);
    let bytes = BASE64_STANDARD.decode(a.text(1)?).map_err(|_| "not valid base64")?;
    let (vector, sealed) = bytes.split_at_checked(16).ok_or(WRONG)?;
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&key, vector).map_err(|_| WRONG)?;
    let plain = cipher.decrypt_padded_vec::<Pkcs7>(sealed).map_err(|_| WRONG)?;
    Ok(text(String::from_utf8(plain).map_err(|_| WRONG)?))
}

fn pem(encoded: &str) -> Outcome<String> {
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|it| String::from_utf8(it).ok());
    text.filter(|it| it.contains("-----BEGIN ")).ok_or_else(|| "expected PEM, in base64".into())
}
