//! A pipeline that reports its end on a channel, and stops when dropped.

use crossbeam_channel::{Receiver, Sender};
use gst::prelude::*;

use crate::{Error, Result};

/// The end of the stream, or the cause of its failure.
pub(super) type Ending = Result<(), String>;

pub(super) struct Pipeline {
    pub bin: gst::Pipeline,
    pub endings: Receiver<Ending>,
    pub end: Sender<Ending>,
}

impl Pipeline {
    pub fn new() -> Self {
        let (bin, (end, endings)) = (gst::Pipeline::new(), crossbeam_channel::unbounded());
        let report = end.clone();
        bin.bus().expect("a pipeline has a bus").set_sync_handler(move |_, message| {
            let ending = match message.view() {
                gst::MessageView::Eos(_) => Some(Ok(())),
                gst::MessageView::Error(error) => Some(Err(cause_of(&error.error()))),
                _ => None,
            };
            let _ = ending.map(|ending| report.send(ending));
            gst::BusSyncReply::Drop
        });
        Self { bin, endings, end }
    }

    /// Adds elements, and links them in order.
    pub fn chain(&self, elements: &[&gst::Element]) -> Result<()> {
        let linked = self.bin.add_many(elements).and_then(|()| gst::Element::link_many(elements));
        linked
            .map_err(|cause| Error::Media(format!("GStreamer cannot build the pipeline: {cause}")))
    }

    pub fn play(&self) -> Ending {
        match self.bin.set_state(gst::State::Playing) {
            Ok(_) => Ok(()),
            Err(_) => {
                self.endings.try_recv().unwrap_or(Ok(())).and(Err("GStreamer cannot start".into()))
            }
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let _ = self.bin.set_state(gst::State::Null);
    }
}

fn cause_of(error: &gst::glib::Error) -> String {
    if error.matches(gst::StreamError::TypeNotFound) || error.matches(gst::StreamError::WrongType) {
        return "it is not a video or a picture of a known kind".into();
    }
    if error.matches(gst::ResourceError::NoSpaceLeft) {
        return "the disk is full".into();
    }
    error.message().trim_end_matches('.').to_owned()
}
