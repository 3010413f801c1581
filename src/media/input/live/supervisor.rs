//! Connects a link again whenever it is lost.

use std::sync::{Arc, Mutex, Once};
use std::thread::JoinHandle;

use gst::prelude::*;

use super::{Connection, Link, News, Parting};
use crate::engine::Codecs;
use crate::media::Setup;
use crate::media::bus::Pipeline;
use crate::media::mailbox::Mailbox;
use crate::{Result, locked};

/// It runs until the mailbox is closed, and closes that when the source is at its end.
pub(super) fn start(
    link: impl Link,
    setup: Setup,
    mailbox: Arc<Mailbox>,
    news: Arc<Mutex<News>>,
) -> Result<JoinHandle<()>> {
    crate::spawn("owlight-link", move || {
        let outcome = crate::guarded(|| supervise(link, setup, &mailbox, &news));
        locked(&news).failure = outcome.err();
        mailbox.close();
    })
}

fn supervise(
    mut link: impl Link,
    mut setup: Setup,
    mailbox: &Arc<Mailbox>,
    news: &Arc<Mutex<News>>,
) -> Result<()> {
    warm_up_nvdec(&setup);
    let mut failures = 0;
    while !mailbox.is_closed() {
        locked(news).attempts += 1;
        release_freed_memory();
        let connection = Connection::new(&setup, mailbox, news)?;
        let Err(parting) = link.run(&connection);
        let failure = match parting {
            Parting::Finished => break,
            Parting::Hopeless(error) => return Err(error),
            Parting::Changed => continue,
            Parting::Lost(failure) if connection.intake.fall_back(&failure, &mut setup) => continue,
            Parting::Lost(failure) => failure,
        };
        failures = if connection.has_pictures() { 0 } else { failures + 1 };
        drop(connection);
        locked(news).trouble = Some(failure.cause);
        mailbox.pause(setup.live.back_off(failures));
    }
    Ok(())
}

/// The first NVDEC of a process takes a third of a second longer to open than later ones.
fn warm_up_nvdec(setup: &Setup) {
    static DONE: Once = Once::new();
    let open = || {
        let (pipeline, decoder) =
            (Pipeline::new().ok()?, gst::ElementFactory::make("nvh264dec").build().ok()?);
        setup.share_gpu_with(&pipeline);
        pipeline
            .chain(&[&decoder])
            .ok()
            .and_then(|()| pipeline.bin.set_state(gst::State::Paused).ok())
    };
    if setup.device.gpu().is_some() && setup.input.decoder != Codecs::Software {
        DONE.call_once(|| _ = open());
    }
}

/// Each pipeline has new threads, and glibc keeps what each of them has freed in an arena of its own.
fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only hands free pages back to the system.
    unsafe {
        libc::malloc_trim(0);
    }
}
