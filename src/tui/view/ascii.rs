//! For terminals and fonts that have only ASCII to draw with. Text in other scripts is left alone.

use ratatui::buffer::Buffer;

const STAND_INS: [(&str, char); 19] = [
    ("╭╮╰╯├┏┓┗┛", '+'),
    ("─╌", '-'),
    ("━", '='),
    ("│┃", '|'),
    ("┊▒", ':'),
    ("▁", '_'),
    ("▂·•", '.'),
    ("▃▄", 'o'),
    ("▅▆", 'O'),
    ("▇█■", '#'),
    ("▓", 'X'),
    ("›▸→", '>'),
    ("▾↓", 'v'),
    ("↑▲Δ", '^'),
    ("…", '~'),
    ("×✗", 'x'),
    ("✓", '+'),
    ("┄", '~'),
    ("●", '@'),
];

pub fn convert(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        if let Some((_, plain)) = STAND_INS.iter().find(|(drawn, _)| drawn.contains(cell.symbol()))
        {
            cell.set_char(*plain);
        }
    }
}
