//! The checkout, and what cargo builds from it.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Cargo's folder for this profile, which holds this program.
pub fn build_folder() -> Result<PathBuf> {
    let program = env::current_exe()?;
    Ok(program
        .parent()
        .context("this program is in no folder")?
        .into())
}

/// Builds the `sedge` binary and returns its path, unless `SEDGE_BINARY` names one.
pub fn build_sedge() -> Result<PathBuf> {
    if let Some(given) = env::var_os("SEDGE_BINARY") {
        return Ok(given.into());
    }
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes this package in these. Build scripts watch them, and would run again.
    let is_ours =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours)) {
        cargo.env_remove(name);
    }
    let built = cargo
        .args(["build", "--quiet", "--release", "--package=sedge"])
        .current_dir(repository())
        .status()?;
    ensure!(built.success(), "sedge did not build");
    Ok(build_folder()?.join(format!("sedge{}", env::consts::EXE_SUFFIX)))
}
