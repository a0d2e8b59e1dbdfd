//! `save`, and NPY files.

use std::fs;

use crate::harness::{gives, printed, quoted, refuses};

#[test]
fn what_is_saved_loads_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let values = [
        "[[0.1, -0, 5e-324], [nan, -inf, 1.234]]",
        "[1.125, 2.5]",
        "[nan]",
        "[[1, 5], [2, 5]]",
        "[[1, 2]]",
        "[[1], [2]]",
        "7",
        "zeros([0, 3])",
        "f32(reshape(arange(8), [2, 2, 2]) / 7)",
        "i64([-3, 4])",
        "[true, false]",
    ];
    let only_npy = ["[1 + 2i]", "f32(3i)", "i64([1e18]) + 1"];
    let both = values.iter().flat_map(|value| [("a.csv", value), ("a.NPY", value)]);
    for (name, value) in both.chain(only_npy.iter().map(|value| ("a.npy", value))) {
        let file = quoted(&folder, name);
        assert_eq!(printed(&format!("{{ save({file}, {value}); load({file}) }}")), printed(value), "{name}");
    }
}

#[test]
fn a_failed_save_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = quoted(&folder, "a.csv");
    printed(&format!("save({file}, [[1, 2.5]])"));
    refuses(&format!("save({file}, [1i])"), &["complex", ".npy"]);
    refuses(&format!("save({file}, i64([1e18]))"), &[".npy"]);
    refuses(&format!("save({}, 1)", quoted(&folder, "no/a.csv")), &["no such folder"]);
    refuses(&format!("save({}, 1)", quoted(&folder, "a.xlsx")), &[".npy or .csv"]);
    assert_eq!(fs::read_to_string(folder.path().join("a.csv")).unwrap(), "1,2.5\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// Code that loads a file made by the format's specification.
fn npy(folder: &tempfile::TempDir, kind: &str, fortran: &str, shape: &str, data: &[u8]) -> String {
    let header = format!("{{'descr': {kind}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    fs::write(
        folder.path().join("a.npy"),
        [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat(),
    )
    .unwrap();
    format!("load({})", quoted(folder, "a.npy"))
}

#[test]
fn npy_in_either_byte_order_and_layout() {
    let folder = &tempfile::tempdir().unwrap();
    gives(&npy(folder, "'|u1'", "True", "(2, 3)", &[1, 4, 2, 5, 3, 255]), "[[1, 2, 3], [4, 5, 255]]");
    gives(&npy(folder, "'>i2'", "False", "(2,)", &[1, 0, 255, 254]), "[256, -2]");
    gives(&npy(folder, "'>f8'", "False", "()", &1.5f64.to_be_bytes()), "1.5");
    gives(&npy(folder, "'<f2'", "False", "(3,)", &[0, 0x3e, 0, 0xc0, 0, 0x7c]), r#"[1.5, -2, "inf"]"#);
}

#[test]
fn damaged_npy_is_refused() {
    let folder = &tempfile::tempdir().unwrap();
    refuses(&npy(folder, "'<f8'", "False", "(2,)", &[0; 15]), &["truncated"]);
    refuses(&npy(folder, "'<f8'", "False", "(4294967296, 4294967296)", &[]), &["truncated"]);
    refuses(&npy(folder, "'<u8'", "False", "(1,)", &[255; 8]), &["too large"]);
    refuses(&npy(folder, "'|O'", "False", "(1,)", &[0; 8]), &["plain numbers"]);
    refuses(&npy(folder, "[('a', '<f8')]", "False", "(1,)", &[0; 8]), &["plain numbers"]);
    refuses(&npy(folder, "<f8", "False", "(1,)", &[0; 8]), &["not a sound NPY file"]);
}
