//! Reads and writes [Substrait](https://substrait.io) plans, as protocol buffers or as their JSON.
//!
//! A function that plans lack is read as one known only by name, and written back as it was. Whatever
//! else one side cannot say exactly is refused by name.

mod encoding;
mod functions;
mod grouping;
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
/// use isoplan::sql::{self, Schema};
///
/// let schema = Schema::from_ddl("CREATE TABLE t (a INT, b INT)", Default::default())?;
/// let plan = sql::bind("SELECT a + b AS total FROM t", &schema, Default::default())?;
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
    /// About how much memory the result takes.
    bytes: usize,
}

impl Budget {
    /// Each level of a plan is at most four nested messages.
    const MAX_DEPTH: usize = encoding::MAX_DEPTH / 4;
    const MAX_BYTES: usize = 256 << 20;
    const NODE: usize = 256;
    const COLUMN: usize = 64;

    fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > Self::MAX_DEPTH {
            return Err(encoding::too_large());
        }
        self.spend(Self::NODE)
    }

    /// Counts one more use of a message. Later stages hold each string several times.
    fn copy(&mut self, message: &impl Message) -> Result<()> {
        self.spend(message.encoded_len().saturating_mul(4))
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > Self::MAX_BYTES { Err(encoding::too_large()) } else { Ok(()) }
    }

    fn leave(&mut self) {
        self.depth -= 1;
    }
}
