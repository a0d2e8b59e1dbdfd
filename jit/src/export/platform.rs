//! The machines that an object file can be written for.

use std::fmt;
use std::str::FromStr;

use cranelift_codegen::isa;
use cranelift_codegen::settings::Configurable;
use gradlift_runtime::math::Isa;

use crate::backend::cranelift::Generator;
use crate::{CompileError, Target};

/// A kind of CPU and an operating system. It is written as in `x86-64-v3-linux`; without a system it has this
/// machine's, and `host` is the best CPU that this machine is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    cpu: Cpu,
    system: System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cpu {
    /// With this many of the [`LEVELS`].
    X86(usize),
    Arm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum System {
    /// And any other that links ELF files.
    Linux,
    MacOs,
    Windows,
}

const CPUS: [(&str, Cpu); 5] = [
    ("x86-64", Cpu::X86(0)),
    ("x86-64-v2", Cpu::X86(1)),
    ("x86-64-v3", Cpu::X86(2)),
    ("x86-64-v4", Cpu::X86(3)),
    ("aarch64", Cpu::Arm),
];
const SYSTEMS: [(&str, System); 3] =
    [("linux", System::Linux), ("macos", System::MacOs), ("windows", System::Windows)];

/// The bits that say that an x86-64 CPU has some instructions, and that the system saves their registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Bits {
    /// In `ecx` after `cpuid` 1.
    pub leaf_1: u32,
    /// In `ebx` after `cpuid` 7.
    pub leaf_7: u32,
    /// In `eax` after `xgetbv` 0.
    pub saved: u32,
}

/// What the code uses of each level of x86-64 above the first: Cranelift's names for it, and its bits.
const LEVELS: [(&[&str], Bits); 3] = [
    (
        &["sse3", "ssse3", "sse41", "sse42", "popcnt"],
        Bits { leaf_1: 1 | 1 << 9 | 1 << 19 | 1 << 20 | 1 << 23, leaf_7: 0, saved: 0 },
    ),
    (
        &["avx", "avx2", "fma", "bmi1", "bmi2"],
        // Bit 27 says that `xgetbv` may run.
        Bits { leaf_1: 1 << 12 | 1 << 27 | 1 << 28, leaf_7: 1 << 3 | 1 << 5 | 1 << 8, saved: 0b110 },
    ),
    (
        &["avx512f", "avx512dq", "avx512vl"],
        Bits { leaf_1: 0, leaf_7: 1 << 16 | 1 << 17 | 1 << 31, saved: 0b1110_0000 },
    ),
];

impl Cpu {
    /// This machine's, as far as `GRADLIFT_ISA` allows.
    fn host() -> Option<Cpu> {
        let flags = cranelift_native::builder().ok().and_then(|cpu| Generator::new(cpu, false).ok())?;
        let has = |feature: &&str| {
            flags.name.split([' ', ',']).any(|flag| flag.strip_prefix("has_") == Some(feature))
        };
        let most = match Isa::chosen() {
            Isa::Avx512 => 3,
            Isa::Avx2 => 2,
            Isa::Portable | Isa::Neon => 1,
        };
        let levels = LEVELS[..most].iter().take_while(|(features, _)| features.iter().all(has)).count();
        if flags.is_x86() {
            Some(Cpu::X86(levels))
        } else {
            cfg!(target_arch = "aarch64").then_some(Cpu::Arm)
        }
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Platform, String> {
        let system_named = |name: &str| SYSTEMS.iter().find(|system| system.0 == name).map(|system| system.1);
        let named = text.rsplit_once('-').and_then(|(cpu, system)| Some((cpu, system_named(system)?)));
        let (cpu, system) =
            named.unwrap_or((text, system_named(std::env::consts::OS).unwrap_or(System::Linux)));
        let cpu = match cpu {
            "host" => Cpu::host().ok_or("this machine is neither x86-64 nor 64-bit Arm: name another target")?,
            name => CPUS.iter().find(|cpu| cpu.0 == name).map(|cpu| cpu.1).ok_or_else(|| {
                format!(
                    "there is no target {text:?}: name host, {}, alone or followed by -linux, -macos or -windows",
                    CPUS.map(|cpu| cpu.0).join(", ")
                )
            })?,
        };
        if (cpu, system) == (Cpu::Arm, System::Windows) {
            return Err("an object file cannot be written for Windows on Arm".into());
        }
        Ok(Platform { cpu, system })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpu = CPUS.iter().find(|cpu| cpu.1 == self.cpu).ok_or(fmt::Error)?;
        let system = SYSTEMS.iter().find(|system| system.1 == self.system).ok_or(fmt::Error)?;
        write!(f, "{}-{}", cpu.0, system.0)
    }
}

impl Platform {
    /// The CPU that the code needs, in words.
    pub fn needs(self) -> &'static str {
        match self.cpu {
            Cpu::X86(0) => "any x86-64 CPU",
            Cpu::X86(1) => "an x86-64 CPU with SSE4.2 and POPCNT",
            Cpu::X86(2) => "an x86-64 CPU with AVX2, FMA and BMI2",
            Cpu::X86(_) => "an x86-64 CPU with AVX-512 F, DQ and VL",
            Cpu::Arm => "a 64-bit Arm CPU with NEON",
        }
    }

    pub(super) fn is_windows(self) -> bool {
        self.system == System::Windows
    }

    fn levels(self) -> &'static [(&'static [&'static str], Bits)] {
        match self.cpu {
            Cpu::X86(count) => &LEVELS[..count],
            Cpu::Arm => &[],
        }
    }

    /// The bits of all that it needs, unless every CPU of the architecture has that.
    pub(super) fn bits(self) -> Option<Bits> {
        self.levels().iter().map(|level| level.1).reduce(|a, b| Bits {
            leaf_1: a.leaf_1 | b.leaf_1,
            leaf_7: a.leaf_7 | b.leaf_7,
            saved: a.saved | b.saved,
        })
    }

    pub(super) fn isa(self) -> Isa {
        match self.cpu {
            Cpu::X86(0 | 1) => Isa::Portable,
            Cpu::X86(2) => Isa::Avx2,
            Cpu::X86(_) => Isa::Avx512,
            Cpu::Arm => Isa::Neon,
        }
    }

    pub(super) fn target(self, generator: &Generator) -> Target {
        Target::new(self.isa(), generator.has_vectors, self.cpu == Cpu::Arm)
    }

    pub(super) fn generator(self) -> Result<Generator, CompileError> {
        let architecture = if self.cpu == Cpu::Arm { "aarch64" } else { "x86_64" };
        let system = match self.system {
            System::Linux => "unknown-linux-gnu",
            System::MacOs => "apple-macosx11.0.0",
            System::Windows => "pc-windows-msvc",
        };
        let build = || {
            let mut cpu = isa::lookup_by_name(&format!("{architecture}-{system}"))
                .map_err(|error| error.to_string())?;
            for feature in self.levels().iter().flat_map(|level| level.0) {
                cpu.enable(&format!("has_{feature}")).map_err(|error| error.to_string())?;
            }
            Generator::new(cpu, !self.is_windows())
        };
        build().map_err(CompileError::Backend)
    }
}
