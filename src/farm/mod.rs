//! Many shots, cut into chunks that can run anywhere, and put together again.
//!
//! The output folder is the only state. A chunk is done when its folder exists, which a rename brings
//! about; so a job may be killed at any moment, and run again.

mod merge;
mod plan;
mod records;
mod shots;
pub(crate) mod slurm;
mod status;
mod yard;

pub(crate) use merge::merge;
pub(crate) use plan::{Chunk, Plan, Recipe};
pub(crate) use shots::find;
pub(crate) use status::Status;
pub(crate) use yard::{ChunkFiles, Yard};
