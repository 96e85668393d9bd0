//! Builds the program again when one of the dashboard's files comes or goes.

fn main() {
    println!("cargo::rerun-if-changed=src/ui/web");
}
