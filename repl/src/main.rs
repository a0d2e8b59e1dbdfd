//! The `gradlift` command.

fn main() -> std::process::ExitCode {
    gradlift_repl::main()
}
