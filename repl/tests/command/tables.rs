//! Tables as people save them.

use crate::harness::{Answer, quoted, run};

fn load(bytes: impl AsRef<[u8]>, options: &str) -> Answer {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), bytes).unwrap();
    run(&["eval", "--json", &format!("load({}{options})", quoted(&folder, "a.csv"))])
}

#[track_caller]
fn reads(text: &str, options: &str, want: &str) {
    let answer = load(text, options);
    assert_eq!(answer.out.trim_end(), want, "{text:?}\n{}", answer.err);
}

#[test]
fn every_spelling_gives_the_same_numbers() {
    let named = [
        "x,y\n1.5,-2\n3,1250.25\n",
        "\u{feff}X,Y\r\n1.5,-2\r\n3,1250.25",
        "x,y\r1.5,-2\r3,1250.25\r",
        "Run 7, with notes, 2024\n\nx,y\n\n1.5,-2\n  \n,\n3,1250.25\n,\n\n",
        "Title,\nExported:,today\nx,y\n1.5,-2\n3,1250.25\n",
        "Rows: 2\nx\ty\n1.5\t-2\n3\t1250.25\n",
        "A title\n  x     y\n  1.5  -2 \n  3   1250.25\n",
        "x y\n1,5 -2\n3 1250,25\n",
        "sep=;\nx;y\n1,5;-2\n3;1.250,25\n",
        "x;y;\n1,5;−2;\n3;1\u{a0}250,25;\n",
        "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"3\",\"1,250.25\"\n",
        "x, note, y \n1.5, \"a, \"\"b\"\"\nc\", -2e0\n3, 5\" nail, +1250.25\n",
        "first name,x,y\nRun 12,1.5,-2\nRun 13,3,1250.25\n",
        "date;x;y\n01.02.2024;1,5;-2\n02.02.2024;3;1250,25\n",
        "# made by savetxt\n# x y\n1.5 -2\n# a remark\n3 1250.25\n",
        "x,y\ns,m\n1.5,-2\n3,1250.25\n",
        "x,y,note\n1.5,-2,\n3,1250.25,late\n",
        ",x,y\n,1.5,-2\n,3,1250.25\n",
        "x|y\n1.5|-2\n3|1250.25\n",
    ];
    let unnamed = [
        "1.5,-2\n3,1250.25\n",
        "1,5;-2\n3;1250,25\n",
        "My data\n1.5,-2\n3,1250.25\n",
        "Run 5 of 9\n1.5 -2\n3 1250.25\n",
    ];
    for text in named.iter().chain(&unnamed) {
        reads(text, "", "[[1.5, -2.0], [3.0, 1250.25]]");
    }
    for text in named {
        reads(text, ", column=\"y\"", "[-2.0, 1250.25]");
    }
}

#[test]
fn encodings() {
    let wide = |bytes: fn(u16) -> [u8; 2]| {
        Vec::from_iter("\u{feff}t\t°C\r\n1\t2\r\n".encode_utf16().flat_map(bytes))
    };
    for bytes in [wide(u16::to_le_bytes), wide(u16::to_be_bytes), b"t,\xb0C\n1,2\n".to_vec()] {
        assert_eq!(load(bytes, ", column=\"°c\"").out, "[2.0]\n");
    }
}

#[test]
fn one_column_is_a_vector() {
    reads("1\n2\n", "", "[1.0, 2.0]");
    reads("Title\nCO2\nnan\n2\n", "", "[\"nan\", 2.0]");
    reads("x\n1,5\n2\n", ", decimal=\",\"", "[1.5, 2.0]");
    reads("name,2019,2020\na,1,2\n", ", column=\"2020\"", "[2.0]");
    reads("x,y\n1,\n2,oops\n", ", column=0", "[1.0, 2.0]");
}

#[test]
fn marks_are_settled_by_evidence_or_by_the_user() {
    reads("x;y\n1,234;2\n", "", "[[1.234, 2.0]]");
    reads("x,y\n\"1,234\",2.5\n", "", "[[1234.0, 2.5]]");
    reads("x\ty\n1,234\t2\n", ", decimal=\".\"", "[[1234.0, 2.0]]");
    reads("1,5\n2,5\n", "", "[[1.0, 5.0], [2.0, 5.0]]");
}

#[test]
fn damage_and_doubt_name_the_line() {
    let cases = [
        ("x,y\n1,2\n\n3,\n", "line 4, column `y`: the cell is empty"),
        ("x,y\r,2\r3,4\r", "line 2, column `x`: the cell is empty"),
        ("1,\n3,4\n5,6\n", "line 1, column 2 of 2: the cell is empty"),
        ("x\n1\n\"\"\n2\n", "line 3, column `x`: the cell is empty"),
        ("x,y\nn/a,n/a\n3,4\n", "line 2, column `x`: `n/a` is not a number"),
        ("5kg\n3\n", "line 1, column 1 of 1: `5kg` is not a number"),
        ("x\nabout 5\n3\n", "line 2, column `x`: `about 5` is not a number"),
        ("x,y\n#DIV/0!,2\n3,4\n", "line 2, column `x`: `#DIV/0!` is not a number"),
        ("x,y\n1,2\n(3),4\n", "line 3, column `x`: `(3)` is not a number"),
        ("1,2\n1e999,4\n", "line 2, column 1 of 2: `1e999` is not a number"),
        ("x,y\n1,2\n3,4\n5\n", "line 4 has 1 cell"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "header on line 1 has 2 names"),
        ("x,y\n1,\"a\n2,b\n", "line 2 opens a quote"),
        ("x;y\n1.234;17\n", "line 2, column `x`: `1.234` is ambiguous"),
        ("x\n1,5\n2,25\n", "line 2 is ambiguous"),
        ("x\ty\n1,234\t2\n", "line 2, column `x`: `1,234` is ambiguous"),
        ("x;y\n1,5;1\n2,5;1\n3.5;1\n", "line 4, column `x`: `3.5` has another decimal mark"),
        ("name,x\na,1\nb,2\nTotal,3\n", "line 4 looks like a total"),
        ("x,y\n", "no rows of numbers"),
        ("", "empty"),
    ];
    for (text, want) in cases {
        let answer = load(text, "");
        assert!(answer.status == 1 && answer.err.contains(want), "{text:?}\n{answer:?}");
    }
}

#[test]
fn what_is_left_out_is_said() {
    assert!(load("x,mass\n1,2 kg\n2,3 kg\n", "").err.contains("left out 1 column of text: `mass`"));
    assert!(load("x,y\nfoo,bar\n1,2\n", "").err.contains("line 2 as part of the header"));
    assert!(load("t\n9007199254740993\n", "").err.contains("rounded whole numbers above 2^53 in column `t`"));
    assert!(load("time,y\n1,2\n", ", column=\"tme\"").err.contains("did you mean `time`"));
    assert!(load("y,y\n1,2\n", ", column=\"y\"").err.contains("ambiguous"));
}

#[test]
fn rows_may_have_names_that_the_header_lacks() {
    for separator in [",", ";", "\t", "|", " "] {
        for (text, all) in [
            ("'x',y\n'1',1.5,-2\n'7',3,4\n", "[[1.0, 1.5, -2.0], [7.0, 3.0, 4.0]]"),
            ("x,y\n1,1.5,-2\n2,3,4\n", "[[1.0, 1.5, -2.0], [2.0, 3.0, 4.0]]"),
            ("x,y\nMazda,1.5,-2\nFiat,3,4\n", "[[1.5, -2.0], [3.0, 4.0]]"),
            ("'y','kind'\n'a',-2,'u'\n'b',4,'v'\n", "[-2.0, 4.0]"),
            ("'y'\n'a',-2\n'b',4\n", "[-2.0, 4.0]"),
        ] {
            let text = text.replace(',', separator).replace('\'', "\"");
            reads(&text, "", all);
            reads(&text, ", column=\"y\"", "[-2.0, 4.0]");
        }
    }
    reads("id,y\n1,-2,fine\n2,4,late\n", ", column=\"y\"", "[-2.0, 4.0]");
    for doubtful in ["x,y\n4,5.5,2\n3,5.5,4\n", "name,y\nann,1,5\nbob,2,25\n"] {
        assert!(load(doubtful, "").err.contains("`skip=1`"), "{doubtful:?}");
    }
}

#[test]
fn a_preamble_does_not_decide_how_the_table_is_read() {
    let preambles = [
        "From Some Press, Town, 1971, page twelve\n\n",
        "gain 2\noffset 0.5\nrate 10\nmode 3\n\n",
        "Export\nE (V)     0.5\nN         3\n",
        "a; b; 7\n\n",
    ];
    for preamble in preambles {
        for separator in [",", ";", "\t", "  "] {
            let text = preamble.to_string() + &"x,y\n1.5,-2\n3,1250.25\n5,6\n".replace(',', separator);
            reads(&text, "", "[[1.5, -2.0], [3.0, 1250.25], [5.0, 6.0]]");
            reads(&text, ", column=\"x\"", "[1.5, 3.0, 5.0]");
        }
    }
}

#[test]
fn skipped_lines_settle_what_no_rule_can() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "\"open\n10 20\n\n1 2\n3 4\n".replace('\n', end);
        reads(&text, ", skip=3", "[[1.0, 2.0], [3.0, 4.0]]");
        assert!(load(text.clone() + "5", ", skip=2").err.contains("line 6 has 1 cell"));
        assert!(load(text, ", skip=5").err.contains("leaves no line"));
    }
    for text in ["3\n1 2\n3 4\n", "gain 2\n1 2\n3 4\n", "1,2\n3,4\n\nmean 2\nsd 1\n"] {
        let answer = load(text, "");
        assert!(answer.status == 1 && answer.err.contains("`skip=`"), "{text:?}\n{answer:?}");
    }
}

#[test]
fn missing_cells_take_the_number_given() {
    for gap in ["", "NA", "n/a", "#N/A", "nan", "?", "***", "-999", "-999.0"] {
        for separator in [",", ";", "\t"] {
            let text = "x,y,z\n_,2,_\n3,_,_\n5,6,_\n".replace(',', separator).replace('_', gap);
            let want = "[[-1.0, 2.0, -1.0], [3.0, -1.0, -1.0], [5.0, 6.0, -1.0]]";
            reads(&text, r#", missing=-1, na=("***", "-999")"#, want);
        }
    }
    reads("*** ***\n1 2\n", r#", missing=0, na="***""#, "[[0.0, 0.0], [1.0, 2.0]]");
    reads("x\nNA\n2\nNA\n", ", missing=nan", r#"["nan", 2.0, "nan"]"#);
    reads("name,x\nNA,1\nbob,\n", ", missing=0", "[1.0, 0.0]");
    for (text, options) in [("x,y\n1,\n2,3\n", ""), ("x\n1\nNA\n", ""), ("x\n1\n-999\n", r#", na="-999""#)] {
        assert!(load(text, options).err.contains("`missing=nan`"), "{text:?}");
    }
    assert!(load("x\n1\n***\n", ", missing=nan").err.contains("`na=`"));
}

#[test]
fn several_columns_are_a_matrix_in_the_order_asked() {
    let text = "a,note,b\n1,u,2\n3,v,4\n";
    for columns in [r#"("b", "a")"#, r#"("B", 0)"#, "[2, 0]"] {
        reads(text, &format!(", column={columns}"), "[[2.0, 1.0], [4.0, 3.0]]");
    }
    reads(text, r#", column=("a",)"#, "[[1.0], [3.0]]");
    assert!(load(text, r#", column=("a", "c")"#).err.contains("no column `c`"));
    assert!(load(text, ", column=()").err.contains("must be a name"));
}

#[test]
fn levels_read_text_as_numbers() {
    let (text, levels) = ("name,smoker,age\nann,yes,30\nbob,no,41\n", r#", levels=("no", "yes")"#);
    reads(text, levels, "[[1.0, 30.0], [0.0, 41.0]]");
    reads(text, &format!(r#"{levels}, column="smoker""#), "[1.0, 0.0]");
    reads(text, &format!(r#"{levels}, column=("age", "smoker")"#), "[[30.0, 1.0], [41.0, 0.0]]");
    reads("yes\nno\nyes\n", levels, "[1.0, 0.0, 1.0]");
    reads("a;b\nyes;NA\nno;yes\n", &format!("{levels}, missing=-1"), "[[1.0, -1.0], [0.0, 1.0]]");
    reads("pain\nnone\nmild\n", r#", levels=("none", "mild"), missing=nan"#, "[0.0, 1.0]");
    reads("cylinders\n8\n4\n", r#", column=0, levels=("4", "6", "8")"#, "[2.0, 0.0]");
    for text in ["x,a\n1,maybe\n2,no\n3,no\n", "a\nmaybe\nno\n"] {
        let said = load(text, levels).err;
        assert!(said.contains("line 2, column `a`: `maybe` is not one of the levels"), "{said}");
    }
    assert!(load("x\n1\n", levels).err.contains("no column of text"));
    assert!(load(text, r#", levels=("no", "no")"#).err.contains("twice"));
}
