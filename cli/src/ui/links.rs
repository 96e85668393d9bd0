//! The codes of the links that the command prints. Each logs in once.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::{client::random_hex, error::Result};

pub const LIFETIME: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct Links(Mutex<Vec<Link>>);

struct Link {
    code: String,
    expires: Instant,
}

impl Links {
    /// A new code.
    pub fn issue(&self, now: Instant) -> Result<String> {
        let code = random_hex("make a link")?;
        let mut links = self.0.lock();
        links.retain(|link| now < link.expires);
        links.push(Link { code: code.clone(), expires: now + LIFETIME });
        Ok(code)
    }

    /// Whether `code` is good. From now on it is not.
    pub fn redeem(&self, code: &str, now: Instant) -> bool {
        let mut links = self.0.lock();
        let found = links.iter().position(|it| it.code.as_bytes().ct_eq(code.as_bytes()).into());
        found.is_some_and(|index| now < links.swap_remove(index).expires)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_good_once_and_only_for_a_while() {
        let (links, now) = (Links::default(), Instant::now());
        let [first, second] = [(); 2].map(|()| links.issue(now).unwrap());
        assert!(!links.redeem("", now));
        assert!(links.redeem(&first, now + LIFETIME / 2));
        assert!(!links.redeem(&first, now));
        assert!(!links.redeem(&second, now + LIFETIME));
    }
}
