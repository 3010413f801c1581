//! The mapping of one pixel.

use super::Plan;
use super::exposure::Exposure;
use crate::enhance::chroma_peak;
use crate::frame::{Coding, Yuv};
use crate::math::{clamp, exp2, log2, max};

/// Where the highlight shoulder starts.
const KNEE: f32 = 0.72;

/// Pulls a pixel towards the wide mean where the two differ by no more than quantisation explains.
#[inline(always)]
pub fn debanded(plan: &Plan, exposure: &Exposure, clean: Yuv, wide: Yuv) -> Yuv {
    let pulled = |own: f32, wide: f32, step: f32, banding: f32| {
        own + (wide - own) * clamp(1.67 - (wide - own).abs() * (1.33 / step), 0.0, 1.0) * banding
    };
    // Black bars stay black.
    let banding = if clean.y > plan.common.bar_level { exposure.banding } else { 0.0 };
    Yuv {
        y: pulled(clean.y, wide.y, plan.steps[0], banding),
        u: pulled(clean.u, wide.u, plan.steps[1], 1.0),
        v: pulled(clean.v, wide.v, plan.steps[1], 1.0),
    }
}

/// The Retinex step: the gain that takes a pixel's illumination part of the way to the key's.
#[inline(always)]
pub fn gain(plan: &Plan, exposure: &Exposure, light: f32) -> f32 {
    let relative = light * exposure.inverse_key;
    let power = if relative < 1.0 { exposure.lift } else { exposure.compression };
    clamp(exposure.gain * exp2(-power * log2(relative * 0.95 + 0.05)), 1.0, plan.max_gain)
}

/// With no veil and a gain of 1 this returns `raw`, so daylight passes unchanged.
#[inline(always)]
pub fn mapped(
    plan: &Plan,
    exposure: &Exposure,
    coding: &Coding,
    raw: Yuv,
    clean: Yuv,
    veil: f32,
    gain: f32,
) -> Yuv {
    let stretch = exposure.stretch(veil);
    let pixel = raw.towards(clean, clamp((gain * stretch - 1.0) * 0.5, 0.0, 1.0));
    let [veil_u, veil_v] = exposure.veil_chroma;
    let pixel = Yuv { y: max(pixel.y - veil, 0.0), u: pixel.u - veil_u, v: pixel.v - veil_v }
        .scaled(stretch);

    // The shoulder brings the largest channel's ceiling back to white. It scales all channels
    // alike, so a red lamp stays red and no larger than it was.
    let excess = max((pixel.y + chroma_peak(coding, pixel)) * gain - KNEE, 0.0);
    let room = max(gain * (1.0 - veil) * stretch, 1.0) - KNEE;
    let bend = room + excess * (room * (1.0 / (1.0 - KNEE)) - 1.0);
    let gain = if excess > 0.0 {
        gain * (KNEE * bend + excess * room) / (bend * (KNEE + excess))
    } else {
        gain
    };

    // Gain would make dim lamplight garish and turn chroma's last bit into blotches.
    let (doubt, added) =
        (plan.steps[1] + 0.35 * (pixel.u.abs() + pixel.v.abs()), max(gain - 1.0, 0.0));
    let saturation = 1.0 - (doubt - 0.05 * pixel.y) * added / ((pixel.y + doubt) * (added + 1.0));
    Yuv { y: pixel.y * gain, ..pixel.scaled(gain * saturation) }
}
