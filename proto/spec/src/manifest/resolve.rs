use crate::*;
/// Merges a Blueprint into a spec, fills defaults and checks the whole.
pub fn resolve(
    _spec: &ResourceSpec,
    _blueprint: Option<&BlueprintSpec>,
) -> Result<Resolved, Vec<FieldError>> {
    unimplemented!()
}
