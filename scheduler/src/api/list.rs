//! `Resources.List`.

use std::ops::Bound;

use tonic::Status;
use windlass_core::{ConditionType, Fleet, Name, Namespaces, Outline, REASONS};
use windlass_proto::v1;
use windlass_spec::nearest;

use super::{
    Api, paging, request,
    resource_message::{self, Draft, Omit, PAGE_BYTES},
};
use crate::{access::Caller, refusal::invalid, words};

const CONDITIONS: [ConditionType; 9] = [
    ConditionType::Ready,
    ConditionType::HealthCheck,
    ConditionType::Drifted,
    ConditionType::Stalled,
    ConditionType::Suspended,
    ConditionType::FetchFailed,
    ConditionType::TriggerFailed,
    ConditionType::RolledBack,
    ConditionType::Promoted,
];

pub(super) async fn list(
    api: &Api,
    caller: &Caller,
    it: v1::ListResourcesRequest,
) -> Result<v1::ListResourcesResponse, Status> {
    let scope = caller.scope(&it.namespace)?;
    let selector = request::selector(&it.selector)?;
    let filter = request::given(it.condition).map(|text| Filter::parse(&text)).transpose()?;
    let size = paging::size(it.page_size)?;
    let (namespace, name) = paging::after(&it.page_token)?;
    let after = Name::new(&namespace, &name);
    let omit = Omit { spec: it.omit_spec, outputs: it.omit_outputs };

    let read = api.engine.read(move |view| {
        let matching = within(&view.fleet, &scope, &after)
            .filter(|it| selector.matches(&it.metadata().labels))
            .filter(|it| filter.as_ref().is_none_or(|filter| filter.matches(*it)));
        let (mut drafts, mut bytes) = (Vec::new(), 0);
        for resource in matching {
            if drafts.len() == size || bytes >= PAGE_BYTES {
                return Ok((drafts, true));
            }
            let draft = Draft::new(&view.fleet, resource.resource(), omit);
            bytes += draft.size();
            drafts.push(draft);
        }
        Ok((drafts, false))
    });
    let (drafts, more) = read.await?;
    let mut drafts = drafts.into_iter();
    let resources = resource_message::page(&mut drafts)?;
    let last = resources.last().and_then(|last| last.metadata.as_ref());
    let next_page_token = last
        .filter(|_| more || drafts.len() > 0)
        .map(|last| paging::token(&last.namespace, &last.name))
        .unwrap_or_default();
    Ok(v1::ListResourcesResponse { resources, next_page_token })
}

/// The resources of some namespaces that come after a name.
pub(super) fn within<'a>(
    fleet: &'a Fleet,
    scope: &'a Namespaces,
    after: &'a Name,
) -> Box<dyn Iterator<Item = Outline<'a>> + 'a> {
    if *scope == Namespaces::All {
        return Box::new(fleet.outlines(Bound::Excluded(after)));
    }
    Box::new(scope.listed().flat_map(move |namespace| {
        let start = Name::new(namespace, "").max(after.clone());
        let resources = fleet.outlines(Bound::Excluded(&start));
        resources.take_while(move |it| it.metadata().namespace == *namespace)
    }))
}

/// A condition, and the status or the reason that it must have.
#[derive(Debug)]
struct Filter {
    kind: ConditionType,
    value: String,
}

impl Filter {
    fn parse(text: &str) -> Result<Self, Status> {
        let (kind, value) = text.split_once('=').unwrap_or((text, "True"));
        let (kind, value) = (kind.trim(), value.trim().to_owned());
        let known =
            CONDITIONS.into_iter().find(|it| words::condition(*it).eq_ignore_ascii_case(kind));
        let values = || ["True", "False", "Unknown"].iter().chain(REASONS).copied();
        let is_word = !value.is_empty() && value.chars().all(char::is_alphanumeric);
        match known {
            Some(kind) if values().any(|it| it.eq_ignore_ascii_case(&value)) => {
                Ok(Self { kind, value })
            }
            Some(_) if is_word => {
                let advice = match nearest(&value, values()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("use one of {}", Vec::from_iter(values()).join(", ")),
                };
                Err(invalid("condition", format!("`{text}` names no status or reason; {advice}")))
            }
            _ => Err(invalid(
                "condition",
                format!(
                    "`{text}` is not TYPE, TYPE=STATUS or TYPE=REASON, with a TYPE among {}",
                    CONDITIONS.map(words::condition).join(", ")
                ),
            )),
        }
    }

    fn matches(&self, resource: Outline) -> bool {
        let is = |word: &str| word.eq_ignore_ascii_case(&self.value);
        let mut conditions = resource.status().conditions.iter();
        conditions
            .find(|it| it.kind == self.kind)
            .is_some_and(|it| is(&it.reason) || is(words::truth(it.status)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_that_could_match_nothing_is_refused() {
        assert_eq!(Filter::parse("ready").unwrap().value, "True");
        for text in ["Redy", "Ready=", "Ready!=True", "Ready==True", "Ready=False,Stalled"] {
            assert!(Filter::parse(text).unwrap_err().message().contains(text));
        }
        assert!(Filter::parse("Ready=taskfailed").is_ok());
        for (text, advice) in [("Ready=Flase", "mean `False`"), ("Ready=Kaput", "TaskFailed")] {
            assert!(Filter::parse(text).unwrap_err().message().contains(advice));
        }
    }
}
