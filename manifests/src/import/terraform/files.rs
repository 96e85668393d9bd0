//! The files that tofu-controller puts into the module's folder and the runner pod's home.

use serde_json::Value;
use windlass_spec::JsonMap;

use super::{NO_POD, inputs::Inputs, source::inside};
use crate::import::{Field, term::Term};

pub const HOME: &str = "/home/runner/";
pub const CLI_CONFIG: &str = "generated.tfrc";

#[derive(Default)]
pub struct Files {
    pub module: JsonMap,
    pub home: JsonMap,
}

impl Files {
    pub fn read(spec: &Field, inputs: &Inputs) -> Self {
        let mut files = Self::default();
        for mapping in spec.get("fileMappings").items() {
            let (reference, path) = (mapping.get("secretRef"), mapping.get("path"));
            let folder = match mapping.get("location").required().choice(&["home", "workspace"]) {
                Some("home") => &mut files.home,
                _ => &mut files.module,
            };
            let key = reference.get("key").required().text();
            let text = key.and_then(|key| inputs.secret(&reference)?.get(&key, &reference));
            add(folder, &path, path.required().text(), text);
        }
        let reference = spec.get("cliConfigSecretRef");
        if reference.is_given() {
            inputs.check_namespace(&reference);
            // The Secret has one key, of any name.
            let whole = inputs.secret(&reference).map(|it| it.into_term().into_expression());
            let text =
                whole.map(|it| Term::expression(format!("{it} | items | map('last') | join")));
            add(&mut files.home, &reference, Some(CLI_CONFIG.into()), text);
        }
        let pod = spec.get("runnerPodTemplate").get("spec");
        let volumes = pod.get("volumes").items();
        for mount in pod.get("volumeMounts").items() {
            let name = mount.get("name").required().text();
            match volumes.iter().find(|it| it.get("name").text() == name) {
                Some(volume) => files.mount(&mount, volume, inputs),
                None => mount.get("name").refuse("there is no such volume"),
            }
        }
        volumes.iter().for_each(Field::ignore);
        files
    }

    fn mount(&mut self, mount: &Field, volume: &Field, inputs: &Inputs) {
        mount.get("readOnly").ignore();
        if volume.get("emptyDir").is_given() {
            return mount.leave_out("every attempt has a fresh workspace");
        }
        let (secret, map) = (volume.get("secret"), volume.get("configMap"));
        let (store, items) = match (secret.is_given(), map.is_given()) {
            (true, _) => {
                (inputs.secret_named(&secret.get("secretName"), false), secret.get("items"))
            }
            (_, true) => (inputs.config_map(&map), map.get("items")),
            _ => return mount.unsupported(format_args!("{NO_POD}; set the runner up instead")),
        };
        let item =
            |it: &Field| it.get("key").required().text().zip(it.get("path").required().text());
        let items: Vec<_> = items.items().iter().filter_map(item).collect();
        let at = mount.get("mountPath").required().text().unwrap_or_default();
        let (Some(store), Some(within)) = (store, at.strip_prefix(HOME)) else {
            return mount.unsupported(format_args!(
                "only files below {HOME} are; mount it there, or set the runner up"
            ));
        };
        let placed: Vec<_> = match mount.get("subPath").filled() {
            Some(part) => vec![(
                items.into_iter().find(|(_, path)| *path == part).map_or(part, |it| it.0),
                within.into(),
            )],
            None => {
                items.into_iter().map(|(key, path)| (key, format!("{within}/{path}"))).collect()
            }
        };
        if placed.is_empty() {
            mount.unsupported("name the keys, with the volume's `items` or with `subPath`");
        }
        for (key, path) in placed {
            add(&mut self.home, mount, Some(path), store.get(&key, mount));
        }
    }
}

fn add(folder: &mut JsonMap, at: &Field, path: Option<String>, text: Option<Term>) {
    let Some((path, text)) = path.zip(text) else { return };
    match inside(&path).filter(|it| !it.split('/').any(|part| part == "..")) {
        Some(path) => drop::<Option<Value>>(folder.insert(path, text.template)),
        None => at.refuse("expected the path of a file, without `..`"),
    }
}
