//! Stores a refreshed piece of evidence as its difference from an earlier version, the base.
//!
//! The first version is stored whole. The base of version n is n without its lowest set bit, as in
//! Subversion's skip-deltas: most bases are recent, and the thousandth version takes ten steps to read.
//! Digests and exports are of the whole text, and know nothing of this.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// No JSON document starts so. The base's `seq` and the difference follow, parted by a space.
const MARK: &str = "delta ";
const LEVEL: i32 = 7;
/// Far more than an attachment may take, so only a damaged blob reaches it.
const MAX_WHOLE_BYTES: u64 = 16 << 20;

/// The stored versions of one piece of evidence.
#[derive(Default)]
pub struct Versions {
    count: u64,
    /// The events that the latest version is built from, the whole one first and itself last.
    path: Vec<u64>,
}

impl Versions {
    /// Adds the version of this event, and gives the event of its base.
    pub fn add(&mut self, seq: u64) -> Option<u64> {
        self.path.truncate(self.count.count_ones() as usize);
        let base = self.path.last().copied();
        self.path.push(seq);
        self.count += 1;
        base
    }
}

/// `None` where the delta would save nothing.
pub fn encode(base: u64, base_body: &str, body: &str) -> Option<String> {
    let compressor = zstd::bulk::Compressor::with_dictionary(LEVEL, base_body.as_bytes());
    let difference = compressor.ok()?.compress(body.as_bytes()).ok()?;
    Some(format!("{MARK}{base} {}", BASE64_STANDARD.encode(difference)))
        .filter(|delta| delta.len() < body.len())
}

/// The base's `seq` and the difference, if the stored body is a delta.
pub fn parse(stored: &str) -> Option<(u64, &str)> {
    let (seq, difference) = stored.strip_prefix(MARK)?.split_once(' ')?;
    Some((seq.parse().ok()?, difference))
}

pub fn decode(base_body: &str, difference: &str) -> Option<String> {
    let difference = BASE64_STANDARD.decode(difference).ok()?;
    let decoder = zstd::Decoder::with_dictionary(&difference[..], base_body.as_bytes()).ok()?;
    std::io::read_to_string(decoder.take(MAX_WHOLE_BYTES)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_is_the_version_without_its_lowest_set_bit() {
        let mut versions = Versions::default();
        assert_eq!(versions.add(0), None);
        for version in 1..2000 {
            assert_eq!(versions.add(version), Some(version & (version - 1)));
        }
    }
}
