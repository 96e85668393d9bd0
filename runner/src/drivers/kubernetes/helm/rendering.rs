//! What a chart and its values come to, as `helm status` and a dry run print it.

use serde::Deserialize;
use windlass_spec::JsonMap;

use super::tool::ReleaseStatus;
use crate::attempt::DriverError;

#[derive(Deserialize)]
pub struct Rendering {
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    hooks: Vec<Hook>,
    /// The values that were given.
    #[serde(default)]
    config: JsonMap,
    /// Only a dry run has it.
    chart: Option<Chart>,
}

#[derive(Deserialize, PartialEq)]
struct Hook {
    manifest: String,
}

#[derive(Deserialize)]
struct Chart {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    version: String,
    #[serde(default)]
    app_version: String,
}

impl Rendering {
    /// The error quotes nothing, since the text holds the values.
    pub fn read(printed: &str) -> Result<Self, DriverError> {
        // An upgrade tells of the charts that it fetches first, and ends with one line of JSON.
        let json = printed.lines().last().unwrap_or_default();
        serde_json::from_str(json)
            .map_err(|_| DriverError::fatal("cannot read what `helm` rendered"))
    }

    /// Whether this dry run has the chart, the values, the objects and the hooks of the revision
    /// that is `deployed`.
    pub fn repeats(&self, deployed: &Self, standing: &ReleaseStatus) -> bool {
        let same_chart = self.chart.as_ref().is_some_and(|Chart { metadata: it }| {
            (&it.name, &it.version, &it.app_version)
                == (&standing.chart, &standing.version, &standing.app_version)
        });
        same_chart
            && (&self.manifest, &self.hooks, &self.config)
                == (&deployed.manifest, &deployed.hooks, &deployed.config)
    }
}
