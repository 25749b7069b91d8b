//! Makes the files that rperf carries in its binary.

mod preload;
mod vendors;

use std::env;
use std::path::PathBuf;

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    preload::build(&out);
    vendors::build(&out);
}
