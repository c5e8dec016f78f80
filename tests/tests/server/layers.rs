//! The shape of the source: crates use only those before them, and inside a crate no folder is part of a circle of imports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each may name only those before it. The modules and the program come after all of them.
const LAYERS: [&str; 7] = ["sjiboleth", "rx_base", "rx_model", "rx_index", "rx_gremlin", "rx_host", "rx_module"];
const LEAVES: [&str; 7] = ["rx_indexer", "rx_index_store", "rx_query", "rx_rule", "rx_graphdb", "rx_ft", "rx_cli"];

fn folder_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The code in a file or under a folder, without comments and tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return entries(path).iter().map(|path| code(path)).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The names that follow `crate::`, also within braces.
fn imports(code: &str) -> BTreeSet<String> {
    let name = |text: &str| text.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect::<String>();
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').map(name).collect(),
        None => vec![name(rest)],
    };
    code.split("crate::").skip(1).flat_map(names).collect()
}

#[test]
fn a_crate_names_only_those_before_it() {
    for (place, name) in LAYERS.iter().chain(&LEAVES).enumerate() {
        let manifest = std::fs::read_to_string(folder_of(name).join("Cargo.toml")).unwrap();
        for later in LAYERS.iter().skip(place).chain(&LEAVES) {
            assert!(!manifest.contains(&format!("\n{later}.workspace")), "{name} names {later}");
        }
    }
}

#[test]
fn imports_between_folders_run_one_way() {
    for name in LAYERS.iter().chain(&LEAVES) {
        let parts = entries(&folder_of(name).join("src"));
        let stem = |path: &PathBuf| path.file_stem().unwrap().to_str().unwrap().to_owned();
        let uses: BTreeMap<String, BTreeSet<String>> =
            parts.iter().map(|path| (stem(path), imports(&code(path)))).collect();
        for folder in parts.iter().filter(|path| path.is_dir()).map(stem) {
            let mut ways: Vec<Vec<&String>> =
                uses[&folder].iter().filter(|used| **used != folder).map(|used| vec![used]).collect();
            let mut seen = BTreeSet::new();
            while let Some(way) = ways.pop() {
                let last = way[way.len() - 1];
                assert!(*last != folder, "in {name}, {folder} comes back to itself by way of {way:?}");
                let further = uses.get(last).filter(|_| seen.insert(last)).into_iter().flatten();
                ways.extend(further.map(|used| [&way[..], &[used]].concat()));
            }
        }
    }
}
