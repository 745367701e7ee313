//! The README's picture: the demo's screen, cell by cell, as SVG.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use vt100::{Cell, Color, Screen};

use crate::screen::Home;
use crate::terminal::Terminal;

const SIZE: (u16, u16) = (132, 38);
const CELL: (u16, u16) = (9, 18);
/// The columns of the first line that name whoever took the picture. They are left blank.
const USER_NAME: Range<u16> = 17..64;

pub fn print(binary: &Path) -> Result<()> {
    let home = Home::new(binary, "[tui]\ntheme = \"dark\"\ncolours = \"true\"\n")?;
    let terminal = Terminal::start(&home.command(&["demo", "slow-dependency"]), SIZE)?;
    terminal.wait_for("needs a decision")?;
    // The evidence is fetched again meanwhile, and its curves then show more of the trouble.
    terminal.wait_for("9:47")?;
    print!("{}", svg(&terminal.screen())?);
    Ok(())
}

fn svg(screen: &Screen) -> Result<String> {
    let (width, height) = (SIZE.0 * CELL.0, SIZE.1 * CELL.1);
    let page = screen.cell(0, 0).map(Cell::bgcolor).unwrap_or_default();
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"-8 -8 {0} {1}\" font-size=\"15\" \
         font-family=\"'DejaVu Sans Mono',Menlo,Consolas,monospace\">\n\
         <rect x=\"-8\" y=\"-8\" width=\"{0}\" height=\"{1}\" rx=\"8\" fill=\"{2}\"/>\n",
        width + 16,
        height + 16,
        colour(page)
    );
    for row in 0..SIZE.1 {
        let columns = (0..SIZE.0).filter(|x| row > 0 || !USER_NAME.contains(x));
        let cells =
            Vec::from_iter(columns.filter_map(|x| Some((x * CELL.0, screen.cell(row, x)?))));
        let y = row * CELL.1;
        for run in cells
            .chunk_by(|a, b| a.1.bgcolor() == b.1.bgcolor())
            .filter(|run| run[0].1.bgcolor() != page)
        {
            let (x, length, fill) =
                (run[0].0, run.len() * usize::from(CELL.0), colour(run[0].1.bgcolor()));
            writeln!(
                svg,
                r#"<rect x="{x}" y="{y}" width="{length}" height="{}" fill="{fill}"/>"#,
                CELL.1
            )?;
        }
        // Every character is placed by itself, so that columns align in any font.
        let inked = Vec::from_iter(
            cells.into_iter().filter(|(_, cell)| !cell.contents().trim().is_empty()),
        );
        for run in inked.chunk_by(|a, b| (a.1.fgcolor(), a.1.bold()) == (b.1.fgcolor(), b.1.bold()))
        {
            let places = Vec::from_iter(run.iter().map(|(x, _)| x.to_string())).join(" ");
            let text = String::from_iter(run.iter().map(|(_, cell)| cell.contents()))
                .replace('&', "&amp;")
                .replace('<', "&lt;");
            let (fill, weight) = (
                colour(run[0].1.fgcolor()),
                if run[0].1.bold() { r#" font-weight="bold""# } else { "" },
            );
            writeln!(
                svg,
                r#"<text x="{places}" y="{}" fill="{fill}"{weight}>{text}</text>"#,
                y + 14
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}

fn colour(colour: Color) -> String {
    match colour {
        Color::Rgb(red, green, blue) => format!("#{red:02x}{green:02x}{blue:02x}"),
        Color::Default | Color::Idx(_) => "grey".to_owned(),
    }
}
