//! A refusal is better than the kernel's killing the process for want of memory.

use std::fs::read_to_string;

use crate::{Error, Result};

/// Less than this is not worth the asking.
const TRIFLE: usize = 64 << 20;

pub fn require(bytes: usize, purpose: &str) -> Result<()> {
    match (bytes > TRIFLE).then(available).flatten() {
        Some(available) if bytes > available => Err(Error::Media(format!(
            "{purpose} needs {} MB of memory, and {} MB are free",
            bytes / 1_000_000,
            available / 1_000_000
        ))),
        _ => Ok(()),
    }
}

/// The machine's free memory and swap, within a container's limit.
fn available() -> Option<usize> {
    let table = read_to_string("/proc/meminfo").ok()?;
    let kibibytes = |name: &str| -> Option<usize> {
        table
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
    };
    let free = kibibytes("MemAvailable:")? + kibibytes("SwapFree:").unwrap_or(0);
    let limit = read_to_string("/sys/fs/cgroup/memory.max").ok();
    Some((free * 1024).min(limit.and_then(|text| text.trim().parse().ok()).unwrap_or(usize::MAX)))
}
