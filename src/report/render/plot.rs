//! A chart's lines and labels as coordinates, which the page's template draws as SVG.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::evidence::metrics::Unit;
use crate::report::document::ReportChart;

// The drawing area within the template's view box of 480 by 210.
const LEFT: f64 = 62.0;
const RIGHT: f64 = 470.0;
const TOP: f64 = 42.0;
const BOTTOM: f64 = 188.0;
const LABEL_ROWS: usize = 3;
const LABEL_ROW_HEIGHT: f64 = 13.0;
const LETTER_WIDTH: f64 = 7.0;
const TIME_STEPS: [i64; 16] =
    [1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400];

#[derive(Serialize)]
struct Plot<'a> {
    title: &'a str,
    description: &'a str,
    comparison_name: &'a str,
    area: [f64; 4],
    curve: String,
    comparison: String,
    levels: Vec<(f64, String)>,
    times: Vec<(f64, String)>,
    markers: Vec<Marker<'a>>,
}

#[derive(Serialize)]
struct Marker<'a> {
    x: f64,
    /// Of the label, which ends at the line. `None` when the rows above the chart are full.
    y: Option<f64>,
    label: &'a str,
}

struct PlotScale {
    first: Timestamp,
    last: Timestamp,
    lowest: f64,
    highest: f64,
    step: f64,
}

impl Serialize for ReportChart {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let scale = PlotScale::of(self);
        let steps = ((scale.highest - scale.lowest) / scale.step).round() as u8;
        let levels = (0..=steps).map(|level| scale.lowest + f64::from(level) * scale.step);
        let plot = Plot {
            title: &self.title,
            description: &self.description,
            comparison_name: self.comparison_name,
            area: [LEFT, TOP, RIGHT, BOTTOM],
            curve: scale.path(&self.curve),
            comparison: scale.path(&self.comparison),
            levels: levels.map(|value| (scale.y(value), self.unit.show(value))).collect(),
            times: scale.times(),
            markers: scale.markers(&self.markers),
        };
        plot.serialize(serializer)
    }
}

impl PlotScale {
    fn of(chart: &ReportChart) -> Self {
        let times = chart.curve.iter().map(|(at, _)| *at);
        let (first, last) =
            (times.clone().min().unwrap_or_default(), times.max().unwrap_or_default());
        // A fix is often verified a moment after the last sample.
        let reach = last.duration_since(first) / 4;
        let near =
            chart.markers.iter().map(|(at, _)| *at).filter(|at| at.duration_since(last) <= reach);
        let values = chart.curve.iter().chain(&chart.comparison).filter_map(|(_, value)| *value);
        let (low, high) = values.fold((0.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
        let step = round_step(if high > low { (high - low) / 4.0 } else { 1.0 }, chart.unit);
        let lowest = (low / step).floor() * step;
        let highest = ((high / step).ceil() * step).max(lowest + step);
        Self { first, last: near.fold(last, Timestamp::max), lowest, highest, step }
    }

    fn x(&self, at: Timestamp) -> f64 {
        let whole = self.last.duration_since(self.first).as_secs_f64().max(1e-3);
        tenths(LEFT + at.duration_since(self.first).as_secs_f64() / whole * (RIGHT - LEFT))
    }

    fn y(&self, value: f64) -> f64 {
        tenths(BOTTOM - (value - self.lowest) / (self.highest - self.lowest) * (BOTTOM - TOP))
    }

    /// A gap in the data is a gap in the line, and a lone sample is a dot.
    fn path(&self, points: &[(Timestamp, Option<f64>)]) -> String {
        let run = |run: &[(Timestamp, Option<f64>)]| {
            let places =
                run.iter().filter_map(|(at, v)| Some(format!("{} {}", self.x(*at), self.y((*v)?))));
            format!("M{}h0", Vec::from_iter(places).join("L"))
        };
        points.split(|(_, value)| value.is_none()).filter(|run| !run.is_empty()).map(run).collect()
    }

    fn times(&self) -> Vec<(f64, String)> {
        let (first, last) = (self.first.as_second(), self.last.as_second());
        let min = (last - first) / 5 + 1;
        let step = TIME_STEPS.into_iter().find(|step| *step >= min).unwrap_or(min);
        let format = match step {
            ..60 => "%H:%M:%S",
            60..43_200 => "%H:%M",
            _ => "%m-%d %Hh",
        };
        let seconds = (first.div_euclid(step) + 1..=last.div_euclid(step)).map(|tick| tick * step);
        let ticks = seconds.filter_map(|second| Timestamp::from_second(second).ok());
        let labelled = ticks.map(|at| (self.x(at), at.strftime(format).to_string()));
        labelled
            .filter(|(x, label)| x + label.len() as f64 * LETTER_WIDTH / 2.0 < RIGHT + 10.0)
            .collect()
    }

    fn markers<'a>(&self, markers: &'a [(Timestamp, String)]) -> Vec<Marker<'a>> {
        let mut taken_until = [0.0; LABEL_ROWS];
        let shown = markers.iter().filter(|(at, _)| (self.first..=self.last).contains(at));
        let place = |(at, label): &'a (Timestamp, String)| {
            let x = self.x(*at);
            let begins = x - 3.0 - label.len() as f64 * LETTER_WIDTH;
            // Above every label and line that it would cross.
            let row =
                taken_until.iter().rposition(|until| *until > begins).map_or(0, |row| row + 1);
            let y = taken_until.get_mut(row).map(|until| {
                *until = x;
                TOP - 5.0 - row as f64 * LABEL_ROW_HEIGHT
            });
            Marker { x, y, label }
        };
        shown.map(place).collect()
    }
}

/// The least step of at least this size whose multiples read as round figures.
fn round_step(min: f64, unit: Unit) -> f64 {
    if matches!(unit, Unit::Bytes | Unit::BytesPerSecond) {
        return min.log2().ceil().exp2();
    }
    let power = 10f64.powf(min.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|f| f * power).find(|step| *step >= min).unwrap_or(10.0 * power)
}

fn tenths(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}
