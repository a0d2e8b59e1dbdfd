//! Models, their draws and their modes.

use std::path::Path;

use serde_json::json;

use crate::harness::{agrees, gives, printed, quoted, refuses, run, spawn};

const BELL: &str = "model() = { x = param([2, 7]); s = param(lower=0); x ~ normal(3, 1); s ~ gamma(9, 3) }
                    fit = sample(model)\n";

#[test]
fn a_tilde_adds_the_density_of_that_name() {
    let at = |model: &str| format!("bump_lpdf(y, a) = -(y - a)^2; log_density(|| {{ {model} }}, [2])");
    gives(&at("x = param(); [1, 5] ~ bump(x)"), "-10.0");
    gives(&at("target = 1; x = param(); 0 ~ poisson(x)"), "-2.0");
    gives(&at("x = 2 * param(name=\"x\", lower=0); target(0 * x)"), "2.0");
    refuses(&at("x = param(); x ~ 3"), &["expected a distribution"]);
    refuses(&at("x = param(); x ~ nromal(0, 1)"), &["did you mean `normal_lpdf`"]);
}

#[test]
fn mistakes_in_a_model_are_named() {
    let cases = [
        ("x = param(); normal_lpdf(x, 0, 1)", "nothing would use"),
        ("x = exp(param()); x ~ normal(0, 1)", "no name"),
        ("x = param(); x ~ normal(0, 1); derived(2 * x)", "needs a name"),
        ("x = param(); y = param(); x ~ normal(0, 1)", "does not use `y`"),
        ("x = param(); if x > 0 { x ~ normal(0, 1) } else { () }", "cannot stand inside"),
        ("x = param(); [1, 2][[0, 2]] ~ normal(x, 1)", "out of range"),
        ("x = param(); -1 ~ poisson(exp(x))", "no starting point"),
    ];
    for (model, words) in cases {
        refuses(&format!("sample(|| {{ {model} }})"), &[words]);
    }
    refuses("x = param()", &["only stand in a model"]);
    refuses(&format!("{BELL}fit[\"y\"]"), &["no quantity \"y\", only x, s"]);
    refuses(&format!("{BELL}fit + 1"), &["found draws", "by name"]);

    let answer = run(&[
        "eval",
        "rows = [0, 5]\nmodel() = {\n  x = param(2)\n  x[rows] ~ normal(0, 1)\n}\nsample(model)",
    ]);
    assert!(answer.err.contains("out of range") && answer.err.contains("4 |   x[rows]"), "{answer:?}");
}

#[test]
fn a_fit_prints_abridged_and_gives_its_numbers() {
    let text = printed(&format!("{BELL}fit"));
    assert!(
        text.contains("x[0, 2]") && !text.contains("x[0, 3]") && text.contains("11 rows are left out"),
        "{text}"
    );
    let code = format!(
        "{BELL}summary(fit, \"s\"); shape(fit[\"x\"]); summary(fit, \"x[1,6]\")[\"mean\"] - mean(fit[\"x\"][:, 1, 6])"
    );
    let answer = run(&["eval", "--json", &code]);
    assert!(
        agrees(&answer.json()[0], &json!({"s": {"mean": 3, "sd": 1, "rhat": 1}}), [0.1, 0.0]),
        "{answer:?}"
    );
    assert!(agrees(&json!([answer.json()[1], answer.json()[2]]), &json!([[4000, 2, 7], [0]]), [0.0, 1e-12]));
}

#[test]
fn draws_are_saved_by_chain_and_load_again() {
    let folder = tempfile::tempdir().unwrap();
    let (all, last) = (quoted(&folder, "fit.csv"), quoted(&folder, "fit_4.csv"));
    gives(
        &format!("{BELL}save({all}, fit); all(load({last}, column=\"x.2.3\") == fit[\"x\"][3000:, 1, 2])"),
        "true",
    );
    refuses(&format!("{BELL}save({}, fit)", quoted(&folder, "fit.npy")), &["must end in .csv"]);
}

#[test]
fn a_fit_is_plotted_as_traces_and_histograms() {
    let text = printed(&format!("{BELL}plot(fit, \"s\", \"x[1, 0]\")"));
    assert!(
        ["s, by chain", "s, histogram", "x[1, 0], histogram"].iter().all(|title| text.contains(title)),
        "{text}"
    );
    refuses(&format!("{BELL}plot(fit, \"x\", \"x\")"), &["28 traces"]);
    let folder = tempfile::tempdir().unwrap();
    printed(&format!("{BELL}plot(fit, title=\"<b>\", file={})", quoted(&folder, "fit.svg")));
    let picture = std::fs::read_to_string(folder.path().join("fit.svg")).unwrap();
    assert!(picture.matches("histogram").count() == 6 && picture.contains("&lt;b&gt;"));
}

/// The expected values are those of the same posterior with the normal effects integrated out, on a grid.
#[test]
fn the_example_fits_the_firms() {
    let (folder, examples) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples"));
    std::fs::create_dir_all(folder.path().join("examples/data")).unwrap();
    std::fs::copy(examples.join("data/grunfeld.csv"), folder.path().join("examples/data/grunfeld.csv"))
        .unwrap();
    let answer = spawn(folder.path(), &["run", "--json", examples.join("firms.gl").to_str().unwrap()], "");
    for (name, mean, sd) in [
        ("typical_elasticity", 0.5573, 0.1046),
        ("elasticity_spread", 0.1468, 0.1086),
        ("by_capital", 0.2611, 0.0280),
        ("noise", 0.3096, 0.0154),
    ] {
        assert!(
            agrees(&answer.json()[0][name], &json!({"mean": mean, "sd": sd}), [0.0, 0.15 * sd]),
            "{answer:?}"
        );
    }
    assert!(
        std::fs::read_to_string(folder.path().join("firms.svg")).unwrap().contains("by_capital, histogram")
    );
}
