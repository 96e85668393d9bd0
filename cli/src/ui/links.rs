//! The codes of the links that the command prints. Each logs in once.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use windlass_client::random_id;

use crate::error::Result;

pub const LIFETIME: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct Links(Mutex<Vec<Link>>);

struct Link {
    code: String,
    expires: Instant,
}

impl Link {
    fn admits(&self, code: &str, now: Instant) -> bool {
        bool::from(self.code.as_bytes().ct_eq(code.as_bytes())) && now < self.expires
    }
}

impl Links {
    /// A new code.
    pub fn issue(&self, now: Instant) -> Result<String> {
        let code = random_id()?;
        let mut links = self.0.lock();
        links.retain(|link| now < link.expires);
        links.push(Link { code: code.clone(), expires: now + LIFETIME });
        Ok(code)
    }

    pub fn is_good(&self, code: &str, now: Instant) -> bool {
        self.0.lock().iter().any(|link| link.admits(code, now))
    }

    /// Whether `code` is good. From now on it is not.
    pub fn redeem(&self, code: &str, now: Instant) -> bool {
        self.0.lock().extract_if(.., |link| link.admits(code, now)).count() > 0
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
        assert!(links.is_good(&first, now));
        assert!(links.redeem(&first, now + LIFETIME / 2));
        assert!(!links.is_good(&first, now) && !links.redeem(&first, now));
        assert!(!links.redeem(&second, now + LIFETIME));
    }
}
