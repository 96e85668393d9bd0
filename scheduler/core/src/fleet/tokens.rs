//! Making and revoking tokens.

use std::{collections::BTreeMap, time::Duration};

use super::audit::Audit;
use crate::{
    model::{AuditEvent, Change, Digest, Key, Refusal, Reply, Requester, Time, Token},
    stored::token_record,
};

/// For this long a token that has ended is listed, and refused by name.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const MAX_TOKENS: usize = 10_000;

/// The stored tokens, with those that have ended lately, by the digests of their secrets.
#[derive(Default)]
pub(super) struct Tokens(BTreeMap<Digest, Token>);

/// Where a change of tokens is recorded, and by whom and when it is made.
pub(super) struct TokenChange<'a> {
    pub requester: &'a Requester,
    pub now: Time,
    pub audit: &'a mut Audit,
    pub changes: &'a mut Vec<Change>,
}

impl Tokens {
    pub fn iter(&self) -> impl Iterator<Item = &Token> {
        self.0.values()
    }

    pub fn get(&self, digest: &Digest) -> Option<&Token> {
        self.0.get(digest)
    }

    pub fn insert(&mut self, token: Token) {
        self.0.insert(token.digest.clone(), token);
    }

    /// `has_attempts` says whether the runners that use a token of some name have any.
    pub fn create(
        &mut self,
        token: Token,
        has_attempts: impl Fn(&str) -> bool,
        change: &mut TokenChange,
    ) -> Result<Reply, Refusal> {
        let requester = change.requester;
        if !requester.namespaces.covers_all(&token.grant.namespaces) {
            let wider = &token.grant.namespaces;
            return Err(requester.limited(format!("cannot make one for {wider}")));
        }
        self.forget_ended(has_attempts, change);
        // Runners, receipts and the audit log go by the name, so it must keep its meaning.
        if self.iter().any(|other| other.name == token.name && other.grant != token.grant) {
            return Err(Refusal::Precondition(format!(
                "the name `{}` belongs to a token with another role, namespaces or labels; give \
                 the same ones to renew that token, or choose another name",
                token.name
            )));
        }
        if self.0.contains_key(&token.digest) {
            return Err(Refusal::Invalid("that secret has been used; choose a new one".into()));
        }
        if self.0.len() >= MAX_TOKENS {
            return Err(Refusal::Precondition(format!(
                "there are {MAX_TOKENS} tokens, which is the limit; one is forgotten 30 days after \
                 it has expired or been revoked"
            )));
        }
        let digest = token.digest.clone();
        self.put(token, "create", change);
        Ok(Reply::Tokens(vec![digest]))
    }

    pub fn revoke(
        &mut self,
        name: &str,
        id: Option<&str>,
        from_file: Option<Token>,
        change: &mut TokenChange,
    ) -> Result<Reply, Refusal> {
        let (requester, now) = (change.requester, change.now);
        let from_file = from_file.filter(|token| !self.0.contains_key(&token.digest));
        let meant = |token: &&Token| {
            token.name == name
                && id.is_none_or(|id| id == token.id())
                && requester.namespaces.covers_all(&token.grant.namespaces)
        };
        let found: Vec<_> = self.iter().chain(&from_file).filter(meant).cloned().collect();
        if found.is_empty() {
            let id = id.map(|id| format!(" with the id {id}")).unwrap_or_default();
            return Err(Refusal::NotFound(format!(
                "there is no token `{name}`{id}; `windlass token list` shows those that you may \
                 revoke"
            )));
        }
        let reply = Reply::Tokens(found.iter().map(|token| token.digest.clone()).collect());
        for token in found.into_iter().filter(|token| token.ended(now).is_none()) {
            self.put(Token { revoked: Some(now), ..token }, "revoke", change);
        }
        Ok(reply)
    }

    fn put(&mut self, token: Token, action: &str, change: &mut TokenChange) {
        let event = AuditEvent {
            action: action.to_owned(),
            namespaces: token.grant.namespaces.clone(),
            targets: vec![format!("Token/{}", token.name)],
            detail: format!("id {}; {}", token.id(), token.grant),
        };
        change.audit.add(change.now, &change.requester.name, event, change.changes);
        change.changes.push(Change::Put(token_record(&token)));
        self.insert(token);
    }

    /// A file's token is refused only by its record, which therefore stays. So does one whose
    /// runners still have attempts: whoever took its name would be sent those.
    fn forget_ended(&mut self, has_attempts: impl Fn(&str) -> bool, change: &mut TokenChange) {
        let now = change.now;
        let forgotten = self.0.extract_if(.., |_, token| {
            token.created.is_some()
                && token.ended(now).is_some_and(|ended| ended + KEPT_FOR <= now)
                && !has_attempts(&token.name)
        });
        let deletions = forgotten.map(|(digest, _)| Change::Delete(Key::Token(digest.0)));
        change.changes.extend(deletions);
    }
}
