//! Evaluates templates in a copy of the program, with limits on processor time and memory. A
//! template that exceeds them ends that copy, and fails alone.

mod budget;
mod pool;
mod worker;

use std::{env, process};

/// The only argument of a worker.
const ARGUMENT: &str = "--evaluate-templates";
const MEMORY_BYTES: u64 = 512 << 20;

/// Every program calls this first. In a worker it does not return.
pub fn install() {
    if env::args_os().nth(1).is_some_and(|it| it == ARGUMENT) {
        process::exit(worker::serve().is_err().into());
    }
    windlass_spec::isolate_templates(pool::evaluate);
}
