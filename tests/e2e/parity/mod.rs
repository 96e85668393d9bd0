//! Project layouts, each run by the bare tool and by Windlass, with the outcomes compared.

/// One test for each layout. It calls `$compare` with the layout's name and the layout.
macro_rules! layouts {
    ($compare:ident: $($name:ident => $layout:expr,)*) => {
        $(#[test]
        fn $name() {
            $compare(stringify!($name), $layout);
        })*
    };
}

mod ansible;
mod git;
mod helm;
mod kubectl;
mod sprig;
mod terraform;

use windlass_tests::Sandbox;

/// The paths and texts of a project's files.
type Files = &'static [(&'static str, &'static str)];

/// Writes a project into `folder`. A file that starts with `#!` is executable.
fn write(sandbox: &Sandbox, folder: &str, files: Files) {
    for (path, text) in files {
        let path = format!("{folder}/{path}");
        match text.starts_with("#!") {
            true => sandbox.write_program(&path, text),
            false => sandbox.write(&path, text),
        };
    }
}
