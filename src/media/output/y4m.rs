//! Raw video, to a file or to standard output.

use std::io::Write;
use std::path::PathBuf;

use super::Sink;
use crate::media::convert::{convert, planar};
use crate::media::{Picture, y4m};
use crate::{Error, Format, Result};

pub(super) struct Writer {
    path: PathBuf,
    open: Option<(Format, Box<dyn Write + Send>)>,
    record: Vec<u8>,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: None, record: Vec::new() }
    }
}

impl Sink for Writer {
    fn write(&mut self, picture: &Picture) -> Result<()> {
        let (source, failed) = (picture.frame.format(), |cause| Error::writing(&self.path, cause));
        let frame = match y4m::holds(source.pixels) {
            true => picture.frame.clone(),
            false => convert(
                &picture.frame,
                planar(source, source.packing().sub_x, source.packing().sub_y),
            )?,
        };
        let (view, format) = (frame.view()?, frame.format());
        let (first, file) = match &mut self.open {
            Some(open) => open,
            None => {
                let mut file = super::create(&self.path).map_err(failed)?;
                file.write_all(y4m::header(format).as_bytes()).map_err(failed)?;
                self.open.insert((*format, file))
            }
        };
        if (first.pixels, first.width, first.height) != (format.pixels, format.width, format.height)
        {
            return Err(Error::writing(
                &self.path,
                "the picture's size or format changes, which Y4M cannot hold",
            ));
        }
        self.record.clear();
        self.record.extend(b"FRAME\n");
        for plane in 0..format.packing().planes() {
            (0..format.plane_size(plane).1).for_each(|y| self.record.extend(view.row(plane, y)));
        }
        file.write_all(&self.record).and_then(|()| file.flush()).map_err(failed)
    }
}
