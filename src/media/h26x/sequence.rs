//! Walks a sequence parameter set as far as its range flag: H.264 §7.3.2.1.1 and H.265 §7.3.2.2.
//!
//! The crates that parse all of an H.265 set panic on some damaged ones, which a radio link delivers.

use super::Codec;

/// Nothing if the set is damaged.
pub(super) fn is_full_range(codec: Codec, unit: &[u8]) -> Option<bool> {
    let mut bits = Bits { rest: unit, byte: 0, unread: 0, zeros: 0 };
    match codec {
        Codec::H264 => bits.skip_h264_coding()?,
        Codec::H265 => bits.skip_h265_coding()?,
    }
    // Both go on with the same optional hints for a display.
    if !bits.flag()? {
        return Some(false);
    }
    let has_free_aspect = bits.flag()? && bits.fixed(8)? == 255;
    bits.skip(if has_free_aspect { 32 } else { 0 })?;
    bits.if_flagged(|overscan| overscan.skip(1))?;
    // The flag follows three bits that name a television standard.
    Some(bits.flag()? && bits.fixed(4)? & 1 == 1)
}

struct Bits<'a> {
    rest: &'a [u8],
    byte: u8,
    unread: u32,
    /// Zero bytes in a row. A 3 after two of them only keeps a start code from forming.
    zeros: u32,
}

impl Bits<'_> {
    fn flag(&mut self) -> Option<bool> {
        while self.unread == 0 {
            self.byte = *self.rest.split_off_first()?;
            self.unread = if self.zeros == 2 && self.byte == 3 { 0 } else { 8 };
            self.zeros = if self.byte == 0 { 2.min(self.zeros + 1) } else { 0 };
        }
        self.unread -= 1;
        Some(self.byte >> self.unread & 1 == 1)
    }

    fn fixed(&mut self, count: u64) -> Option<u64> {
        (0..count).try_fold(0, |sum, _| Some(sum << 1 | u64::from(self.flag()?)))
    }

    fn skip(&mut self, count: u64) -> Option<()> {
        self.fixed(count).map(drop)
    }

    /// An exponential Golomb code.
    fn number(&mut self) -> Option<u64> {
        let zeros = (0..32).find(|_| self.flag() != Some(false))?;
        Some((1 << zeros) - 1 + self.fixed(zeros)?)
    }

    fn skip_numbers(&mut self, count: u64) -> Option<()> {
        (0..count).try_for_each(|_| self.number().map(drop))
    }

    fn if_flagged(&mut self, part: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        if self.flag()? { part(self) } else { Some(()) }
    }

    fn skip_h264_coding(&mut self) -> Option<()> {
        let [_header, profile, _constraints, _level] = (self.fixed(32)? as u32).to_be_bytes();
        let _id = self.number()?;
        if !matches!(profile, 66 | 77 | 88) {
            let is_444 = self.number()? == 3;
            self.skip(is_444.into())?;
            self.skip_numbers(2)?; // Depths.
            self.skip(1)?;
            self.if_flagged(|bits| bits.skip_h264_scaling(if is_444 { 12 } else { 8 }))?;
        }
        let _frame_number_bits = self.number()?;
        match self.number()? {
            0 => self.skip_numbers(1)?,
            1 => {
                self.skip(1)?;
                self.skip_numbers(2)?;
                let cycle = self.number()?;
                self.skip_numbers(cycle)?;
            }
            _ => {}
        }
        let (_references, _has_gaps) = (self.number()?, self.flag()?);
        self.skip_numbers(2)?; // The size.
        let has_fields = !self.flag()?;
        self.skip(1 + u64::from(has_fields))?;
        self.if_flagged(|crop| crop.skip_numbers(4))
    }

    /// A list ends early when its steps add up to a weight of 0.
    fn skip_h264_scaling(&mut self, lists: usize) -> Option<()> {
        for list in 0..lists {
            let mut weight = if self.flag()? { 8_u8 } else { 0 };
            for _ in 0..if list < 6 { 16 } else { 64 } {
                if weight == 0 {
                    break;
                }
                let code = self.number()?;
                let step = code.div_ceil(2) as u8;
                weight =
                    weight.wrapping_add(if code % 2 == 1 { step } else { step.wrapping_neg() });
            }
        }
        Some(())
    }

    fn skip_h265_coding(&mut self) -> Option<()> {
        const PROFILE: u64 = 88;
        const LEVEL: u64 = 8;
        self.skip(20)?; // The header, and the video parameter set's id.
        let sublayers = self.fixed(3)?;
        self.skip(1 + PROFILE + LEVEL)?;
        if sublayers > 0 {
            // For each of eight: whether it has a profile, and a level, of its own.
            let flags = self.fixed(16)?;
            let count = |mask: u64| u64::from((flags & mask).count_ones());
            self.skip(PROFILE * count(0xaaaa) + LEVEL * count(0x5555))?;
        }
        let (_id, is_444) = (self.number()?, self.number()? == 3);
        self.skip(is_444.into())?;
        self.skip_numbers(2)?; // The size.
        self.if_flagged(|crop| crop.skip_numbers(4))?;
        self.skip_numbers(2)?; // Depths.
        let order_bits = self.number()? + 4;
        let buffers = if self.flag()? { sublayers + 1 } else { 1 };
        self.skip_numbers(3 * buffers + 6)?; // Each one's limits, and the sizes of blocks.
        self.if_flagged(|scaling| scaling.if_flagged(Self::skip_h265_scaling))?;
        self.skip(2)?;
        self.if_flagged(|pcm| pcm.skip(8).and(pcm.skip_numbers(2)).and(pcm.skip(1)))?;
        self.skip_h265_references()?;
        self.if_flagged(|long_term| {
            (0..long_term.number()?).try_for_each(|_| long_term.skip(order_bits + 1))
        })?;
        self.skip(2)
    }

    fn skip_h265_scaling(&mut self) -> Option<()> {
        for (lists, weights) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
            for _ in 0..lists {
                let is_explicit = self.flag()?;
                self.skip_numbers(if is_explicit { weights } else { 1 })?;
            }
        }
        Some(())
    }

    /// Each set of reference pictures is listed, or picks from the one before and one more.
    fn skip_h265_references(&mut self) -> Option<()> {
        let mut pictures = 0;
        for set in 0..self.number()? {
            if set > 0 && self.flag()? {
                let (_sign, _shift) = (self.flag()?, self.number()?);
                let mut is_picked = || Some(self.flag()? || self.flag()?);
                pictures =
                    (0..=pictures).try_fold(0, |sum, _| Some(sum + u64::from(is_picked()?)))?;
            } else {
                pictures = self.number()? + self.number()?;
                (0..pictures).try_for_each(|_| self.number().and(self.skip(1)))?;
            }
        }
        Some(())
    }
}
