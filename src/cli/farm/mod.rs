//! `owlight farm`.

mod chunk;
mod submit;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};

use super::{print, tell};
use crate::farm::{self, Plan, Status, Yard, slurm};
use crate::media::Setup;
use crate::{Backend, Device, Error, Result};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Farm {
    #[command(subcommand)]
    step: Option<Step>,
    #[command(flatten)]
    submit: submit::Submit,
}

#[derive(Subcommand)]
enum Step {
    /// Show how far each shot is.
    Status {
        /// The farm's output folder.
        folder: PathBuf,
        /// Wait until its jobs have ended, and fail unless every shot is done.
        #[arg(long)]
        wait: bool,
    },
    /// Take its jobs off the cluster. Finished chunks are kept.
    Cancel {
        /// The farm's output folder.
        folder: PathBuf,
    },
    /// What a task of the job array runs.
    #[command(hide = true)]
    Chunk {
        folder: PathBuf,
        task: usize,
        #[arg(long, default_value_t = 0)]
        offset: usize,
    },
    /// What the last job runs.
    #[command(hide = true)]
    Merge { folder: PathBuf },
}

impl Farm {
    pub fn execute(self) -> Result<()> {
        let open =
            |folder: &Path| Yard::new(folder).and_then(|yard| Ok((yard.required_plan()?, yard)));
        match self.step {
            None => self.submit.execute(),
            Some(Step::Status { folder, wait: false }) => {
                open(&folder).and_then(|(plan, yard)| show(&yard, &plan))
            }
            Some(Step::Status { folder, wait: true }) => {
                open(&folder).and_then(|(_, yard)| await_end(&yard))
            }
            Some(Step::Cancel { folder }) => match open(&folder)? {
                (plan, yard) if plan.is_on_slurm => slurm::cancel(&yard),
                _ => Err(Error::Usage(format!("{} was not given to Slurm", folder.display()))),
            },
            Some(Step::Chunk { folder, task, offset }) => open(&folder)
                .and_then(|(plan, yard)| chunk::run(&yard, &plan, offset.saturating_add(task))),
            Some(Step::Merge { folder }) => {
                open(&folder).and_then(|(plan, yard)| merge(&yard, &plan))
            }
        }
    }
}

/// For work that needs no GPU.
fn host_setup(settings: &crate::Settings) -> Result<Setup> {
    let mut setup = Setup::new(&Device::open(Backend::Cpu)?, settings, |line| tell(line));
    setup.input.decoder = crate::engine::Codecs::Software;
    Ok(setup)
}

fn merge(yard: &Yard, plan: &Plan) -> Result<()> {
    farm::merge(yard, plan, &host_setup(&plan.recipe.settings()?)?);
    conclude(yard, plan)
}

/// Nothing if no job of the folder's is running or waiting.
fn jobs_under_way(yard: &Yard, plan: &Plan) -> Result<Option<String>> {
    Ok(match if plan.is_on_slurm { slurm::queued(yard)? } else { [0, 0] } {
        [0, 0] => None,
        [running, waiting] => {
            Some(format!("Slurm has {running} jobs running and {waiting} waiting"))
        }
    })
}

fn show(yard: &Yard, plan: &Plan) -> Result<()> {
    let here = || yard.is_claimed().then(|| "it is running".to_owned());
    // Asked first, so that a job that ends meanwhile is not taken for lost.
    let activity = jobs_under_way(yard, plan)
        .unwrap_or_else(|failure| Some(failure.to_string()))
        .or_else(here);
    let status = Status::of(yard, plan);
    match activity {
        Some(activity) => print(format_args!("{status}; {activity}")),
        None if status.left()[0] > 0 => {
            print(format_args!("{status}; the same `owlight farm` again does the rest"))
        }
        None => print(status),
    }
}

fn await_end(yard: &Yard) -> Result<()> {
    let mut pause = Duration::from_millis(200);
    while yard.is_claimed() || jobs_under_way(yard, &yard.required_plan()?)?.is_some() {
        std::thread::sleep(pause);
        // A controller has many others to answer.
        pause = pause.mul_f32(1.2).min(Duration::from_secs(20));
    }
    conclude(yard, &yard.required_plan()?)
}

fn conclude(yard: &Yard, plan: &Plan) -> Result<()> {
    let status = Status::of(yard, plan);
    print(&status)?;
    match status.left() {
        [0, _] => Ok(()),
        [left, all] => Err(Error::Media(format!(
            "{left} of {all} shots are not done; see {}, and run the same command again",
            yard.work().join("logs").display()
        ))),
    }
}
