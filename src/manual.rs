//! The pages of the manual, so that `cargo test` runs their Rust snippets.

macro_rules! pages {
    ($($(#[$when:meta])* $name:ident = $path:literal;)*) => {$(
        $(#[$when])*
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}
pages! {
    readme = "../README.md";
    guide = "../docs/guide.md";
    #[cfg(all(feature = "argmin", feature = "ipopt", feature = "nalgebra", feature = "ndarray", feature = "nuts-rs", feature = "serde"))]
    interop = "../docs/interop.md";
    #[cfg(feature = "sampling")]
    bayes = "../docs/bayes.md";
    #[cfg(feature = "export")]
    deploying = "../docs/deploying.md";
    parallel = "../docs/parallel.md";
    reliability = "../docs/reliability.md";
    semantics = "../docs/semantics.md";
}
