//! Groups the lines of a matrix so that one product for each group shows every entry by itself.
//!
//! The methods are the greedy ones of Gebremedhin, Manne and Pothen, "What color is your Jacobian?" (2005), in the
//! natural order, which gives equal blocks equal colours.

use super::lists::Lists;

/// The colour of a line that is in no group.
pub(super) const NONE: u32 = u32::MAX;
/// A star colouring costs the square of each line's length, so longer lines always get colours of their own.
const LONGEST_IN_STAR: usize = 256;

/// A colour for each line.
pub(super) struct Colours {
    pub of: Vec<u32>,
    pub count: usize,
}

/// Which product an entry is read from.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// That of its row, if that has a colour, and else that of its column.
    RowFirst,
    ColumnFirst,
    /// That of its column or of its mirror image's, whichever has the lower colour.
    Mirrored,
}

/// The seeds of forward mode, which go with columns, and of reverse mode, which go with rows.
pub(super) struct Colouring {
    pub columns: Colours,
    pub rows: Colours,
    reading: Reading,
}

/// An element of one of the products. Those of the columns' colours are numbered first.
#[derive(Clone, Copy, Default)]
pub(super) struct Source {
    pub product: u32,
    pub position: u32,
}

impl Colours {
    fn none(lines: usize) -> Colours {
        Colours { of: vec![NONE; lines], count: 0 }
    }
}

impl Colouring {
    /// The number of products.
    pub fn count(&self) -> usize {
        self.columns.count + self.rows.count
    }

    pub fn source(&self, row: u32, column: u32) -> Source {
        let (of_row, of_column) = (self.rows.of[row as usize], self.columns.of[column as usize]);
        match self.reading {
            Reading::Mirrored if self.columns.of[row as usize] < of_column => {
                Source { product: self.columns.of[row as usize], position: column }
            }
            Reading::RowFirst | Reading::ColumnFirst
                if of_column == NONE || (self.reading == Reading::RowFirst && of_row != NONE) =>
            {
                Source { product: self.columns.count as u32 + of_row, position: column }
            }
            _ => Source { product: of_column, position: row },
        }
    }

    /// By columns, by rows or by both, whichever takes the fewest products, if that is at most `most`. Rows need
    /// `reverse` mode.
    pub fn general(by_row: &Lists, reverse: bool, most: usize) -> Option<Colouring> {
        let by_column = &by_row.transposed();
        // Each way has a lower bound, a reading, and the length above which a line is done from the other side.
        let mut ways = vec![(by_row.longest(), Reading::RowFirst, usize::MAX)];
        if reverse {
            ways.push((by_column.longest(), Reading::ColumnFirst, usize::MAX));
            for (lists, reading) in [(by_row, Reading::RowFirst), (by_column, Reading::ColumnFirst)] {
                let (bound, length) = long_lines(lists);
                ways.extend((length < lists.longest()).then_some((bound, reading, length)));
            }
        }
        // Of equal counts, the way that is listed first wins: it has less to compute.
        let mut order: Vec<usize> = (0..ways.len()).collect();
        order.sort_by_key(|&way| ways[way].0);
        let mut best: Option<(Colouring, usize)> = None;
        for way in order {
            let (bound, reading, length) = ways[way];
            let most = match &best {
                Some((best, its)) => best.count().checked_sub(usize::from(way > *its)),
                None => Some(most),
            };
            let Some(most) = most.filter(|&most| bound <= most) else { continue };
            let found = match reading {
                Reading::RowFirst => both_sides(by_row, by_column, length, most).map(|[a, b]| [b, a]),
                _ => both_sides(by_column, by_row, length, most),
            };
            best = found.map(|[columns, rows]| (Colouring { columns, rows, reading }, way)).or(best);
        }
        best.map(|(best, _)| best)
    }

    /// For a symmetric matrix, of which each entry may be read in either of its places.
    pub fn symmetric(lists: &Lists) -> Colouring {
        let longest = long_lines(lists).1.min(LONGEST_IN_STAR);
        let is_long = |line: usize| lists.at(line).len() > longest;
        let mut columns = distinct(lists, is_long, |_| true, usize::MAX).expect("there is no limit");
        star(lists, &mut columns);
        let mut colouring =
            Colouring { columns, rows: Colours::none(lists.len()), reading: Reading::Mirrored };

        // The highest colours may be those of entries that are all read in their other places.
        let entries =
            lists.iter().zip(0..).flat_map(|(list, row)| list.iter().map(move |&column| (row, column)));
        let read = entries.map(|(row, column)| colouring.source(row, column).product + 1).max().unwrap_or(0);
        colouring.columns.of.iter_mut().filter(|colour| **colour >= read).for_each(|colour| *colour = NONE);
        colouring.columns.count = read as usize;
        colouring
    }
}

/// The length above which lines are best set apart, after a lower bound on the colours that it then takes.
fn long_lines(lists: &Lists) -> (usize, usize) {
    let mut lines: Vec<&[u32]> = lists.iter().collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
    let (mut crossings, mut most) = (vec![0u32; lists.width], 0);
    let mut best = (lists.longest(), lists.longest());
    for (k, line) in lines.iter().enumerate() {
        for &item in *line {
            crossings[item as usize] += 1;
            most = most.max(crossings[item as usize] as usize);
        }
        let rest = lines.get(k + 1).map_or(0, |next| next.len());
        if 0 < rest && rest < line.len() && most + rest < best.0 {
            best = (most + rest, rest);
        }
    }
    best
}

/// Colours for the `lines` that are longer than `length`, and for the lines `across` them, to show the other entries.
fn both_sides(lines: &Lists, across: &Lists, length: usize, most: usize) -> Option<[Colours; 2]> {
    let is_long = |line: usize| lines.at(line).len() > length;
    let long = distinct(lines, is_long, |_| true, most)?;
    let others = distinct(across, |_| true, |line| !is_long(line), most - long.count)?;
    Some([long, others])
}

/// At most `most` colours for the `chosen` lines, which differ between two that share an item that `counts`.
///
/// Each item has a word of the colours that meet in it, so a pass over the entries hands out 64 colours.
fn distinct(
    lines: &Lists,
    chosen: impl Fn(usize) -> bool,
    counts: impl Fn(usize) -> bool,
    most: usize,
) -> Option<Colours> {
    let items = |line: usize| lines.at(line).iter().map(|&item| item as usize).filter(|&item| counts(item));
    let mut waiting: Vec<usize> =
        (0..lines.len()).filter(|&line| chosen(line) && items(line).next().is_some()).collect();
    let (mut colours, mut met) = (Colours::none(lines.len()), vec![0u64; lines.width]);
    while !waiting.is_empty() && colours.count <= most {
        let first = colours.count;
        waiting.retain(|&line| {
            let taken =
                items(line).try_fold(0, |taken, item| Some(taken | met[item]).filter(|&all| all != !0));
            let Some(free) = taken.map(u64::trailing_ones) else { return true };
            items(line).for_each(|item| met[item] |= 1 << free);
            colours.of[line] = first as u32 + free;
            colours.count = colours.count.max(first + free as usize + 1);
            false
        });
        met.fill(0);
    }
    (colours.count <= most).then_some(colours)
}

/// Gives new colours to the lines that have none, so that neighbours differ, and so do the ends of a path of three
/// unless its middle has the lower colour. Then no line has two neighbours of one colour below its own.
fn star(lists: &Lists, colours: &mut Colours) {
    let reserved = colours.count as u32;
    // For each colour, the last line that it was forbidden to.
    let mut forbidden = vec![NONE; lists.len() + 1];
    for (own, list) in (0..).zip(lists.iter()) {
        if list.is_empty() || colours.of[own as usize] != NONE {
            continue;
        }
        for &middle in list.iter().filter(|&&middle| middle != own) {
            let between = colours.of[middle as usize];
            if between < reserved {
                continue;
            }
            let ends = lists.at(middle as usize).iter().map(|&end| colours.of[end as usize]);
            for colour in ends.filter(|&colour| colour < between).chain((between != NONE).then_some(between))
            {
                forbidden[colour as usize] = own;
            }
        }
        let free = (reserved..).find(|&colour| forbidden[colour as usize] != own).expect("one is left");
        colours.of[own as usize] = free;
        colours.count = colours.count.max(free as usize + 1);
    }
}
