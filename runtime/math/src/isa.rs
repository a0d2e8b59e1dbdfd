//! The instruction sets that routines are compiled for, and the choice among them.

use std::sync::LazyLock;

/// An instruction set. Math routines, matrix products and generated loops all follow the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// What every CPU of the architecture has.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, DQ and VL, on top of [`Isa::Avx2`].
    Avx512,
    /// The vectors of 64-bit Arm.
    Neon,
}

impl Isa {
    /// Every instruction set, in the order of declaration.
    pub const ALL: [Isa; 4] = [Isa::Portable, Isa::Avx2, Isa::Avx512, Isa::Neon];

    /// Whether this CPU can run it.
    pub fn is_available(self) -> bool {
        match self {
            Isa::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => {
                Isa::Avx2.is_available()
                    && is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => std::arch::is_aarch64_feature_detected!("neon"),
            _ => false,
        }
    }

    /// Those that this CPU can run, from the slowest to the fastest.
    pub fn available() -> impl DoubleEndedIterator<Item = Isa> {
        Isa::ALL.into_iter().filter(|isa| isa.is_available())
    }

    /// The one that this process uses: the fastest, unless `GRADLIFT_ISA` names another that is available.
    pub fn chosen() -> Isa {
        static CHOSEN: LazyLock<Isa> =
            LazyLock::new(|| Isa::named_or_fastest(&std::env::var("GRADLIFT_ISA").unwrap_or_default()));
        *CHOSEN
    }

    fn named_or_fastest(name: &str) -> Isa {
        let named = Isa::available().find(|isa| isa.name() == name);
        named.or(Isa::available().next_back()).unwrap_or(Isa::Portable)
    }

    /// `portable`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        match self {
            Isa::Portable => "portable",
            Isa::Avx2 => "avx2",
            Isa::Avx512 => "avx512",
            Isa::Neon => "neon",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_lower_the_choice_but_not_raise_it() {
        let fastest = Isa::available().next_back().unwrap();
        assert_eq!(Isa::named_or_fastest("portable"), Isa::Portable);
        assert_eq!(Isa::named_or_fastest(""), fastest);
        let foreign = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
        assert_eq!(Isa::named_or_fastest(foreign), fastest);
    }
}
