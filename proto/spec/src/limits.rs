//! The sizes beyond which input is refused.

const MIB: usize = 1 << 20;

/// Bytes in one document, with its aliases expanded.
pub const DOCUMENT_BYTES: usize = 4 * MIB;
/// Levels of nesting in one document.
pub const DOCUMENT_DEPTH: usize = 30;
/// Levels of nesting in a parameter that is given as JSON text. The records that hold it are read
/// back to 128 levels.
pub const PARAMETER_DEPTH: usize = 100;
/// Tasks that a resource defines, and uses of tasks in one plan.
pub const TASKS: usize = 10_000;
/// Documents in one apply.
pub const APPLY_DOCUMENTS: usize = 10_000;
/// Bytes in one apply, with its aliases expanded.
pub const APPLY_BYTES: usize = 64 * MIB;
/// Bytes in a source, or in a task's artifacts.
pub const SOURCE_BYTES: u64 = 256 * MIB as u64;
/// Bytes in a task's outputs.
pub const OUTPUTS_BYTES: usize = MIB;
/// Bytes in the outputs of all tasks of one run.
pub const RUN_OUTPUTS_BYTES: usize = 64 * MIB;
/// Bytes in a task's checkpoint, after compression.
pub const CHECKPOINT_BYTES: usize = 32 * MIB;
/// Bytes in the whole result of an attempt, as its runner reports it.
pub const RESULT_BYTES: usize = 64 * MIB;
/// Bytes kept of an attempt's log.
pub const LOG_BYTES: u64 = 64 * MIB as u64;
/// Runs that a resource keeps.
pub const KEPT_RUNS: usize = 50;
/// Bytes that the templates of one task or check may produce.
pub const RENDERED_BYTES: usize = 4 * MIB;
/// What one template may spend: a unit is about one instruction, or 64 bytes of data.
pub const TEMPLATE_FUEL: u64 = 200_000;
/// Characters in a name.
pub const NAME_CHARS: usize = 253;
/// Operators in one expression of a template.
pub const EXPRESSION_OPERATORS: usize = 100;
/// Levels of blocks and brackets in a template.
pub const TEMPLATE_DEPTH: usize = 30;
/// Problems that one refusal lists.
pub const PROBLEMS: usize = 200;
/// Parents above a resource.
pub const NESTING: usize = 5;
/// The earlier commits that a git source is known to contain, for a wait on one of them.
pub const ANCESTORS: usize = 100;
/// How many digits of each are kept.
pub const ANCESTOR_DIGITS: usize = 12;
