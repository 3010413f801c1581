//! Puts a shot's chunks together.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use super::plan::{Plan, Recipe, Shot};
use super::records::Joiner;
use super::yard::{ChunkFiles, Yard, sync_files};
use crate::media::Setup;
use crate::media::join::{Piece, join};
use crate::media::output::Series;
use crate::{Error, Result, files};

/// Merges each shot whose chunks are all there. The status tells of any that fails.
pub(crate) fn merge(yard: &Yard, plan: &Plan, setup: &Setup) {
    let is_ready = |shot: &&Shot| {
        shot.fault.is_none()
            && !yard.is_merged(shot, &plan.recipe)
            && shot.chunks().all(|chunk| yard.is_done(&chunk))
    };
    for shot in plan.shots.iter().filter(is_ready) {
        let merge = |draft: &Path| merge_shot(yard, shot, &plan.recipe, draft, setup);
        let _ = yard.attempt(shot, &yard.merge_marker(shot), merge);
    }
}

fn merge_shot(
    yard: &Yard,
    shot: &Shot,
    recipe: &Recipe,
    draft: &Path,
    setup: &Setup,
) -> Result<()> {
    let chunks: Vec<_> =
        shot.chunks().map(|chunk| ChunkFiles::within(&yard.place_of(&chunk), recipe)).collect();
    let (whole, outputs) = (ChunkFiles::within(draft, recipe), yard.outputs_of(shot, recipe));
    let unwritable = |cause| Error::writing(&outputs.results, cause);

    let mut results = BufWriter::new(File::create(&whole.results).map_err(unwritable)?);
    let (mut joiner, mut pieces) = (Joiner::default(), Vec::new());
    for chunk in &chunks {
        if let Some(frame) = joiner.cross_seam(&chunk.overlap)? {
            setup.say(format_args!(
                "warning: {}: two chunks track frame {frame} differently; a longer --warm-up may close the seam",
                shot.name
            ));
        }
        let times = joiner
            .append(&chunk.results, |line| writeln!(results, "{line}").map_err(unwritable))?;
        pieces.extend(
            chunk.video.clone().filter(|_| !times.is_empty()).map(|file| Piece { file, times }),
        );
    }
    results.flush().map_err(unwritable)?;
    whole.video.iter().try_for_each(|video| join(&pieces, video, setup))?;
    sync_files(draft).map_err(unwritable)?;

    let mut stills = 0;
    for (place, series) in outputs.series().enumerate() {
        stills += gather(chunks.iter().filter_map(|chunk| chunk.series().nth(place)), &series)?;
    }
    // The results come last, and so tell whoever waits for them that the rest is there.
    for (made, output) in
        whole.video.iter().zip(&outputs.video).chain([(&whole.results, &outputs.results)])
    {
        fs::rename(made, output).map_err(|cause| Error::writing(output, cause))?;
    }
    files::replace(&yard.merge_marker(shot), |file| write!(file, "{stills}"))
}

/// Makes the files of the parts those of `whole`, in place of any others. Returns their number.
fn gather(parts: impl Iterator<Item = Series>, whole: &Series) -> Result<usize> {
    let first = whole.path(0);
    let (folder, files): (_, Vec<_>) =
        (first.parent().unwrap_or(&first), parts.flat_map(|part| part.existing()).collect());
    let link = |file: &std::path::PathBuf| {
        let output = folder.join(file.file_name().unwrap_or_default());
        fs::hard_link(file, &output).or_else(|_| fs::copy(file, &output).map(drop))
    };
    fs::create_dir_all(folder)
        .and_then(|()| whole.existing().iter().try_for_each(fs::remove_file))
        .and_then(|()| files.iter().try_for_each(link))
        .map(|()| files.len())
        .map_err(|cause| Error::writing(folder, cause))
}
