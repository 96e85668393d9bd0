//! One task, template or check troubles nobody else.

mod confinement;
mod disk;
mod fuzz;
mod templates;
