//! Compiles the shim that puts programs on the rig's clock, which the binary then embeds.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const SOURCE: &str = "src/live/clock/shim.rs";
const TARGETS: [&str; 2] = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_shim)");
    for path in [SOURCE, "src/live/clock/shim", "src/live/clock/layout.rs"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let variable = |name: &str| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let target = variable("TARGET");
    if !TARGETS.iter().any(|known| target == *known) {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([SOURCE, "--edition=2024", "--crate-type=cdylib", "-O", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]);
    // `pthread_cancel` unwinds through the hooks.
    rustc.arg("-Cforce-unwind-tables");
    // One hook that calls another must not get the program's own function of that name.
    rustc.arg("-Clink-arg=-Wl,-Bsymbolic-functions").arg("--target").arg(target);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("shim.so")).status();
    assert!(status.is_ok_and(|status| status.success()), "cannot compile {SOURCE}");
    println!("cargo::rustc-cfg=has_shim");
}
