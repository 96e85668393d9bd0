//! The `Tokens` service.

use std::{collections::BTreeSet, time::Duration};

use tonic::{Request, Response, Status};
use windlass_core::{Action, Grant, Namespaces, Reply, RequestId, Role, Time, Token};
use windlass_proto::v1::{self, token::State, tokens_server::Tokens};
use windlass_spec::{check_label_key, check_name, format_duration};

use super::{Api, request, run_message::timestamp};
use crate::{
    access::{self, Caller, rules},
    engine::View,
    refusal::invalid,
};

const DEFAULT_TTL: Duration = Duration::from_hours(90 * 24);
const LONGEST_TTL: Duration = Duration::from_hours(100 * 365 * 24);
const SECRET_CHARS: std::ops::RangeInclusive<usize> = 32..=256;
/// Of a token's namespaces, and of its labels.
const MAX_ENTRIES: usize = 256;

#[tonic::async_trait]
impl Tokens for Api {
    async fn who_am_i(
        &self,
        request: Request<v1::WhoAmIRequest>,
    ) -> Result<Response<v1::WhoAmIResponse>, Status> {
        let (caller, _) = access::open(request)?;
        let grant = |it: &Grant| v1::Grant {
            role: role_message(it.role).into(),
            namespaces: it.namespaces.listed().cloned().collect(),
            methods: rules::methods(it).map(Into::into).collect(),
        };
        let grants = Vec::from_iter(caller.grants.iter().map(grant));
        let strongest = caller.grants.first().unwrap_or(&caller.token.grant).clone();
        Ok(Response::new(v1::WhoAmIResponse {
            token: Some(message(
                &Token { grant: strongest, ..caller.token.clone() },
                self.engine.clock.calendar(),
            )),
            methods: Vec::from_iter(BTreeSet::from_iter(
                grants.iter().flat_map(|it| it.methods.clone()),
            )),
            grants,
            groups: caller.requester.groups.clone(),
            time: Some(timestamp(self.engine.clock.calendar())),
        }))
    }

    async fn create(
        &self,
        request: Request<v1::CreateTokenRequest>,
    ) -> Result<Response<v1::CreateTokenResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let (id, now) =
            (self.request_id("CreateToken", &it.request_id, &it)?, self.engine.clock.calendar());
        check_name(&it.name).map_err(|message| invalid("name", message))?;
        if self.file_tokens.iter().any(|token| token.name == it.name) {
            return Err(invalid(
                "name",
                "is that of a token in the scheduler's files; choose another",
            ));
        }
        let secret = secret(&it.secret)?;
        let digest = access::hash(&secret);
        if self.file_tokens.iter().any(|token| token.digest == digest) {
            return Err(invalid("secret", "has been used; choose a new one"));
        }
        let token = Token {
            grant: grant(&it)?,
            expires: expiry(&it, &caller, now)?,
            name: it.name,
            digest: digest.clone(),
            created: Some((caller.token.name.clone(), now)),
            revoked: None,
        };
        let made = change_tokens(self, &caller, id, Action::CreateToken(token)).await?.pop();
        let made = made.ok_or_else(request::mismatched)?;
        Ok(Response::new(v1::CreateTokenResponse {
            // A repeated request has made nothing, and the first secret is not known.
            secret: if made.digest == digest { secret } else { String::new() },
            token: Some(message(&made, now)),
        }))
    }

    async fn list(
        &self,
        request: Request<v1::ListTokensRequest>,
    ) -> Result<Response<v1::ListTokensResponse>, Status> {
        let ((caller, _), file_tokens) = (access::open(request)?, self.file_tokens.clone());
        let listed = self.engine.read(move |view| {
            let unstored = file_tokens.iter().filter(|it| view.fleet.token(&it.digest).is_none());
            let reached = |token: &&Token| caller.namespaces().covers_all(&token.grant.namespaces);
            Ok(view.fleet.tokens().chain(unstored).filter(reached).cloned().collect())
        });
        Ok(Response::new(v1::ListTokensResponse { tokens: messages(self, listed.await?) }))
    }

    async fn revoke(
        &self,
        request: Request<v1::RevokeTokenRequest>,
    ) -> Result<Response<v1::RevokeTokenResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("RevokeToken", &it.request_id, &it)?;
        check_name(&it.name).map_err(|message| invalid("name", message))?;
        let from_file = self.file_tokens.iter().find(|token| token.name == it.name).cloned();
        let action = Action::RevokeTokens { name: it.name, id: request::given(it.id), from_file };
        let revoked = change_tokens(self, &caller, id, action).await?;
        Ok(Response::new(v1::RevokeTokenResponse { tokens: messages(self, revoked) }))
    }
}

/// The keyring follows on the engine's thread: after the commit, in order, before the answer,
/// and whether or not the client is still there.
async fn change_tokens(
    api: &Api,
    caller: &Caller,
    id: Option<RequestId>,
    action: Action,
) -> Result<Vec<Token>, Status> {
    let keyring = api.keyring.clone();
    let then = move |view: &View, reply| {
        let Reply::Tokens(digests) = reply else {
            return Err(request::mismatched());
        };
        let changed =
            digests.iter().filter_map(|digest| view.fleet.token(digest)).cloned().collect();
        let all = Vec::from_iter(view.fleet.tokens().cloned());
        Ok(move || {
            keyring.load(&all);
            changed
        })
    };
    api.engine.command_with_effect(request::command(caller, id, action), then).await
}

fn messages(api: &Api, mut tokens: Vec<Token>) -> Vec<v1::Token> {
    tokens.sort_by_cached_key(|it| (it.name.clone(), it.created.as_ref().map(|made| made.1)));
    let now = api.engine.clock.calendar();
    tokens.iter().map(|token| message(token, now)).collect()
}

fn secret(given: &str) -> Result<String, Status> {
    if given.is_empty() {
        return Ok(access::new_secret()?);
    }
    if !SECRET_CHARS.contains(&given.len()) || !given.bytes().all(|it| it.is_ascii_graphic()) {
        return Err(invalid("secret", "must have 32 to 256 characters, all printable ASCII"));
    }
    Ok(given.to_owned())
}

fn grant(it: &v1::CreateTokenRequest) -> Result<Grant, Status> {
    let role = Role::ALL.into_iter().find(|role| role_message(*role) == it.role());
    let role = role.ok_or_else(|| {
        invalid("role", "must be viewer, approver, operator, deployer, admin or runner")
    })?;
    for (field, count) in [("namespaces", it.namespaces.len()), ("labels", it.labels.len())] {
        if count > MAX_ENTRIES {
            return Err(invalid(field, format!("are over the limit of {MAX_ENTRIES}")));
        }
    }
    for namespace in &it.namespaces {
        check_name(namespace)
            .map_err(|why| invalid("namespaces", format!("`{namespace}`: {why}")))?;
    }
    for (key, value) in &it.labels {
        if role != Role::Runner {
            return Err(invalid("labels", "only a runner's token has any"));
        }
        request::identifier("labels", value)?;
        if key != Grant::ANY {
            check_label_key(key).map_err(|message| invalid("labels", message))?;
        }
    }
    let namespaces = match it.namespaces.is_empty() {
        true => Namespaces::All,
        false => Namespaces::Only(it.namespaces.iter().cloned().collect()),
    };
    Ok(Grant { role, namespaces, labels: it.labels.clone() })
}

/// A token that could make a longer-lived one would never really expire.
fn expiry(it: &v1::CreateTokenRequest, caller: &Caller, now: Time) -> Result<Option<Time>, Status> {
    let own = caller.token.expires;
    let asked = match (it.ttl.map(Duration::try_from), it.never_expires) {
        (None, false) => return Ok([Some(now + DEFAULT_TTL), own].into_iter().flatten().min()),
        (None, true) => None,
        (Some(Ok(ttl)), false) if !ttl.is_zero() && ttl <= LONGEST_TTL => Some(now + ttl),
        (Some(_), false) => {
            return Err(invalid("ttl", "must be above zero, and at most 100 years"));
        }
        (Some(_), true) => return Err(invalid("ttl", "cannot go with `never_expires`")),
    };
    match own {
        Some(own) if asked.is_none_or(|asked| asked > own) => {
            let left = format_duration(Duration::from_secs(own.since(now).as_secs()));
            Err(caller.denied(format!("expires in {left}, and cannot make one that lasts longer")))
        }
        _ => Ok(asked),
    }
}

fn role_message(role: Role) -> v1::Role {
    match role {
        Role::Viewer => v1::Role::Viewer,
        Role::Approver => v1::Role::Approver,
        Role::Operator => v1::Role::Operator,
        Role::Deployer => v1::Role::Deployer,
        Role::Admin => v1::Role::Admin,
        Role::Runner => v1::Role::Runner,
    }
}

fn message(token: &Token, now: Time) -> v1::Token {
    let state = match (token.revoked, token.ended(now)) {
        (Some(_), _) => State::Revoked,
        (None, Some(_)) => State::Expired,
        (None, None) => State::Active,
    };
    let (creator, created) = token.created.clone().unzip();
    v1::Token {
        name: token.name.clone(),
        id: token.id().to_owned(),
        role: role_message(token.grant.role).into(),
        namespaces: token.grant.namespaces.listed().cloned().collect(),
        labels: token.grant.labels.clone(),
        state: state.into(),
        creator: creator.unwrap_or_default(),
        create_time: created.map(timestamp),
        expire_time: token.expires.map(timestamp),
        revoke_time: token.revoked.map(timestamp),
    }
}
