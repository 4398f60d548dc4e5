//! Plans to Substrait, in the forms that engines agree on: shared subplans are copied, and
//! grouping sets become a union, because engines differ on the columns that those give.

mod aggregate;
mod call;
mod expression;
mod relation;

use indexmap::IndexSet;
use substrait_prost::extensions::simple_extension_declaration::{ExtensionFunction, MappingType};
use substrait_prost::extensions::{SimpleExtensionDeclaration, SimpleExtensionUrn};
use substrait_prost::{self as proto, Plan, PlanRel, RelRoot, Version, plan_rel};

use super::Budget;
use super::functions::Family;
use super::types::short_name;
use crate::Result;
use crate::plan::{CteId, DataType, ExprId, Rel};

/// The version of the standard that `substrait_prost` holds.
pub(super) const MINOR_VERSION: u32 = 102;

pub(super) fn plan(plan: &Rel) -> Result<Plan> {
    let mut writer = Writer::default();
    let input = writer.relation(&plan.to_logical())?;
    let names = plan.output().iter().enumerate().map(|(position, column)| match &*column.name {
        "" => format!("EXPR${position}"),
        name => name.to_owned(),
    });
    let root = RelRoot { input: Some(input), names: names.collect() };
    let urns = (1..).zip(writer.urns).map(|(extension_urn_anchor, urn)| SimpleExtensionUrn {
        extension_urn_anchor,
        urn: urn.to_owned(),
    });
    let functions =
        (1..).zip(writer.functions).map(|(function_anchor, (extension_urn_reference, name))| {
            let function = ExtensionFunction { extension_urn_reference, function_anchor, name };
            SimpleExtensionDeclaration {
                mapping_type: Some(MappingType::ExtensionFunction(function)),
            }
        });
    Ok(Plan {
        version: Some(Version {
            minor_number: MINOR_VERSION,
            producer: "isoplan".into(),
            ..Version::default()
        }),
        extension_urns: urns.collect(),
        extensions: functions.collect(),
        relations: vec![PlanRel { rel_type: Some(plan_rel::RelType::Root(root)) }],
        ..Plan::default()
    })
}

#[derive(Default)]
struct Writer {
    urns: IndexSet<&'static str>,
    /// Each function's URN anchor and signature.
    functions: IndexSet<(u32, String)>,
    /// The input columns of the current operator and of those that hold its subqueries, innermost last.
    scopes: Vec<Vec<ExprId>>,
    ctes: Vec<(CteId, Rel)>,
    budget: Budget,
}

impl Writer {
    /// The anchor of the function `name` over operands of these types.
    fn anchor(&mut self, name: &str, family: Family, types: &[DataType]) -> u32 {
        let has = |test: fn(&DataType) -> bool| types.iter().any(test);
        let decimal = has(|ty| ty.is_exact() && !ty.is_integer());
        let temporal =
            has(|ty| matches!(ty, DataType::Date | DataType::Timestamp | DataType::Interval));
        let urn = match family {
            Family::Boolean => "extension:io.substrait:functions_boolean",
            Family::Comparison => "extension:io.substrait:functions_comparison",
            Family::Arithmetic if temporal => "extension:io.substrait:functions_datetime",
            Family::Arithmetic if decimal => "extension:io.substrait:functions_arithmetic_decimal",
            Family::Arithmetic => "extension:io.substrait:functions_arithmetic",
            Family::Logarithmic => "extension:io.substrait:functions_logarithmic",
            Family::Rounding if decimal => "extension:io.substrait:functions_rounding_decimal",
            Family::Rounding => "extension:io.substrait:functions_rounding",
            Family::String => "extension:io.substrait:functions_string",
            Family::Aggregate => "extension:io.substrait:functions_aggregate_generic",
            Family::Engine => "extension:isoplan:functions_engine",
        };
        let variadic = matches!(name, "and" | "or" | "coalesce" | "concat");
        let generic = matches!(family, Family::Comparison | Family::Aggregate) && name != "is_true";
        let types = types.iter().take(if variadic { 1 } else { types.len() });
        let types: Vec<_> = types.map(|ty| if generic { "any" } else { short_name(*ty) }).collect();
        let urn = self.urns.insert_full(urn).0 as u32 + 1;
        self.functions.insert_full((urn, format!("{name}:{}", types.join("_")))).0 as u32 + 1
    }

    /// Runs `write` for an operator with these inputs.
    fn over<T>(
        &mut self,
        inputs: &[&Rel],
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.scopes
            .push(inputs.iter().flat_map(|input| input.output()).map(|column| column.id).collect());
        let result = write(self);
        self.scopes.pop();
        result
    }
}

fn rel(kind: proto::rel::RelType) -> proto::Rel {
    proto::Rel { rel_type: Some(kind) }
}

fn boxed<T>(message: T) -> Option<Box<T>> {
    Some(Box::new(message))
}
