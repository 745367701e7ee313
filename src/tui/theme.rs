//! What each meaning looks like. Panes name a tone, never a colour.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow};
use ratatui::style::{Color, Modifier, Style};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::io::input;

const BUILT_IN: [(&str, &str); 6] = [
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("colour-blind", include_str!("../../themes/colour-blind.toml")),
    ("mono", include_str!("../../themes/mono.toml")),
];
/// What stands in for a theme where there are only sixteen colours. For the others, `terminal` does.
const IN_SIXTEEN: [(&str, &str); 3] = [
    ("light", include_str!("../../themes/16/light.toml")),
    ("high-contrast", include_str!("../../themes/16/high-contrast.toml")),
    ("colour-blind", include_str!("../../themes/16/colour-blind.toml")),
];
const MAX_THEME_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Text,
    Faint,
    Strong,
    Accent,
    Link,
    Good,
    Warn,
    Bad,
    Border,
    Focus,
    Selected,
    Badge,
    Attention,
    Alarm,
}

/// How many colours the terminal shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Colours {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "16")]
    Sixteen,
    #[serde(rename = "256")]
    Indexed,
    #[serde(rename = "true")]
    True,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Theme(BTreeMap<Tone, WrittenStyle>);

/// Such as `bold #ffcc00 on black`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct WrittenStyle(Style);

impl Colours {
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        if !variable("NO_COLOR").is_empty() {
            Self::None
        } else if matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit") {
            Self::True
        } else if variable("TERM").contains("256") {
            Self::Indexed
        } else {
            Self::Sixteen
        }
    }
}

impl Theme {
    pub fn style(&self, tone: Tone) -> Style {
        self.0.get(&tone).map_or_else(Style::new, |look| look.0)
    }

    /// The built-in themes and the user's files.
    pub fn names(config_folder: &Path) -> Vec<String> {
        let files = config_folder.join("themes").read_dir().into_iter().flatten().flatten();
        let own = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
        let mut names: Vec<_> = BUILT_IN.iter().map(|(name, _)| name.to_string()).collect();
        names.extend(own.filter(|name| built_in(name).is_none()));
        names
    }

    /// The user's file is laid over the built-in theme of its name, or else over `terminal`.
    pub fn load(name: &str, config_folder: &Path, colours: Colours) -> anyhow::Result<Self> {
        let path = config_folder.join("themes").join(format!("{name}.toml"));
        let plain = built_in("terminal").unwrap_or_default();
        let theme = if path.is_file() {
            let own = read(&path).with_context(|| format!("the theme {}", path.display()))?;
            let mut base = built_in(name).unwrap_or_else(|| plain.clone());
            base.0.extend(own.0);
            base
        } else {
            let names = || Self::names(config_folder).join(", ");
            built_in(name).ok_or_else(|| anyhow!("there is no theme {name:?}; try {}", names()))?
        };
        let is_rich = |colour| matches!(colour, Color::Rgb(..) | Color::Indexed(16..));
        let mut used = theme.0.values().flat_map(|look| [look.0.fg, look.0.bg]).flatten();
        Ok(match colours {
            Colours::None => built_in("mono").unwrap_or_default(),
            Colours::Sixteen if used.any(is_rich) => find(&IN_SIXTEEN, name).unwrap_or(plain),
            Colours::Indexed => theme.indexed(),
            Colours::Sixteen | Colours::True => theme,
        })
    }

    fn indexed(mut self) -> Self {
        for WrittenStyle(style) in self.0.values_mut() {
            (style.fg, style.bg) = (style.fg.map(nearest_indexed), style.bg.map(nearest_indexed));
        }
        self
    }
}

fn built_in(name: &str) -> Option<Theme> {
    find(&BUILT_IN, name)
}

fn find(themes: &[(&str, &str)], name: &str) -> Option<Theme> {
    toml::from_str(themes.iter().find(|(known, _)| *known == name)?.1).ok()
}

fn read(path: &Path) -> anyhow::Result<Theme> {
    let file = std::io::Read::take(input::decode(std::fs::File::open(path)?)?, MAX_THEME_BYTES);
    Ok(toml::from_str(&std::io::read_to_string(file)?)?)
}

/// A colour of xterm's cube or grey ramp, which begin at 16.
fn indexed_rgb(index: u8) -> [u8; 3] {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    match index - 16 {
        cube @ ..216 => [level(cube / 36), level(cube / 6 % 6), level(cube % 6)],
        grey => [8 + 10 * (grey - 216); 3],
    }
}

fn nearest_indexed(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else { return colour };
    let distance = |index: &u8| {
        let channels = indexed_rgb(*index).into_iter().zip([red, green, blue]);
        channels.map(|(have, want)| u32::from(have.abs_diff(want)).pow(2)).sum::<u32>()
    };
    (16..=255).min_by_key(distance).map_or(colour, Color::Indexed)
}

impl TryFrom<String> for WrittenStyle {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let colour = |word: &str| {
            word.parse::<Color>().map_err(|_| {
                format!(
                    "{word:?} is not a colour or an effect; write, say, \"bold red on #202020\""
                )
            })
        };
        let (mut style, mut words) = (Style::new(), text.split_whitespace());
        while let Some(word) = words.next() {
            style = match Modifier::from_name(&word.to_ascii_uppercase()) {
                Some(effect) => style.add_modifier(effect),
                None if word == "on" => style.bg(colour(words.next().unwrap_or_default())?),
                None => style.fg(colour(word)?),
            };
        }
        Ok(Self(style))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_theme_names_every_tone() {
        for (name, text) in BUILT_IN.iter().chain(&IN_SIXTEEN) {
            let theme: Theme = toml::from_str(text).unwrap();
            assert_eq!(theme.0.len(), Tone::Alarm as usize + 1, "{name}");
        }
    }

    /// As WCAG 2 defines it.
    fn contrast(style: Style) -> f64 {
        let luminance = |colour| {
            let channels = match colour {
                Some(Color::Rgb(red, green, blue)) => [red, green, blue],
                Some(Color::Indexed(index)) => indexed_rgb(index),
                other => panic!("{other:?} is up to the terminal"),
            };
            let [red, green, blue] = channels.map(|channel| match f64::from(channel) / 255.0 {
                dark @ ..=0.04045 => dark / 12.92,
                light => ((light + 0.055) / 1.055).powf(2.4),
            });
            0.2126 * red + 0.7152 * green + 0.0722 * blue
        };
        let ratio = (luminance(style.fg) + 0.05) / (luminance(style.bg) + 0.05);
        ratio.max(ratio.recip())
    }

    #[test]
    fn text_has_enough_contrast_on_a_selected_row_too() {
        let folder = tempfile::tempdir().unwrap();
        let themes = [("dark", 4.5), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 7.0)];
        for (name, min) in themes {
            for colours in [Colours::True, Colours::Indexed] {
                let theme = Theme::load(name, folder.path(), colours).unwrap();
                for (tone, WrittenStyle(own)) in
                    theme.0.iter().filter(|(tone, _)| **tone != Tone::Border)
                {
                    let plain = theme.style(Tone::Text).patch(*own);
                    let selected =
                        own.bg.is_none().then(|| plain.patch(theme.style(Tone::Selected)));
                    for ratio in selected.into_iter().chain([plain]).map(contrast) {
                        assert!(ratio >= min, "{name} in {colours:?}: {tone:?} has {ratio:.2}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_theme_shrinks_to_the_terminals_colours() {
        let folder = tempfile::tempdir().unwrap();
        let bad =
            |colours| Theme::load("dark", folder.path(), colours).unwrap().style(Tone::Bad).fg;
        assert!(matches!(bad(Colours::True), Some(Color::Rgb(..))));
        assert!(matches!(bad(Colours::Indexed), Some(Color::Indexed(_))));
        assert_eq!(bad(Colours::Sixteen), Some(Color::LightRed));
        assert_eq!(bad(Colours::None), None);
        let safe = Theme::load("colour-blind", folder.path(), Colours::Sixteen).unwrap();
        assert_eq!(safe.style(Tone::Good).fg, Some(Color::LightCyan));
    }

    #[test]
    fn a_users_file_is_laid_over_the_default_and_its_mistakes_are_named() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("themes")).unwrap();
        let load = |text: &str| {
            std::fs::write(folder.path().join("themes/mine.toml"), text).unwrap();
            Theme::load("mine", folder.path(), Colours::True).map_err(|error| format!("{error:#}"))
        };
        let theme = load("\u{feff}bad = \"bold magenta\"\r\n").unwrap();
        assert_eq!(theme.style(Tone::Bad), Style::new().magenta().bold());
        assert_eq!(theme.style(Tone::Good).fg, Some(Color::Green));
        let error = load("\nbad = \"blod\"").unwrap_err();
        assert!(["mine.toml", "line 2", "\"blod\""].iter().all(|part| error.contains(part)));
        let missing = Theme::load("drak", folder.path(), Colours::True).unwrap_err().to_string();
        assert!(missing.contains("dark, light") && missing.contains("mine"));
    }
}
