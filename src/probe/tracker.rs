//! Follows balls from frame to frame, and gives each a lasting id.

use nalgebra::Vector2;

use super::edges::Ring;
use super::ellipse::Ellipse;
use super::fit::{Evidence, Fit, Prior};
use super::{Kernels, Probe, ProbeParams};
use crate::Result;
use crate::backend::cpu::Simd;
use crate::frame::Format;
use crate::pyramid::LEVELS;

/// While every ball is held, the frame is searched for new ones this often.
const SEARCH_PERIOD: u64 = 8;
/// A ball that is gone for longer than this comes back with a new id.
const MEMORY_FRAMES: u32 = 120;
/// The support that starts a track, and that keeps one.
const TO_START: f32 = 0.5;
const TO_KEEP: f32 = 0.25;

struct Track {
    id: u32,
    fit: Fit,
    velocity: Vector2<f32>,
    /// Frames since the ball was last seen.
    missing: u32,
}

impl Track {
    fn expected(&self) -> Ellipse {
        let centre = self.fit.outline.centre + self.velocity * self.missing.min(4) as f32;
        Ellipse { centre, ..self.fit.outline }
    }

    fn seen_at(&mut self, fit: Fit) {
        self.velocity = (fit.outline.centre - self.fit.outline.centre) / self.missing.max(1) as f32;
        (self.fit, self.missing) = (fit, 0);
    }
}

pub(crate) struct Tracker<K> {
    kernels: K,
    simd: Simd,
    format: Format,
    radii: [f32; 2],
    most: usize,
    tracks: Vec<Track>,
    next_id: u32,
}

impl<K: Kernels> Tracker<K> {
    pub fn new(kernels: K, format: &Format, params: &ProbeParams) -> Self {
        Self {
            kernels,
            simd: Simd::available()[0],
            format: *format,
            radii: params.radii(format),
            most: params.max_count as usize,
            tracks: Vec::new(),
            next_id: 0,
        }
    }

    pub fn advance(&mut self, pyramid: &K::Pyramid, frame: u64) -> Result<Vec<Probe>> {
        self.tracks.iter_mut().for_each(|track| track.missing += 1);
        self.tracks.retain(|track| track.missing <= MEMORY_FRAMES);
        self.follow(pyramid)?;
        let just_lost = self.tracks.iter().any(|track| (1..=3).contains(&track.missing));
        let held = self.held().count();
        if held < self.most && (held == 0 || just_lost || frame.is_multiple_of(SEARCH_PERIOD)) {
            self.search(pyramid)?;
        }
        let probe = |track: &Track| {
            let (outline, (axes, angle)) = (track.fit.outline, track.fit.outline.axes());
            let confidence = track.fit.confidence();
            Probe {
                id: track.id,
                x: outline.centre.x,
                y: outline.centre.y,
                radius: outline.radius(),
                axes,
                angle,
                confidence,
            }
        };
        Ok(self.held().map(probe).collect())
    }

    fn held(&self) -> impl Iterator<Item = &Track> {
        self.tracks.iter().filter(|track| track.missing == 0)
    }

    fn follow(&mut self, pyramid: &K::Pyramid) -> Result<()> {
        let recent: Vec<_> =
            (0..self.tracks.len()).filter(|&at| self.tracks[at].missing == 1).collect();
        let known_shape = Prior { elongation: [0.0; 2], stiffness: 30.0 };
        let guesses: Vec<_> =
            recent.iter().map(|&at| (self.tracks[at].expected(), known_shape)).collect();
        for (at, fit) in recent.into_iter().zip(self.measure(pyramid, &guesses, TO_KEEP)?) {
            let radius = self.tracks[at].fit.outline.radius();
            let same_size = |fit: &Fit| (fit.outline.radius() / radius - 1.0).abs() < 0.12;
            let free = |fit: &Fit| {
                !self.held().any(|other| other.fit.outline.resembles(&fit.outline, 0.2))
            };
            if let Some(fit) = fit.filter(same_size).filter(free) {
                self.tracks[at].seen_at(fit);
            }
        }
        Ok(())
    }

    fn search(&mut self, pyramid: &K::Pyramid) -> Result<()> {
        let mut circles = self.kernels.search(pyramid, self.most)?;
        circles.retain(|circle| !self.held().any(|track| track.fit.outline.overlaps(circle)));
        let guesses: Vec<_> =
            circles.into_iter().map(|circle| (circle, self.perspective(&circle))).collect();
        let mut fits: Vec<_> =
            self.measure(pyramid, &guesses, TO_START)?.into_iter().flatten().collect();
        // Largest first: a ball reflects circles, and is not inside any.
        fits.sort_by(|a, b| b.outline.radius().total_cmp(&a.outline.radius()));
        let mut balls: Vec<Fit> = Vec::new();
        for fit in fits {
            if !balls
                .iter()
                .chain(self.held().map(|track| &track.fit))
                .any(|other| other.outline.overlaps(&fit.outline))
            {
                balls.push(fit);
            }
        }
        balls.sort_by(|a, b| b.confidence().total_cmp(&a.confidence()));
        balls.truncate(self.most - self.held().count());
        balls.into_iter().for_each(|fit| self.adopt(fit));
        Ok(())
    }

    /// Gives a ball the id of the nearest missing one of its size, or a new id.
    fn adopt(&mut self, fit: Fit) {
        let distance = |track: &&mut Track| track.expected().reach(fit.outline.centre);
        let candidates = self.tracks.iter_mut().filter(|track| {
            let growth = (fit.outline.radius() / track.fit.outline.radius()).ln().abs();
            track.missing > 0
                && growth < 0.2 + 0.01 * track.missing as f32
                && distance(track) < 3.0 + track.missing as f32
        });
        match candidates.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            Some(track) => track.seen_at(fit),
            None => {
                self.tracks.push(Track {
                    id: self.next_id,
                    fit,
                    velocity: Vector2::zeros(),
                    missing: 0,
                });
                self.next_id += 1;
            }
        }
    }

    /// Off the lens axis a ball is stretched away from the frame's middle, most by a wide lens.
    fn perspective(&self, circle: &Ellipse) -> Prior {
        let Format { width, height, .. } = self.format;
        let middle = Vector2::new(width as f32 - 1.0, height as f32 - 1.0) / 2.0;
        let away = (circle.centre - middle).component_mul(&Vector2::new(self.format.aspect(), 1.0));
        let away = away / (0.6 * (width as f32 * self.format.aspect()).max(height as f32));
        Prior {
            elongation: [(away.x * away.x - away.y * away.y) / 4.0, away.x * away.y / 2.0],
            stiffness: 1.0,
        }
    }

    /// Fits each guess in a wide band on a coarse level, and then in a narrow one on a fine level.
    fn measure(
        &mut self,
        pyramid: &K::Pyramid,
        guesses: &[(Ellipse, Prior)],
        least: f32,
    ) -> Result<Vec<Option<Fit>>> {
        if guesses.is_empty() {
            return Ok(Vec::new());
        }
        let simd = self.simd;
        let level = |outline: &Ellipse, most: f32| {
            ((outline.radius() / most).log2().ceil().max(0.0) as usize).min(LEVELS - 1)
        };
        let rings: Vec<_> = guesses
            .iter()
            .map(|(guess, _)| Ring::around(guess, level(guess, 90.0), 0.22, 0.3))
            .collect();
        let edges = self.kernels.edges(pyramid, &rings)?;
        let wanted = |fit: &Fit| {
            fit.support >= 0.8 * least
                && (0.95 * self.radii[0]..=1.05 * self.radii[1]).contains(&fit.outline.radius())
        };
        let mut fits: Vec<_> = (guesses.iter().zip(&rings).zip(edges))
            .map(|(((guess, prior), ring), edges)| {
                Evidence::new(simd, guess, ring, edges).search(*prior, least).filter(wanted)
            })
            .collect();

        let rings: Vec<_> = fits
            .iter()
            .flatten()
            .map(|fit| Ring::around(&fit.outline, level(&fit.outline, 200.0), 0.1, 0.1))
            .collect();
        if !rings.is_empty() {
            let edges = self.kernels.edges(pyramid, &rings)?;
            for ((fit, ring), edges) in fits.iter_mut().flatten().zip(&rings).zip(edges) {
                let polished = Evidence::new(simd, &fit.outline, ring, edges)
                    .polish(Prior { elongation: [0.0; 2], stiffness: 10.0 });
                // A soft rim is clearer on the coarse level, and then that fit stands.
                if let Some(polished) =
                    polished.filter(|polished| polished.support > 0.6 * fit.support)
                {
                    *fit = Fit {
                        outline: polished.outline,
                        support: polished.support.max(fit.support),
                    };
                }
            }
        }
        Ok(fits
            .into_iter()
            .map(|fit| fit.filter(|fit| fit.support.min(fit.confidence()) >= least))
            .collect())
    }
}
