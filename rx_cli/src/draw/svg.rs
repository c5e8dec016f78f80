//! A picture that has been laid out, as SVG with a legend.

use std::fmt::Write;

use quick_xml::escape::escape;

use super::Picture;
use super::layout::{Layout, Point, VERTEX_HEIGHT, width};

const MARGIN: f64 = 14.0;
const CORNER: f64 = 20.0;
const LEGEND_ROW: f64 = 20.0;

/// A line through the points, with round corners.
fn curve(points: &[Point]) -> String {
    let near = |corner: Point, other: Point| {
        let share = (CORNER / (other.0 - corner.0).hypot(other.1 - corner.1)).min(0.5);
        format!("{:.1} {:.1}", corner.0 + (other.0 - corner.0) * share, corner.1 + (other.1 - corner.1) * share)
    };
    let end = |point: Option<&Point>| point.map(|(x, y)| format!("{x:.1} {y:.1}")).unwrap_or_default();
    let corner = |at: &[Point]| format!("L{}Q{} {}", near(at[1], at[0]), end(at.get(1)), near(at[1], at[2]));
    format!("M{}{}L{}", end(points.first()), points.windows(3).map(corner).collect::<String>(), end(points.last()))
}

fn edges(picture: &Picture, layout: &Layout, svg: &mut String) {
    for label in 0..picture.edge_labels.len() {
        _ = writeln!(
            svg,
            r#"<marker id="head{label}" markerWidth="8" markerHeight="6" refX="8" refY="3" orient="auto-start-reverse" markerUnits="userSpaceOnUse"><path d="M0 0L8 3L0 6Z" fill="{}"/></marker>"#,
            picture.edge_colour(label)
        );
    }
    for (edge, (points, _)) in picture.edges.iter().zip(&layout.edges) {
        let (path, line) = (curve(points), picture.edge_colour(edge.label));
        let head = |end: &str| format!(r#" marker-{end}="url(#head{})""#, edge.label);
        let heads = head("end") + &if edge.is_mutual { head("start") } else { String::new() };
        _ = writeln!(svg, r#"<path d="{path}" fill="none" stroke="{line}"{heads}/>"#);
    }
    for (edge, (_, middle)) in picture.edges.iter().zip(&layout.edges) {
        let (line, caption) = (picture.edge_colour(edge.label), picture.edge_caption(edge));
        if let Some((x, y)) = middle.filter(|_| !caption.is_empty()) {
            _ = writeln!(
                svg,
                r#"<text x="{x:.1}" y="{:.1}" font-size="11" fill="{line}" stroke="white" stroke-width="4" paint-order="stroke">{}</text>"#,
                y + 4.0,
                escape(caption)
            );
        }
    }
}

fn shape((x, y): Point, (width, height): Point, label: usize) -> String {
    let ((fill, line), left, top) = (Picture::colours(label), x - width / 2.0, y - height / 2.0);
    format!(
        r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height}" rx="5" fill="{fill}" stroke="{line}"/>"#
    )
}

/// Gives its width and its height.
fn legend(picture: &Picture, (left, top): Point, svg: &mut String) -> Point {
    let lone_edge_label = picture.edge_labels.iter().filter(|_| picture.edge_labels.len() == 1);
    let (mut widest, mut y) = (0f64, top + LEGEND_ROW / 2.0);
    for (number, label) in picture.vertex_labels.iter().chain(lone_edge_label).enumerate() {
        let sample = match number < picture.vertex_labels.len() {
            true => shape((left + 9.0, y), (18.0, 14.0), number),
            false => format!(
                r#"<path d="M{left:.1} {y:.1}h18" stroke="{}" marker-end="url(#head0)"/>"#,
                picture.edge_colour(0)
            ),
        };
        _ = writeln!(
            svg,
            r#"{sample}<text x="{:.1}" y="{:.1}" text-anchor="start">{}</text>"#,
            left + 24.0,
            y + 4.0,
            escape(label)
        );
        (widest, y) = (widest.max(24.0 + width(label)), y + LEGEND_ROW);
    }
    (widest, y - top)
}

pub fn document(picture: &Picture, layout: &Layout) -> String {
    let mut body = String::new();
    edges(picture, layout, &mut body);
    let mut corners: Vec<Point> = layout.edges.iter().flat_map(|(points, _)| points).copied().collect();
    let mut cover = |(x, y): Point, width: f64| {
        corners.extend([-0.5, 0.5].map(|side| (x + side * width, y + side * VERTEX_HEIGHT)));
    };
    for (edge, (_, middle)) in picture.edges.iter().zip(&layout.edges) {
        middle.iter().for_each(|&middle| cover(middle, width(picture.edge_caption(edge))));
    }
    for (vertex, &((x, y), width)) in picture.vertices.iter().zip(&layout.vertices) {
        let (key, shape, caption) =
            (escape(&vertex.key), shape((x, y), (width, VERTEX_HEIGHT), vertex.label), escape(&vertex.caption));
        _ = writeln!(body, r#"<g><title>{key}</title>{shape}<text x="{x:.1}" y="{:.1}">{caption}</text></g>"#, y + 4.5);
        cover((x, y), width);
    }
    let extreme = |pick: fn(f64, f64) -> f64| corners.iter().fold(corners[0], |a, b| (pick(a.0, b.0), pick(a.1, b.1)));
    let ((left, top), (right, bottom)) = (extreme(f64::min), extreme(f64::max));
    let legend = legend(picture, (right + 2.0 * MARGIN, top), &mut body);
    let (width, height) = (right - left + legend.0 + 4.0 * MARGIN, (bottom - top).max(legend.1) + 2.0 * MARGIN);
    let (left, top) = (left - MARGIN, top - MARGIN);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="{left:.0} {top:.0} {width:.0} {height:.0}" font-family="Helvetica, Arial, sans-serif" font-size="13" text-anchor="middle">
<rect x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" fill="white"/>
{body}</svg>
"#
    )
}
