//! Raw video, to a file or to standard output.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use super::Sink;
use crate::media::convert::{convert, planar};
use crate::media::{Picture, y4m};
use crate::{Error, Format, Result};

pub(super) struct Writer {
    path: PathBuf,
    open: Option<(Format, BufWriter<Box<dyn Write + Send>>)>,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: None }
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
                let mut file =
                    BufWriter::with_capacity(1 << 18, super::create(&self.path).map_err(failed)?);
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
        file.write_all(b"FRAME\n").map_err(failed)?;
        for plane in 0..format.packing().planes() {
            (0..format.plane_size(plane).1)
                .try_for_each(|y| file.write_all(view.row(plane, y)))
                .map_err(failed)?;
        }
        file.flush().map_err(failed)
    }
}
