//! Tells whose a document is.

use windlass_spec::{
    nearest,
    tree::{Node, same_word},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A manifest, or else something that the manifest's parser will refuse.
    Native,
    TofuController,
    TerraformOperator,
    /// An object that is applied beside a converted one, and that means nothing by itself.
    Companion,
    Curator,
    /// A `databricks.yml`.
    Bundle,
    /// What a KUDO package has in its `operator.yaml`, in a file of another name.
    Operator,
    /// KUDO's objects: a package as a cluster holds it, and one installation of that.
    OperatorVersion,
    Instance,
    /// A Secret in which Terraform's `kubernetes` backend keeps a state.
    State,
}

const COMPANIONS: [&str; 11] = [
    "GitRepository",
    "OCIRepository",
    "Bucket",
    "ConfigMap",
    "Namespace",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "Kustomization",
];

impl Format {
    /// Either of `kind` and `apiVersion` is enough, so that a slip in the other is refused by the
    /// importer that knows what was meant. With neither, a key that only one format has decides.
    pub fn of(root: &Node) -> Self {
        let word = |key| root.field(key).and_then(|entry| entry.value.text()).map(str::trim);
        let has = |key| root.field(key).is_some();
        let version = word("apiVersion").map(str::to_ascii_lowercase);
        let is_in = |group| version.as_ref().is_some_and(|it| it.starts_with(group));
        let is = |name| word("kind").is_some_and(|kind| same_word(kind, name));
        let is_meant = |name| word("kind").is_none_or(|kind| nearest(kind, [name]).is_some());
        let specifies = |key| root.field("spec").is_some_and(|it| it.value.field(key).is_some());
        let is_bare = version.is_none() && !has("kind");
        if is_bare && (has("bundle") || has("resources")) {
            Self::Bundle
        } else if has("plans") && !has("kind") && (version.is_none() || is_in("kudo.dev/")) {
            Self::Operator
        } else if is_in("kudo.dev/") && is("OperatorVersion") {
            Self::OperatorVersion
        } else if is_in("kudo.dev/") && is("Instance") {
            Self::Instance
        } else if is("Secret")
            && root.field("data").is_some_and(|it| it.value.field("tfstate").is_some())
        {
            Self::State
        } else if is_in("tf.")
            || (is_bare || is("Terraform") && version.is_none()) && specifies("terraformModule")
        {
            Self::TerraformOperator
        } else if is_in("infra.contrib.fluxcd.io/")
            || is("Terraform")
            || is_bare && (specifies("approvePlan") || specifies("sourceRef"))
        {
            Self::TofuController
        } else if is("ClusterCurator")
            || is_bare && specifies("desiredCuration")
            || is_in("cluster.open-cluster-management.io/") && is_meant("ClusterCurator")
        {
            Self::Curator
        } else if COMPANIONS.into_iter().any(is)
            || is_in("kudo.dev/") && is("Operator")
            || is_in("external-secrets.io/")
        {
            Self::Companion
        } else {
            Self::Native
        }
    }

    pub fn has_companions(self) -> bool {
        matches!(
            self,
            Self::TofuController
                | Self::TerraformOperator
                | Self::Curator
                | Self::Instance
                | Self::OperatorVersion
        )
    }

    /// Whether it means something only beside an object that [has companions](Self::has_companions).
    pub fn is_companion(self) -> bool {
        matches!(self, Self::Companion | Self::State)
    }
}
