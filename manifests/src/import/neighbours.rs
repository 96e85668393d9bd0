//! How one foreign object finds another in the same input.

use std::{cell::Cell, collections::HashMap};

use windlass_spec::{DEFAULT_NAMESPACE, Problem, tree::same_word};

use super::{
    Field, Unread,
    format::Format,
    object::{Identity, name_of_file},
};

/// The foreign objects of one input.
pub struct Neighbours<'a> {
    roots: Vec<&'a Root>,
    by_name: HashMap<String, Vec<&'a Root>>,
}

/// One document of an input.
pub struct Root {
    pub format: Format,
    pub field: Field,
    /// What keeps it from being converted, if it is needed.
    pub faults: Vec<Problem>,
    is_used: Cell<bool>,
}

impl Root {
    pub fn new(format: Format, field: Field) -> Self {
        Self { format, field, faults: Vec::new(), is_used: Cell::new(false) }
    }

    fn is(&self, kind: &str) -> bool {
        let own = self.field.peek("kind").and_then(|kind| kind.text());
        own.is_some_and(|own| same_word(own.trim(), kind))
    }

    fn is_in(&self, namespace: &str) -> bool {
        self.metadata("namespace").unwrap_or(DEFAULT_NAMESPACE) == namespace
    }

    fn metadata(&self, key: &str) -> Option<&str> {
        let value = &self.field.peek("metadata")?.field(key)?.value;
        value.text().filter(|text| !value.is_null() && !text.is_empty())
    }

    fn name(&self) -> Option<String> {
        self.metadata("name").map(String::from).or_else(|| name_of_file(self.field.file()))
    }
}

impl<'a> Neighbours<'a> {
    pub fn new(roots: impl Iterator<Item = &'a Root>) -> Self {
        let (roots, mut by_name) = (Vec::from_iter(roots), HashMap::<_, Vec<_>>::new());
        for (name, root) in roots.iter().filter_map(|it| Some((it.name()?, *it))) {
            by_name.entry(name).or_default().push(root);
        }
        Self { roots, by_name }
    }

    /// The object of `kind` that the field `name` names, which has to be in the input.
    pub fn find(&self, kind: &'static str, namespace: Option<&str>, name: &Field) -> Option<Field> {
        let wanted = name.required().text()?;
        let Some(found) = self.look_up(kind, namespace, &wanted) else {
            let flag = namespace.map(|it| format!(" -n {it}")).unwrap_or_default();
            name.refuse(format!(
                "the {kind} `{wanted}` of namespace `{}` is not in the input: give its file with \
                 another -f, or what `kubectl get {} {wanted}{flag} -o yaml` prints",
                namespace.unwrap_or(DEFAULT_NAMESPACE),
                kind.to_lowercase(),
            ));
            return None;
        };
        found.is_used.set(true);
        let found = found.field.clone();
        let identity = Identity::read(&found, kind, &[]);
        for key in ["labels", "annotations"] {
            let why = format!("the {kind} `{}` becomes part of what refers to it", identity.name);
            found.get("metadata").get(key).leave_out(why);
        }
        Some(found)
    }

    /// The same, if it is there, of an object that no two others can share.
    pub fn claim(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<Field> {
        let found = self.look_up(kind, namespace, name)?;
        if found.is_used.replace(true) {
            found.field.refuse("two objects of the input would take this: give each its namespace");
        }
        Some(found.field.clone())
    }

    /// Kustomize gives many a file its namespace. So if there is no such object in `namespace`, one
    /// that names none will do, as will any for an object that names none itself.
    fn look_up(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Root> {
        let named = self.by_name.get(name)?.iter().filter(|it| it.is(kind));
        let (exact, others): (Vec<&Root>, Vec<_>) =
            named.copied().partition(|it| it.is_in(namespace.unwrap_or(DEFAULT_NAMESPACE)));
        let loose =
            others.into_iter().filter(|it| namespace.and(it.metadata("namespace")).is_none());
        let matches = if exact.is_empty() { loose.collect() } else { exact };
        let (found, again) = matches.split_first()?;
        again.iter().for_each(|it| it.field.refuse(format!("duplicate {kind} `{name}`")));
        Some(found)
    }

    /// The name and root of each object of a format in a namespace.
    pub fn all(&self, format: Format, namespace: &str) -> impl Iterator<Item = (String, &Field)> {
        (self.roots.iter())
            .filter(move |it| it.format == format && it.is_in(namespace))
            .filter_map(|it| Some((it.name()?, &it.field)))
    }

    /// Accounts for the companions, once all that may refer to them has been converted.
    pub fn finish(&self) {
        for root in &self.roots {
            if root.format.is_companion() && !root.is_used.get() {
                root.field.warn("left out: nothing that is converted needs this object");
                continue;
            }
            root.faults.iter().for_each(|fault| root.field.notes().refuse(fault.clone()));
            if root.format.is_companion() {
                root.field.finish(Unread::Refuse);
            }
        }
    }
}
