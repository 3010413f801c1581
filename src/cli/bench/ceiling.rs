//! How many frames a second could be moved, with no work on them.

use std::time::Duration;

use rayon::prelude::*;

use crate::backend::Workload;
use crate::backend::cuda::{DeviceBuffer, Pinned, Stream};
use crate::{Device, Frame, Result};

/// Frames between two waits.
const BATCH: usize = 32;

/// For a GPU, up and down the bus at once; for the CPU, from one buffer to another.
pub fn frames_a_second(device: &Device, frame: &Frame, duration: Duration) -> Result<f64> {
    let (frame, length) = (frame.clone(), frame.bytes().map_or(0, <[u8]>::len));
    let work: Workload = match device.gpu() {
        Some(gpu) => {
            let (up, down) = (Stream::new(gpu)?, Stream::new(gpu)?);
            let (inbound, outbound) =
                (DeviceBuffer::new(gpu, length)?, DeviceBuffer::new(gpu, length)?);
            let mut copy = Pinned::<u8>::new(gpu, length)?;
            Box::new(move || {
                // SAFETY: both streams are finished below, whatever was queued.
                let queued = (0..BATCH).try_for_each(|_| unsafe {
                    inbound.upload(&up, frame.bytes().unwrap_or_default())?;
                    outbound.download(&down, &mut copy)
                });
                up.finish().and(down.finish()).and(queued).map(|()| BATCH)
            })
        }
        None => {
            let mut copy = vec![0; length];
            Box::new(move || {
                let pieces = copy
                    .par_chunks_mut(1 << 16)
                    .zip(frame.bytes().unwrap_or_default().par_chunks(1 << 16));
                pieces.for_each(|(to, from)| to.copy_from_slice(from));
                Ok(1)
            })
        }
    };
    super::median_time(work, duration / 4).map(|(time, frames)| frames as f64 / time.as_secs_f64())
}
