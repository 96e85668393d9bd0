//! The Secret in which Terraform's `kubernetes` backend keeps a state.

use std::{iter, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::{Value, json};
use windlass_spec::API_VERSION;

use crate::import::{Field, neighbours::Neighbours, object::Identity, term::member};

const KEY: &str = "tfstate";

static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[^#/]*backend\s+"?kubernetes\b"#).expect("the pattern is valid")
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^(?:[^#/\n]*[\s{])?(secret_suffix|namespace)\s*=\s*"([^"]*)""#)
        .expect("the pattern is valid")
});

/// Where that backend would look.
pub struct StateSecret {
    pub suffix: String,
    pub namespace: Option<String>,
}

impl StateSecret {
    /// `None` if the HCL sets up another backend.
    pub fn of_block(text: &str, identity: &Identity) -> Option<Self> {
        let setting = |name: &str| {
            SETTING.captures_iter(text).find(|it| it[1] == *name).map(|it| it[2].to_owned())
        };
        let suffix = setting("secret_suffix").filter(|_| BLOCK.is_match(text))?;
        Some(Self { suffix, namespace: setting("namespace").or(identity.namespace.clone()) })
    }

    fn name(&self, workspace: Option<&str>) -> String {
        format!("{KEY}-{}-{}", workspace.unwrap_or("default"), self.suffix)
    }

    /// If it is in the input: the task's `initialState`, and the Secret of Windlass which that reads.
    pub fn take(
        &self,
        workspace: Option<&str>,
        identity: &Identity,
        neighbours: &Neighbours,
    ) -> Option<(Value, Value)> {
        let name = self.name(workspace);
        // OpenTofu spreads a large state over several.
        let names = iter::once(name.clone()).chain((1..).map(|part| format!("{name}-part-{part}")));
        let parts: Vec<_> = names
            .map_while(|it| neighbours.claim("Secret", self.namespace.as_deref(), &it))
            .collect();
        parts.first()?;
        let state = BASE64_STANDARD.encode(parts.iter().flat_map(content).collect::<Vec<_>>());
        let secret = json!({
            "apiVersion": API_VERSION,
            "kind": "Secret",
            "metadata": {"name": name, "namespace": identity.namespace},
            "stringData": {KEY: state},
        });
        Some((format!("{{{{ {}.{KEY} }}}}", member("secrets", &name)).into(), secret))
    }

    /// What to tell one who has not given it.
    pub fn advice(&self, workspace: Option<&str>) -> String {
        let flag = self.namespace.as_ref().map(|it| format!(" -n {it}")).unwrap_or_default();
        format!(
            "no state is in the input, so a first plan that creates anything waits for approval. To bring \
             the state in, add what `kubectl get secret {}{flag} -o yaml` prints",
            self.name(workspace)
        )
    }
}

fn content(secret: &Field) -> Vec<u8> {
    secret.ignore();
    let field = secret.get("data").get(KEY);
    let text = field.text().unwrap_or_default().replace(char::is_whitespace, "");
    BASE64_STANDARD.decode(text).unwrap_or_else(|_| {
        field.refuse("expected base64");
        Vec::new()
    })
}
