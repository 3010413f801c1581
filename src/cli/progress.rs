//! The progress bar, and Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The first Ctrl-C or SIGTERM asks the run to finish its files; a second ends it at once.
pub fn catch_interrupts() {
    // Without a handler the signal still ends the program, so a failure here is no reason to stop.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(1);
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Once the files are finished, there is nothing left for a first Ctrl-C to wait for.
pub fn quit_on_next_interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Draws on standard error, and only if that is a terminal.
pub fn bar(length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{wide_bar} {pos}/{len} frames, {rate} a second, {eta} left",
        None => "{spinner} {pos} frames, {rate} a second",
    };
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        _ = write!(out, "{:.1}", state.per_sec())
    };
    let style = ProgressStyle::with_template(template)
        .expect("the templates are valid")
        .with_key("rate", rate);
    length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style)
}
