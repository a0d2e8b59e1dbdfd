//! Multiplies the matrix by the seeds of a colouring, and reads its entries from the products.

use super::colouring::{Colouring, Source};
use super::seeds::{LONGEST_PERIOD, Part, parts, period};
use crate::batch::batch;
use crate::derivative::{self, DerivativeError, Seed};
use crate::graph::{Builder, Elem, Graph, Id, Op, Type};

type Result<T> = std::result::Result<T, DerivativeError>;

/// The most nodes of a function, times its colours, for which each colour gets a derivative of its own.
const MOST_COPIED: usize = 1 << 17;
/// The longest sum of a matrix product that gains nothing from taking all the colours at once.
const SMALL_PRODUCT: usize = 8;

/// A function at a point. The matrix is its Jacobian in the first `active` inputs.
#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    pub graph: &'a Graph,
    pub args: &'a [Id],
    pub active: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Reverse,
}

/// One tensor of the products of one direction.
enum Products {
    /// With a first axis that goes over the colours.
    Stacked(Id),
    Separate(Vec<Id>),
}

impl<'a> Function<'a> {
    fn seeded(self, direction: Direction, colouring: &'a Colouring) -> (Vec<Part<'a>>, usize) {
        match direction {
            Direction::Forward => {
                (parts(&self.graph.inputs()[..self.active], &colouring.columns), colouring.columns.count)
            }
            Direction::Reverse => (parts(self.graph.output_types(), &colouring.rows), colouring.rows.count),
        }
    }

    /// Whether every seed is the same in all of its rows.
    pub fn has_regular_seeds(self, colouring: &Colouring) -> bool {
        [Direction::Forward, Direction::Reverse]
            .into_iter()
            .all(|direction| self.seeded(direction, colouring).0.iter().all(|part| part.repeats))
    }

    /// The elements of the products at `sources`, as a vector of type `elem`.
    pub fn entries(
        self,
        b: &mut Builder,
        colouring: &Colouring,
        sources: &[Source],
        elem: Elem,
    ) -> Result<Id> {
        if sources.is_empty() {
            return Ok(b.fill(Type::new(elem, &[0]), 0.0));
        }
        let forward = self.products(b, Direction::Forward, colouring)?;
        let reverse = self.products(b, Direction::Reverse, colouring)?;
        let mut blocks = [forward, reverse].map(|products| Block::all(b, products));
        let mut table = Table { elem, columns: Vec::new(), len: 0 };
        let place = |&Source { product, position }: &Source| {
            let (product, position) = (product as usize, position as usize);
            let (blocks, colour) = match product.checked_sub(colouring.columns.count) {
                None => (&mut blocks[0], product),
                Some(colour) => (&mut blocks[1], colour),
            };
            let number = blocks.partition_point(|block| block.start + block.len <= position);
            blocks[number].place(b, &mut table, colour, position) as u64
        };
        let places: Vec<u64> = sources.iter().map(place).collect();
        let all = b.concat(&table.columns, 0);
        if places.iter().copied().eq(0..table.len as u64) {
            return Ok(all);
        }
        let places = b.literal(Type::new(Elem::I64, &[places.len()]), places);
        Ok(b.gather(all, places, 0))
    }

    fn products(self, b: &mut Builder, direction: Direction, colouring: &Colouring) -> Result<Vec<Products>> {
        let (parts, count) = self.seeded(direction, colouring);
        if count == 0 {
            return Ok(Vec::new());
        }
        let is_short = count <= LONGEST_PERIOD && count * self.graph.len() <= MOST_COPIED;
        if is_short && parts.iter().all(|part| part.repeats) && is_plain_arithmetic(self.graph) {
            // The copies share their values and slopes, and each has only the terms that its seed reaches.
            let seeds = |colour| parts.iter().map(|part| part.seed(b, colour)).collect();
            let seeds: Vec<Vec<_>> = (0..count as u32).map(seeds).collect();
            let products = self.derivatives(b, direction, &seeds)?;
            let separate = |k| Products::Separate(products.iter().map(|product| product[k]).collect());
            return Ok((0..products[0].len()).map(separate).collect());
        }
        let marks: Vec<Option<Id>> = parts.iter().map(|part| part.marks(b, count)).collect();
        let mut row = b.nested();
        let args = row.inputs_like(b, self.args);
        let seed = |(part, marks): (&Part<'_>, &Option<Id>)| {
            let marks = row.input(Type::new(b.elem((*marks)?), &part.ty.shape));
            Some(part.marked(&mut row, marks))
        };
        let seeds = parts.iter().zip(&marks).map(seed).collect();
        let product = Function { args: &args, ..self }.derivatives(&mut row, direction, &[seeds])?.remove(0);
        let operands: Vec<Id> = self.args.iter().copied().chain(marks.into_iter().flatten()).collect();
        let batched: Vec<bool> = (0..operands.len()).map(|k| k >= args.len()).collect();
        Ok(batch(b, &row.finish(&product), &operands, &batched, count)
            .into_iter()
            .map(Products::Stacked)
            .collect())
    }

    /// The product with each list of seeds.
    fn derivatives(
        self,
        b: &mut Builder,
        direction: Direction,
        seeds: &[Vec<Option<Seed>>],
    ) -> Result<Vec<Vec<Id>>> {
        if direction == Direction::Forward {
            return seeds.iter().map(|seeds| derivative::push(b, self.graph, self.args, seeds)).collect();
        }
        let active: Vec<bool> = (0..self.args.len()).map(|k| k < self.active).collect();
        let (_, pullback, saved) = derivative::linearize(b, self.graph, self.args, &active)?;
        seeds.iter().map(|seeds| pullback.pull(b, &saved, seeds)).collect()
    }
}

/// Whether a derivative for each colour repeats nothing that a batch would do once, or do faster.
fn is_plain_arithmetic(graph: &Graph) -> bool {
    graph.ids().all(|id| match &graph.node(id).op {
        Op::Loop(_) | Op::Cond(_) | Op::Linalg(_) => false,
        Op::Call(call) => call.rule.is_arithmetic() || is_plain_arithmetic(&call.body),
        Op::MatMul => graph.ty(graph.node(id).args[0]).shape.last() <= Some(&SMALL_PRODUCT),
        _ => true,
    })
}

/// The vectors that the entries are gathered from, end to end.
struct Table {
    elem: Elem,
    columns: Vec<Id>,
    len: usize,
}

impl Table {
    /// Where the elements of `x` start.
    fn add(&mut self, b: &mut Builder, x: Id) -> usize {
        let count = b.ty(x).count();
        let flat = b.reshape(x, &[count]);
        self.columns.push(b.cast(flat, self.elem));
        self.len += count;
        self.len - count
    }
}

/// The positions from `start` on of the products of one direction.
///
/// Of separate products, one element of every row enters the table at a time. So an element that no row is asked for
/// is never computed.
struct Block {
    products: Products,
    start: usize,
    len: usize,
    period: usize,
    /// Where in the table each colour's element of the rows is, or else the whole stack.
    places: Vec<Option<usize>>,
}

impl Block {
    fn all(b: &Builder, products: Vec<Products>) -> Vec<Block> {
        let mut end = 0;
        let block = |products: Products| {
            let (shape, colours) = match &products {
                Products::Stacked(stack) => (&b.shape(*stack)[1..], 1),
                Products::Separate(each) => (b.shape(each[0]), each.len()),
            };
            let (len, period) = (shape.iter().product(), period(shape));
            end += len;
            Block { products, start: end - len, len, period, places: vec![None; colours * period] }
        };
        products.into_iter().map(block).collect()
    }

    fn place(&mut self, b: &mut Builder, table: &mut Table, colour: usize, position: usize) -> usize {
        let (position, len, period) = (position - self.start, self.len, self.period);
        match &self.products {
            Products::Stacked(stack) => {
                *self.places[0].get_or_insert_with(|| table.add(b, *stack)) + colour * len + position
            }
            Products::Separate(each) => {
                let start = self.places[colour * period + position % period].get_or_insert_with(|| {
                    let rows = b.reshape(each[colour], &[len / period, period]);
                    let column = b.narrow(rows, 1, position % period, 1);
                    table.add(b, column)
                });
                *start + position / period
            }
        }
    }
}
