//! Tells the program its profile, which reports state. The dev profile optimises some crates and turns off
//! their assertions, so `cfg!(debug_assertions)` cannot.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=PROFILE={}", std::env::var("PROFILE").unwrap_or_default());
}
