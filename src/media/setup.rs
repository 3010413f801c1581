//! What the sources and sinks of one stream are opened with.

use std::fmt::Display;
use std::sync::Arc;

use gst::prelude::*;

use super::bus::Pipeline;
use super::gst_cuda;
use crate::engine::{InputParams, LiveParams, OutputParams};
use crate::{Device, Settings};

type Log = dyn Fn(&dyn Display) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Setup {
    pub device: Device,
    pub input: InputParams,
    pub live: LiveParams,
    pub output: OutputParams,
    log: Arc<Log>,
}

impl Setup {
    /// `log` takes what the user should know while the stream runs.
    pub fn new(
        device: &Device,
        Settings { input, live, output, .. }: &Settings,
        log: impl Fn(&dyn Display) + Send + Sync + 'static,
    ) -> Self {
        Self {
            device: device.clone(),
            input: input.clone(),
            live: live.clone(),
            output: output.clone(),
            log: Arc::new(log),
        }
    }

    pub fn say(&self, line: impl Display) {
        (self.log)(&line);
    }

    pub(super) fn gpu_number(&self) -> usize {
        self.device.gpu().map_or(0, |gpu| gpu.number())
    }

    pub(super) fn share_gpu_with(&self, pipeline: &Pipeline) {
        if let Some(context) = gst_cuda::shared_context(&self.device) {
            pipeline.bin.set_context(&context);
        }
    }
}
