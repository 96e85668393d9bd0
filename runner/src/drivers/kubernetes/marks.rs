//! What an object itself says of whose it is.

use serde_json::{Value, json};
use windlass_proto::v1::Assignment;

/// The labels of an object that Windlass made or was told to adopt. No other is deleted unasked.
const RESOURCE: &str = "windlass/resource";
const NAMESPACE: &str = "windlass/namespace";
/// The annotation that lists the tasks which declare the object, the latest to apply it last.
const HOLDERS: &str = "windlass/holders";

/// Orphaned resources never let go, so the list has to be bounded.
const MOST_HOLDERS: usize = 200;
/// Stands for the holders that no longer fit, and keeps the object as they would.
const OTHERS: &str = "others";
/// The holder of a namespace or a CRD that no task declares, and that stays for what is in it.
const CONTENTS: &str = "contents";

/// One task of one resource, whatever the task is called.
pub struct Owner {
    namespace: String,
    resource: String,
    /// What the entries of all the resource's tasks start with.
    prefix: String,
    entry: String,
}

impl Owner {
    pub fn new(assignment: &Assignment, uid: &str) -> Self {
        let Assignment { namespace, resource, idempotency_key, .. } = assignment;
        let prefix = format!("{namespace}/{resource}/{uid}/");
        let entry = format!("{prefix}{idempotency_key}");
        Self { namespace: namespace.clone(), resource: resource.clone(), prefix, entry }
    }
}

#[derive(Clone, Default)]
pub struct Marks {
    /// The namespace and the name of the resource that made it.
    maker: Option<(String, String)>,
    holders: Vec<String>,
}

impl Marks {
    pub fn of(live: &Value) -> Self {
        let metadata = &live["metadata"];
        let holders = metadata["annotations"][HOLDERS].as_str().unwrap_or_default();
        let holders: Vec<_> = holders.split_whitespace().map(String::from).collect();
        let label = |key| metadata["labels"][key].as_str().map(String::from);
        // Controllers copy labels onto objects of their own.
        let maker = label(NAMESPACE).zip(label(RESOURCE)).filter(|_| !holders.is_empty());
        Self { maker, holders }
    }

    /// Makes the object the resource's own, in place of any earlier resource of the same name.
    pub fn adopt(&mut self, holder: &Owner) {
        let Owner { namespace, resource, prefix, .. } = holder;
        let namesake = format!("{namespace}/{resource}/");
        self.holders.retain(|entry| entry.starts_with(prefix) || !entry.starts_with(&namesake));
        let label = |name: &str| name.trim_end_matches(['-', '_', '.']).to_owned();
        self.maker.get_or_insert_with(|| (label(namespace), label(resource)));
    }

    pub fn hold(&mut self, holder: &Owner) {
        self.holders.retain(|entry| *entry != holder.entry && entry != CONTENTS);
        self.holders.push(holder.entry.clone());
        if self.holders.len() > MOST_HOLDERS {
            self.holders.splice(..2, [OTHERS.into()]);
        }
    }

    /// Keeps an abandoned object known as Windlass's own, until it can be deleted.
    pub fn hold_for_contents(&mut self) {
        self.holders = vec![CONTENTS.into()];
    }

    pub fn release(&mut self, holder: &Owner) {
        self.holders.retain(|entry| *entry != holder.entry);
    }

    /// Lets go for every task of the holder's resource.
    pub fn release_resource(&mut self, holder: &Owner) {
        self.holders.retain(|entry| !entry.starts_with(&holder.prefix));
    }

    /// Whether another task of the same resource has applied the object since `holder` did.
    pub fn is_superseded(&self, holder: &Owner) -> bool {
        let mut later = self.holders.iter().skip_while(|entry| **entry != holder.entry).skip(1);
        later.any(|entry| entry.starts_with(&holder.prefix))
    }

    /// Whether any task declares it.
    pub fn is_held(&self) -> bool {
        self.holders.iter().any(|entry| entry != CONTENTS)
    }

    pub fn is_held_by(&self, holder: &Owner) -> bool {
        self.holders.contains(&holder.entry)
    }

    pub fn has_holders_of(&self, other: &Self) -> bool {
        self.holders == other.holders
    }

    pub fn is_owned(&self) -> bool {
        self.maker.is_some()
    }

    /// Whether it is Windlass's to delete, and nobody holds it.
    pub fn is_abandoned(&self) -> bool {
        self.is_owned() && !self.is_held()
    }

    /// Writes them into an object that is about to be applied.
    pub fn write(&self, body: &mut Value) {
        if !self.holders.is_empty() {
            body["metadata"]["annotations"][HOLDERS] = self.holders.join(" ").into();
        }
        match &self.maker {
            Some((namespace, resource)) => {
                body["metadata"]["labels"][NAMESPACE] = json!(namespace);
                body["metadata"]["labels"][RESOURCE] = json!(resource);
            }
            // A template must not be able to claim an object by accident, as an exported one would.
            None => {
                if let Some(labels) =
                    body.pointer_mut("/metadata/labels").and_then(Value::as_object_mut)
                {
                    labels.remove(RESOURCE);
                }
            }
        }
    }

    /// The merge patch that stores the holders, unless the object has changed since it was `live`.
    pub fn patch(&self, live: &Value) -> Value {
        let holders = (!self.holders.is_empty()).then(|| self.holders.join(" "));
        let version = &live["metadata"]["resourceVersion"];
        json!({"metadata": {"resourceVersion": version, "annotations": {HOLDERS: holders}}})
    }
}
