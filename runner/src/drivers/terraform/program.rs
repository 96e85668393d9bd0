//! Which program runs a task, and what its release can do.

use std::{fmt, fs, path::Path};

use serde::{Deserialize, Serialize};

use super::providers::LOCK_FILE;

/// In the order of preference.
pub const PROGRAMS: [&str; 2] = ["tofu", "terraform"];

/// The two programs name providers differently in a state, so a state cannot go back and forth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Product {
    OpenTofu,
    Terraform,
}

impl Product {
    pub fn program(self) -> &'static str {
        match self {
            Self::OpenTofu => "tofu",
            Self::Terraform => "terraform",
        }
    }

    /// The one whose default registry these providers' addresses name. OpenTofu can be told to use
    /// Terraform's too, so its own decides.
    pub fn of_providers<'a>(addresses: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let names = |host: &str| addresses.clone().any(|address| address.contains(host));
        if names("\"registry.opentofu.org/") {
            Some(Self::OpenTofu)
        } else {
            names("\"registry.terraform.io/").then_some(Self::Terraform)
        }
    }

    /// The one that wrote the lock file of the module in `dir`.
    pub fn of_lock_file(dir: &Path) -> Option<Self> {
        Self::of_providers(fs::read_to_string(dir.join(LOCK_FILE)).ok()?.lines())
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenTofu => "OpenTofu",
            Self::Terraform => "Terraform",
        })
    }
}

/// What `version` says of a program.
#[derive(Clone, Default)]
pub struct Release {
    /// The first line.
    pub title: String,
    /// `None` for a program that calls itself neither.
    pub product: Option<Product>,
    pub version: String,
}

impl Release {
    pub fn parse(printed: &str) -> Self {
        let named = [Product::OpenTofu, Product::Terraform].into_iter().find_map(|product| {
            let prefix = format!("{product} v");
            Some((product, printed.lines().find_map(|line| line.strip_prefix(&prefix))?))
        });
        Self {
            title: printed.lines().next().unwrap_or_default().to_owned(),
            product: named.map(|(product, _)| product),
            version: named.map(|(_, version)| version.trim().to_owned()).unwrap_or_default(),
        }
    }

    /// Whether the `command` takes `-var` and `-var-file`. Releases that have no use for variables
    /// in a command refuse them. `apply` stands for that of a saved plan.
    pub fn takes_variables(&self, command: &str) -> bool {
        let first = match (command, self.product) {
            ("plan", _) => return true,
            ("version", _) | (_, None) => return false,
            ("apply", Some(Product::OpenTofu)) => [1, 9],
            ("apply", Some(Product::Terraform)) => [1, 10],
            (_, Some(Product::OpenTofu)) => [1, 8],
            (_, Some(Product::Terraform)) => [1, 15],
        };
        self.version.split('.').map_while(|number| number.parse::<u32>().ok()).ge(first)
    }
}

/// What is known of the program that a task's state belongs to.
#[derive(Default)]
pub struct Writer {
    /// No other will do, unless it has `version`.
    pub product: Option<Product>,
    /// The version in the state's file.
    pub version: Option<String>,
    /// The one to try first, if any will do.
    pub preferred: Option<Product>,
}

/// How well a program suits a [`Writer`].
#[derive(Debug, PartialEq, Eq)]
pub enum Fit {
    Exact,
    Possible,
    Wrong,
}

impl Writer {
    /// The programs to try, in order.
    pub fn candidates(&self) -> [&'static str; 2] {
        let first = self.product.or(self.preferred).map(Product::program);
        let mut names = PROGRAMS;
        names.sort_by_key(|name| Some(*name) != first);
        names
    }

    pub fn fit(&self, release: &Release) -> Fit {
        let is_other = self.product.zip(release.product).is_some_and(|(a, b)| a != b);
        match &self.version {
            Some(version) if *version == release.version => Fit::Exact,
            _ if is_other => Fit::Wrong,
            Some(_) => Fit::Possible,
            None => Fit::Exact,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_releases_that_take_variables_in_a_command_get_them() {
        for (printed, apply, get) in [
            ("OpenTofu v1.7.3", false, false),
            ("OpenTofu v1.8.11\non linux_amd64", false, true),
            ("OpenTofu v1.9.0", true, true),
            ("Terraform v1.9.8", false, false),
            ("Terraform v1.10.0-rc1", true, false),
            ("Terraform v1.15.0", true, true),
            ("Terraform v2.0.0", true, true),
            ("", false, false),
        ] {
            let release = Release::parse(printed);
            let takes = ["plan", "apply", "get"].map(|command| release.takes_variables(command));
            assert_eq!(takes, [true, apply, get], "{printed}");
        }
    }

    #[test]
    fn a_state_fits_the_program_that_wrote_it() {
        let fits = |writer: Writer| {
            ["OpenTofu v1.11.5", "Terraform v1.9.0"].map(|it| writer.fit(&Release::parse(it)))
        };
        let writer = |product, version: Option<&str>| Writer {
            product,
            version: version.map(String::from),
            preferred: None,
        };
        let terraform = Some(Product::Terraform);
        assert_eq!(fits(writer(None, None)), [Fit::Exact, Fit::Exact]);
        assert_eq!(fits(writer(terraform, None)), [Fit::Wrong, Fit::Exact]);
        assert_eq!(fits(writer(terraform, Some("1.5.7"))), [Fit::Wrong, Fit::Possible]);
        assert_eq!(fits(writer(None, Some("1.9.0"))), [Fit::Possible, Fit::Exact]);
        assert_eq!(writer(terraform, None).candidates(), ["terraform", "tofu"]);
    }
}
