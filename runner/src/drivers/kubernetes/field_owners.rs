//! An object's `managedFields`, rewritten so that an apply removes what `kubectl apply` would.
//!
//! A server-side apply removes a field only if its manager had the field, and no other has it.
//! kubectl removes every field that has left the file, whoever else has set it too.
//!
//! A set of fields is a tree of maps. A key is `f:NAME`, `k:{the keys of a list's item}` or
//! `v:VALUE`. A node is in the set if it is empty, or has the key `.`.

use serde_json::{Value, json};

use super::{api::Managers, object::ObjectRef};

const LAST_APPLIED: &str = "f:kubectl.kubernetes.io/last-applied-configuration";
/// Maps in which other people's entries are usual. Only their declared entries ever leave.
const SHARED: [&str; 3] = ["f:metadata", "f:labels", "f:annotations"];
const POD_SPECS: [&[&str]; 2] =
    [&["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"]];

type FieldPath = Vec<String>;

/// The `managedFields` that `live` needs before `body` is applied, unless it has them. With `adopt`,
/// all that kubectl has applied counts as applied by the resource.
pub fn rewritten(
    id: &ObjectRef,
    live: &Value,
    body: &Value,
    managers: &Managers,
    adopt: bool,
) -> Option<Vec<Value>> {
    let before = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    let is_own =
        |entry: &Value| entry["manager"] == managers.apply && entry["operation"] == "Apply";
    let is_predecessor = |entry: &Value| {
        is_main(entry) && (entry["manager"] == managers.update || adopt && is_kubectl_apply(entry))
    };
    let mut own = before.iter().find(|it| is_own(it)).cloned().unwrap_or_else(|| {
        let version = before.iter().find(|it| is_predecessor(it)).map(|it| &it["apiVersion"]);
        json!({
            "manager": managers.apply,
            "operation": "Apply",
            "apiVersion": version.unwrap_or(&body["apiVersion"]),
            "fieldsType": "FieldsV1",
        })
    });
    let mut leaving = displaced(id, live, body);
    let mut changed = !leaving.is_empty();
    find_undeclared(&own["fieldsV1"], body, &mut Vec::new(), &mut leaving);
    for path in &leaving {
        unite(&mut own["fieldsV1"], &path.iter().rfold(json!({}), |set, key| json!({key: set})));
    }
    let mut entries = Vec::new();
    for mut entry in before.iter().filter(|it| !is_own(it)).cloned() {
        if is_predecessor(&entry) && entry["apiVersion"] == own["apiVersion"] {
            unite(&mut own["fieldsV1"], &entry["fieldsV1"]);
            changed = true;
            continue;
        }
        // Another resource may still declare the field.
        let is_resource = entry["manager"].as_str().is_some_and(|it| it.starts_with("windlass/"));
        if is_main(&entry) && (adopt || !is_resource) {
            for path in &leaving {
                changed |= remove(&mut entry["fieldsV1"], path);
            }
        }
        entries.push(entry);
    }
    entries.push(own);
    changed.then_some(entries)
}

/// What was set through `scale` or `status` stays with whoever set it.
fn is_main(entry: &Value) -> bool {
    entry["subresource"].is_null()
}

fn is_kubectl_apply(entry: &Value) -> bool {
    entry["manager"] == "kubectl-client-side-apply"
        || entry["manager"] == "kubectl" && entry["operation"] == "Apply"
        || entry["fieldsV1"]["f:metadata"]["f:annotations"].get(LAST_APPLIED).is_some()
}

/// The live fields that cannot stay beside declared ones: the settings of a rolling update beside
/// `Recreate`, and a volume's former source beside its new one.
fn displaced(id: &ObjectRef, live: &Value, body: &Value) -> Vec<FieldPath> {
    let fields = |names: &[&str]| names.iter().map(|name| format!("f:{name}")).collect::<Vec<_>>();
    let mut paths = Vec::new();
    let Some(kind) = id.built_in() else { return paths };
    if kind == "Deployment"
        && body["spec"]["strategy"]["type"] == "Recreate"
        && live["spec"]["strategy"].get("rollingUpdate").is_some()
    {
        paths.push(fields(&["spec", "strategy", "rollingUpdate"]));
    }
    for place in POD_SPECS {
        let volumes = |object: &Value| {
            let pod = place.iter().fold(object, |value, key| &value[key]);
            pod["volumes"].as_array().cloned().unwrap_or_default()
        };
        let present = volumes(live);
        // A volume with only a name is an `emptyDir` by default.
        for new in volumes(body).iter().filter(|it| it.as_object().is_some_and(|it| it.len() > 1)) {
            let old = present.iter().find(|old| old["name"] == new["name"]);
            let sources = old.and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
            for source in sources.filter(|source| new.get(source).is_none()) {
                let item = format!("k:{}", json!({"name": new["name"]}));
                paths.push(
                    [fields(place), vec!["f:volumes".into(), item], fields(&[source])].concat(),
                );
            }
        }
    }
    paths
}

/// Collects the topmost paths of `set` that `declared` lacks.
fn find_undeclared(set: &Value, declared: &Value, at: &mut FieldPath, found: &mut Vec<FieldPath>) {
    for (key, below) in set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".") {
        at.push(key.clone());
        match child(declared, key) {
            Some(child) => find_undeclared(below, child, at, found),
            None if at.len() == 1 && *below != json!({}) || SHARED.contains(&key.as_str()) => {
                find_undeclared(below, &Value::Null, at, found);
            }
            None => found.push(at.clone()),
        }
        at.pop();
    }
}

fn child<'a>(declared: &'a Value, key: &str) -> Option<&'a Value> {
    let (sort, name) = key.split_once(':')?;
    if sort == "f" {
        return declared.get(name);
    }
    let wanted: Value = serde_json::from_str(name).ok()?;
    // A key that the item lacks has its default, as a port's `protocol` often does.
    let is_wanted = |item: &&Value| match wanted.as_object().filter(|_| sort == "k") {
        Some(keys) => keys.iter().all(|(key, value)| item.get(key).is_none_or(|it| it == value)),
        None => **item == wanted,
    };
    declared.as_array()?.iter().find(is_wanted)
}

fn unite(set: &mut Value, more: &Value) {
    let (Some(nodes), Some(more)) = (set.as_object_mut(), more.as_object()) else {
        *set = more.clone();
        return;
    };
    if nodes.is_empty() != more.is_empty() {
        nodes.insert(".".into(), json!({}));
    }
    for (key, below) in more {
        unite(nodes.entry(key).or_insert(Value::Null), below);
    }
}

/// Takes `path` and all below it out of `set`, and says whether it was there.
fn remove(set: &mut Value, path: &[String]) -> bool {
    let (Some(nodes), Some((key, rest))) = (set.as_object_mut(), path.split_first()) else {
        return false;
    };
    let Some(below) = nodes.get_mut(key) else { return false };
    let removed = rest.is_empty() || remove(below, rest);
    // A node that was left empty would count as a field.
    if removed && (rest.is_empty() || *below == json!({})) {
        nodes.remove(key);
    }
    removed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, data: &[&str]) -> Value {
        let keys = Value::from_iter(data.iter().map(|key| (format!("f:{key}"), json!({}))));
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": {"f:data": keys}})
    }

    /// The file declares `data.kept`.
    fn rewrite(entries: &[Value], adopt: bool) -> Option<Vec<Value>> {
        let live = json!({"metadata": {"managedFields": entries}});
        let body = json!({"apiVersion": "v1", "data": {"kept": "1"}});
        let id = ObjectRef::of_namespace("a");
        rewritten(&id, &live, &body, &Managers::new("n", "r"), adopt)
    }

    #[test]
    fn a_field_that_leaves_the_file_is_taken_from_all_but_other_resources_and_autoscalers() {
        let own = entry("windlass/n/r", "Apply", &["kept", "gone"]);
        let tool = entry("tool", "Update", &["kept", "gone", "theirs"]);
        let left = entry("tool", "Update", &["kept", "theirs"]);
        assert_eq!(rewrite(&[own.clone(), tool], false), Some(vec![left, own.clone()]));
        let mut scaler = entry("scaler", "Update", &["gone"]);
        scaler["subresource"] = "scale".into();
        let resource = entry("windlass/n/other", "Apply", &["gone"]);
        assert_eq!(rewrite(&[own, scaler, resource], false), None);
    }

    #[test]
    fn what_kubectl_applied_is_taken_over_only_by_adoption() {
        let applied = entry("kubectl-client-side-apply", "Update", &["kept", "old"]);
        let entries = [applied.clone(), entry("kubectl-patch", "Update", &["theirs"])];
        assert_eq!(rewrite(&entries, false), None);
        let after = rewrite(&entries, true).unwrap();
        assert_eq!((after.len(), &after[0]), (2, &entries[1]));
        assert_eq!(after[1]["manager"], "windlass/n/r");
        assert_eq!(after[1]["fieldsV1"], applied["fieldsV1"]);
    }
}
