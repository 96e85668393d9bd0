//! Variables and environments, from an object's own fields and from the objects that it names.

use std::{cell::RefCell, collections::BTreeSet};

use crate::import::{
    Field,
    format::Format,
    neighbours::Neighbours,
    object::Identity,
    placeholders::{self, GO},
    term::{Layers, Term, member},
};

/// Reads `old:new`, or a name that stays.
pub fn renaming(entry: &str) -> (&str, &str) {
    entry.split_once(':').unwrap_or((entry, entry))
}

pub struct Inputs<'a> {
    identity: &'a Identity,
    neighbours: &'a Neighbours<'a>,
    /// The resources whose outputs are read.
    dependencies: RefCell<BTreeSet<String>>,
}

/// The values of a Secret or a ConfigMap.
pub enum Store {
    Listed(Vec<(String, Term)>),
    /// The expression for a map whose keys are known only at run time.
    Open(String),
}

impl Store {
    /// `at` is where the key is asked for.
    pub fn get(&self, key: &str, at: &Field) -> Option<Term> {
        let found = match self {
            Self::Open(map) => Some(Term::expression(member(map, key))),
            Self::Listed(all) => all.iter().find(|(name, _)| name == key).map(|(_, it)| it.clone()),
        };
        if found.is_none() {
            at.refuse(format!("what this refers to has no key `{key}`"));
        }
        found
    }

    pub fn into_term(self) -> Term {
        let mut layers = Layers::default();
        self.pour(&mut layers);
        layers.into_term()
    }

    fn pour(self, layers: &mut Layers) {
        match self {
            Self::Open(map) => layers.spread(map),
            Self::Listed(all) => {
                all.into_iter().for_each(|(name, term)| drop(layers.set(name, term)))
            }
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(identity: &'a Identity, neighbours: &'a Neighbours<'a>) -> Self {
        Self { identity, neighbours, dependencies: RefCell::default() }
    }

    pub fn into_dependencies(self) -> BTreeSet<String> {
        self.dependencies.into_inner()
    }

    /// tofu-controller's `values`, `vars` and `varsFrom`.
    pub fn variables(&self, spec: &Field) -> Term {
        let mut layers = Layers::default();
        let readable: Vec<_> = (spec.get("readInputsFromSecrets").items().iter())
            .filter_map(|it| {
                Some((it.get("as").required().text()?, self.secret_named(&it.get("name"), true)?))
            })
            .collect();
        for (name, field) in spec.get("values").entries() {
            let meaning = |_, inside: &str| {
                let path = inside.strip_prefix('.').and_then(placeholders::path);
                if let Some([alias, key]) = path.as_deref()
                    && let Some((_, store)) = readable.iter().find(|(known, _)| known == alias)
                {
                    return store.get(key, &field).map(Term::into_expression);
                }
                field.refuse(
                    "cannot be carried over: only `${{ .NAME.KEY }}` is converted, where NAME is \
                     an `as` of `readInputsFromSecrets`",
                );
                None
            };
            let split = &mut |text: String| placeholders::split(&text, &[GO], meaning);
            layers.set(name, Term::with(field.value(), split));
        }
        // The controller hands these over as the members of one variable.
        if spec.get("values").is_given() {
            let values = std::mem::take(&mut layers).into_term();
            layers.set("values".into(), values);
        }
        for variable in spec.get("vars").items() {
            variable.get("valueFrom").unsupported("the controller never reads it; use `varsFrom`");
            let value = Term::fixed(variable.get("value").value());
            if let Some(name) = variable.get("name").required().text() {
                layers.set(name, value);
            }
        }
        self.gather(&spec.get("varsFrom"), "varsKeys", &mut layers);
        layers.into_term()
    }

    /// A list of `kind`, `name` and, under `keys`, the keys to take if not all.
    pub fn gather(&self, list: &Field, keys: &str, layers: &mut Layers) {
        // Early versions took just one.
        for reference in if list.is_map() { vec![list.clone()] } else { list.items() } {
            let keys = reference.get(keys);
            let store = match reference.get("kind").required().choice(&["Secret", "ConfigMap"]) {
                Some("Secret") => self.secret(&reference),
                Some(_) => self.config_map(&reference),
                None => None,
            };
            match (store, keys.texts()) {
                (None, _) => reference.ignore(),
                (Some(store), wanted) if wanted.is_empty() => store.pour(layers),
                (Some(store), wanted) => {
                    for (key, name) in wanted.iter().map(|entry| renaming(entry)) {
                        if let Some(term) = store.get(key, &keys) {
                            layers.set(name.into(), term);
                        }
                    }
                }
            }
        }
    }

    /// A container's `envFrom`.
    pub fn env_from(&self, container: &Field, layers: &mut Layers) {
        for source in container.get("envFrom").items() {
            source.get("prefix").unsupported("list the variables under `env`");
            let (secret, map) = (source.get("secretRef"), source.get("configMapRef"));
            let store = if map.is_given() { self.config_map(&map) } else { self.secret(&secret) };
            if let Some(store) = store {
                store.pour(layers);
            }
        }
    }

    /// Every key of the Secret that `reference` names.
    pub fn whole_secret(&self, reference: &Field, layers: &mut Layers) {
        if let Some(store) = self.secret(reference) {
            store.pour(layers);
        }
    }

    /// A container's `env`, each with its place.
    pub fn env(&self, container: &Field) -> Vec<(String, Term, Field)> {
        let variable = |variable: Field| {
            let name = variable.get("name").required().text().unwrap_or_default();
            let from = variable.get("valueFrom");
            for key in ["fieldRef", "resourceFieldRef"] {
                from.get(key).unsupported(super::NO_POD);
            }
            let value = variable.get("value").text().unwrap_or_default();
            let (secret, map) = (from.get("secretKeyRef"), from.get("configMapKeyRef"));
            let (store, key) = match (secret.is_given(), map.is_given()) {
                (true, _) => (self.secret(&secret), secret.get("key")),
                (_, true) => (self.config_map(&map), map.get("key")),
                _ => {
                    let named = value.split("$(").skip(1).filter_map(|it| it.split_once(')'));
                    let is_set = |name: &str| {
                        let all = container.get("env").items();
                        all.iter().any(|it| it.get("name").text().as_deref() == Some(name))
                    };
                    if named.into_iter().any(|(name, _)| is_set(name)) {
                        variable
                            .get("value")
                            .unsupported("`$(NAME)` is not expanded; write it out");
                    }
                    return Some((name, Term::fixed(value.into()), variable));
                }
            };
            Some((name, store?.get(&key.required().text()?, &key)?, variable))
        };
        container.get("env").items().into_iter().filter_map(variable).collect()
    }

    /// The text of each key of the ConfigMap that `reference` names.
    pub fn files(&self, reference: &Field) -> Option<Vec<(String, String)>> {
        reference.get("optional").ignore();
        let map = self.neighbours.find(
            "ConfigMap",
            self.identity.namespace.as_deref(),
            &reference.get("name"),
        )?;
        map.get("immutable").ignore();
        map.get("binaryData").unsupported("only text is");
        let entries = map.get("data").entries().into_iter();
        Some(entries.map(|(key, value)| (key, value.text().unwrap_or_default())).collect())
    }

    pub fn config_map(&self, reference: &Field) -> Option<Store> {
        let entries = self.files(reference)?.into_iter();
        Some(Store::Listed(entries.map(|(key, text)| (key, Term::fixed(text.into()))).collect()))
    }

    pub fn check_namespace(&self, reference: &Field) {
        let field = reference.get("namespace");
        if field.filled().is_some_and(|named| named != self.identity.namespace()) {
            field.unsupported("a resource reaches only into its own namespace");
        }
    }

    pub fn secret(&self, reference: &Field) -> Option<Store> {
        if reference.get("optional").is_true() {
            reference.get("optional").warn("left out: the task fails if the Secret is missing");
        }
        self.secret_named(&reference.get("name"), false)
    }

    /// A Secret to which another object of the input writes its outputs stands for those. They are
    /// JSON text there, which only `readInputsFromSecrets` reads back into their types.
    pub fn secret_named(&self, name: &Field, is_typed: bool) -> Option<Store> {
        let name = name.required().text()?;
        let writer = (self.neighbours.all(Format::TofuController, self.identity.namespace()))
            .map(|(writer, root)| (writer, root.get("spec").get("writeOutputsToSecret")))
            .find(|(writer, secret)| {
                *writer != self.identity.name && secret.get("name").text().as_ref() == Some(&name)
            });
        let Some((writer, secret)) = writer else {
            return Some(Store::Open(member("secrets", &name)));
        };
        let outputs = format!("{}.outputs", member("deps", &writer));
        self.dependencies.borrow_mut().insert(writer);
        let read =
            |value: String, filter| if is_typed { value } else { format!("({value} | {filter})") };
        let listed: Vec<_> = (secret.get("outputs").texts().iter())
            .map(|entry| renaming(entry))
            .map(|(output, key)| {
                (key.to_owned(), Term::expression(read(member(&outputs, output), "string")))
            })
            .collect();
        Some(if listed.is_empty() {
            Store::Open(read(outputs, "strings"))
        } else {
            Store::Listed(listed)
        })
    }
}
