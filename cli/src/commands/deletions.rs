//! Deleting several resources, of which some may depend on others.

use std::collections::BTreeMap;

use tonic::Code;
use windlass_proto::{
    json::from_value,
    v1::{DeleteRequest, Resource},
};

use super::batch::{Accepted, Batch};
use crate::{client::Client, error::Result, key::Key, wait::Goal};

/// Goes round again after a refusal if another was accepted: a dependant that has its `dependsOn`
/// from a Blueprint cannot be put in order here. It need not be gone by then, only going, since the
/// scheduler holds back what it depends on.
pub async fn delete_all(
    client: &Client,
    mut requests: Vec<DeleteRequest>,
    batch: &mut Batch<'_>,
) -> Result<()> {
    let key_of = |request: &DeleteRequest| Key::new(&request.namespace, &request.name);
    loop {
        let (mut refused, tried) = (Vec::new(), requests.len());
        for request in requests {
            let key = key_of(&request);
            match client.delete(request.clone()).await {
                Err(error) if error.is(Code::FailedPrecondition) => refused.push((request, error)),
                Err(error) => batch.record(&key, Err(error.into()))?,
                Ok(response) => {
                    let message = match (response.gone, request.orphan) {
                        (true, false) => "deleted",
                        (true, true) => "deleted; its managed objects are left in place",
                        (false, _) => {
                            "will be deleted when its runs have ended, and nothing holds it back"
                        }
                    };
                    let (message, goal) = (message.into(), Goal::Gone);
                    batch.record(&key, Ok(Accepted { message, goal }))?;
                }
            }
        }
        if refused.is_empty() || refused.len() == tried {
            let mut refused = refused.into_iter();
            return refused.try_for_each(|(request, error)| {
                batch.record(&key_of(&request), Err(error.into()))
            });
        }
        requests = refused.into_iter().map(|(request, _)| request).collect();
    }
}

fn dependencies(resource: &Resource) -> Vec<Key> {
    let listed = resource.spec.as_ref().and_then(|it| it.fields.get("dependsOn"));
    let names = listed.map(from_value).unwrap_or_default();
    let namespace = Key::of(resource).namespace;
    let names = names.as_array().into_iter().flatten();
    names.filter_map(|name| Some(Key::new(&namespace, name.as_str()?))).collect()
}

/// Orders resources so that each comes before all that it depends on.
pub fn dependants_first(resources: Vec<Resource>) -> Vec<Resource> {
    let mut unvisited: BTreeMap<Key, Vec<Key>> =
        resources.iter().map(|resource| (Key::of(resource), dependencies(resource))).collect();
    let mut order = Vec::new();
    while let Some(start) = unvisited.pop_last() {
        let mut path = vec![start];
        while let Some((_, dependencies)) = path.last_mut() {
            match dependencies.pop() {
                Some(dependency) => path.extend(unvisited.remove_entry(&dependency)),
                None => order.extend(path.pop().map(|(key, _)| key)),
            }
        }
    }
    let mut by_key: BTreeMap<_, _> = resources.into_iter().map(|it| (Key::of(&it), it)).collect();
    (order.iter().rev().filter_map(|key| by_key.remove(key))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_proto::{json::to_struct, v1::Metadata};

    use super::*;

    #[test]
    fn a_resource_goes_before_all_that_it_depends_on() {
        let resource = |name: &str, on: &[&str]| Resource {
            metadata: Some(Metadata { name: name.into(), ..Default::default() }),
            spec: json!({"dependsOn": on}).as_object().map(to_struct),
            ..Default::default()
        };
        let resources = [
            resource("app", &["db", "unselected"]),
            resource("db", &["net"]),
            resource("net", &[]),
            resource("web", &["net", "app"]),
        ];
        let order = dependants_first(resources.into()).into_iter().map(|it| Key::of(&it).name);
        assert_eq!(order.collect::<Vec<_>>(), ["web", "app", "db", "net"]);
    }
}
