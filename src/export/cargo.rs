//! Exporting from a build script.

use std::path::Path;

use gradlift_runtime::{Error, ErrorKind, Result};

use super::interface::Interface;
use super::wrapper::Wrapper;
use super::{Export, files, invalid};

fn variable(name: &str) -> Result<String> {
    std::env::var(name)
        .map_err(|_| invalid(format!("Cargo has not set {name}: `link` is for a build script")))
}

/// The least CPU that the program being built runs on.
fn baseline(architecture: &str, features: &str) -> &'static str {
    let has = |wanted: &[&str]| wanted.iter().all(|name| features.split(',').any(|feature| feature == *name));
    match architecture {
        "aarch64" => "aarch64",
        _ if has(&["avx512dq", "avx512vl", "bmi2"]) => "x86-64-v4",
        _ if has(&["avx2", "fma", "bmi2"]) => "x86-64-v3",
        _ if has(&["sse4.2", "popcnt"]) => "x86-64-v2",
        _ => "x86-64",
    }
}

/// The name of the target: the user's CPU if there is one, on Cargo's system.
fn target(named: Option<&str>) -> Result<String> {
    let (triple, architecture) = (variable("TARGET")?, variable("CARGO_CFG_TARGET_ARCH")?);
    let fits = ["x86_64", "aarch64"].contains(&architecture.as_str())
        && variable("CARGO_CFG_TARGET_POINTER_WIDTH")? == "64"
        && variable("CARGO_CFG_TARGET_ENDIAN")? == "little";
    if !fits {
        return Err(invalid(format!(
            "a kernel cannot be exported for {triple}: it needs x86-64 or 64-bit Arm"
        )));
    }
    let cpu = match named {
        Some(cpu) => cpu,
        None if triple == variable("HOST")? => "host",
        None => baseline(&architecture, &variable("CARGO_CFG_TARGET_FEATURE").unwrap_or_default()),
    };
    let is_arm = if cpu == "host" { cfg!(target_arch = "aarch64") } else { cpu.starts_with("aarch64") };
    if is_arm != (architecture == "aarch64") {
        return Err(invalid(format!("the target {cpu:?} does not suit Cargo's, which is {triple}")));
    }
    let system = variable("CARGO_CFG_TARGET_OS")?;
    let system = if ["macos", "windows"].contains(&system.as_str()) { &system } else { "linux" };
    Ok(format!("{}-{system}", cpu.trim_end_matches(&format!("-{system}"))))
}

pub(super) fn link(export: &Export) -> Result<()> {
    let (folder, name) = (variable("OUT_DIR")?, &export.name);
    let (folder, interface) =
        (Path::new(&folder), Interface::new(export, &target(export.target.as_deref())?)?);
    let wrapper = Wrapper(&interface).to_string();
    files::replace(folder, name, [("o", &interface.object.bytes), ("rs", wrapper.as_bytes())])?;
    let archive = cc::Build::new()
        .object(folder.join(name).with_extension("o"))
        .try_compile(&format!("gradlift_{name}"));
    archive.map_err(|error| {
        Error::new(ErrorKind::Other, format!("cannot put `{name}.o` in an archive: {error}"))
    })
}
