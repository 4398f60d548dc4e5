//! Reads and writes [Substrait](https://substrait.io) plans, as protocol buffers or as their JSON.
//!
//! What one side cannot say exactly is refused by name. As everywhere in isoplan, the quotient and
//! the average of decimals count as exact, whatever scale an engine gives them.

mod encoding;
mod functions;
mod read;
#[cfg(test)]
mod tests;
mod types;
mod write;

use prost::Message;

use super::build::invalid;
use crate::Result;
use crate::plan::{Catalog, Rel};

/// Reads a binary or a JSON plan, looking its tables up in `catalog`.
pub fn read(bytes: &[u8], catalog: &dyn Catalog) -> Result<Rel> {
    encoding::with_decoded(bytes, |plan| read::plan(plan, catalog))
}

/// Writes a binary plan.
///
/// ```
/// use isoplan::interop::substrait;
/// use isoplan::sql::{self, Dialect, Schema};
///
/// let schema = Schema::from_ddl("CREATE TABLE t (a INT, b INT)", Dialect::Generic)?;
/// let plan = sql::bind("SELECT a + b AS total FROM t", &schema, Dialect::Generic)?;
/// let copy = substrait::read(&substrait::to_bytes(&plan)?, &schema)?;
/// assert_eq!(&*copy.output()[0].name, "total");
/// # Ok::<(), isoplan::Error>(())
/// ```
pub fn to_bytes(plan: &Rel) -> Result<Vec<u8>> {
    encoding::with_room(encoding::MAX_DEPTH, || Ok(write::plan(plan)?.encode_to_vec()))
}

/// Writes a JSON plan, on one line.
pub fn to_json(plan: &Rel) -> Result<String> {
    encoding::with_room(encoding::MAX_DEPTH, || {
        serde_json::to_string(&write::plan(plan)?).map_err(|error| invalid(error.to_string()))
    })
}

/// Bounds the depth and the size of a translation. Subplans that are shared on one side are copied
/// on the other, so a small plan can stand for a huge one.
#[derive(Default)]
struct Budget {
    depth: usize,
    nodes: usize,
}

impl Budget {
    /// Each level of a plan is at most four nested messages.
    const MAX_DEPTH: usize = encoding::MAX_DEPTH / 4;
    const MAX_NODES: usize = 1_000_000;

    fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        self.nodes += 1;
        if self.depth > Self::MAX_DEPTH || self.nodes > Self::MAX_NODES {
            return Err(encoding::too_large());
        }
        Ok(())
    }

    fn leave(&mut self) {
        self.depth -= 1;
    }
}
