//! Loads and stores at the points of a step: contiguous, interleaved, strided and indexed.

use gradlift_trace::graph::{Binary, Elem};
use smallvec::SmallVec;

use super::Lanes;
use super::loops::Vectoriser;
use super::pattern::{Pattern, Stream};
use crate::vector::{Address, BLOCK, Inst, Op, Type, Value, Width};

/// Some bytes of a register and their place in memory.
#[derive(Clone, Copy)]
struct Piece {
    address: Address,
    at: usize,
    bytes: usize,
}

type Pieces = SmallVec<[Piece; 8]>;

impl Vectoriser<'_> {
    /// `base + stride * index + distance`
    fn addressing(&mut self, base: Value, index: Option<(Value, i64)>, distance: i64) -> Address {
        let b = &mut *self.c.b;
        let index = index.filter(|&(_, stride)| stride != 0).map(|(index, stride)| match stride {
            1 | 2 | 4 | 8 => (index, stride as u8),
            _ => (b.times(index, stride), 1),
        });
        Address { index, ..b.address(base, distance) }
    }

    /// A stream's pointer at the start of the step, without its distance.
    fn pointer(&mut self, stream: Stream) -> Value {
        let (pointer, b) = (self.pointers[stream.pointer], &mut *self.c.b);
        self.position.counter.map_or(pointer, |counter| {
            let distance = b.times(counter, self.plan.vector.strides[stream.pointer]);
            b.add(pointer, distance)
        })
    }

    /// The address of the element at one point of the step.
    fn address(&mut self, pattern: Pattern, point: usize) -> Address {
        let vector = &self.plan.vector;
        let Pattern { data, index, .. } = pattern.along(vector, self.position.offset + point);
        let Some((indices, unit)) = index else {
            let index = self.position.counter.map(|counter| (counter, vector.strides[data.pointer]));
            return self.addressing(self.pointers[data.pointer], index, data.distance);
        };
        let moving = self.position.counter.map(|counter| (counter, vector.strides[indices.pointer]));
        let address = self.addressing(self.pointers[indices.pointer], moving, indices.distance);
        let index = self.fetch(Op::Load(8), &[], address, Type::Word, true);
        let base = self.pointer(data);
        self.addressing(base, Some((index, unit)), data.distance)
    }

    fn fetch(&mut self, op: Op, args: &[Value], address: Address, ty: Type, is_stable: bool) -> Value {
        let inst = Inst { address: Some(address), ..Inst::new(op, args) };
        if is_stable { self.c.b.pure(inst, ty) } else { self.c.b.pinned(inst, ty) }
    }

    /// Where the elements of `active` points from `first` on are, in as few pieces of at most `most` bytes as can be.
    fn pieces(&mut self, pattern: Pattern, (first, active): (usize, usize), most: usize) -> Pieces {
        let (size, mut pieces, mut at) = (pattern.elem.size(), Pieces::new(), 0);
        let most = if pattern.is_contiguous(&self.plan.vector) { most } else { size };
        while at < active * size {
            let left = active * size - at;
            // A load waits for a masked store to reach the cache, so two plain pieces are better.
            let is_masked = most > BLOCK && left.count_ones() > 2;
            let bytes = if is_masked { left } else { most.min(1 << left.ilog2()) };
            pieces.push(Piece { address: self.address(pattern, first + at / size), at, bytes });
            at += bytes;
        }
        pieces
    }

    /// The most bytes that move at once in a register with this many active lanes.
    fn longest_piece(&self, width: Width, active: usize) -> usize {
        if active == self.c.b.lanes(width) || self.c.b.has_masks() { self.c.b.vector_bytes() } else { BLOCK }
    }

    /// The register with this piece in every place that it fits.
    fn broadcast(&mut self, Piece { address, bytes, .. }: Piece, width: Width, is_stable: bool) -> Value {
        self.fetch(Op::Broadcast(bytes as u8), &[], address, Type::Vector(width), is_stable)
    }

    /// The register with these pieces, which follow each other from its start. Halves are put together by themselves,
    /// so that most of the work is on short vectors.
    fn joined(&mut self, pieces: &[Piece], width: Width, is_stable: bool) -> Value {
        let (ty, first, last) = (Type::Vector(width), pieces[0], pieces[pieces.len() - 1]);
        let half = (last.at + last.bytes - first.at).next_power_of_two() / 2;
        if pieces.len() > 1 && half >= BLOCK {
            let (low, high) = pieces.split_at(pieces.partition_point(|piece| piece.at < first.at + half));
            let halves = [low, high].map(|pieces| self.joined(pieces, width, is_stable));
            return self.c.b.op(Op::Join(half as u8), &halves);
        }
        let start = self.fetch(Op::Load(first.bytes as u8), &[], first.address, ty, is_stable);
        pieces[1..].iter().fold(start, |block, &Piece { address, at, bytes }| {
            let op = Op::InsertInBlock { bytes: bytes as u8, at: (at % BLOCK) as u8 };
            self.fetch(op, &[block], address, ty, is_stable)
        })
    }

    /// The register with these pieces, which follow each other from its start.
    fn assemble(&mut self, pieces: &[Piece], width: Width, is_stable: bool) -> Value {
        if self.c.b.has_masks() {
            return self.joined(pieces, width, is_stable);
        }
        let (ty, Piece { address, bytes, .. }) = (Type::Vector(width), pieces[0]);
        let op =
            if bytes == self.c.b.vector_bytes() { Op::Load(bytes as u8) } else { Op::Broadcast(bytes as u8) };
        let first = self.fetch(op, &[], address, ty, is_stable);
        pieces[1..].iter().fold(first, |vector, &Piece { address, at, bytes }| {
            self.fetch(Op::Insert { bytes: bytes as u8, at: at as u8 }, &[vector], address, ty, is_stable)
        })
    }

    fn store_piece(&mut self, vector: Value, Piece { address, at, bytes }: Piece) {
        let block = self.c.b.block(vector, at);
        self.c.b.store(block, address, bytes, at % BLOCK);
    }

    /// Transposes the square that each block of these registers makes.
    fn transposed(&mut self, rows: &[Value]) -> Lanes {
        let mut zip =
            |bytes: u8, a, b| [false, true].map(|high| self.c.b.op(Op::Zip { bytes, high }, &[a, b]));
        match *rows {
            [a, b] => zip(8, a, b).into_iter().collect(),
            [a, b, c, d] => {
                let (upper, lower) = (zip(4, a, b), zip(4, c, d));
                (0..2).flat_map(|half| zip(8, upper[half], lower[half])).collect()
            }
            _ => unreachable!("a block has two or four lanes"),
        }
    }

    /// Where the blocks of one row of those squares are: each holds a group's elements at one point.
    fn group_pieces(&mut self, start: Pattern, (first, active): (usize, usize), row: usize) -> Pieces {
        let points = (row..active).step_by(BLOCK / start.elem.size()).enumerate();
        points
            .map(|(k, point)| Piece {
                address: self.address(start, first + point),
                at: k * BLOCK,
                bytes: BLOCK,
            })
            .collect()
    }

    pub(super) fn load(&mut self, pattern: Pattern) -> Lanes {
        let Pattern { elem, is_stable, .. } = pattern;
        if elem == Elem::Bool {
            return self.load_truths(pattern);
        }
        let width = Width::of(elem);
        if pattern.is_invariant(&self.plan.vector) {
            let pieces = self.pieces(pattern, (0, 1), elem.size());
            let value = self.broadcast(pieces[0], width, is_stable);
            return self.c.repeat(value);
        }
        let position = self.plan.interleaved_loads.position(pattern, true);
        let registers = self.c.registers(width);
        let register = |points @ (_, active): (usize, usize)| {
            let Some(position) = position else {
                let pieces = self.pieces(pattern, points, self.longest_piece(width, active));
                return self.assemble(&pieces, width, is_stable);
            };
            let rows = (0..BLOCK / elem.size()).map(|row| {
                let pieces =
                    self.group_pieces(pattern.beside(-(position as isize)), points, row.min(active - 1));
                self.assemble(&pieces, width, is_stable)
            });
            let rows: Lanes = rows.collect();
            self.transposed(&rows)[position]
        };
        registers.map(register).collect()
    }

    pub(super) fn store(&mut self, pattern: Pattern, value: &Lanes) {
        if pattern.elem == Elem::Bool {
            return self.store_truths(pattern, value);
        }
        let width = Width::of(pattern.elem);
        let Some(position) = self.plan.interleaved_stores.position(pattern, false) else {
            for (points, &register) in self.c.registers(width).zip(value) {
                let pieces = self.pieces(pattern, points, self.longest_piece(width, points.1));
                pieces.into_iter().for_each(|piece| self.store_piece(register, piece));
            }
            return;
        };
        self.waiting.insert(pattern, value.clone());
        let start = pattern.beside(-(position as isize));
        let members = (0..(BLOCK / pattern.elem.size()) as isize).map(|k| start.beside(k));
        if !members.clone().all(|member| self.waiting.contains_key(&member)) {
            return;
        }
        let columns: SmallVec<[Lanes; 4]> =
            members.filter_map(|member| self.waiting.remove(&member)).collect();
        for (number, points) in self.c.registers(width).enumerate() {
            let registers: Lanes = columns.iter().map(|column| column[number]).collect();
            for (row, register) in self.transposed(&registers).into_iter().enumerate() {
                let pieces = self.group_pieces(start, points, row);
                pieces.into_iter().for_each(|piece| self.store_piece(register, piece));
            }
        }
    }

    /// Adds to elements that two points may share, so each point is finished before the next begins.
    pub(super) fn add_in_order(&mut self, pattern: Pattern, value: &Lanes) {
        let width = Width::of(pattern.elem);
        for (points, &register) in self.c.registers(width).zip(value) {
            for lane in 0..points.1 {
                let (at, bytes) = (lane * width.bytes(), width.bytes());
                let piece = Piece { address: self.address(pattern, points.0 + lane), at: at % BLOCK, bytes };
                let (term, before) = (self.c.b.block(register, at), self.broadcast(piece, width, false));
                let sum = self.c.binary(Binary::Add, pattern.elem, before, term);
                self.store_piece(sum, piece);
            }
        }
    }

    fn load_truths(&mut self, pattern: Pattern) -> Lanes {
        let (width, is_invariant) = (self.c.truth_width, pattern.is_invariant(&self.plan.vector));
        let registers = self.c.registers(width);
        let register = |points: (usize, usize)| {
            let mut word = self.c.b.word(0);
            for Piece { address, at, bytes } in
                self.pieces(pattern, if is_invariant { (0, 1) } else { points }, 8)
            {
                let piece = self.fetch(Op::Load(bytes as u8), &[], address, Type::Word, pattern.is_stable);
                let placed =
                    self.c.b.times(piece, if is_invariant { 0x0101_0101_0101_0101 } else { 1 << (8 * at) });
                word = self.c.b.add(word, placed);
            }
            self.c.b.pure(Inst::new(Op::Truths, &[word]), Type::Mask(width))
        };
        registers.map(register).collect()
    }

    fn store_truths(&mut self, pattern: Pattern, value: &Lanes) {
        let width = self.c.truth_width;
        for (points, mask) in self.c.registers(width).zip(self.c.resized(value, width)) {
            let b = &mut *self.c.b;
            // The product has bit `k` at the bottom of byte `k`. An eighth bit would carry into the second byte.
            let signs = b.op(Op::Signs, &[mask]);
            let seven = if b.lanes(width) < 8 { signs } else { b.with_constant(Op::And, signs, 0x7f) };
            let spread = b.times(seven, if b.lanes(width) < 8 { 0x0020_4081 } else { 0x0408_1020_4081 });
            let mut word =
                b.with_constant(Op::And, spread, 0x0101_0101_0101_0101 >> (64 - 8 * b.lanes(width)));
            if points.1 == 8 {
                let eighth = b.with_constant(Op::And, signs, 0x80);
                let placed = b.times(eighth, 1 << 49);
                word = b.add(word, placed);
            }
            let pieces = self.pieces(pattern, points, 8);
            let buffer = (pieces.len() > 1).then(|| Address::new(self.c.b.buffer(8), 0));
            buffer.into_iter().for_each(|buffer| self.c.b.store(word, buffer, 8, 0));
            for Piece { address, at, bytes } in pieces {
                let part = match buffer {
                    Some(buffer) if at > 0 => {
                        self.fetch(Op::Load(bytes as u8), &[], buffer.plus(at), Type::Word, false)
                    }
                    _ => word,
                };
                self.c.b.store(part, address, bytes, 0);
            }
        }
    }

    /// The numbers that a stream counts.
    pub(super) fn iota(&mut self, stream: Stream) -> Lanes {
        let (vector, pointer) = (&self.plan.vector, self.pointer(stream));
        let ty = Type::Vector(Width::Double);
        let (start, steps) = (self.c.b.op(Op::Splat, &[pointer]), Op::Steps(vector.strides[stream.pointer]));
        let steps = self.c.b.pure(Inst::new(steps, &[]), ty);
        let registers = self.c.registers(Width::Double);
        let register = |(first, _): (usize, usize)| {
            let distance = stream.along(vector, self.position.offset + first).distance;
            let distances = self.c.b.with_constant(Op::IntAdd, steps, distance as u64);
            self.c.b.op(Op::IntAdd, &[start, distances])
        };
        registers.map(register).collect()
    }
}
