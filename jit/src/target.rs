//! The machine that code is made for. Every stage reads what it needs to know of the CPU from here.

use gradlift_runtime::math::Isa;

use crate::backend::cranelift;

/// Where code finds the routines that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linkage {
    /// In this process.
    Jit,
    /// Math in its own object file, and the rest in the static library.
    #[cfg_attr(not(feature = "export"), expect(dead_code))]
    Object,
    /// The same, and it writes out small products and factorisations even where a routine would be quicker.
    Alone,
}

/// An instruction set, the vectors that loops use, and the costs that follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// That of the math routines and the matrix products.
    pub(crate) isa: Isa,
    /// The bytes of a vector in a loop, or 0 where loops take one point at a time.
    pub(crate) vector_bytes: usize,
    /// Whether masks have registers of their own, as with AVX-512.
    pub(crate) has_masks: bool,
    /// Whether a fused multiply-add is one instruction.
    pub(crate) fma: bool,
    /// The most instructions that unrolling may make of a loop's body. It follows the speed of the back end.
    pub(crate) unrolled_instructions: usize,
    /// The bytes of the first-level data cache.
    pub(crate) cache_bytes: usize,
    /// Whether scalar code is packed and assembled, the full width used and work shared out, even where that does not pay, so that small tests reach it.
    pub(crate) is_eager: bool,
    /// Whether the CPU is a 64-bit Arm.
    pub(crate) is_arm: bool,
    /// Where the routines are.
    pub(crate) linkage: Linkage,
}

impl Target {
    /// The widest vectors that Cranelift has.
    const NARROW_BYTES: usize = 16;
    /// Those of AVX2.
    const MIDDLE_BYTES: usize = 32;

    /// This CPU, as far as `GRADLIFT_ISA` allows.
    pub fn host() -> Target {
        let has_vectors = cranelift::host().is_ok_and(|host| host.has_vectors);
        Target::new(Isa::chosen(), has_vectors, cfg!(target_arch = "aarch64"))
    }

    pub(crate) fn new(isa: Isa, has_vectors: bool, is_arm: bool) -> Target {
        let narrow = Target {
            isa,
            vector_bytes: if has_vectors { Target::NARROW_BYTES } else { 0 },
            has_masks: isa == Isa::Avx512,
            fma: isa != Isa::Portable,
            unrolled_instructions: 0,
            cache_bytes: 32 << 10,
            is_eager: false,
            is_arm,
            linkage: Linkage::Jit,
        };
        narrow.with_vector_bytes(match isa {
            Isa::Avx512 => 2 * Target::MIDDLE_BYTES,
            Isa::Avx2 => Target::MIDDLE_BYTES,
            Isa::Portable | Isa::Neon => narrow.vector_bytes,
        })
    }

    /// For tests: [`Target::host`], and then the same routines with each other kind of code that this CPU can run. The
    /// narrower kinds need only Cranelift.
    pub fn variants() -> impl Iterator<Item = Target> {
        let host = Target::host();
        let halved = host.halved().into_iter().flat_map(|half| [half, Target { has_masks: false, ..half }]);
        let eager = [host].into_iter().chain(halved).map(|target| Target { is_eager: true, ..target });
        let narrower = [Target::NARROW_BYTES, 0].into_iter().filter(move |&bytes| bytes < host.vector_bytes);
        [host].into_iter().chain(eager).chain(narrower.map(move |bytes| host.with_vector_bytes(bytes)))
    }

    /// The bits of a vector in a loop, or 0 if there are none.
    fn vector_bits(self) -> usize {
        8 * self.vector_bytes
    }

    pub(crate) fn with_vector_bytes(self, vector_bytes: usize) -> Target {
        let is_wide = vector_bytes > Target::NARROW_BYTES;
        let unrolled_instructions = if is_wide { 800 } else { 32 };
        Target { vector_bytes, has_masks: self.has_masks && is_wide, unrolled_instructions, ..self }
    }

    /// The same instructions on vectors of half the width, if it has them.
    pub(crate) fn halved(self) -> Option<Target> {
        self.is_widest().then(|| self.with_vector_bytes(self.vector_bytes / 2))
    }

    /// The number of vector registers.
    pub(crate) fn registers(self) -> usize {
        if self.has_masks || self.is_arm { 32 } else { 16 }
    }

    /// The same with vectors that Cranelift can compile.
    pub(crate) fn narrowed(self) -> Target {
        self.with_vector_bytes(self.vector_bytes.min(Target::NARROW_BYTES))
    }

    pub(crate) fn is_narrow(self) -> bool {
        self.vector_bytes <= Target::NARROW_BYTES
    }

    /// Whether a vector has 512 bits.
    pub(crate) fn is_widest(self) -> bool {
        self.vector_bytes > Target::MIDDLE_BYTES
    }

    /// How many rows of a `vmap` go through loops and branches together: enough vectors to hide each other's waits.
    pub(crate) fn tile_rows(self) -> Option<usize> {
        const VECTORS: usize = 8;
        (self.vector_bytes > 0).then_some(VECTORS * self.vector_bytes / size_of::<f64>())
    }

    /// How many nodes unrolling may add to a graph. It follows the speed of the back end.
    pub(crate) fn unrolled_nodes(self) -> usize {
        if self.is_narrow() { 20_000 } else { 100_000 }
    }

    /// The most values in one nest. Cranelift's register allocation takes more than linear time.
    pub(crate) fn longest_nest(self) -> usize {
        if self.is_narrow() { 600 } else { 1 << 15 }
    }

    /// A text that differs between targets whose code is not interchangeable.
    pub fn name(self) -> String {
        let host = cranelift::host().map_or("unsupported", |host| &host.name);
        let masks = if self.has_masks { " masked" } else { "" };
        format!("{host} {} {}{masks}", self.isa.name(), self.vector_bits())
    }
}

impl Default for Target {
    fn default() -> Target {
        Target::host()
    }
}
