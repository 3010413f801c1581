//! Host buffers for finished pictures, reused so that a running stream allocates none.

use crossbeam_channel::{Receiver, Sender};

use super::Processor;
use super::cuda::Pinned;
use crate::Result;

pub(crate) enum HostBuffer {
    Pageable(Vec<u8>),
    Pinned(Pinned<u8>),
}

impl HostBuffer {
    pub fn new(processor: &Processor, bytes: usize) -> Result<Self> {
        Ok(match processor {
            Processor::Cpu(_) => Self::Pageable(vec![0; bytes]),
            Processor::Cuda(gpu) => Self::Pinned(Pinned::new(gpu, bytes)?),
        })
    }
}

impl AsRef<[u8]> for HostBuffer {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Pageable(bytes) => bytes,
            Self::Pinned(bytes) => bytes,
        }
    }
}

impl AsMut<[u8]> for HostBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Pageable(bytes) => bytes,
            Self::Pinned(bytes) => bytes,
        }
    }
}

/// Grows to as many buffers as the engine and its consumers hold at once, and no further.
#[derive(Clone)]
pub(crate) struct Pool {
    processor: Processor,
    bytes: usize,
    home: Sender<HostBuffer>,
    free: Receiver<HostBuffer>,
}

impl Pool {
    pub fn new(processor: Processor, bytes: usize) -> Self {
        let (home, free) = crossbeam_channel::unbounded();
        Self { processor, bytes, home, free }
    }

    /// With some buffers made now, because pinning one would hold up a frame.
    pub fn stocked(self, count: usize) -> Self {
        drop((0..count).map(|_| self.lease()).collect::<Vec<_>>());
        self
    }

    pub fn lease(&self) -> Lease {
        // Where memory cannot be pinned, as after the GPU is lost, any will do.
        let pageable = |_| HostBuffer::Pageable(vec![0; self.bytes]);
        let fresh = |_| HostBuffer::new(&self.processor, self.bytes).unwrap_or_else(pageable);
        Lease { buffer: self.free.try_recv().unwrap_or_else(fresh), home: self.home.clone() }
    }
}

/// A buffer that returns to its pool when dropped.
pub(crate) struct Lease {
    buffer: HostBuffer,
    home: Sender<HostBuffer>,
}

impl AsRef<[u8]> for Lease {
    fn as_ref(&self) -> &[u8] {
        self.buffer.as_ref()
    }
}

impl AsMut<[u8]> for Lease {
    fn as_mut(&mut self) -> &mut [u8] {
        self.buffer.as_mut()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // With the pool gone, the failed send frees the buffer.
        let _ =
            self.home.send(std::mem::replace(&mut self.buffer, HostBuffer::Pageable(Vec::new())));
    }
}
