//! Builds a plan without SQL, optimizes it, and writes the result as SQL.

use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::{AggFunc, Builder, Column, DataType, JoinKind, Measure, Table, col};
use isoplan::sql::{self, Dialect};

fn main() -> isoplan::Result<()> {
    let integer = |name| Column::new(name, DataType::Integer, false);
    let mut shop =
        Table::new(["shop"], vec![integer("id"), Column::new("city", DataType::TEXT, false)]);
    shop.unique.push(vec![0]);
    let sale = Table::new(["sale"], vec![integer("shop"), integer("amount")]);

    let plan = Builder::table(shop.with_row_count(200.0))
        .join(
            JoinKind::Left,
            Builder::table(sale.with_row_count(5e6)),
            col("shop.id").eq(col("sale.shop")),
        )
        .filter(col("amount").gt(100).and(col("city").not_eq("Oslo")))
        .aggregate([col("city")], [Measure::new("total", AggFunc::Sum, [col("amount")])])
        .sort([col("total").desc()])
        .limit(0, Some(3))
        .build()?;

    let best = optimize(&plan, &OptimizeOptions::default())?;
    println!("cost {:.0}\n{plan}", best.cost_before);
    println!("cost {:.0}\n{}", best.cost_after, best.plan);
    println!("{}", sql::write(&best.plan, Dialect::Postgres)?);
    Ok(())
}
