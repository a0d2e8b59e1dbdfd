//! Internal to gradlift: the derive macro for argument trees.
