//! Sources. Each decodes on a thread of its own, a few frames ahead of the engine.

mod clock_gaps;
#[cfg(feature = "film")]
mod film;
mod intake;
pub(crate) mod live;
mod sequence;
mod video;
mod y4m;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use self::live::Live;
use self::video::Video;
use super::pattern::Pattern;
use super::{Address, Next, Picture, Setup, exr};
use crate::engine::InputParams;
use crate::frame::{Primaries, Transfer};
use crate::{Error, Frame, Result, secrets};

/// Frames that may wait between a source and the engine.
const READ_AHEAD: usize = 2;

/// How a live source is doing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reception {
    /// Since the last picture, or since the start.
    pub silence: Duration,
    pub is_lost: bool,
    pub dropped: u64,
    pub attempts: u64,
    /// How often the picture has come back.
    pub reconnects: u64,
}

pub(crate) trait Source {
    fn next(&mut self, patience: Duration) -> Result<Next>;

    /// The number of frames, if that is known by now. It may be an estimate.
    fn length(&self) -> Option<u64>;

    fn is_still(&self) -> bool {
        false
    }

    /// Its latest frames were on a GPU that is lost. A file gives them again; a live source cannot,
    /// and leaves the GPU by itself.
    fn resume_without_gpu(&mut self, _lost_frames: u64) -> Result<()> {
        Ok(())
    }

    /// Nothing unless it is live.
    fn reception(&self) -> Option<Reception> {
        None
    }

    /// What the user should know of the source.
    fn warning(&self) -> Option<&str> {
        None
    }
}

fn pattern_of(path: &Path) -> Option<Pattern> {
    Pattern::parse(path).filter(|_| !path.exists())
}

/// The files that an input stands for.
pub(crate) fn files(path: &Path) -> Vec<PathBuf> {
    pattern_of(path).map_or_else(
        || vec![path.to_owned()],
        |pattern| pattern.files().into_iter().map(|(_, file)| file).collect(),
    )
}

/// Opens any input. A file goes before a stream of the same name.
pub(crate) fn open(name: &Path, setup: &Setup) -> Result<Box<dyn Source>> {
    let stream = name.to_str().filter(|_| !name.exists()).and_then(|name| open_stream(name, setup));
    let (source, timecode) = match stream {
        Some(source) => (source?, None),
        None => open_file(name, setup)?,
    };
    Ok(Box::new(Described { source, params: setup.input.clone(), timecode }))
}

fn live(name: &str, link: impl live::Link, setup: &Setup) -> Result<Box<dyn Source>> {
    Ok(Box::new(Live::open(secrets::hidden(name), link, setup)?))
}

/// Nothing if the name is a file's.
fn open_stream(name: &str, setup: &Setup) -> Option<Result<Box<dyn Source>>> {
    if let Some(description) = name.strip_prefix("gst:") {
        return Some(open_pipeline(name, live::Custom::new(description), setup));
    }
    if let Some(request) = name.strip_prefix("camera:") {
        #[cfg(feature = "camera")]
        return Some(live::camera::Capture::new(request).and_then(|link| live(name, link, setup)));
        #[cfg(not(feature = "camera"))]
        return Some(Err(Error::Usage(format!(
            "camera:{request} needs an Owlight that is built with the camera feature"
        ))));
    }
    Some(Address::parse(name)?.and_then(|address| match &*address.scheme {
        "udp" => live(name, live::Udp::bind(&address)?, setup),
        "srt" => live(name, address.check_passphrase().map(|()| live::Srt(address))?, setup),
        _ if address.is_rtsp() => live(name, live::Rtsp::new(address), setup),
        _ => {
            Err(address.refusal(
                "an input's URL is udp://, rtsp:// or srt://; gst:PIPELINE reads any other",
            ))
        }
    }))
}

fn open_pipeline(name: &str, pipeline: live::Custom, setup: &Setup) -> Result<Box<dyn Source>> {
    let shown = PathBuf::from(secrets::hidden(name));
    if pipeline.is_live(&shown)? {
        return live(name, pipeline, setup);
    }
    Ok(Box::new(Video::open(&shown, Box::new(move || pipeline.build()), setup)?))
}

/// A source, and the timecode that its container states.
type Opened = (Box<dyn Source>, Option<Arc<str>>);

/// A video, a still or a sequence. A file's kind is told by its content.
fn open_file(path: &Path, setup: &Setup) -> Result<Opened> {
    let (device, params) = (&setup.device, &setup.input);
    if let Some(pattern) = pattern_of(path) {
        return Ok((Box::new(sequence::open(path, &pattern, params)?), None));
    }
    let file = peek(path)?;
    let start = file.buffer();
    let is_motion_jpeg = matches!(&*super::extension(path), "mjpg" | "mjpeg");
    let is_picture = image::guess_format(start).is_ok_and(|format| format.reading_enabled());
    if is_picture && !is_motion_jpeg || start.starts_with(&exr::MAGIC) || is_dpx(start) {
        return Ok((Box::new(Still(Some(read_still(path, params.transfer)?))), None));
    }
    if start.starts_with(super::y4m::MAGIC.as_bytes()) {
        return Ok((Box::new(y4m::open(path, file, device)?), None));
    }
    if start.starts_with(b"v=0") {
        return Ok((live(&path.to_string_lossy(), live::Sdp::new(path)?, setup)?, None));
    }
    #[cfg(feature = "film")]
    if let Some(movie) = film::Movie::open(path, start) {
        let timecode = movie.timecode.clone();
        return match movie.decode(path, setup.output.passthrough) {
            Some(source) => Ok((Box::new(source?), timecode)),
            None => Ok((Box::new(Video::file(path, start, setup)?), timecode)),
        };
    }
    Ok((Box::new(Video::file(path, start, setup)?), None))
}

/// Opens a file, with its first bytes in the buffer.
fn peek(path: &Path) -> Result<BufReader<File>> {
    let unreadable = |cause| Error::reading(path, cause);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    if file.fill_buf().map_err(unreadable)?.is_empty() {
        Err(Error::reading(path, "the file is empty"))
    } else {
        Ok(file)
    }
}

fn is_dpx(start: &[u8]) -> bool {
    start.starts_with(b"SDPX") || start.starts_with(b"XPDS")
}

/// `transfer` matters to float plates, which are made linear as they are read.
fn read_still(path: &Path, transfer: Transfer) -> Result<Picture> {
    let (arrival, file) = (Instant::now(), peek(path)?);
    if file.buffer().starts_with(&exr::MAGIC) {
        return exr::read(path, transfer);
    }
    if is_dpx(file.buffer()) {
        #[cfg(feature = "film")]
        return film::read_dpx(path);
        #[cfg(not(feature = "film"))]
        return Err(Error::reading(
            path,
            "DPX needs an Owlight that is built with the film feature",
        ));
    }
    let mut picture = Picture::numbered(Frame::open(path)?, 0, arrival);
    picture.stamp.plate.transfer = Transfer::Srgb;
    Ok(picture)
}

/// The plainest fraction near a positive number: 24000/1001 for 23.976, and 4/3 for 1.3333.
pub(super) fn fraction(value: f32) -> Option<[u32; 2]> {
    let near = |under: u32, step: f64| {
        let over = (f64::from(value) * f64::from(under) / step).round() * step;
        (over >= 1.0 && (over / f64::from(under) / f64::from(value) - 1.0).abs() < 4e-5)
            .then_some([over as u32, under])
    };
    let plain = || (1..=30_000).find_map(|under| near(under, 1.0));
    (value > 0.0 && value < 1e4).then(|| near(1, 1.0).or(near(1001, 1000.0)).or_else(plain))?
}

/// A source, with what the settings and its container say of it.
struct Described {
    source: Box<dyn Source>,
    params: InputParams,
    timecode: Option<Arc<str>>,
}

impl Source for Described {
    fn next(&mut self, patience: Duration) -> Result<Next> {
        let mut next = self.source.next(patience)?;
        if let Next::Picture(picture) = &mut next {
            let (InputParams { transfer, primaries, pixel_aspect, .. }, plate) =
                (&self.params, &mut picture.stamp.plate);
            if *transfer != Transfer::Auto {
                plate.transfer = *transfer;
            }
            if *primaries != Primaries::Auto {
                plate.chromaticities = Some(primaries.chromaticities());
            }
            plate.timecode = plate.timecode.take().or_else(|| self.timecode.clone());
            if let Some(aspect) = fraction(*pixel_aspect) {
                picture.frame = picture.frame.clone().retimed(aspect, picture.frame.format().fps);
            }
        }
        Ok(next)
    }

    fn length(&self) -> Option<u64> {
        self.source.length()
    }

    fn is_still(&self) -> bool {
        self.source.is_still()
    }

    fn resume_without_gpu(&mut self, lost_frames: u64) -> Result<()> {
        self.source.resume_without_gpu(lost_frames)
    }

    fn reception(&self) -> Option<Reception> {
        self.source.reception()
    }

    fn warning(&self) -> Option<&str> {
        self.source.warning()
    }
}

struct Still(Option<Picture>);

impl Source for Still {
    fn next(&mut self, _: Duration) -> Result<Next> {
        Ok(self.0.take().map_or(Next::End, |picture| Next::Picture(picture.into())))
    }

    fn length(&self) -> Option<u64> {
        Some(1)
    }

    fn is_still(&self) -> bool {
        true
    }
}

/// A source whose pictures come from an iterator.
pub(crate) struct Producer {
    items: Receiver<Result<Next>>,
    length: Option<u64>,
    warning: Option<String>,
}

impl Producer {
    pub fn start(
        length: Option<u64>,
        pictures: impl Iterator<Item = Result<Picture>> + Send + 'static,
    ) -> Self {
        Self::with_packets(length, pictures.map(|picture| Ok(Next::Picture(picture?.into()))))
    }

    fn with_packets(
        length: Option<u64>,
        mut items: impl Iterator<Item = Result<Next>> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(READ_AHEAD);
        std::thread::spawn(move || items.all(|item| sender.send(item).is_ok()));
        Self { items: receiver, length, warning: None }
    }
}

impl Source for Producer {
    fn next(&mut self, patience: Duration) -> Result<Next> {
        match self.items.recv_timeout(patience) {
            Ok(item) => item,
            Err(RecvTimeoutError::Timeout) => Ok(Next::NotYet),
            Err(RecvTimeoutError::Disconnected) => Ok(Next::End),
        }
    }

    fn length(&self) -> Option<u64> {
        self.length
    }

    fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }
}
