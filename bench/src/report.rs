//! Holds the figures against their targets, as a table and as a chart.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

struct Target {
    work: String,
    figure: f64,
    goal: Goal,
}

impl Target {
    /// 1 where the goal is just reached.
    fn margin(&self) -> f64 {
        match self.goal {
            Goal::AtLeast(least) => self.figure / least,
            Goal::AtMost(most) => most / self.figure,
        }
    }

    fn goal(&self) -> String {
        match self.goal {
            Goal::AtLeast(least) => format!("at least {least}"),
            Goal::AtMost(most) => format!("at most {most}"),
        }
    }
}

#[derive(Default)]
pub struct Report(Vec<Target>);

impl Report {
    /// A figure that is none has not been measured, for want of its peer.
    pub fn hold(&mut self, work: impl Into<String>, figure: impl Into<Option<f64>>, goal: Goal) {
        self.0.extend(figure.into().map(|figure| Target { work: work.into(), figure, goal }));
    }

    /// The kinds of one sort of work, each with how many times as fast Mercator is as the peer, and their mean.
    pub fn hold_all(&mut self, sort: &str, peer: &str, leads: &[(&str, f64)]) {
        for &(kind, lead) in leads {
            let least = if kind == "Ingest" { 3.0 } else { 2.0 };
            self.hold(format!("{sort}: {kind}, times {peer}"), lead, Goal::AtLeast(least));
        }
        let mean = (leads.iter().map(|(_, lead)| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
        self.hold(format!("{sort}: the geometric mean of those"), mean, Goal::AtLeast(10.0));
    }

    pub fn print(&self) {
        if !self.0.is_empty() {
            println!("\n| Work | Measured | Target | |\n|---|--:|--:|---|");
        }
        for target in &self.0 {
            let verdict = if target.margin() >= 1.0 { "" } else { "**missed**" };
            println!("| {} | {:.2} | {} | {verdict} |", target.work, target.figure, target.goal());
        }
    }

    pub fn draw(&self, path: &Path) -> Result<()> {
        const ROW: u32 = 22;
        let (least, most, rows) = (0.25, 32.0, self.0.len() as f64);
        let area = SVGBackend::new(path, (1130, ROW * self.0.len() as u32 + 90)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption("How far each figure is beyond its target", ("sans-serif", 20))
            .margin(8)
            .margin_left(620)
            .margin_right(40)
            .x_label_area_size(30)
            .build_cartesian_2d((least..most).log_scale().base(2.0), -rows..0.0)?;
        let times = |margin: &f64| format!("{margin}×");
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .x_label_formatter(&times)
            .label_style(("sans-serif", 14))
            .draw()?;
        let style = |side| TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
        for (row, target) in self.0.iter().enumerate() {
            let (top, margin) = (-(row as f64), target.margin().clamp(least, most));
            let colour = if margin >= 1.0 { RGBColor(38, 112, 168) } else { RGBColor(204, 85, 0) };
            chart.draw_series([Rectangle::new([(1.0, top - 0.15), (margin, top - 0.85)], colour.filled())])?;
            let place = |margin: f64, shift: i32| {
                let (x, y) = chart.backend_coord(&(margin, top - 0.5));
                (x + shift, y)
            };
            area.draw_text(&target.work, &style(HPos::Right), place(least, -8))?;
            let figure = format!("{:.2} ({})", target.figure, target.goal());
            let (side, place) =
                if margin > 8.0 { (HPos::Right, place(1.0, -6)) } else { (HPos::Left, place(margin.max(1.0), 6)) };
            area.draw_text(&figure, &style(side), place)?;
        }
        Ok(area.present()?)
    }
}
