//! Every example in `:help` and in the manual.

use std::path::Path;

use crate::harness::{agrees, printed, run, spawn};

/// The indented lines under a heading of `:help`.
fn section(heading: &str) -> Vec<String> {
    let page = printed(":help");
    page.lines()
        .skip_while(|line| *line != heading)
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(String::from)
        .collect()
}

fn topics() -> Vec<String> {
    let functions = section("Functions").into_iter().map(|line| line[18..].to_string());
    let commands =
        section("Commands").into_iter().filter_map(|line| line.split_whitespace().next().map(String::from));
    functions.chain(commands).collect::<Vec<_>>().join(" ").split(' ').map(String::from).collect()
}

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name)).unwrap()
}

#[test]
fn the_tour_runs() {
    let answer = run(&["eval", &section("Try").join("\n")]);
    assert!(answer.status == 0 && answer.err.is_empty() && answer.out.contains("grad(f)"), "{answer:?}");
}

#[test]
fn every_topic_has_an_example_that_gives_its_result() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.gl"), "x = 1").unwrap();
    assert!(topics().len() > 110);
    for topic in topics() {
        let entry = printed(&format!(":help {topic}"));
        let (example, result) = entry.split_once("  > ").unwrap().1.split_once('\n').unwrap();
        assert!(example.contains(&topic), "{entry}");
        let got = spawn(folder.path(), &["eval", "--json", example], "").json();
        let want = run(&["eval", "--json", result]).json();
        assert!(result.is_empty() || agrees(&got, &want, [1e-5, 0.0]), "{entry}got {got}");
    }
}

#[test]
fn help_shows_a_definition_that_hides_a_built_in_function() {
    assert_eq!(printed("std(x) = 3\n:help std").trim(), "std(x) = 3");
}

#[test]
fn the_manual_names_every_topic() {
    let text = page("language.md") + &page("repl.md");
    let words: Vec<_> = text.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c))).collect();
    assert_eq!(Vec::from_iter(topics().into_iter().filter(|topic| !words.contains(&&**topic))), [""; 0]);
}

/// The words of a transcript, with numbers rounded: their last digits may differ between machines.
fn words(text: &str) -> Vec<String> {
    let round = |word: &str| word.parse::<f64>().map_or(word.into(), |x| format!("{x:.5e}"));
    text.split(|c: char| c.is_whitespace() || "[](),".contains(c))
        .filter(|word| !word.is_empty())
        .map(round)
        .collect()
}

/// In a `gradlift` block, input follows `> ` or continues after two spaces. The rest is its output, of which a
/// last line `...` leaves the end out. The blocks of a page share their files but not their variables.
#[test]
fn the_transcripts_in_the_manual_are_true() {
    for name in ["language.md", "repl.md", "bayes.md", "deploying.md"] {
        let (text, folder) = (page(name), tempfile::tempdir().unwrap());
        let blocks: Vec<_> =
            text.split("```gradlift\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!blocks.is_empty());
        for block in blocks {
            let (mut input, mut want) = (String::new(), String::new());
            for line in block.split_inclusive('\n') {
                match line.strip_prefix("> ") {
                    Some(code) => input.push_str(code),
                    None if gradlift_repl::check_syntax(&input).is_err() => input.push_str(line),
                    None => want.push_str(line),
                }
            }
            let answer = spawn(folder.path(), &[], &input);
            let (got, mut want) =
                (words(&(answer.out + &answer.err).replace("<stdin>", "<input>")), words(&want));
            let abridged = want.pop_if(|last| last == "...").is_some() && answer.status == 0;
            assert!(if abridged { got.starts_with(&want) } else { got == want }, "{block}\ngot {got:?}");
        }
    }
}
