//! The stored answer to a request.

use std::iter;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::{Applied, Digest, Edit, Generation, Name, Receipt, Reply, RunNumber, Time};

stored_as! {
    Receipt: ReceiptDef,
    Reply: ReplyDef,
    Edit: EditDef,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Receipt")]
struct ReceiptDef {
    time: Time,
    fingerprint: String,
    reply: Reply,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reply", rename_all = "camelCase")]
enum ReplyDef {
    Applied(
        #[serde(serialize_with = "write_results", deserialize_with = "read_results")] Vec<Applied>,
    ),
    Deleted {
        gone: bool,
    },
    Tokens(Vec<Digest>),
    Frozen(u64),
    Done {
        run: Option<RunNumber>,
        message: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Edit", rename_all = "camelCase")]
enum EditDef {
    Created,
    Updated,
    Unchanged,
}

/// The one result of several documents in a row. Most of a large apply is a few of these.
#[derive(Serialize, Deserialize)]
struct SharedResult {
    kind: String,
    name: Name,
    /// The documents that follow that one, in its namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<String>,
    edit: Edit,
    generation: Option<Generation>,
    plans: Vec<String>,
    reason: String,
}

fn write_results<S: Serializer>(results: &[Applied], to: S) -> Result<S::Ok, S::Error> {
    let is_alike = |a: &Applied, b: &Applied| {
        (&a.kind, &a.name.namespace, a.edit, a.generation, &a.plans, &a.reason)
            == (&b.kind, &b.name.namespace, b.edit, b.generation, &b.plans, &b.reason)
    };
    to.collect_seq(results.chunk_by(is_alike).map(|alike| {
        let Applied { kind, name, edit, generation, plans, reason, changes: _ } = alike[0].clone();
        let also = alike[1..].iter().map(|it| it.name.name.clone()).collect();
        SharedResult { kind, name, also, edit, generation, plans, reason }
    }))
}

fn read_results<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Applied>, D::Error> {
    let each = |SharedResult { kind, name, also, edit, generation, plans, reason }| {
        let Name { namespace, name } = name;
        iter::once(name).chain(also).map(move |name| Applied {
            kind: kind.clone(),
            name: Name { namespace: namespace.clone(), name },
            edit,
            generation,
            plans: plans.clone(),
            reason: reason.clone(),
            changes: Vec::new(),
        })
    };
    Ok(Vec::<SharedResult>::deserialize(from)?.into_iter().flat_map(each).collect())
}
