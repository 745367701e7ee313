//! The one pass over every text. It finds the places that a rule should look at.

use std::sync::LazyLock;

use super::keys::{FORMATS, KeyFormat};
use super::phrases::PHRASES;
use super::scan::ByteRange;

/// Every name that `names::kind_of` accepts in running text holds one of these.
const NAMES: &str = "pass pwd psw _pw .pw -pw dpw tpw bpw pw= pw: pw\" secret token cred key auth cookie \
    sess sid= sid: sid\" sig= signature salt jwt bearer _pat psk dsn honeycomb dockerc";

/// How many places of a text are looked at together.
const LANES: usize = 32;

#[derive(Clone, Copy)]
pub enum Hint {
    Name,
    Key(&'static KeyFormat),
    WebToken,
    Pem,
    Basic,
    /// The `code` of an OAuth callback.
    Code,
    /// A word that can belong to a Kubernetes Secret.
    Manifest,
    /// An index into `PHRASES`.
    Phrase(usize),
    /// An `@` that is percent-encoded.
    EncodedAddress,
}

struct Literal {
    bytes: &'static [u8],
    has_case: bool,
    hint: Hint,
}

/// Literals by the low five bits of their first three bytes, which are the same in either case.
/// A look-up a byte is faster than a regular expression, and needs no compiling.
struct HintTable {
    /// For each first two bytes, a bit for each third. It is small enough to stay in the cache.
    third_bytes: [u32; 1 << 10],
    /// The same one byte further on. It rules out most words that only start like a literal.
    fourth_bytes: [u32; 1 << 10],
    /// An index into `groups`, whose first is empty.
    starts: Box<[u16; 1 << 15]>,
    groups: Vec<Vec<Literal>>,
}

#[inline(always)]
fn low_bits(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |bits, byte| bits << 5 | usize::from(byte & 31))
}

static TABLE: LazyLock<HintTable> = LazyLock::new(|| {
    let mut table = HintTable {
        third_bytes: [0; _],
        fourth_bytes: [0; _],
        starts: Box::new([0; _]),
        groups: vec![Vec::new()],
    };
    let mut add = |literals: &'static str, has_case, hint| {
        for bytes in literals.split_whitespace().map(str::as_bytes) {
            table.third_bytes[low_bits(&bytes[..2])] |= 1 << low_bits(&bytes[2..3]);
            table.fourth_bytes[low_bits(&bytes[1..3])] |=
                bytes.get(3).map_or(u32::MAX, |fourth| 1 << (fourth & 31));
            let group = &mut table.starts[low_bits(&bytes[..3])];
            if *group == 0 {
                *group = table.groups.len() as u16;
                table.groups.push(Vec::new());
            }
            table.groups[usize::from(*group)].push(Literal { bytes, has_case, hint });
        }
    };
    add(NAMES, false, Hint::Name);
    add("eyJ", true, Hint::WebToken);
    add("BEGIN", true, Hint::Pem);
    add("Basic", true, Hint::Basic);
    add("?code= &code=", true, Hint::Code);
    add("Secret secret stringData StringData", true, Hint::Manifest);
    add("%40 %2540", true, Hint::EncodedAddress);
    FORMATS.iter().for_each(|format| add(format.prefixes, true, Hint::Key(format)));
    for (index, phrase) in PHRASES.iter().enumerate() {
        add(phrase.hints, false, Hint::Phrase(index));
    }
    table
});

/// Calls `visit` for each hint, in order. Hints can overlap.
pub fn for_each(text: &[u8], mut visit: impl FnMut(Hint, ByteRange)) {
    let table = &*TABLE;
    for from in (0..text.len().saturating_sub(2)).step_by(LANES) {
        let mut positions = table.positions_from(text, from);
        while positions != 0 {
            let at = from + positions.trailing_zeros() as usize;
            positions &= positions - 1;
            let rest = &text[at..];
            let Some(start) = rest.first_chunk::<3>() else { break };
            let fourth = rest.get(3).map_or(0, |fourth| fourth & 31);
            if table.fourth_bytes[low_bits(&start[1..])] >> fourth & 1 == 0 {
                continue;
            }
            for literal in &table.groups[usize::from(table.starts[low_bits(start)])] {
                if literal.starts(rest) {
                    visit(literal.hint, at..at + literal.bytes.len());
                }
            }
        }
    }
}

impl HintTable {
    /// A bit for each of the next places at which a literal may start.
    #[inline(always)]
    fn positions_from(&self, text: &[u8], from: usize) -> u32 {
        let mut padded = [0; LANES + 2];
        // Near the end, the last whole chunk is taken, and what was seen already is dropped.
        let start = from.min(text.len().saturating_sub(padded.len()));
        let chunk = text[start..].first_chunk().unwrap_or_else(|| {
            padded[..text.len()].copy_from_slice(text);
            &padded
        });
        self.positions_in(chunk) >> (from - start)
    }

    /// With no branch for each byte, the processor looks up several at once.
    #[inline(always)]
    fn positions_in(&self, bytes: &[u8; LANES + 2]) -> u32 {
        let pairs: [u16; LANES] = std::array::from_fn(|at| {
            u16::from(bytes[at] & 31) << 5 | u16::from(bytes[at + 1] & 31)
        });
        let mut positions = 0;
        for at in (0..LANES).rev() {
            let thirds = self.third_bytes[usize::from(pairs[at]) % self.third_bytes.len()];
            positions = positions * 2 + (thirds >> (bytes[at + 2] & 31) & 1);
        }
        positions
    }
}

impl Literal {
    #[inline(always)]
    fn starts(&self, text: &[u8]) -> bool {
        let last = self.bytes.len() - 1;
        // Most are ruled out by their last byte.
        text.get(last).is_some_and(|byte| (byte ^ self.bytes[last]) & !0x20 == 0)
            && match self.has_case {
                true => text[..=last] == *self.bytes,
                false => text[..=last].eq_ignore_ascii_case(self.bytes),
            }
    }
}
