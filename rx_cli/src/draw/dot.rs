//! A picture in the language of Graphviz, which lays it out itself.

use std::fmt::Write;

use super::Picture;

/// Graphviz reads backslashes and entities in a label.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

pub fn document(picture: &Picture) -> String {
    let mut text = String::from(
        "digraph {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n  edge [fontname=\"sans-serif\"];\n",
    );
    for (number, vertex) in picture.vertices.iter().enumerate() {
        let (fill, line) = Picture::colours(vertex.label);
        let (caption, tip) =
            (quoted(&vertex.caption), quoted(&format!("{} ({})", vertex.key, picture.vertex_labels[vertex.label])));
        _ = writeln!(text, "  v{number} [label={caption}, tooltip={tip}, fillcolor=\"{fill}\", color=\"{line}\"];");
    }
    for edge in &picture.edges {
        let (label, line) = (quoted(&picture.edge_labels[edge.label]), picture.edge_colour(edge.label));
        let (from, to, heads) = (edge.from, edge.to, if edge.is_mutual { "both" } else { "forward" });
        _ = writeln!(text, "  v{from} -> v{to} [label={label}, dir={heads}, color=\"{line}\", fontcolor=\"{line}\"];");
    }
    text + "}\n"
}
