//! What a run tells: results for each frame, metrics at its end, and exports of the results.

pub(crate) mod export;
mod metrics;
mod results;

pub(crate) use metrics::{Metrics, Summary};
pub(crate) use results::{Moment, ResultsFile};
