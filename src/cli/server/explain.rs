//! What the server's planner makes of a query, which is never run.

use postgres::Client;
use postgres::types::{FromSql, Type};
use serde_json::Value;

use super::connection::{Reply, Server};

/// The server's view of a query.
pub(in crate::cli) struct Estimate {
    /// The types of the parameters, and the names and types of the result.
    pub signature: (Vec<Type>, Vec<(String, Type)>),
    /// The top node of EXPLAIN's JSON.
    plan: Value,
}

/// A value of any type, as the server sends it.
#[derive(Hash)]
pub(super) struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl Server {
    /// The plan of a query, for any values of its parameters.
    pub fn explain(&self, sql: &str) -> Reply<Estimate> {
        self.ask(|client| {
            // This takes exactly one statement, and so does each call below that is given `sql`.
            let described = client.prepare(sql)?;
            let columns = described.columns().iter();
            let columns = columns.map(|it| (it.name().to_owned(), it.type_().clone())).collect();
            let parameters = described.params().to_vec();
            client.batch_execute("SET LOCAL plan_cache_mode = force_generic_plan")?;
            client.query_typed(&format!("PREPARE isoplan AS {sql}"), &[])?;
            // A prepared statement outlives even a transaction that fails.
            client.batch_execute("SAVEPOINT prepared")?;
            let plan = generic_plan(client, parameters.len());
            let undone = client.batch_execute("ROLLBACK TO prepared; DEALLOCATE isoplan");
            let plan = plan?;
            undone.map(|()| Estimate { signature: (parameters, columns), plan })
        })
    }
}

fn generic_plan(client: &mut Client, parameters: usize) -> Result<Value, postgres::Error> {
    let nulls = vec!["NULL"; parameters].join(", ");
    let values = if parameters == 0 { nulls } else { format!("({nulls})") };
    let row =
        client.query_typed_one(&format!("EXPLAIN (FORMAT JSON) EXECUTE isoplan{values}"), &[])?;
    let mut plans: Value = serde_json::from_slice(row.try_get::<_, Raw>(0)?.0).unwrap_or_default();
    Ok(plans.pointer_mut("/0/Plan").map(Value::take).unwrap_or_default())
}

impl Estimate {
    /// The planner's cost of the result.
    pub fn cost(&self) -> f64 {
        cost(&self.plan)
    }

    /// That of the dearest node. It is more if something above it expects to stop early.
    pub fn worst_cost(&self) -> f64 {
        cost(dearest(&self.plan))
    }

    /// If the dearest node is to stop early, the rows that it gives for each that its first scan reads.
    pub fn hit_rate(&self, rows_of: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let node = Some(dearest(&self.plan)).filter(|node| cost(node) > self.cost())?;
        let is_outer = |input: &&Value| input["Parent Relationship"] == "Outer";
        let scan = std::iter::successors(Some(node), |node| inputs(node).find(is_outer)).last()?;
        let whole = scan.get("Filter").and_then(|_| rows_of(scan["Relation Name"].as_str()?));
        Some(node["Plan Rows"].as_f64()? / whole.or(scan["Plan Rows"].as_f64())?)
    }
}

fn cost(node: &Value) -> f64 {
    node["Total Cost"].as_f64().unwrap_or(f64::NAN)
}

fn inputs(node: &Value) -> impl Iterator<Item = &Value> {
    node["Plans"].as_array().into_iter().flatten()
}

fn dearest(node: &Value) -> &Value {
    inputs(node).map(dearest).fold(node, |a, b| if cost(b) > cost(a) { b } else { a })
}
