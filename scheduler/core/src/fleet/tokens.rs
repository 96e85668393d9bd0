//! Making and revoking tokens.

use std::{collections::BTreeMap, time::Duration};

use super::Fleet;
use crate::{AuditEvent, Change, Digest, Key, Record, Refusal, Reply, Requester, Token};

/// For this long a token that has ended is listed, and refused by name.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const MAX_TOKENS: usize = 10_000;

pub(super) type Tokens = BTreeMap<Digest, Token>;

pub(super) fn record(token: &Token) -> Record {
    Record::new(Key::Token(token.digest.0.clone()), token, true)
}

impl Fleet {
    /// The stored tokens, with those that have ended lately.
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.tokens.values()
    }

    /// The stored token whose secret has this digest.
    pub fn token(&self, digest: &Digest) -> Option<&Token> {
        self.tokens.get(digest)
    }

    pub(super) fn create_token(
        &mut self,
        token: Token,
        requester: &Requester,
    ) -> Result<Reply, Refusal> {
        if !requester.namespaces.covers_all(&token.grant.namespaces) {
            let wider = &token.grant.namespaces;
            return Err(requester.limited(format!("cannot make one for {wider}")));
        }
        self.forget_ended_tokens();
        // Runners, receipts and the audit log go by the name, so it must keep its meaning.
        if self.tokens().any(|other| other.name == token.name && other.grant != token.grant) {
            return Err(Refusal::Precondition(format!(
                "the name `{}` belongs to a token with another role, namespaces or labels; give \
                 the same ones to renew that token, or choose another name",
                token.name
            )));
        }
        if self.tokens.contains_key(&token.digest) {
            return Err(Refusal::Invalid("that secret has been used; choose a new one".into()));
        }
        if self.tokens.len() >= MAX_TOKENS {
            return Err(Refusal::Precondition(format!(
                "there are {MAX_TOKENS} tokens, which is the limit; one is forgotten 30 days after \
                 it has expired or been revoked"
            )));
        }
        let digest = token.digest.clone();
        self.put_token(token, "create", requester);
        Ok(Reply::Tokens(vec![digest]))
    }

    pub(super) fn revoke_tokens(
        &mut self,
        (name, id): (&str, Option<&str>),
        from_file: Option<Token>,
        requester: &Requester,
    ) -> Result<Reply, Refusal> {
        let from_file = from_file.filter(|token| !self.tokens.contains_key(&token.digest));
        let meant = |token: &&Token| {
            token.name == name
                && id.is_none_or(|id| id == token.id())
                && requester.namespaces.covers_all(&token.grant.namespaces)
        };
        let found: Vec<_> = self.tokens().chain(&from_file).filter(meant).cloned().collect();
        if found.is_empty() {
            let id = id.map(|id| format!(" with the id {id}")).unwrap_or_default();
            return Err(Refusal::NotFound(format!(
                "there is no token `{name}`{id}; `windlass token list` shows those that you may \
                 revoke"
            )));
        }
        let reply = Reply::Tokens(found.iter().map(|token| token.digest.clone()).collect());
        let now = self.world.now;
        for token in found.into_iter().filter(|token| token.ended(now).is_none()) {
            self.put_token(Token { revoked: Some(now), ..token }, "revoke", requester);
        }
        Ok(reply)
    }

    fn put_token(&mut self, token: Token, action: &str, requester: &Requester) {
        let event = AuditEvent {
            action: action.to_owned(),
            namespaces: token.grant.namespaces.clone(),
            targets: vec![format!("Token/{}", token.name)],
            detail: format!("id {}; {}", token.id(), token.grant),
        };
        self.audit(self.world.now, &requester.name, event);
        self.batch.changes.push(Change::Put(record(&token)));
        self.tokens.insert(token.digest.clone(), token);
    }

    /// A file's token is refused only by its record, which therefore stays. So does one whose
    /// runners still have attempts: whoever took its name would be sent those.
    fn forget_ended_tokens(&mut self) {
        let (now, runners) = (self.world.now, &self.world.runners);
        let forgotten = self.tokens.extract_if(.., |_, token| {
            token.created.is_some()
                && token.ended(now).is_some_and(|ended| ended + KEPT_FOR <= now)
                && runners.attempts_of_token(&token.name).next().is_none()
        });
        let deletions = forgotten.map(|(digest, _)| Change::Delete(Key::Token(digest.0)));
        self.batch.changes.extend(deletions);
    }
}
