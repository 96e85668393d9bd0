//! KUDO's `Instance`.

use serde_json::{Value, json};
use windlass_spec::JsonMap;

use super::{KUDO_API, catalog::Catalog};
use crate::import::{Field, format::Format, neighbours::Neighbours, object::Identity};

/// Where early releases of KUDO note the spec that they have last seen.
const SNAPSHOT: &str = "kudo.dev/last-applied-instance-state";

/// Nothing for one that another Instance of the input installs, since that one's task applies it.
pub fn convert(root: &Field, packages: &Catalog, neighbours: &Neighbours) -> Vec<Value> {
    let namespace = root.get("metadata").get("namespace").filled();
    let parent = |owner: &Field| {
        let mut instances = neighbours.all(
            Format::Instance,
            namespace.as_deref().unwrap_or(windlass_spec::DEFAULT_NAMESPACE),
        );
        owner.get("kind").text().filter(|it| it == "Instance")?;
        Some(instances.find(|(name, _)| owner.get("name").text().as_ref() == Some(name))?.1.clone())
    };
    if !root.get("metadata").get("finalizers").items().is_empty() {
        root.get("metadata").get("finalizers").warn(
            "deleting this Instance makes KUDO run `cleanup` on what Windlass has adopted: remove \
             the finalizer first, while KUDO is stopped",
        );
    }
    if let Some(parent) =
        root.get("metadata").get("ownerReferences").items().iter().find_map(parent)
    {
        check_child(root, &parent, packages);
        root.warn("left out: its parent installs it, with the values of its `parameterFile`");
        return Vec::new();
    }
    let mut identity = Identity::read(root, "Instance", &[KUDO_API]);
    identity.annotations.remove(SNAPSHOT);
    let spec = root.get("spec");
    let (reference, execution) = (spec.get("operatorVersion"), spec.get("planExecution"));
    reference.ignore();
    execution.ignore();
    if execution.get("planName").filled().is_some() {
        execution.get("planName").warn("KUDO was running this plan: let it end before you apply");
    }
    let Some(wanted) = reference.get("name").required().text() else { return Vec::new() };
    let Some(package) = packages.named(&wanted) else {
        spec.ignore();
        reference.get("name").refuse(format!(
            "the package of `{wanted}` is not in the input: give its folder or its .tgz with another -f, or what \
             `kubectl get operatorversions -n {} -o yaml` prints",
            identity.namespace()
        ));
        return Vec::new();
    };
    let given = spec.get("parameters").entries().into_iter();
    let params: JsonMap = given
        .filter_map(|(name, it)| Some((name.clone(), package.parameters.value(&name, &it)?)))
        .collect();
    vec![identity.resource(json!({"blueprint": package.reference(), "params": params}))]
}

/// Refuses a value that somebody has given the child itself. It would go back to its default.
fn check_child(child: &Field, parent: &Field, packages: &Catalog) {
    let name = parent.get("spec").get("operatorVersion").get("name").text();
    let Some(package) = name.and_then(|it| packages.named(&it)) else { return };
    let files = package.parameter_files();
    for (name, value) in child.get("spec").get("parameters").entries() {
        if !files.lines().any(|line| line.trim_start().starts_with(&format!("{name}:"))) {
            value.refuse(format!(
                "the parent's package does not set this: add `{name}` to its `parameterFile`"
            ));
        }
    }
}
