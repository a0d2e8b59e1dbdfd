//! Any text either parses or gives a report. Nothing panics or overflows the stack.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(report) = gradlift_repl::check_syntax(text) {
        assert!(report.starts_with("error"), "{report}");
    }
});
