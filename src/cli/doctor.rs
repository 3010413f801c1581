//! `owlight doctor`.

use super::print;
use crate::media::elements;
use crate::{Backend, Device, Result};

pub fn execute() -> Result<()> {
    let row = |job: &str, state: &str| print(format_args!("  {job:<22}{state}"));
    print(format_args!("Owlight {}\n\nProcessors", env!("CARGO_PKG_VERSION")))?;
    match Device::open(Backend::Cuda) {
        Ok(gpu) => row("GPU", &gpu.name())?,
        Err(cause) => {
            row("GPU", &format!("none: {cause}"))?;
            row(
                "",
                "for an NVIDIA card, install nvidia-driver and libcuda1, version 525 or later",
            )?;
        }
    }
    row("CPU SIMD", &Device::open(Backend::Cpu)?.name())?;

    elements::init()?;
    let mut packages = Vec::new();
    for (group, needs) in elements::GROUPS {
        print(format_args!("\n{group}"))?;
        for need in needs {
            let installed: Vec<_> = need.installed().collect();
            if installed.is_empty() {
                packages.push(need.package);
                row(need.job, &format!("MISSING: install {}", need.package))?;
            } else {
                row(need.job, &installed.join(", "))?;
            }
        }
    }
    packages.sort_unstable();
    packages.dedup();
    match packages.is_empty() {
        true => {
            print(format_args!("\n{} has everything that Owlight uses.", gst::version_string()))
        }
        false => {
            print(format_args!("\nTo add what is missing: sudo apt install {}", packages.join(" ")))
        }
    }
}
