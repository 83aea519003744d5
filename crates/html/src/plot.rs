//! The charts that have axes. page.css replaces their colours with those of the theme.

use std::ops::Range;

use anyhow::Result;
use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

const SIZE: (u32, u32) = (540, 230);
const GRID: RGBColor = RGBColor(0xcc, 0xcc, 0xcc);
const AXES: RGBColor = RGBColor(0x66, 0x66, 0x66);
const DATA: RGBColor = RGBColor(0x00, 0x72, 0xb2);

type Xy = (f64, f64);

pub struct Axis {
    pub title: &'static str,
    pub range: Range<f64>,
    pub is_logarithmic: bool,
    pub label: fn(f64) -> String,
}

/// Only numbers and our own titles reach the SVG. Users' names are in the links, which are HTML above it.
pub struct Plot {
    pub description: String,
    pub x: Axis,
    pub y: Axis,
    pub dots: Vec<Xy>,
    /// Upright lines, each from its least value to its greatest.
    pub spreads: Vec<[Xy; 2]>,
    /// Lines to compare the data with.
    pub guides: Vec<Vec<Xy>>,
    pub links: Vec<Link>,
}

/// A numbered point that leads to its entry in a list.
pub struct Link {
    pub at: Xy,
    pub number: usize,
    pub target: String,
    pub title: String,
    /// The regions under which it shows, if it is not always.
    pub regions: Option<String>,
}

/// The range of a logarithmic axis, which has its labels at the powers of ten.
pub fn decades(least: f64, most: f64) -> Range<f64> {
    10_f64.powf(least.log10().floor())..10_f64.powf(most.log10().ceil())
}

impl Plot {
    pub fn draw(&self) -> Result<Markup> {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let (x, y) = (self.x.range.clone(), self.y.range.clone());
        let places = match (self.x.is_logarithmic, self.y.is_logarithmic) {
            (false, false) => self.draw_on(&area, x, y),
            (false, true) => self.draw_on(&area, x, y.log_scale()),
            (true, _) => self.draw_on(&area, x.log_scale(), y.log_scale()),
        }?;
        area.present()?;
        drop(area);
        let percent = |pixels: i32, of: u32| format!("{:.1}%", 100.0 * f64::from(pixels) / f64::from(of));
        Ok(html! {
            .plot {
                div role="img" aria-label=(self.description) { (PreEscaped(svg)) }
                @for (link, (left, top)) in self.links.iter().zip(places) {
                    a.point href={ "#" (link.target) } title=(link.title) data-in=[&link.regions]
                        style={ "left:" (percent(left, SIZE.0)) ";top:" (percent(top, SIZE.1)) } { (link.number) }
                }
            }
        })
    }

    /// Returns the pixel of each link.
    fn draw_on<X, Y>(&self, area: &DrawingArea<SVGBackend, Shift>, x: X, y: Y) -> Result<Vec<(i32, i32)>>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let mut builder = ChartBuilder::on(area);
        builder.margin_top(14).margin_right(30).x_label_area_size(44).y_label_area_size(88);
        let mut chart = builder.build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .x_labels(5)
            .y_labels(5)
            .max_light_lines(0)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID)
            .axis_style(AXES)
            .x_desc(self.x.title)
            .y_desc(self.y.title)
            .x_label_formatter(&|&value| (self.x.label)(value))
            .y_label_formatter(&|&value| (self.y.label)(value))
            .draw()?;
        chart.draw_series(self.guides.iter().map(|line| PathElement::new(line.clone(), AXES)))?;
        chart.draw_series(self.spreads.iter().map(|&line| PathElement::new(line, DATA.mix(0.45))))?;
        chart.draw_series(self.dots.iter().map(|&at| Circle::new(at, 2, DATA.filled())))?;
        Ok(self.links.iter().map(|link| chart.backend_coord(&link.at)).collect())
    }
}
