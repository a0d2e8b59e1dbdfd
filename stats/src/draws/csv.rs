//! Draws in the layout of CmdStan's CSV files, which ArviZ, `posterior` and `stansummary` read.

use std::io::{self, Write};

use gradlift_inference::chain::{Transition, Tuning};

use super::Draws;

const SAMPLER_COLUMNS: &str = "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__";

impl Draws {
    /// Writes the chain of this number, from 0, as CmdStan does: each chain is a file of its own.
    ///
    /// Comments with the settings come first. An element's column is named as in `a.2.1`, with indices from 1 of which
    /// the first varies fastest. Numbers have the digits that read back exactly.
    pub fn write_csv(&self, chain: usize, out: impl Write) -> io::Result<()> {
        let Some(transitions) = self.transitions.get(chain) else {
            let message = format!("there is no chain {chain} among {}", self.chains());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        };
        let (mut out, length) = (io::BufWriter::new(out), transitions.len());
        let Tuning { warmup, target_accept, max_depth } = self.tuning;
        writeln!(out, "# model = gradlift\n# method = sample\n#   sample")?;
        writeln!(
            out,
            "#     num_samples = {length}\n#     num_warmup = {warmup}\n#     save_warmup = 0\n#     thin = 1"
        )?;
        writeln!(out, "#     delta = {target_accept}\n#     algorithm = hmc\n#     engine = nuts")?;
        writeln!(
            out,
            "#     max_depth = {max_depth}\n#     metric = diag_e\n# id = {}\n# seed = {}",
            chain + 1,
            self.seed
        )?;

        // For each column: its numbers, the first of this chain among them, and the distance from draw to draw.
        let mut columns = Vec::new();
        write!(out, "{SAMPLER_COLUMNS}")?;
        for (name, array) in &self.quantities {
            let (numbers, shape) = (array.as_slice::<f64>().map_err(io::Error::other)?, &array.shape()[2..]);
            let size: usize = shape.iter().product();
            for column in 0..size {
                write!(out, ",{name}")?;
                let (mut rest, mut element) = (column, 0);
                for extent in shape {
                    write!(out, ".{}", rest % extent + 1)?;
                    (rest, element) = (rest / extent, element * extent + rest % extent);
                }
                columns.push((numbers, chain * length * size + element, size));
            }
        }
        writeln!(out, "\n# Adaptation terminated\n# Step size = {}", transitions[0].step_size)?;

        for (draw, transition) in transitions.iter().enumerate() {
            let Transition { log_density, acceptance, step_size, depth, steps, diverged, energy, .. } =
                *transition;
            write!(
                out,
                "{log_density:?},{acceptance:?},{step_size:?},{depth},{steps},{},{energy:?}",
                u8::from(diverged)
            )?;
            columns
                .iter()
                .try_for_each(|(numbers, first, size)| write!(out, ",{:?}", numbers[first + draw * size]))?;
            writeln!(out)?;
        }
        out.flush()
    }
}
