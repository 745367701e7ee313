//! Adapters that fetch telemetry and hand it to the compactors. They only ever read.

pub mod files;
pub mod http;
pub mod input;
#[cfg(test)]
pub mod mock;
pub mod telemetry;

use crate::text::SafeText;

/// The wanted name or, where that is taken, the name with a number after it.
pub fn unique_name(wanted: &str, taken: &mut Vec<SafeText>) -> SafeText {
    let mut name = SafeText::from(wanted);
    for number in 2.. {
        if !taken.contains(&name) {
            break;
        }
        name = format!("{wanted} {number}").into();
    }
    taken.push(name.clone());
    name
}
