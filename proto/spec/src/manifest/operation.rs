//! What `operation.retryPosthook` names.

use super::Resolved;

impl Resolved {
    /// Whether `hook`, such as `deployPosthook`, names the posthook of `plan`. The hooks of `install`
    /// and `upgrade` also name the plan that runs in place of a missing one.
    pub fn is_posthook_of(&self, hook: &str, plan: &str) -> bool {
        let lower = hook.to_ascii_lowercase();
        let named = lower.strip_suffix("posthook").unwrap_or(&lower);
        let has = |plan: &str| self.plans.contains_key(plan);
        let stands_in = match named {
            "install" => !has("install") && plan == "deploy",
            "upgrade" => {
                !has("upgrade") && (plan == "update" || plan == "deploy" && !has("update"))
            }
            _ => false,
        };
        stands_in || plan.eq_ignore_ascii_case(named)
    }
}
