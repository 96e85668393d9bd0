//! The requests that are made of an API server, on objects of any kind.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::APIResource};
use kube::{
    Client,
    api::{AttachParams, DeleteParams, GetParams, ListParams, Patch, PatchParams, Preconditions},
    core::Request,
};
use serde_json::Value;
use tokio::{io::AsyncReadExt, time::timeout};
use windlass_spec::ClusterAccess;

use super::{access, error::ApiError, object::ObjectRef};
use crate::attempt::{Context, DriverError, Stop};

const TIMEOUT: Duration = Duration::from_secs(60);
/// The server refuses a longer name of a field manager.
const MANAGER_CHARS: usize = 128;
const PAGE_OBJECTS: u32 = 250;

pub struct Api {
    client: Client,
    stop: Stop,
    /// One for all of a resource's tasks, so that an object is as the last of them wrote it.
    manager: String,
    /// By API version and kind. What is not served is asked for again: a CRD may have come since.
    served: HashMap<(String, String), Served>,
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
        let client =
            Client::try_from(access::configure(context, cluster).await?).map_err(|error| {
                DriverError::fatal(format!("the kubeconfig cannot be used: {error}"))
            })?;
        let manager =
            format!("windlass/{}/{}", context.assignment.namespace, context.assignment.resource);
        let manager = manager.chars().take(MANAGER_CHARS).collect();
        Ok(Self { client, stop: context.stop.clone(), manager, served: HashMap::new() })
    }

    /// Where objects go that name no namespace.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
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
        let listed = found(match version.contains('/') {
            true => self.bounded(self.client.list_api_group_resources(version)).await,
            false => self.bounded(self.client.list_core_api_resources(version)).await,
        })?;
        Ok(listed.map(|list| list.resources).unwrap_or_default())
    }

    /// One for each kind that is deleted along with a namespace.
    pub async fn collections_in(&self, namespace: &str) -> Result<Vec<Collection>, ApiError> {
        let groups = self.bounded(self.client.list_api_groups()).await?.groups;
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
        let request = path(api_version, namespace.as_deref(), plural).list_metadata(&options);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let mut page: Value = self.bounded(self.client.request(request)).await?;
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
        let groups = self.bounded(self.client.list_api_groups()).await?.groups;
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
        found(self.bounded(self.client.request(request.map_err(kube::Error::BuildRequest)?)).await)
    }

    /// A server-side apply, which takes over the fields that others have set.
    pub async fn apply(
        &mut self,
        object: &ObjectRef,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let options = PatchParams { dry_run, ..PatchParams::apply(&self.manager).force() };
        self.patch(object, options, Patch::Apply(body)).await
    }

    pub async fn merge(&mut self, object: &ObjectRef, body: &Value) -> Result<Value, ApiError> {
        let options =
            PatchParams { field_manager: Some(self.manager.clone()), ..PatchParams::default() };
        self.patch(object, options, Patch::Merge(body)).await
    }

    async fn patch(
        &mut self,
        object: &ObjectRef,
        options: PatchParams,
        patch: Patch<&Value>,
    ) -> Result<Value, ApiError> {
        let collection = self.collection(object).await?;
        let request = collection.patch(&object.name, &options.validation_strict(), &patch);
        self.bounded(self.client.request(request.map_err(kube::Error::BuildRequest)?)).await
    }

    /// Deletes an object with what depends on it, unless it has changed since it was `live`.
    pub async fn delete(&mut self, object: &ObjectRef, live: &Value) -> Result<(), ApiError> {
        let field = |name: &str| live["metadata"][name].as_str().map(String::from);
        let unchanged =
            Preconditions { uid: field("uid"), resource_version: field("resourceVersion") };
        let options = DeleteParams::background().preconditions(unchanged);
        let request = self.collection(object).await?.delete(&object.name, &options);
        let request = request.map_err(kube::Error::BuildRequest)?;
        found(self.bounded(self.client.request_text(request)).await).map(drop)
    }

    /// Makes the request that `build` gives for the collection of `object`, and gives the answer.
    pub async fn send(
        &mut self,
        object: &ObjectRef,
        build: impl FnOnce(Request) -> Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<String, ApiError> {
        let request = build(self.collection(object).await?).map_err(kube::Error::BuildRequest)?;
        self.bounded(self.client.request_text(request)).await
    }

    /// Up to `limit` bytes of a file in a running container.
    pub async fn read_file(
        &self,
        pod: &ObjectRef,
        container: &str,
        path: &str,
        limit: u64,
    ) -> Result<Vec<u8>, ApiError> {
        let pods = kube::Api::<Pod>::namespaced(
            self.client.clone(),
            pod.namespace.as_deref().unwrap_or_default(),
        );
        let options = AttachParams::default().container(container).stderr(false);
        let mut process = self.bounded(pods.exec(&pod.name, ["cat", path], &options)).await?;
        let broken = || ApiError::Unreachable("the connection to the pod broke".into());
        let (output, status) = process.stdout().zip(process.take_status()).ok_or_else(broken)?;
        let mut content = Vec::new();
        let read = async {
            output.take(limit).read_to_end(&mut content).await.map_err(kube::Error::ReadEvents)
        };
        if self.bounded(read).await? as u64 == limit {
            return Ok(content);
        }
        let status = self.bounded(async { Ok(status.await) }).await?.ok_or_else(broken)?;
        match (status.status.as_deref(), status.reason.as_deref()) {
            (Some("Success"), _) => Ok(content),
            (_, Some("NonZeroExitCode")) => Err(ApiError::Refused {
                code: 404,
                message: "the pod has not written that file".into(),
            }),
            _ => Err(ApiError::Unreachable(status.message.unwrap_or_default())),
        }
    }

    async fn collection(&mut self, object: &ObjectRef) -> Result<Request, ApiError> {
        let ObjectRef { api_version, kind, namespace, .. } = object;
        let missing =
            || ApiError::NotServed { api_version: api_version.clone(), kind: kind.clone() };
        let Served { plural, .. } = self.discover(object).await?.ok_or_else(missing)?;
        Ok(path(api_version, namespace.as_deref(), &plural))
    }

    async fn bounded<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        match self.stop.unless_requested(timeout(TIMEOUT, call)).await {
            Ok(Ok(answer)) => Ok(answer?),
            Ok(Err(_)) => Err(ApiError::Unreachable("it did not answer in time".into())),
            Err(_) => Err(ApiError::Stopped),
        }
    }
}

fn path(api_version: &str, namespace: Option<&str>, plural: &str) -> Request {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let within = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    Request::new(format!("/{root}/{api_version}/{within}{plural}"))
}

fn found<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.has_code(404) => Ok(None),
        other => other.map(Some),
    }
}
