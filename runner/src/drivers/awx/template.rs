//! Finding a template, and making sure that it takes all that a launch gives it. AWX drops a field
//! that a job template does not prompt for and starts the job anyway.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_spec::{AwxLaunch, AwxSpec, FACTS_VARIABLE, JsonMap, Limit, TemplateType};

use super::{
    api::{Api, Page},
    error::ApiError,
    nodes,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub sort: TemplateType,
    pub id: u64,
}

/// A launch that the template will take whole.
pub struct Request {
    pub template: Template,
    pub body: Value,
    /// The fields of the body that differ from the template's own.
    pub overrides: JsonMap,
    /// Whether the body holds the facts.
    pub has_facts: bool,
    /// The id of the template's newest job.
    pub newest_job: u64,
}

/// A given field that says where or what a playbook runs.
pub struct Field {
    name: &'static str,
    /// The word for it in `ask_…_on_launch`.
    gate: &'static str,
    value: Value,
}

impl Field {
    fn all(launch: &AwxLaunch, inventory: Option<u64>) -> Vec<Self> {
        let text = |text: &str| (!text.is_empty()).then(|| Value::from(text));
        let limit = launch.limit.as_ref().and_then(|Limit(limit)| text(limit));
        let fields = [
            ("limit", "limit", limit),
            ("job_tags", "tags", text(&launch.job_tags)),
            ("skip_tags", "skip_tags", text(&launch.skip_tags)),
            ("inventory", "inventory", inventory.map(Value::from)),
        ];
        let given =
            |(name, gate, value): (_, _, Option<_>)| value.map(|value| Self { name, gate, value });
        fields.into_iter().filter_map(given).collect()
    }

    fn is_asked(&self, prompts: &Value) -> bool {
        prompts[format!("ask_{}_on_launch", self.gate)] == true
    }

    fn overrides(&self, prompts: &Value) -> bool {
        let own = &prompts["defaults"][self.name];
        self.value != *own.get("id").unwrap_or(own)
    }

    /// The end of a sentence about a template with these `prompts`, if it would drop the field.
    pub fn fault(&self, prompts: &Value) -> Option<String> {
        let Self { name, gate, .. } = self;
        (self.overrides(prompts) && !self.is_asked(prompts)).then(|| {
            format!(
                "would ignore `{name}`: turn on \"Prompt on launch\" for it (ask_{gate}_on_launch)"
            )
        })
    }
}

impl Template {
    pub fn path(self) -> String {
        format!("{}/{}", words(self.sort).0, self.id)
    }
}

/// The list of such templates, the list of one's jobs, and what people call it.
fn words(sort: TemplateType) -> (&'static str, &'static str, &'static str) {
    match sort {
        TemplateType::Job => ("job_templates", "jobs", "job template"),
        TemplateType::Workflow => ("workflow_job_templates", "workflow_jobs", "workflow template"),
    }
}

pub async fn prepare(api: &Api, spec: &AwxSpec, facts: &Value) -> Result<Request, ApiError> {
    let (launch, name) = (&spec.launch, &spec.template);
    let (sort, organization) = (launch.template_type, launch.organization.as_deref());
    let (list, jobs, noun) = words(sort);
    let mut filter = vec![("name", name.as_str())];
    filter.extend(organization.map(|name| ("organization__name", name)));
    let id = the_one(noun, name, organization, &api.list(list, &filter, 0).await?)?;
    let template = Template { sort, id };
    let path = template.path();

    let prompts: Value = api.get(&format!("{path}/launch"), &[]).await?;
    let mut survey = Value::Null;
    if prompts["survey_enabled"] == true {
        survey = api.get(&format!("{path}/survey_spec"), &[]).await?;
    }
    let mut inventory = None;
    if let Some(name) = &launch.inventory {
        let mut found = api.list("inventories", &[("name", name)], 0).await?;
        // A template may use an inventory of another organization.
        let narrow = organization.filter(|_| found.len() > 1);
        found.retain(|it| narrow.is_none_or(|name| organization_of(it) == name));
        inventory = Some(the_one("inventory", name, narrow, &found)?);
    }
    let refusal = |faults: Vec<String>| {
        let faults = faults.join("; ");
        ApiError::Invalid(format!("the {noun} `{name}` was not launched: {faults}"))
    };
    let fields = Field::all(launch, inventory);
    let mut body = body(launch, &fields, &prompts, &survey).map_err(refusal)?;
    if sort == TemplateType::Workflow && !fields.is_empty() {
        let faults = nodes::faults(api, template, &fields).await?;
        if !faults.is_empty() {
            return Err(refusal(faults));
        }
    }
    let overrides = fields.into_iter().filter(|it| it.overrides(&prompts));
    let overrides = overrides.map(|it| (it.name.into(), it.value)).collect();
    let has_facts = prompts["ask_variables_on_launch"] == true;
    if has_facts {
        body["extra_vars"][FACTS_VARIABLE] = facts.clone();
    }

    let newest = [("order_by", "-id"), ("page_size", "1")];
    let page: Page<Value> = api.get(&format!("{path}/{jobs}"), &newest).await?;
    let newest_job = page.results.first().and_then(|job| job["id"].as_u64());
    Ok(Request { template, body, overrides, has_facts, newest_job: newest_job.unwrap_or(0) })
}

fn organization_of(item: &Value) -> &str {
    let name = item["summary_fields"]["organization"]["name"].as_str();
    name.unwrap_or("none")
}

/// A name is unique only within an organization.
fn the_one(
    noun: &str,
    name: &str,
    organization: Option<&str>,
    found: &[Value],
) -> Result<u64, ApiError> {
    if let [only] = found
        && let Some(id) = only["id"].as_u64()
    {
        return Ok(id);
    }
    let owners: Vec<_> = found.iter().map(organization_of).collect();
    let within = organization.map(|name| format!(" in the organization `{name}`"));
    Err(ApiError::Invalid(if found.is_empty() {
        format!(
            "AWX has no {noun} `{name}`{} that this user can see; check the name, and `type`",
            within.unwrap_or_default()
        )
    } else {
        format!(
            "the {noun} `{name}` is ambiguous: say which with `organization` ({})",
            owners.join(", ")
        )
    }))
}

/// The body of the launch, or all the reasons why the template would not do as it says.
fn body(
    launch: &AwxLaunch,
    fields: &[Field],
    prompts: &Value,
    survey: &Value,
) -> Result<Value, Vec<String>> {
    let (mut body, mut faults) = (json!({}), Vec::new());
    for field in fields {
        if field.is_asked(prompts) {
            body[field.name] = field.value.clone();
        }
        faults.extend(field.fault(prompts).map(|fault| format!("it {fault}")));
    }

    let questions = survey["spec"].as_array().map_or(&[][..], Vec::as_slice);
    let asked = |name: &str| {
        prompts["ask_variables_on_launch"] == true
            || questions.iter().any(|it| it["variable"] == name)
    };
    let own = prompts["defaults"]["extra_vars"].as_str().unwrap_or_default();
    let own: JsonMap = serde_json::from_str(own).unwrap_or_default();
    let mut dropped = Vec::new();
    for (name, value) in &launch.extra_vars {
        if asked(name) {
            body["extra_vars"][name] = value.clone();
        } else if own.get(name) != Some(value) {
            dropped.push(name.as_str());
        }
    }
    if !dropped.is_empty() {
        faults.push(format!(
            "it would ignore the `extra_vars` {}: add them to its survey, or turn on \
             \"Prompt on launch\" for variables (ask_variables_on_launch)",
            dropped.join(", ")
        ));
    }

    let needed = |what: &str| {
        let names = prompts[format!("{what}_needed_to_start")].as_array();
        names.into_iter().flatten().filter_map(Value::as_str)
    };
    for name in needed("variables").filter(|name| !launch.extra_vars.contains_key(*name)) {
        faults.push(format!("its survey requires `{name}` in `extra_vars`"));
    }
    for name in needed("passwords") {
        faults.push(format!("it prompts for the password `{name}`: store that in its credential"));
    }
    if prompts["inventory_needed_to_start"] == true && launch.inventory.is_none() {
        faults.push("it has no inventory: give `inventory`".into());
    }
    if faults.is_empty() { Ok(body) } else { Err(faults) }
}
