//! The gradlift command: a REPL for derivatives, fits and plots.
