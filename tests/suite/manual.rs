//! No Rust snippet in the manual goes untested.

#[test]
fn every_page_with_rust_in_it_is_among_the_doctests() {
    let tested = include_str!("../../src/manual.rs");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if name.ends_with(".md") && std::fs::read_to_string(&path).unwrap().contains("```rust") {
            assert!(tested.contains(&format!("/docs/{name}")), "add {name} to src/manual.rs");
        }
    }
}
