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
    let is_parent = |owner: &Field| {
        let mut instances = neighbours.all(
            Format::Instance,
            namespace.as_deref().unwrap_or(windlass_spec::DEFAULT_NAMESPACE),
        );
        owner.get("kind").text().as_deref() == Some("Instance")
            && instances.any(|(name, _)| owner.get("name").text() == Some(name))
    };
    if root.get("metadata").get("ownerReferences").items().iter().any(is_parent) {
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
