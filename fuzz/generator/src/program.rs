//! A program as plain data, and its encoding as bytes.

use std::fmt;
use std::str::FromStr;

use gradlift::DType;

use crate::data::Flavour;
use crate::dice::Dice;

const MOST_INPUTS: usize = 4;
const MOST_STEPS: usize = 32;
const MOST_NESTING: usize = 3;
/// The most elements of an input, unless the program is [huge](Program::is_huge).
const MOST_ELEMENTS: usize = 60_000;
const HUGE_ELEMENTS: usize = 1_200_000;

/// What a step does. Its seed chooses the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Stands for its first operand, so that removing a step does not renumber the others.
    Nothing,
    Constant,
    Random,
    Cast,
    Unary,
    Math,
    Binary,
    WithNumber,
    Compare,
    Select,
    Reduce,
    Reshape,
    Permute,
    Join,
    Read,
    Write,
    Product,
    Solve,
    Image,
    Cond,
    Loop,
    Scan,
    While,
    /// Its body traced many times over, which makes long straight-line code.
    Chain,
    Vmap,
    Call,
    Derivative,
    Jacobian,
}

/// Each kind, and for how many of the 256 values of a byte it stands.
const KINDS: [(Kind, u8); 28] = {
    use Kind::*;
    [
        (Nothing, 1),
        (Constant, 6),
        (Random, 1),
        (Cast, 8),
        (Unary, 12),
        (Math, 17),
        (Binary, 38),
        (WithNumber, 10),
        (Compare, 5),
        (Select, 9),
        (Reduce, 19),
        (Reshape, 10),
        (Permute, 8),
        (Join, 10),
        (Read, 15),
        (Write, 17),
        (Product, 11),
        (Solve, 3),
        (Image, 1),
        (Cond, 10),
        (Loop, 8),
        (Scan, 6),
        (While, 4),
        (Chain, 1),
        (Vmap, 6),
        (Call, 4),
        (Derivative, 12),
        (Jacobian, 4),
    ]
};

impl Kind {
    fn of(byte: u8) -> Kind {
        let mut end = 0;
        let holds = |&(_, share): &(Kind, u8)| {
            end += usize::from(share);
            usize::from(byte) < end
        };
        KINDS.into_iter().find(holds).map_or(Kind::Nothing, |(kind, _)| kind)
    }

    fn byte(self) -> u8 {
        KINDS.iter().take_while(|(kind, _)| *kind != self).map(|(_, share)| share).sum()
    }

    fn bodies(self) -> usize {
        use Kind::*;
        match self {
            Cond => 2,
            Loop | Scan | While | Chain | Vmap | Call | Derivative | Jacobian => 1,
            _ => 0,
        }
    }
}

/// One statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: Kind,
    /// Each chooses among the values so far. Small numbers are the latest.
    pub operands: [u8; 3],
    pub seed: u16,
    pub bodies: Vec<Vec<Step>>,
}

/// A function and its arguments. It prints as the hexadecimal of its bytes, and parses from that.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// The few lengths that its axes are drawn from, so that shapes often agree.
    pub(crate) extents: [usize; 3],
    /// Chooses the usual element type and the flavour of the data.
    pub(crate) style: u8,
    pub(crate) data_seed: u8,
    /// The seed of each input's type and shape.
    pub(crate) inputs: Vec<u16>,
    pub(crate) steps: Vec<Step>,
}

/// Reads bytes, and zeros when they have run out.
struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    fn byte(&mut self) -> u8 {
        self.0.next().copied().unwrap_or(0)
    }

    fn word(&mut self) -> u16 {
        u16::from_le_bytes([self.byte(), self.byte()])
    }

    fn extent(&mut self) -> usize {
        match self.byte() {
            255 => usize::from(self.word()) + (usize::from(self.byte()) << 16) % (1 << 21),
            short => usize::from(short),
        }
    }

    fn steps(&mut self, depth: usize) -> Vec<Step> {
        let count = usize::from(self.byte()) % MOST_STEPS;
        let step = |_| {
            let kind = Some(Kind::of(self.byte())).filter(|kind| depth < MOST_NESTING || kind.bodies() == 0);
            let kind = kind.unwrap_or(Kind::Nothing);
            let (operands, seed) = ([self.byte(), self.byte(), self.byte()], self.word());
            Step { kind, operands, seed, bodies: (0..kind.bodies()).map(|_| self.steps(depth + 1)).collect() }
        };
        (0..count).map(step).collect()
    }
}

fn write_steps(steps: &[Step], bytes: &mut Vec<u8>) {
    bytes.push(steps.len() as u8);
    for step in steps {
        bytes.push(step.kind.byte());
        bytes.extend(step.operands.into_iter().chain(step.seed.to_le_bytes()));
        step.bodies.iter().for_each(|body| write_steps(body, bytes));
    }
}

fn random_steps(dice: &mut Dice, count: usize, depth: usize) -> Vec<Step> {
    let step = |_| {
        let mut kind = Kind::of(dice.next() as u8);
        if kind.bodies() > 0 && depth == MOST_NESTING {
            kind = Kind::Binary;
        }
        let (operands, seed) = ([(); 3].map(|()| dice.next() as u8), dice.next() as u16);
        let body = |_| {
            let count = dice.between(usize::from(kind != Kind::Cond), 5 - depth);
            random_steps(dice, count, depth + 1)
        };
        Step { kind, operands, seed, bodies: (0..kind.bodies()).map(body).collect() }
    };
    (0..count).map(step).collect()
}

/// A length on either side of one of the compiler's thresholds for unrolling and vectorising.
fn short_extent(dice: &mut Dice) -> usize {
    match dice.below(40) {
        0 => 0,
        1..=3 => 1,
        4..=18 => dice.between(2, 4),
        19..=26 => dice.between(5, 8),
        27..=33 => dice.between(9, 16),
        _ => dice.between(17, 70),
    }
}

impl Program {
    /// A random program. Most are small; some have enough points for blocks, and a few for threads.
    pub fn from_seed(seed: u64) -> Program {
        let dice = &mut Dice(Dice(seed).next());
        let mut extents = [(); 3].map(|()| short_extent(dice));
        let mut most_steps = if dice.one_in(20) { 20 } else { 6 };
        match dice.below(10_000) {
            0 => (extents[0], most_steps) = (dice.between(200_000, 1_100_000), 4),
            1 => (extents, most_steps) = ([dice.between(700, 1100), dice.between(700, 1100), 2], 4),
            2..30 => extents[0] = dice.between(4000, 40_000),
            30..200 => extents[0] = dice.between(500, 4000),
            200..1400 => extents[0] = dice.between(40, 500),
            _ => {}
        }
        let inputs = (0..dice.between(1, MOST_INPUTS)).map(|_| dice.next() as u16).collect();
        let count = dice.between(1, most_steps);
        let steps = random_steps(dice, count, 0);
        Program { extents, style: dice.next() as u8, data_seed: dice.next() as u8, inputs, steps }
    }

    /// The program that these bytes encode. All bytes encode one.
    pub fn from_bytes(bytes: &[u8]) -> Program {
        let reader = &mut Reader(bytes.iter());
        let extents = [(); 3].map(|()| reader.extent().min(HUGE_ELEMENTS));
        let (style, data_seed) = (reader.byte(), reader.byte());
        let inputs = (0..=usize::from(reader.byte()) % MOST_INPUTS).map(|_| reader.word()).collect();
        Program { extents, style, data_seed, inputs, steps: reader.steps(0) }
    }

    /// The bytes that [`from_bytes`](Program::from_bytes) reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for extent in self.extents {
            match extent {
                0..255 => bytes.push(extent as u8),
                _ => bytes.extend([255].iter().chain(&extent.to_le_bytes()[..3])),
            }
        }
        bytes.extend([self.style, self.data_seed, self.inputs.len() as u8 - 1]);
        bytes.extend(self.inputs.iter().flat_map(|seed| seed.to_le_bytes()));
        write_steps(&self.steps, &mut bytes);
        bytes
    }

    /// Whether its inputs may have a million elements, which takes seconds to interpret.
    pub fn is_huge(&self) -> bool {
        self.extents[0] > MOST_ELEMENTS || self.extents[0].min(self.extents[1]) > 500
    }

    pub(crate) fn flavour(&self) -> Flavour {
        Flavour::ALL[usize::from(self.style) % Flavour::ALL.len()]
    }

    /// An element type, which is mostly the program's usual one.
    pub(crate) fn dtype(&self, dice: &mut Dice) -> DType {
        use DType::*;
        let usual = [F64, F64, F64, F64, F32, F32, C128, I64][usize::from(self.style) / 32];
        if dice.one_in(4) { dice.pick(&[F32, F64, C64, C128, I64, Bool]) } else { usual }
    }

    /// A shape of at most `most` elements, or of one.
    pub(crate) fn shape(&self, dice: &mut Dice, most: usize) -> Vec<usize> {
        let rank = dice.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4]);
        let mut shape: Vec<usize> = (0..rank).map(|_| self.extent(dice)).collect();
        while shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent.max(1))) > most.max(1) {
            shape.pop();
        }
        shape
    }

    pub(crate) fn extent(&self, dice: &mut Dice) -> usize {
        let [first, second, third] = self.extents;
        dice.pick(&[first, first, first, first, second, second, second, third, third, 1])
    }

    /// The most elements that an input has, and that an operation goes over in all its runs.
    pub(crate) fn size(&self) -> usize {
        let longest = self.extents.into_iter().max().unwrap_or(0);
        if self.is_huge() { HUGE_ELEMENTS } else { (longest * 16).clamp(800, MOST_ELEMENTS) }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl FromStr for Program {
    type Err = String;

    fn from_str(text: &str) -> Result<Program, String> {
        let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..text.len()).step_by(2).map(byte).collect();
        bytes.map(|bytes| Program::from_bytes(&bytes)).ok_or_else(|| format!("`{text}` is not hexadecimal"))
    }
}
