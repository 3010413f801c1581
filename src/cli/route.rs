//! A stream's outputs: checked, opened, filled and finished.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::audience::Audience;
use super::options::OutputFlags;
use super::probes::{ProbeFlags, ProbeOutputs};
use super::pump::Pump;
use super::{progress, tell};
use crate::media::input::Source;
use crate::media::output::{self, Destination, Guard, Outputs};
use crate::media::{Next, Packet, Picture, Setup};
use crate::report::{ResultsFile, Spool, Summary};
use crate::{Device, Engine, Error, Format, PixelFormat, Result, Settings, secrets};

/// Checked, and not yet touched.
pub struct Route<'a> {
    flags: &'a OutputFlags,
    destinations: Vec<Destination>,
    probes: ProbeOutputs,
}

impl<'a> Route<'a> {
    pub fn check(
        flags: &'a OutputFlags,
        probe_flags: &ProbeFlags,
        settings: &Settings,
        guard: &mut Guard,
    ) -> Result<Self> {
        let pictures = flags.outputs.iter().map(|path| Destination::parse(path));
        let destinations: Vec<_> = pictures
            .chain(flags.record.as_deref().map(Destination::bitstream))
            .collect::<Result<_>>()?;
        let is_split = settings.output.split().is_some();
        destinations.iter().try_for_each(|destination| destination.check(is_split, guard))?;
        flags.results.iter().chain(&flags.metrics).try_for_each(|path| guard.claim(path))?;
        let probes = ProbeOutputs::new(probe_flags, settings)?;
        probes.files().try_for_each(|series| series.check(guard))?;
        Ok(Self { flags, destinations, probes })
    }

    /// What the stream's source and outputs are opened with.
    pub fn setup(&self, audience: &Audience, device: &Device, settings: &Settings) -> Setup {
        let mut setup = Setup::new(device, settings, audience.log());
        setup.engine_reads_alone = !self.probes.reads_sources();
        setup
    }

    /// Runs the stream to its end.
    pub fn pump(
        mut self,
        input: &Path,
        mut source: Box<dyn Source>,
        mut engine: Engine,
        setup: &Setup,
        audience: &Audience,
    ) -> Result<Summary> {
        let name = PathBuf::from(secrets::hidden(&input.to_string_lossy()));
        let (is_live, limit) =
            (source.reception().is_some(), self.flags.frames.unwrap_or(u64::MAX));
        if self.destinations.is_empty() && !audience.wants_pictures() {
            engine = engine.without_pictures();
        }
        if audience.traces() {
            engine = engine.traced();
        }
        // Of a file, everything that can be refused is tried before the first output is replaced.
        let mut packets = Vec::new();
        let first =
            (!is_live).then(|| first_picture(&name, source.as_mut(), &mut packets)).transpose()?;
        self.suit(&name, source.as_mut(), limit)?;
        match &first {
            Some(first) => engine.prepare(first.frame.format())?,
            // A live stream's format is not known yet, but any loads the kernels, which takes seconds.
            None => {
                engine.prepare(&Format::new(PixelFormat::Nv12, 64, 64)).map(|()| engine.flush())?
            }
        }
        let outputs = Outputs::open(&self.destinations, setup, is_live)?;
        progress::catch_interrupts();
        let results = self.flags.results.as_deref().map(|path| {
            let file = output::create(path).map_err(|cause| Error::writing(path, cause))?;
            let file = if is_live { Box::new(Spool::new(file)?) } else { file };
            Ok::<_, Error>(ResultsFile::new(path, file, &name.to_string_lossy()))
        });
        let results = results.transpose()?;
        let length = source.length().map(|length| length.min(limit)).or(self.flags.frames);
        let observer = audience.begin(engine.device(), length)?;
        source.warning().inspect(|warning| setup.say(format_args!("warning: {warning}")));

        let lingers = self
            .destinations
            .iter()
            .any(|one| matches!(one, Destination::Display { linger: true }));
        let mut pump = Pump::new(engine, outputs, self.probes, results, observer, setup);
        let read = packets
            .into_iter()
            .map(Next::Packet)
            .chain(first.map(|first| Next::Picture(first.into())));
        let fed = pump.run(read, source, limit);
        if lingers {
            tell("close the window, or press Ctrl-C, to end");
            progress::quit_on_next_interrupt();
        }
        let (summary, closed) = pump.close(&name);
        let reported =
            self.flags.metrics.as_deref().map_or(Ok(()), |path| write_metrics(path, &summary));
        fed.and(closed).and(reported).map(|()| summary)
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
        match refusal.filter(|_| limit > 1) {
            Some(refusal)
                if source.reception().is_some() || wait_for(source, &mut Vec::new())?.is_some() =>
            {
                Err(refusal)
            }
            _ => Ok(()),
        }
    }
}

/// The packets that come before it are added to `packets`.
pub fn first_picture(
    name: &Path,
    source: &mut dyn Source,
    packets: &mut Vec<Packet>,
) -> Result<Picture> {
    wait_for(source, packets)?
        .ok_or_else(|| Error::reading(name, "it holds no frame that can be decoded"))
}

fn wait_for(source: &mut dyn Source, packets: &mut Vec<Packet>) -> Result<Option<Picture>> {
    loop {
        match source.next(Duration::from_secs(1))? {
            Next::Picture(picture) => return Ok(Some(*picture)),
            Next::Packet(packet) => packets.push(packet),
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
