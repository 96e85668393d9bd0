//! `windlass annotate` and `windlass label`.

use windlass_proto::v1::PatchResourceRequest;
use windlass_spec::Labels;

use super::{
    arguments::{Scope, Waiting},
    batch::{self, Accepted},
};
use crate::{
    client::{Client, Connection},
    error::{Error, Exit, Result},
    key::Key,
    wait::Goal,
};

#[derive(Clone, Copy)]
pub enum Field {
    Annotations,
    Labels,
}

#[derive(clap::Args)]
pub struct Args {
    /// The resource's name, unless -l is given; then K=V to set a key, or K- to remove it
    #[arg(required = true, value_name = "NAME K=V")]
    words: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(self, connection: &Connection, field: Field) -> Result<Exit> {
        let (name, edits) = match self.words.split_first() {
            Some((name, edits)) if self.scope.selector.is_none() => (Some(name.as_str()), edits),
            _ => (None, self.words.as_slice()),
        };
        if name.is_some() && self.scope.all_namespaces {
            return Err(Error::usage("-A goes with -l; with a name, give -n"));
        }
        let (set, remove) = parse_edits(edits)?;
        let mut patch = PatchResourceRequest::default();
        match field {
            Field::Annotations => (patch.annotations, patch.remove_annotations) = (set, remove),
            Field::Labels => (patch.labels, patch.remove_labels) = (set, remove),
        }
        let client = connection.open()?;
        let edit = async |client: &Client, Key { namespace, name }| {
            let request = PatchResourceRequest { name, namespace, ..patch.clone() };
            let message = client.patch(request).await?.message;
            Ok(Accepted {
                message: if message.is_empty() { "updated".into() } else { message },
                goal: Goal::Ready,
            })
        };
        let keys = self.scope.keys(&client, name).await?;
        batch::each(&client, keys, &self.waiting, edit).await
    }
}

/// The keys to set, and those to remove. Of two edits of one key the later stands.
fn parse_edits(edits: &[String]) -> Result<(Labels, Vec<String>)> {
    if edits.is_empty() {
        return Err(Error::usage("give a name or -l, then at least one KEY=VALUE or KEY-"));
    }
    let (mut set, mut remove) = (Labels::new(), Vec::new());
    for edit in edits {
        if let Some((key, value)) = edit.split_once('=') {
            remove.retain(|removed| removed != key);
            set.insert(key.to_owned(), value.to_owned());
        } else if let Some(key) = edit.strip_suffix('-') {
            set.remove(key);
            remove.push(key.to_owned());
        } else {
            return Err(Error::usage(format!("`{edit}` is neither KEY=VALUE nor KEY-")));
        }
    }
    Ok((set, remove))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_hold_an_equals_sign_or_end_in_a_dash() {
        let (set, remove) = parse_edits(&["a=b=c-", "d=", "e-"].map(String::from)).unwrap();
        assert_eq!((&*set["a"], &*set["d"], set.len()), ("b=c-", "", 2));
        assert_eq!(remove, ["e"]);
        assert!(parse_edits(&["a".into()]).is_err());
    }
}
