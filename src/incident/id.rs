//! Names of incidents and of their parts.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A number that is written with a prefix, and read with or without it.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $noun:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&format!("{}{}", $prefix, self.0))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let lower = text.trim().to_ascii_lowercase();
                let digits = lower.strip_prefix(&$prefix.to_ascii_lowercase()).unwrap_or(&lower);
                digits.parse().map(Self).map_err(|_| {
                    format!("{text:?} is not {} id; they look like {}1", $noun, $prefix)
                })
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }
    };
}

numbered!(IncidentId, "INC-", "an incident");
numbered!(
    /// What a plan cites. It stays the same when the evidence is fetched again.
    EvidenceId,
    "e",
    "an evidence"
);

impl IncidentId {
    /// The stream of events that concern every incident, such as a halt.
    pub const ENGINE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ActionId {
    pub incident: IncidentId,
    pub number: u32,
}

impl fmt::Display for ActionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} action {}", self.incident, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_as_people_type_them() {
        for text in ["INC-142", "inc-0142", " 142"] {
            assert_eq!(text.parse(), Ok(IncidentId(142)));
        }
        assert_eq!("E3".parse(), Ok(EvidenceId(3)));
        assert!("INC-x".parse::<IncidentId>().unwrap_err().contains("look like INC-1"));
    }
}
