//! The requests that are made of an API server, on objects of any kind.

use std::collections::{BTreeMap, HashMap};

use http::{HeaderValue, header::CONTENT_TYPE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use kube::{
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    core::Request,
};
use serde_json::{Value, json};
use windlass_spec::ClusterAccess;

use super::{connection::Connection, error::ApiError, object::ObjectRef, repeats};
use crate::attempt::{Context, DriverError};

/// The server refuses a longer name of a field manager.
const MANAGER_CHARS: usize = 128;
const PAGE_OBJECTS: u32 = 250;

pub struct Api {
    /// Then every patch is a dry run.
    is_preview: bool,
    pub connection: Connection,
    pub managers: Managers,
    /// By API version and kind. What is not served is asked for again: a CRD may have come since.
    served: HashMap<(String, String), Served>,
}

/// The field managers of a resource. All its tasks share them, so that an object is as the last
/// task wrote it.
pub struct Managers {
    pub apply: String,
    /// For the objects that a server-side apply cannot write.
    pub update: String,
}

impl Managers {
    pub fn new(namespace: &str, resource: &str) -> Self {
        let name = |prefix| {
            format!("{prefix}/{namespace}/{resource}").chars().take(MANAGER_CHARS).collect()
        };
        Self { apply: name("windlass"), update: name("windlass/_update") }
    }
}

#[derive(Clone)]
pub struct Served {
    pub plural: String,
    pub namespaced: bool,
    /// It has a status subresource, which is there for a controller to write.
    pub reports: bool,
}

/// The objects of one kind, in one namespace or in all.
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespace: Option<String>,
}

impl Api {
    pub async fn connect(
        context: &mut Context,
        cluster: &ClusterAccess,
    ) -> Result<Self, DriverError> {
        let connection = Connection::open(context, cluster).await?;
        let managers = Managers::new(&context.assignment.namespace, &context.assignment.resource);
        Ok(Self { connection, managers, is_preview: context.is_preview(), served: HashMap::new() })
    }

    /// Where objects go that name no namespace.
    pub fn namespace(&self) -> &str {
        self.connection.client.default_namespace()
    }

    /// How the cluster serves an object's kind, if it does.
    pub async fn discover(&mut self, object: &ObjectRef) -> Result<Option<Served>, ApiError> {
        let (version, key) =
            (&object.api_version, (object.api_version.clone(), object.kind.clone()));
        if !self.served.contains_key(&key) {
            let resources = self.resources(version).await?;
            for resource in resources.iter().filter(|resource| !resource.name.contains('/')) {
                let status = format!("{}/status", resource.name);
                let served = Served {
                    plural: resource.name.clone(),
                    namespaced: resource.namespaced,
                    reports: resources.iter().any(|it| it.name == status),
                };
                self.served.insert((version.clone(), resource.kind.clone()), served);
            }
        }
        Ok(self.served.get(&key).cloned())
    }

    async fn resources(&self, version: &str) -> Result<Vec<APIResource>, ApiError> {
        let listed = found(self.connection.get::<APIResourceList>(&root(version)).await)?;
        Ok(listed.map(|list| list.resources).unwrap_or_default())
    }

    /// One for each kind that is deleted along with a namespace.
    pub async fn collections_in(&self, namespace: &str) -> Result<Vec<Collection>, ApiError> {
        let groups = self.connection.get::<APIGroupList>("/apis").await?.groups;
        let versions = groups.into_iter().flat_map(|group| {
            group.versions.into_iter().map(move |it| (group.name.clone(), it.group_version))
        });
        let mut collections = BTreeMap::new();
        for (group, version) in [(String::new(), "v1".into())].into_iter().chain(versions) {
            for resource in self.resources(&version).await? {
                let allows = |verb: &str| resource.verbs.iter().any(|it| it == verb);
                if resource.namespaced && allows("list") && allows("delete") {
                    collections.entry((group.clone(), resource.name.clone())).or_insert(
                        Collection {
                            api_version: version.clone(),
                            kind: resource.kind,
                            plural: resource.name,
                            namespace: Some(namespace.into()),
                        },
                    );
                }
            }
        }
        Ok(collections.into_values().collect())
    }

    /// A page of objects with only their metadata, and the token of the next page.
    pub async fn list(
        &self,
        collection: &Collection,
        continue_token: Option<String>,
    ) -> Result<(Vec<Value>, Option<String>), ApiError> {
        let Collection { api_version, plural, namespace, .. } = collection;
        let options = ListParams { continue_token, ..ListParams::default().limit(PAGE_OBJECTS) };
        let request = path(api_version, namespace.as_deref(), plural).list_metadata(&options)?;
        let mut page: Value = self.connection.send(request).await?;
        let items = page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
        let next = page["metadata"]["continue"].as_str().filter(|token| !token.is_empty());
        Ok((items.unwrap_or_default(), next.map(String::from)))
    }

    /// The same object under a version that is served, if its kind still is. It loses its namespace
    /// if the kind turns out to have none.
    pub async fn current_version(
        &mut self,
        object: &ObjectRef,
    ) -> Result<Option<ObjectRef>, ApiError> {
        let placed = |object: ObjectRef, served: Served| ObjectRef {
            namespace: object.namespace.filter(|_| served.namespaced),
            ..object
        };
        if let Some(served) = self.discover(object).await? {
            return Ok(Some(placed(object.clone(), served)));
        }
        let groups = self.connection.get::<APIGroupList>("/apis").await?.groups;
        let group = groups.into_iter().find(|group| group.name == object.group());
        for version in group.map(|group| group.versions).unwrap_or_default() {
            let other = ObjectRef { api_version: version.group_version, ..object.clone() };
            if let Some(served) = self.discover(&other).await? {
                return Ok(Some(placed(other, served)));
            }
        }
        Ok(None)
    }

    pub async fn get(&mut self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        let request = match self.collection(object).await {
            Err(ApiError::NotServed { .. }) => return Ok(None),
            collection => collection?.get(&object.name, &GetParams::default()),
        };
        found(self.connection.send(request?).await)
    }

    /// A server-side apply, which takes over the fields that others have set.
    pub async fn apply(
        &mut self,
        object: &ObjectRef,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let options = PatchParams { dry_run, ..PatchParams::apply(&self.managers.apply).force() };
        if object.built_in().is_none() || !repeats::occur("", body) {
            return self.patch(object, options, Patch::Apply(body)).await;
        }
        // The server merges the object without its repeats, and the result is stored with them. It
        // takes one write, since each would start a rollout.
        let unique = repeats::removed("", body);
        let mut merged = self.patch(object, options.dry_run(), Patch::Apply(&unique)).await?;
        if self.get(object).await?.is_none() {
            return self.create(object, body, dry_run).await;
        }
        repeats::restore("", body, &mut merged);
        self.replace(object, &merged, dry_run).await
    }

    pub async fn create(
        &mut self,
        object: &ObjectRef,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let mut body = body.clone();
        body["metadata"]["resourceVersion"] = Value::Null;
        let options = PostParams { dry_run, field_manager: Some(self.managers.update.clone()) };
        let request = self.collection(object).await?.create(&options, body.to_string().into())?;
        self.connection.send(request).await
    }

    /// It is sent as a JSON patch, so that a task needs no right to `update`.
    pub async fn replace(
        &mut self,
        object: &ObjectRef,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let field_manager = Some(self.managers.update.clone());
        let options = PatchParams { dry_run, field_manager, ..PatchParams::default() };
        let patch = Patch::Merge(json!([{"op": "replace", "path": "", "value": body}]));
        let mut request = self.collection(object).await?.patch(&object.name, &options, &patch)?;
        let json_patch = HeaderValue::from_static("application/json-patch+json");
        request.headers_mut().insert(CONTENT_TYPE, json_patch);
        self.connection.send(request).await
    }

    pub async fn merge(&mut self, object: &ObjectRef, body: &Value) -> Result<Value, ApiError> {
        let field_manager = Some(self.managers.apply.clone());
        let options = PatchParams { field_manager, ..PatchParams::default() };
        self.patch(object, options, Patch::Merge(body)).await
    }

    async fn patch(
        &mut self,
        object: &ObjectRef,
        options: PatchParams,
        patch: Patch<&Value>,
    ) -> Result<Value, ApiError> {
        self.patch_as(object, options.validation_strict(), patch).await
    }

    /// A patch with exactly these options, but for the dry run of a preview.
    pub async fn patch_as(
        &mut self,
        object: &ObjectRef,
        options: PatchParams,
        patch: Patch<&Value>,
    ) -> Result<Value, ApiError> {
        let options = PatchParams { dry_run: options.dry_run || self.is_preview, ..options };
        let request = self.collection(object).await?.patch(&object.name, &options, &patch)?;
        self.connection.send(request).await
    }

    /// Deletes an object with what depends on it, unless it has changed since it was `live`.
    pub async fn delete(&mut self, object: &ObjectRef, live: &Value) -> Result<(), ApiError> {
        let field = |name: &str| live["metadata"][name].as_str().map(String::from);
        let unchanged =
            Preconditions { uid: field("uid"), resource_version: field("resourceVersion") };
        let options = DeleteParams::background().preconditions(unchanged);
        let request = self.collection(object).await?.delete(&object.name, &options)?;
        found(self.connection.send::<Value>(request).await).map(drop)
    }

    /// Makes the request that `build` gives for the collection of `object`, and gives the answer.
    pub async fn send(
        &mut self,
        object: &ObjectRef,
        build: impl FnOnce(Request) -> Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<String, ApiError> {
        let request = build(self.collection(object).await?)?;
        self.connection.text(request).await
    }

    async fn collection(&mut self, object: &ObjectRef) -> Result<Request, ApiError> {
        let ObjectRef { api_version, kind, namespace, .. } = object;
        let missing =
            || ApiError::NotServed { api_version: api_version.clone(), kind: kind.clone() };
        let Served { plural, .. } = self.discover(object).await?.ok_or_else(missing)?;
        Ok(path(api_version, namespace.as_deref(), &plural))
    }
}

fn root(api_version: &str) -> String {
    let prefix = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{prefix}/{api_version}")
}

fn path(api_version: &str, namespace: Option<&str>, plural: &str) -> Request {
    let within = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    Request::new(format!("{}/{within}{plural}", root(api_version)))
}

fn found<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.has_code(404) => Ok(None),
        other => other.map(Some),
    }
}
