//! Matrix products on pieces. A small one becomes multiplications and sums, which fuse with their neighbours and
//! cost no call.

use gradlift_trace::graph::{Axes, Binary, Builder, Graph, Id, Op, Reduction, Shape, Site, Type, Unary};
use hashbrown::HashSet;

use super::Unroller;
use super::pieces::{
    Cut, Pieces, axes_of, axes_where, kept_axis, kept_shape, like_first, piece_count, reshape, with_shape,
};
use crate::lower::ROW_BYTES;
use crate::target::Linkage;

/// The most multiplications in a product of two matrices that a nest does sooner than a call.
const NEST_TERMS: usize = 512;
/// The longest side of a product that an object file computes itself, if it then needs no library.
const LONGEST_ALONE: usize = 16;
/// The fewest multiplications that are worth a call for each position of a short axis of the batch.
const CALL_TERMS: usize = 1 << 15;

/// The site of a node that joins two terms of a complex product. Unlike a sum that the user wrote, it may be fused.
pub const TERMS: Site = Site(1 << 30);

/// What is known of all of a graph's products.
pub(super) struct Products {
    uses: Vec<u32>,
    /// The factors of each, without their signs.
    factors: HashSet<[Id; 2]>,
}

/// How many times each node is an operand or an output.
pub fn use_counts(graph: &Graph) -> Vec<u32> {
    let mut uses = vec![0; graph.len()];
    let operands = graph.ids().flat_map(|id| &graph.node(id).args);
    operands.chain(graph.outputs()).for_each(|id| uses[id.index()] += 1);
    uses
}

fn unsigned_factors(graph: &Graph, id: Id) -> Option<[Id; 2]> {
    let unsigned =
        |id: Id| if graph.node(id).op == Op::Unary(Unary::Neg) { graph.node(id).args[0] } else { id };
    (graph.node(id).op == Op::MatMul).then(|| [0, 1].map(|k| unsigned(graph.node(id).args[k])))
}

/// The shape `[batch.., m, k, n]` that the terms of a product fill.
fn terms_of([a, b]: &[Pieces; 2]) -> Shape {
    a.shape.iter().chain(b.shape.last()).copied().collect()
}

impl Unroller<'_> {
    pub(super) fn matmul(&mut self, id: Id, ty: &Type) -> Pieces {
        let args = &self.graph.node(id).args;
        let factors = [self.get(args[0]), self.get(args[1])];
        if factors[0].shape.contains(&0) {
            return self.zeros(ty);
        }
        if let Some(product) = self.batched(self.unmerged.get(&args[0]).cloned(), &factors[1], ty) {
            return self.reshape(id, product);
        }
        if let Some(cut) = self.unrolled_cut(&factors) {
            return self.multiply_out(&[factors], Binary::Add, cut, ty, true);
        }
        let (terms, batch) = (terms_of(&factors), (1 << (ty.shape.len() - 2)) - 1);
        let &[m, k, n] = terms.last_chunk().expect("a product has three axes");
        let (shared, count) =
            (factors[0].cut & factors[1].cut & batch, m.saturating_mul(k).saturating_mul(n));
        let short = (m == 1 || n == 1) && (m * n).max(k) * ty.elem.size() <= ROW_BYTES;
        let is_alone = self.settings.target.linkage == Linkage::Alone && m.max(k).max(n) <= LONGEST_ALONE;
        if short || count <= NEST_TERMS || is_alone {
            return self.multiply_out(
                &[factors],
                Binary::Add,
                shared | axes_where(&terms, |extent| extent == 1),
                ty,
                false,
            );
        }
        // Joining pieces copies them, and cutting costs only calls.
        let cut = match count {
            CALL_TERMS.. => self.choose(&ty.shape, factors.iter().map(|x| x.cut & batch)) & batch,
            _ => shared,
        };
        let [a, b] = factors.map(|x| x.recut(&mut self.builder, cut));
        let piece = kept_shape(&ty.shape, cut);
        Pieces::build(&ty.shape, cut, |corner| {
            with_shape(&mut self.builder, Op::MatMul, &[a.at(&corner), b.at(&corner)], &piece)
        })
    }

    /// A `vmap` merges its rows with those of a matrix that meets a shared one. This is that product as a batch again,
    /// if the left factor is still there `unmerged` and the product unrolls so.
    fn batched(&mut self, unmerged: Option<Pieces>, right: &Pieces, ty: &Type) -> Option<Pieces> {
        let (left, &[k, n]) = (unmerged?, &right.shape[..]) else { return None };
        let (&[_, terms], true) = (left.shape.last_chunk()?, self.is_small(&right.shape)) else {
            return None;
        };
        let batch = &left.shape[..left.shape.len() - 2];
        if terms != k {
            return None;
        }
        let (right, rank) = (right.recut(&mut self.builder, 0b11), batch.len());
        let piece = kept_shape(batch, left.cut);
        let stretched = |&entry: &Id| self.builder.broadcast(entry, &piece);
        let entries = Pieces { ids: right.ids.iter().map(stretched).collect(), ..right };
        let cut = left.cut & ((1 << rank) - 1) | 0b11 << rank;
        let right = Pieces::build(&[batch, &[k, n]].concat(), cut, |corner| entries.at(&corner[rank..]));
        let ty = Type::new(ty.elem, &[&left.shape[..=rank], &[n]].concat());
        let factors = [left, right];
        let cut = self.unrolled_cut(&factors)?;
        Some(self.multiply_out(&[factors], Binary::Add, cut, &ty, true))
    }

    /// The cut of the terms, if that leaves them at most one axis of the matrices, in few enough pieces.
    fn unrolled_cut(&self, factors: &[Pieces; 2]) -> Option<Cut> {
        let terms = terms_of(factors);
        let batch = (1 << (terms.len() - 3)) - 1;
        // A factor that is in more pieces than a tensor may stay in is sparse.
        let [a_cut, b_cut] = factors.each_ref().map(|x| match self.allows(&x.shape, x.cut) {
            true => self.choose(&x.shape, [x.cut].into_iter()),
            false => x.cut,
        });
        let cut = a_cut | b_cut & batch | (b_cut & !batch) << 1;
        let (count, kept) = (piece_count(&terms, cut), axes_where(&terms, |extent| extent > 1) & !cut);
        let most = match (kept & !batch, kept.count_ones()) {
            // Most products with a seed or a table of constants fold away.
            (0, 0 | 1) if factors.iter().any(|x| self.has_constants(x)) => 4 * self.limits.scalars,
            (0, 0 | 1) => self.limits.scalars,
            _ => self.limits.pieces * 4 / 3,
        };
        let present = || count as f64 * self.density(&factors[0]) * self.density(&factors[1]);
        let fits = count <= most || count <= 8 * most && present() <= most as f64;
        (axes_of(!cut & !batch, terms.len()).count() <= 1 && fits).then_some(cut)
    }

    fn has_constants(&self, x: &Pieces) -> bool {
        x.ids.iter().any(|&id| matches!(self.builder.node(id).op, Op::Zero | Op::Const(_) | Op::Literal(_)))
    }

    /// The sum or the difference `op` as one sum of terms, if it is a part of a complex matrix times a vector. Both
    /// parts then fuse into one pass over the matrix.
    pub(super) fn complex_part(&mut self, op: Binary, args: &[Id], ty: &Type) -> Option<Pieces> {
        let graph = self.graph;
        let ([a, c], [b, d]) = (unsigned_factors(graph, args[0])?, unsigned_factors(graph, args[1])?);
        let products = self.products.get_or_init(|| Products {
            uses: use_counts(graph),
            factors: graph.ids().filter_map(|id| unsigned_factors(graph, id)).collect(),
        });
        let crossed = a != b && c != d && [[a, d], [b, c]].iter().all(|pair| products.factors.contains(pair));
        let alone = args.iter().all(|arg| products.uses[arg.index()] == 1);
        let pairs = [0, 1].map(|k| [0, 1].map(|side| self.get(graph.node(args[k]).args[side])));
        let terms = terms_of(&pairs[0]);
        let &[m, k, n] = terms.last_chunk().expect("a product has three axes");
        let is_nest =
            k > 0 && (m == 1 || n == 1) && pairs.iter().all(|pair| self.unrolled_cut(pair).is_none());
        (crossed && alone && is_nest).then(|| {
            let shared = pairs.as_flattened().iter().fold((1 << (terms.len() - 3)) - 1, |cut, x| cut & x.cut);
            let cut = shared | axes_where(&terms, |extent| extent == 1);
            self.multiply_out(&pairs, op, cut, ty, k * ty.elem.size() > ROW_BYTES)
        })
    }

    /// The product of each pair, with their terms joined by `op` and cut so. Only a sum that may be `long` is worth
    /// the care that a reduction of `f32` takes.
    fn multiply_out(&mut self, pairs: &[[Pieces; 2]], op: Binary, cut: Cut, ty: &Type, long: bool) -> Pieces {
        let terms = terms_of(&pairs[0]);
        let (m, k, n) = (terms.len() - 3, terms.len() - 2, terms.len() - 1);
        let without = |axis: usize| cut & ((1 << axis) - 1) | (cut >> axis >> 1) << axis;
        let recut = |[a, b]: &[Pieces; 2]| {
            [(a, n), (b, m)].map(|(x, absent)| (x.recut(&mut self.builder, without(absent)), absent))
        };
        let pairs: Vec<_> = pairs.iter().map(recut).collect();
        let (domain, piece) = (kept_shape(&terms, cut), kept_shape(&ty.shape, without(k)));
        let stretched = |builder: &mut Builder, corner: &Shape, (x, absent): &(Pieces, usize)| {
            let mut index = corner.clone();
            index.remove(*absent);
            if cut >> absent & 1 == 1 {
                return x.at(&index);
            }
            let mut narrow = domain.clone();
            narrow[kept_axis(cut, *absent)] = 1;
            let narrow = reshape(builder, x.at(&index), &narrow);
            with_shape(builder, Op::Broadcast, &[narrow], &domain)
        };
        let inner = Axes(if cut >> k & 1 == 1 { 0 } else { 1 << kept_axis(cut, k) });
        let count = piece_count(&terms, cut & 1 << k);
        self.lines.start(ty, if inner.0 == 0 { without(k) } else { 0 }, 2 * count);
        Pieces::build(&ty.shape, without(k), |mut corner| {
            self.lines.element(&corner);
            corner.insert(k, 0);
            let products = (0..count).map(|i| {
                corner[k] = i;
                self.lines.slot(&mut self.builder, |builder| {
                    let product = |pair: &[_; 2]| {
                        let [left, right] = pair.each_ref().map(|factor| stretched(builder, &corner, factor));
                        builder.binary(Binary::Mul, left, right)
                    };
                    match pairs.iter().map(product).collect::<Vec<Id>>()[..] {
                        [one] => one,
                        ref both => {
                            let site = std::mem::replace(&mut builder.site, TERMS);
                            let joined = like_first(builder, Op::Binary(op), both);
                            builder.site = site;
                            joined
                        }
                    }
                })
            });
            let products = products.collect();
            let sum = self.combine(Reduction::Sum, products);
            let sum = match long {
                true => self.reduce_piece(Reduction::Sum, inner, sum),
                false => self.builder.reduce(Reduction::Sum, sum, inner),
            };
            reshape(&mut self.builder, sum, &piece)
        })
    }
}
