//! What a run tells: results for each frame, and metrics at its end.

mod metrics;
mod results;

pub(crate) use metrics::{Metrics, Summary};
pub(crate) use results::ResultsFile;
