//! The crate graph is the one that docs/architecture.md shows.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

#[test]
fn a_crate_uses_only_crates_on_lower_floors() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let floor = |row: &str| -> Option<(String, u8)> {
        let mut cells = row.split('|').skip(1).map(str::trim);
        let floor = cells.next()?.parse().ok()?;
        Some((cells.next()?.trim_matches('`').to_owned(), floor))
    };
    let floors: BTreeMap<String, u8> = page.lines().filter_map(floor).collect();
    let folders: Vec<_> = fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap).collect();
    assert_eq!(folders.len(), floors.len());
    for folder in folders {
        let name = folder.file_name().into_string().unwrap();
        let manifest = fs::read_to_string(folder.path().join("Cargo.toml")).unwrap();
        let shipped =
            manifest.split("\n[").filter(|section| section.starts_with("dependencies]")).flat_map(str::lines);
        for used in shipped.filter_map(|line| line.strip_prefix("holdback-")?.split(['.', ' ']).next()) {
            assert!(floors[used] < floors[&name], "{name} uses {used}");
        }
    }
}
