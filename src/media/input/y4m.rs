//! Raw video, read straight into the memory that the device reads.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::Instant;

use super::Producer;
use crate::backend::Pool;
use crate::media::{Picture, y4m};
use crate::{Device, Error, Frame, Result};

pub(super) fn open(path: &Path, mut file: BufReader<File>, device: &Device) -> Result<Producer> {
    let path = path.to_owned();
    let header = line(&mut file).map_err(|cause| Error::reading(&path, cause))?;
    let format = y4m::parse(&header).map_err(|cause| Error::reading(&path, cause))?;
    let layout = y4m::layout(&format);
    let pool = Pool::new(device.processor.clone(), layout.size(&format));
    let length = file
        .get_ref()
        .metadata()
        .ok()
        .map(|file| file.len() / (layout.size(&format) + "FRAME\n".len()) as u64);

    let mut read = move |number: u64| -> Result<Option<Picture>> {
        let arrival = Instant::now();
        let damaged = |cause: io::Error| match cause.kind() {
            io::ErrorKind::UnexpectedEof => {
                Error::reading(&path, format!("it is cut short in frame {number}"))
            }
            _ => Error::reading(&path, cause),
        };
        match line(&mut file).map_err(damaged)? {
            marker if marker.is_empty() => return Ok(None),
            marker if marker.starts_with("FRAME") => {}
            _ => return Err(Error::reading(&path, format!("frame {number} is damaged"))),
        }
        let mut bytes = pool.lease();
        file.read_exact(bytes.as_mut()).map_err(damaged)?;
        Ok(Some(Picture::numbered(Frame::new(format, layout, bytes)?, number, arrival)))
    };
    Ok(Producer::start(
        length.filter(|&length| length > 0),
        (0..).map_while(move |number| read(number).transpose()),
    ))
}

fn line(file: &mut BufReader<File>) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.take(1024).read_until(b'\n', &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
