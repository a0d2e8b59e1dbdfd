//! The entries of a matrix, line by line.

use gradlift_runtime::headroom;

/// What an entry takes until its kernel is compiled: in these lists, in the pattern and as a constant index.
pub(super) const ENTRY_BYTES: usize = 96;

/// For each row, the columns of its entries. Or the other way round.
#[derive(Clone, PartialEq)]
pub(super) struct Lists {
    starts: Vec<usize>,
    items: Vec<u32>,
    /// The bound on the items.
    pub width: usize,
}

impl Lists {
    pub fn new(width: usize) -> Lists {
        Lists { starts: vec![0], items: Vec::new(), width }
    }

    pub fn push(&mut self, list: &[u32]) {
        if self.items.len() + list.len() > self.items.capacity() {
            headroom::ensure((self.items.len() + list.len()).saturating_mul(ENTRY_BYTES));
        }
        self.items.extend_from_slice(list);
        self.starts.push(self.items.len());
    }

    /// The number of lists.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.items.len()
    }

    /// Where each list starts among all the entries, and where the last one ends.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    pub fn at(&self, line: usize) -> &[u32] {
        &self.items[self.starts[line]..self.starts[line + 1]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len()).map(|line| self.at(line))
    }

    pub fn longest(&self) -> usize {
        self.iter().map(<[u32]>::len).max().unwrap_or(0)
    }

    /// The lists of the transpose, each ascending.
    pub fn transposed(&self) -> Lists {
        let mut starts = vec![0; self.width + 1];
        self.items.iter().for_each(|&item| starts[item as usize + 1] += 1);
        (0..self.width).for_each(|item| starts[item + 1] += starts[item]);
        let (mut next, mut items) = (starts.clone(), vec![0; self.items.len()]);
        for (line, list) in self.iter().enumerate() {
            for &item in list {
                items[next[item as usize]] = line as u32;
                next[item as usize] += 1;
            }
        }
        Lists { starts, items, width: self.len() }
    }

    /// The lists that `fill` makes of these, each ascending and without repeats.
    pub fn map(&self, width: usize, mut fill: impl FnMut(usize, &[u32], &mut Vec<u32>)) -> Lists {
        let (mut lists, mut new) = (Lists::new(width), Vec::new());
        for (line, list) in self.iter().enumerate() {
            new.clear();
            fill(line, list, &mut new);
            new.sort_unstable();
            new.dedup();
            lists.push(&new);
        }
        lists
    }
}
