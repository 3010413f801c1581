//! Moves frames from a source through the engine to the outputs.

use std::collections::VecDeque;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::options::{OutputFlags, announce};
use super::probes::{ProbeFlags, ProbeOutputs};
use super::{progress, tell};
use crate::media::input::{Next, Source};
use crate::media::output::{self, Destination, Guard, Outputs};
use crate::media::{Picture, Stamp};
use crate::report::{Metrics, Moment, ResultsFile, Summary};
use crate::{Engine, Error, Finished, Format, Frame, Result, Settings, Stage};

/// How long to wait for a frame before looking for Ctrl-C again.
const PATIENCE: Duration = Duration::from_millis(50);

/// A run's outputs, checked and not yet touched.
pub struct Route<'a> {
    flags: &'a OutputFlags,
    destinations: Vec<Destination>,
    probes: ProbeOutputs,
}

impl<'a> Route<'a> {
    /// No output may be one of `inputs`, or a file that the settings name.
    pub fn check(
        flags: &'a OutputFlags,
        probe_flags: &ProbeFlags,
        settings: &Settings,
        inputs: impl IntoIterator<Item = PathBuf>,
    ) -> Result<Self> {
        let named = settings.inputs().map(PathBuf::from);
        let mut guard = Guard::new(inputs.into_iter().chain(named).collect());
        let destinations: Vec<_> =
            flags.outputs.iter().map(|path| Destination::parse(path)).collect::<Result<_>>()?;
        destinations.iter().try_for_each(|destination| destination.check(&mut guard))?;
        flags.results.iter().chain(&flags.metrics).try_for_each(|path| guard.claim(path))?;
        let probes = ProbeOutputs::new(probe_flags, settings)?;
        probes.files().try_for_each(|series| series.check(&mut guard))?;
        Ok(Self { flags, destinations, probes })
    }

    pub fn pump(
        mut self,
        name: &Path,
        mut source: Box<dyn Source>,
        mut engine: Engine,
    ) -> Result<()> {
        // Everything that can be refused is tried before the first file is replaced.
        let first = first_picture(name, source.as_mut())?;
        let limit = self.flags.frames.unwrap_or(u64::MAX);
        self.suit(name, source.as_mut(), limit)?;
        if self.destinations.is_empty() {
            engine = engine.without_pictures();
        }
        engine.prepare(first.frame.format())?;
        let outputs = Outputs::open(&self.destinations)?;
        progress::catch_interrupts();
        let results = self.flags.results.as_deref().map(|path| {
            let file = output::create(path).map_err(|cause| Error::writing(path, cause))?;
            Ok::<_, Error>(ResultsFile::new(path, file, &name.to_string_lossy()))
        });
        let results = results.transpose()?;
        announce(engine.device());
        source.warning().inspect(|warning| tell(format_args!("warning: {warning}")));

        let bar =
            progress::bar(source.length().map(|length| length.min(limit)).or(self.flags.frames));
        let mut pump = Pump {
            engine,
            outputs,
            probes: self.probes,
            results,
            bar,
            stamps: VecDeque::new(),
            metrics: Metrics::default(),
            stopped: false,
        };
        let start = Instant::now();
        let fed = pump.feed(first, source, limit);
        // Whatever ended the feed, the frames in flight are written and the files are finished.
        let drained = pump.drain();
        if self
            .destinations
            .iter()
            .any(|destination| matches!(destination, Destination::Display { linger: true }))
        {
            tell("close the window, or press Ctrl-C, to end");
            progress::quit_on_next_interrupt();
        }
        let closed = pump.outputs.close();
        pump.bar.finish_and_clear();
        let closed = closed.and(pump.probes.close(name));
        pump.record_write_times();
        let summary = pump.metrics.summary(pump.engine.device(), start.elapsed());
        let reported =
            self.flags.metrics.as_deref().map_or(Ok(()), |path| write_metrics(path, &summary));
        fed.and(drained).and(closed).and(reported).map(|()| tell(summary))
    }

    /// Fits the destinations to the number of frames that are coming.
    fn suit(&mut self, name: &Path, source: &mut dyn Source, limit: u64) -> Result<()> {
        let alone = self.destinations.len() == 1;
        let mut refusal = self.probes.files().find_map(|series| series.too_small_for(name));
        for destination in &mut self.destinations {
            match destination {
                Destination::Display { linger } => {
                    *linger = alone && source.is_still() && std::io::stderr().is_terminal()
                }
                Destination::Stills(series) => refusal = refusal.or(series.too_small_for(name)),
                _ => {}
            }
        }
        match refusal {
            Some(refusal) if limit > 1 && wait_for(source)?.is_some() => Err(refusal),
            _ => Ok(()),
        }
    }
}

pub fn first_picture(name: &Path, source: &mut dyn Source) -> Result<Picture> {
    wait_for(source)?.ok_or_else(|| Error::reading(name, "it holds no frame that can be decoded"))
}

fn wait_for(source: &mut dyn Source) -> Result<Option<Picture>> {
    loop {
        match source.next(PATIENCE)? {
            Next::Picture(picture) => return Ok(Some(*picture)),
            Next::End => return Ok(None),
            Next::NotYet => {}
        }
    }
}

fn write_metrics(path: &Path, summary: &Summary) -> Result<()> {
    let written = output::create(path)
        .and_then(|mut file| writeln!(file, "{}", serde_json::to_string_pretty(summary)?));
    written.map_err(|cause| Error::writing(path, cause))
}

struct Pump {
    engine: Engine,
    outputs: Outputs,
    probes: ProbeOutputs,
    results: Option<ResultsFile>,
    bar: ProgressBar,
    /// What belongs to each frame in flight, oldest first.
    stamps: VecDeque<(Format, Stamp, Option<Frame>)>,
    metrics: Metrics,
    /// Set when an output has failed or its window was closed.
    stopped: bool,
}

impl Pump {
    fn feed(&mut self, first: Picture, mut source: Box<dyn Source>, limit: u64) -> Result<()> {
        self.submit(first)?;
        while self.metrics.frames_in < limit && !self.stopped && !progress::is_interrupted() {
            // With frames in flight there is no waiting for the source: a finished frame goes first.
            let patience = if self.engine.pending() == 0 { PATIENCE } else { Duration::ZERO };
            let next = if self.engine.is_full() { Next::NotYet } else { source.next(patience)? };
            let finished = match next {
                Next::Picture(picture) => {
                    self.submit(*picture).and_then(|()| self.engine.try_take())?
                }
                Next::NotYet => self.engine.take()?,
                Next::End => break,
            };
            finished.map_or(Ok(()), |finished| self.deliver(finished))?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        while let Some(finished) = self.engine.take()? {
            self.deliver(finished)?;
        }
        Ok(())
    }

    fn submit(&mut self, Picture { frame, stamp }: Picture) -> Result<()> {
        let number = stamp.number;
        self.metrics.frames_in += 1;
        self.metrics.record_stage(Stage::Decode, stamp.decoding);
        self.stamps.push_back((
            *frame.format(),
            stamp,
            self.probes.reads_sources().then(|| frame.clone()),
        ));
        self.engine.submit(frame, number)
    }

    fn deliver(&mut self, mut finished: Finished) -> Result<()> {
        let (format, mut stamp, source) =
            self.stamps.pop_front().expect("each frame in flight has a stamp");
        let source = source.map(|frame| Picture { frame, stamp: stamp.clone() });
        stamp.plate.floats = None;
        self.metrics.record_frame(&finished, stamp.arrival.elapsed());
        if let Some(frame) = finished.picture.take() {
            self.stopped |= !self.outputs.write(&Picture { frame, stamp: stamp.clone() });
        }
        self.record_write_times();
        self.bar.inc(1);
        let readings = self.probes.write(&finished, source.as_ref())?;
        let moment = Moment { pts: stamp.pts, timecode: stamp.plate.timecode.as_deref() };
        self.results
            .as_mut()
            .map_or(Ok(()), |results| results.write(&finished, &format, moment, &readings))
    }

    fn record_write_times(&mut self) {
        self.outputs
            .write_times
            .try_iter()
            .for_each(|time| self.metrics.record_stage(Stage::Encode, time));
    }
}
