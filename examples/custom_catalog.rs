//! An engine's own catalog. Its one table filters and projects by itself, so the optimizer hands
//! that work to the scan.

use std::sync::Arc;

use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::{Abilities, Catalog, Column, DataType, Lifetime, Table};
use isoplan::sql::{self, Dialect};

struct Logs(Arc<Table>);

impl Catalog for Logs {
    fn table(&self, name: &[&str]) -> Option<Arc<Table>> {
        matches!(name, ["requests"] | ["logs", "requests"]).then(|| self.0.clone())
    }
}

fn main() -> isoplan::Result<()> {
    let columns = vec![
        Column::new("path", DataType::TEXT, false),
        Column::new("status", DataType::SmallInt, false),
        Column::new("agent", DataType::TEXT, true),
    ];
    let mut requests = Table::new(["logs", "requests"], columns).with_row_count(1e9);
    requests.source.lifetime = Lifetime::Temporary;
    requests.source.abilities = Abilities::ALL;

    let query = "SELECT path FROM logs.requests WHERE status >= 500 LIMIT 10";
    let plan = sql::bind(query, &Logs(Arc::new(requests)), Dialect::Generic)?;
    print!("{}", optimize(&plan, &OptimizeOptions::default())?.plan);
    Ok(())
}
